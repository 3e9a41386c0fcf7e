"""Where a run's files go, and when they are removed.

Every try at loading starts a folder of its own, so the files of two tries cannot be mixed:

    <artifacts>/<job>/<time>-<run_id>-<key>/
"""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kinscore.artifacts import Location, exists, locate, remove
from kinscore.job import Job
from kinscore.warehouse.layout import SIDE_TABLES

# These grow with the data. Whatever else a run writes is small, and is kept.
BULKY = ("dataset", "training", "scores", *SIDE_TABLES)
# Long enough to resume on Monday a run that failed on Friday.
ABANDONED_AFTER = timedelta(days=4)

_TIME = "%Y%m%dT%H%M%S.%f"
_RUN_FOLDER = re.compile(r"(?P<time>\d{8}T\d{6}\.\d{6})-.*-(?P<key>[0-9a-f]{12})")


def job_folder(job: Job, airflow_home: Path | None = None) -> Location:
    if job.artifacts:
        return locate(job.artifacts) / _slug(job.name)
    airflow_home = Path(airflow_home or os.environ.get("AIRFLOW_HOME") or "~/airflow").expanduser().absolute()
    beside = Path(job.output.database).parent.resolve() if job.output.database else airflow_home
    return beside / ".kinscore" / "artifacts" / _slug(job.name)


def new_run_folder(job: Job, run_id: str, owner: Sequence[str]) -> Location:
    """Name a folder. ``owner`` tells apart the DAGs and tasks that share a job's name and a run_id."""
    key = hashlib.sha256(json.dumps([job.name, run_id, *owner]).encode()).hexdigest()[:12]
    return job_folder(job) / f"{datetime.now(UTC):{_TIME}}-{_slug(run_id)}-{key}"


def latest_run_folder(job: Job, airflow_home: Path) -> Location:
    parent = job_folder(job, airflow_home)
    folders: list[Location] = [folder for folder in parent.iterdir() if _RUN_FOLDER.fullmatch(folder.name)]
    return max(folders, key=str)


def prune_before(current: Location) -> None:
    """Remove the bulky files of the job's earlier runs that were written, tried again or abandoned."""
    cutoff = f"{datetime.now(UTC) - ABANDONED_AFTER:{_TIME}}"
    for path in [path for name in BULKY for path in current.parent.glob(f"*/{name}")]:
        run = _RUN_FOLDER.fullmatch(path.parent.name)
        if run is None or path.parent.name >= current.name:
            continue
        if current.name.endswith(run["key"]) or run["time"] < cutoff or exists(path.parent / "summaries" / "write"):
            remove(path)


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:60]
