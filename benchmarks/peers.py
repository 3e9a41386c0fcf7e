"""An environment of its own for a peer that kinscore's cannot hold, or should not."""

import subprocess
import sys
import venv
from pathlib import Path


def peer_python(name, requirements):
    """Install the requirements into .venv/NAME, and return its interpreter."""
    folder = Path(sys.prefix) / name
    if not folder.exists():
        venv.create(folder, with_pip=True, symlinks=True)
    python = folder / "bin" / "python"
    subprocess.run(
        [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements], check=True
    )
    return python
