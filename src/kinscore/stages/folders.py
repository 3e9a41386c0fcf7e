"""Where a run's files and a job's models go.

Every try at loading starts a folder of its own, so the files of two tries cannot be mixed:

    <artifacts>/<job>/<time>-<run_id>-<key>/
"""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kinscore.artifacts import Location, locate
from kinscore.job import Job
from kinscore.warehouse import Connections, is_url
from kinscore.warehouse.layout import SIDE_TABLES

# These grow with the data. Whatever else a run writes is small, and is kept.
BULKY = ("dataset", "training", "units", "shards", "shard_scores", "scores", "withheld", *SIDE_TABLES)
# Long enough to resume on Monday a run that failed on Friday.
ABANDONED_AFTER = timedelta(days=4)

_TIME = "%Y%m%dT%H%M%S.%f"
_RUN_FOLDER = re.compile(r"(?P<time>\d{8}T\d{6}\.\d{6})-.*-(?P<key>[0-9a-f]{12})")


@dataclass(frozen=True)
class RunFolder:
    """``key`` is the same for every try at one run."""

    path: Location
    started: datetime
    key: str

    @classmethod
    def parse(cls, path: Location) -> "RunFolder | None":
        """Return None for a folder that kinscore did not make."""
        found = _RUN_FOLDER.fullmatch(path.name)
        return found and cls(path, datetime.strptime(found["time"], _TIME).replace(tzinfo=UTC), found["key"])

    @classmethod
    def all_in(cls, parent: Location) -> "list[RunFolder]":
        return list(filter(None, map(cls.parse, parent.iterdir()))) if parent.is_dir() else []


def job_folder(job: Job, connections: Connections | None = None, airflow_home: Path | None = None) -> Location:
    parent = locate(job.artifacts, connections) if job.artifacts else _home(job, airflow_home) / "artifacts"
    return parent / _own_name(job)


def store_folder(job: Job, connections: Connections | None) -> Location:
    """Tasks that need a shared place for their artifacts need one for their models too."""
    if job.store or not job.artifacts:
        return (locate(job.store, connections) if job.store else _home(job, None) / "store") / _own_name(job)
    return job_folder(job, connections) / "store"


def _home(job: Job, airflow_home: Path | None) -> Path:
    """Beside a folder of tables and not in it, where readers would come across the files."""
    output = job.output.database or job.output.path
    if output and not is_url(output):
        return Path(os.path.abspath(output)).parent.resolve() / ".kinscore"  # noqa: PTH100 - a link is not followed
    return Path(airflow_home or os.environ.get("AIRFLOW_HOME") or "~/airflow").expanduser().absolute() / ".kinscore"


def _own_name(job: Job) -> str:
    """Two jobs never share a folder, also on a disk that ignores letter case."""
    slug = _slug(job.name)
    return slug if slug.lower() == job.name else f"{slug}.{hashlib.sha256(job.name.encode()).hexdigest()[:12]}"


def new_run_folder(job: Job, run_id: str, owner: Sequence[str], connections: Connections | None) -> Location:
    """Name a folder. ``owner`` tells apart the DAGs and tasks that share a job's name and a run_id."""
    key = hashlib.sha256(json.dumps([job.name, run_id, *owner]).encode()).hexdigest()[:12]
    return job_folder(job, connections) / f"{datetime.now(UTC):{_TIME}}-{_slug(run_id)}-{key}"


def latest_run_folder(job: Job, airflow_home: Path) -> Location:
    return max(RunFolder.all_in(job_folder(job, None, airflow_home)), key=lambda each: each.started).path


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:60]
