"""The keys of a job that say what its scores mean. With another value, a stored model answers another question."""

from typing import Any

from kinscore.data import PositiveOnly
from kinscore.job import Job
from kinscore.model_store import ModelStore, Version

# One of several targets may have its own value for each of these.
_OF_A_TARGET = ("positive", "transform")
_OF_THE_JOB = {*_OF_A_TARGET, "labels", "prior", "horizon"}
_BY_TARGET = "by_target"


def meaning_of(job: Job) -> dict[str, Any]:
    if job.is_links and job.edges:
        return {"task": job.task} | {f"edges.{key}": getattr(job.edges, key) for key in ("directed", "value", "round")}
    targets = sorted(job.by_target(), key=lambda each: each.target_names)
    return {
        "target": sorted(job.target_names),
        # As a column is found in any letter case. A model that was stored without the key has no segments.
        "partition_by": [name.lower() for name in job.segment_columns] or None,
        **job.model_dump(mode="json", include=_OF_THE_JOB),
        _BY_TARGET: {key: [str(getattr(each, key)) for each in targets] for key in _OF_A_TARGET},
    }


def retiring_keys(store: ModelStore, model_id: str, job: Job) -> list[str]:
    """Return the keys for which a stored model no longer serves. Its task may never have been written in a job."""
    if changed := changed_keys(store.version(model_id), job):
        return changed
    claims = {each.target_names[0].lower(): each.task_claims() for each in job.by_target()} if job.target else {}
    for scorer in store.scorers(model_id).values() if any(claims.values()) else ():
        kind = "classification" if isinstance(scorer.task, PositiveOnly) else scorer.task.kind
        if keys := [key for key, task in claims.get(scorer.task.target.lower(), {}).items() if task != kind]:
            return [key.partition(":")[0] for key in keys]
    return []


def changed_keys(version: Version, job: Job) -> list[str]:
    then, now = version.meaning, meaning_of(job)
    by_target = now.pop(_BY_TARGET, {})
    # Older models have recorded only the values of the whole job.
    if _BY_TARGET in then and then["target"] == now.get("target"):
        then, now = then | then[_BY_TARGET], now | by_target
    return [key for key, value in now.items() if str(then.get(key)) != str(value)]
