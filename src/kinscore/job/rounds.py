"""How many rounds of mapped tasks a stage is worth, judged from a job that has not been rendered.

A wrong guess costs only time, since a stage computes whatever its mapped tasks have not.
"""

from collections.abc import Mapping
from typing import Any

from kinscore.job.candidates import Learnable

_OF_MODELS = frozenset({"normalisation", "alpha", "measure", "significance"})
_MAY_LIST = _OF_MODELS.union(*(each.OPTIONS for each in Learnable.__subclasses__()))


def rounds_for(stage: str, job: Mapping[str, Any] | None) -> int:
    """``job`` is None where only a run will know it."""
    if stage == "fit":
        return 2 if job is None or _nests([job.get(key) for key in ("model", "edges", "relations")]) else 1
    return int(stage == "score" and (job is None or bool(job.get("shards"))))


def _nests(value: Any, key: str = "") -> bool:
    """Whether a fit is made of other fits: of bagged members, or of candidates, which one model tries unasked."""
    if key == "bagging":
        return bool(value) or value == {}
    if isinstance(value, Mapping):
        return any(_nests(item, name) for name, item in value.items())
    if isinstance(value, list | tuple):
        return len(value) > 1 if key in _MAY_LIST else any(map(_nests, value))
    return isinstance(value, str) and value == "clustering_tree"
