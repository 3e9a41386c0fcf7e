"""An Airflow that lives in one folder, on SQLite, and needs no server."""

import os
import subprocess
import sys
from pathlib import Path

from kinscore.errors import KinscoreError


def environment(home: Path, dags: Path) -> dict[str, str]:
    """Return this process's environment less its Airflow settings, which may point at a real deployment."""
    return {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")} | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        # The default looks the name up in DNS, which is slow without a network.
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
    }


def run_airflow(arguments: list[str], env: dict[str, str], log: Path) -> None:
    """Run an ``airflow`` command, adding its output to a log."""
    with log.open("ab") as stream:
        command = [sys.executable, "-P", "-m", "airflow", *arguments]
        result = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream, check=False)
    if result.returncode:
        errors = [line for line in log.read_text(errors="replace").splitlines() if "AirflowFailException: " in line]
        cause = f"{errors[-1].partition('AirflowFailException: ')[2]}\n" if errors else ""
        raise KinscoreError(f"airflow {' '.join(arguments)} failed.\n{cause}Its log is {log}.")
