"""A job's gate: checked before any fit, applied after validation, and what its refusal does."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from kinscore.data import Dataset, LinkData
from kinscore.data.parts import Part
from kinscore.data.targets import counts_for
from kinscore.errors import GateRefusedError
from kinscore.job import Job, Requirement
from kinscore.job.gate import Action, Drift
from kinscore.loading import open_output
from kinscore.monitoring import Profile, emptied_features
from kinscore.stages.promoted import open_store
from kinscore.stages.run import Run
from kinscore.stages.withholding import standards, withhold
from kinscore.validation import Limit, Settings
from kinscore.validation.gate import input_refusals, refusals, volume_refusals

_OFF = {"gate": "off", "reasons": [], "skips": False, "is_spared": False}
# Each statistic's key among the limits, and the words for what has drifted.
_DRIFTS = {
    "drift_feature": ("features", 'Feature "{variable}"'),
    "drift_graph": ("graph", "The graph's {variable}{along}"),
    "drift_autocorrelation": ("autocorrelation", 'The autocorrelation of "{variable}"{along}'),
    "drift_scores": ("scores", "The distribution of the scores"),
}


class WriteSkippedError(GateRefusedError):
    """Nothing is published or promoted, and that does not count as a failure."""


class ModelRefusedError(GateRefusedError):
    """The gate refused a training run's model, and scoring goes on with the promoted one."""


def check_gate(job: Job, target: str, data: Dataset | LinkData, settings: Settings) -> None:
    for requirement in _requirements(job, target):
        _limit(requirement, job).check(data, settings)


def gate_model(run: Run, datasets: Mapping[str, Dataset | LinkData], metrics: Mapping[str, pa.Table]) -> dict[str, Any]:
    """Return the verdict, its reasons, and whether it skips the write. One reason that fails outweighs the rest."""
    job, gate = run.job, run.job.gate
    if not gate:
        return _off(run)
    found, before = {}, _before(run)
    earlier = _earlier(run, datasets, *before)
    for name, data in datasets.items():
        standard = refusals(data, metrics[name], gate.trusted, *earlier[name])
        found[name] = [(reason, gate.otherwise) for reason in standard]
        for requirement in _requirements(job, Part.named(name).target):
            if reason := _limit(requirement, job).objection(metrics[name]):
                found[name].append((reason, requirement.otherwise or gate.otherwise))
    has_fallback = run.mode == "train" and open_store(job, run.connections).promoted() is not None
    return _verdict(run, found, before, has_fallback=has_fallback)


def gate_inputs(
    run: Run, datasets: Mapping[str, Dataset | LinkData], profiles: Mapping[str, Profile], drift: Mapping[str, pa.Table]
) -> dict[str, Any]:
    """As ``gate_model``, for a run that only scores."""
    if not (gate := run.job.gate):
        return _off(run)
    found, before = {}, _before(run)
    earlier = _earlier(run, datasets, *before)
    for name, data in datasets.items():
        standard = input_refusals(data, gate.trusted) + volume_refusals(data, *earlier[name])
        found[name] = [(reason, gate.otherwise) for reason in (*standard, *emptied_features(profiles[name], data))]
        for sentence in drifts(drift[name], gate.drift) if gate.drift else ():
            remedy = "Check the source or, if the change is real, train again."
            found[name].append((f"{sentence} {remedy}", gate.otherwise))
        if not data.counts["rows_to_score"]:
            found[name] = []
    return _verdict(run, found, before, has_fallback=False)


def drifts(table: pa.Table, limits: Drift) -> list[str]:
    """Return a sentence for each drift that is over its limit."""
    found = []
    for row in table.to_pylist():
        key, subject = _DRIFTS[row["statistic"]]
        if limits.is_exceeded(key, row["variable"], row["value"]):
            along = f' along "{row["relation"]}"' if row["relation"] else ""
            found.append(
                f"{subject.format(variable=row['variable'], along=along)} has drifted from the training run by "
                f"{row['value']:.2f}, over the limit of {getattr(limits, key):g} ({row['note']})."
            )
    return found


def refusal(verdict: dict[str, Any]) -> GateRefusedError:
    reasons = [f"- {reason}" for reason in verdict["reasons"]]
    recorded = "The run, its diagnostics and its metrics are in the kinscore_ tables."
    if verdict["is_spared"]:
        lines = ["The gate refused the new model:", *reasons, f"Scoring goes on with the promoted one. {recorded}"]
        return ModelRefusedError("\n".join(lines))
    lines = [
        f"The gate refused to publish{', so the write is skipped' if verdict['skips'] else ''}:",
        *reasons,
        f"Earlier scores are untouched. {recorded}",
    ]
    return (WriteSkippedError if verdict["skips"] else GateRefusedError)("\n".join(lines))


def _off(run: Run) -> dict[str, Any]:
    """A segment that has no fit is withheld even so."""
    return _OFF | (withhold(run, {}, *_before(run))[0] if run.job.partition_by else {})


def _verdict(
    run: Run,
    found: Mapping[str, list[tuple[str, Action | None]]],
    before: tuple[dict[str, int], str],
    *,
    has_fallback: bool,
) -> dict[str, Any]:
    """Where the job names no action, a refusal fails the run, unless a promoted model can go on scoring."""
    actions = {action for own in found.values() for _, action in own}
    objections, of_segments = {name: [reason for reason, _ in own] for name, own in found.items()}, dict[str, Any]()
    if run.job.partition_by and run.job.gate:
        of_segments, reasons = withhold(run, objections, *before)
        actions = (actions or {run.job.gate.otherwise}) if reasons else set()
    else:
        reasons = [Part.named(name).titled(each, len(found) > 1) for name, own in objections.items() for each in own]
    is_spared = has_fallback and None in actions and "fail" not in actions
    skips = is_spared or actions == {"skip"}
    gate = "refused" if reasons else "passed"
    return {"gate": gate, "reasons": reasons, "skips": skips, "is_spared": is_spared} | of_segments


def _before(run: Run) -> tuple[dict[str, int], str]:
    """Return the counts to compare with, and whose they are: the last published run's, or else a training run's."""
    before, whose = None, "the last published run's"
    if run.mode != "train":
        before = open_output(run.job, run.connections).last_published(run.job.name, run.as_of)
    if (
        before is None
        and run.mode != "both"
        and (move := (store := open_store(run.job, run.connections)).promoted(run.as_of))
    ):
        counts = version.counts if (version := store.find(move.model_id)) else {}
        before = {key: count for key, count in counts.items() if not key.endswith("rows_to_score")}
        whose = "the promoted model's"
    return before or {}, whose


def _earlier(
    run: Run, datasets: Mapping[str, Dataset | LinkData], before: dict[str, int], whose: str
) -> dict[str, tuple[dict[str, int], str]]:
    """Return each part's view of those counts."""
    found, of_segments = {}, standards(before)
    for name, data in datasets.items():
        segment, target = Part.named(name)
        own = before if segment is None else of_segments.get(segment, {})
        own = counts_for(target, own) if own and len(run.job.target_names) > 1 else own
        # A run with nothing to score publishes nothing, so there is nothing to protect.
        found[name] = (own if own and (run.mode == "train" or data.counts["rows_to_score"]) else {}), whose
    return found


def _requirements(job: Job, target: str) -> list[Requirement]:
    return [each for each in (job.gate.require if job.gate else ()) if each.target in (None, target)]


def _limit(requirement: Requirement, job: Job) -> Limit:
    return Limit(
        requirement.metric_at(job.validation.k), **requirement.model_dump(exclude={"metric", "target", "otherwise"})
    )
