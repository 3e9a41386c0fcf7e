"""A job's gate: checked before any fit, applied after validation, and what its refusal does."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from kinscore.data import Dataset
from kinscore.data.targets import counts_for
from kinscore.errors import GateRefusedError
from kinscore.job import Job, Requirement
from kinscore.loading import open_output
from kinscore.stages.run import Run
from kinscore.validation import Limit, Settings, refusals


class WriteSkippedError(GateRefusedError):
    """The gate refused to publish, and the job asks for that not to count as a failure."""


def check_gate(job: Job, data: Dataset, settings: Settings) -> None:
    for requirement in _requirements(job, data.task.target):
        _limit(requirement, job).check(data, settings)


def apply_gate(run: Run, datasets: Mapping[str, Dataset], metrics: Mapping[str, pa.Table]) -> dict[str, Any]:
    """Return the verdict, its reasons, and whether it skips the write. One reason that fails outweighs the rest."""
    job, gate = run.job, run.job.gate
    if not gate:
        return {"gate": "off", "reasons": [], "skips": False}
    previous = open_output(job, run.connections).last_published(job.name, run.as_of)
    found, has_several = [], len(datasets) > 1
    for name, data in datasets.items():
        before = counts_for(name, previous) if previous and has_several else previous
        own = [(reason, gate.otherwise) for reason in refusals(data, metrics[name], gate.trusted, before)]
        for requirement in _requirements(job, name):
            if reason := _limit(requirement, job).objection(metrics[name]):
                own.append((reason, requirement.otherwise or gate.otherwise))
        found += [(f'Target "{name}": {reason}' if has_several else reason, action) for reason, action in own]
    return {
        "gate": "refused" if found else "passed",
        "reasons": [reason for reason, _ in found],
        "skips": {action for _, action in found} == {"skip"},
    }


def refusal(verdict: dict[str, Any]) -> GateRefusedError:
    lines = [
        f"The gate refused to publish{', so the write is skipped' if verdict['skips'] else ''}:",
        *(f"- {reason}" for reason in verdict["reasons"]),
        "Earlier scores are untouched. The run, its diagnostics and its metrics are in the kinscore_ tables.",
    ]
    return (WriteSkippedError if verdict["skips"] else GateRefusedError)("\n".join(lines))


def _requirements(job: Job, target: str) -> list[Requirement]:
    return [each for each in (job.gate.require if job.gate else ()) if each.target in (None, target)]


def _limit(requirement: Requirement, job: Job) -> Limit:
    return Limit(
        requirement.metric_at(job.validation.k), **requirement.model_dump(exclude={"metric", "target", "otherwise"})
    )
