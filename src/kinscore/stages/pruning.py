"""Removing the files that a job no longer needs, and those that hold an id that is to be erased."""

from datetime import UTC, datetime, timedelta

from kinscore.artifacts import exists, remove
from kinscore.job import Job
from kinscore.job.durations import mean_length
from kinscore.stages.folders import ABANDONED_AFTER, BULKY, RunFolder, job_folder
from kinscore.stages.promoted import open_store
from kinscore.stages.run import Run


def prune(run: Run) -> None:
    """Remove old runs and old models that were never promoted, and the bulky files that no task will read again."""
    now, own = datetime.now(UTC), RunFolder.parse(run.folder)
    assert own is not None
    oldest = now - timedelta(microseconds=mean_length(run.job.keep_artifacts))
    open_store(run.job, run.connections).prune(oldest)
    for each in RunFolder.all_in(run.folder.parent):
        if each.started < min(oldest, now - ABANDONED_AFTER):
            remove(each.path)
    for path in [path for name in BULKY for path in run.folder.parent.glob(f"*/{name}")]:
        other = RunFolder.parse(path.parent)
        if other is None or other.started >= own.started:
            continue
        if other.key == own.key or other.started < now - ABANDONED_AFTER or exists(other.path / "summaries" / "write"):
            remove(path)


def remove_files_with_ids(job: Job) -> int:
    """Remove every run's bulky files, which are the only ones that hold ids. Return how many there were."""
    paths = [path for name in BULKY for path in job_folder(job).glob(f"*/{name}") if RunFolder.parse(path.parent)]
    for path in paths:
        remove(path)
    return len(paths)
