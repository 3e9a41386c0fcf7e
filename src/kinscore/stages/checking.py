"""Reading a run's data, and refusing before any fit whatever would fail later."""

from collections.abc import Callable, Mapping

import pyarrow as pa

from kinscore import diagnostics, validation
from kinscore.data import Dataset, Segments
from kinscore.data.parts import by_segment, stacked, targets_of
from kinscore.data.targets import Targets, each_target
from kinscore.loading import load_dataset, open_output
from kinscore.loading.links import LoadedLinks
from kinscore.loading.reads import guarded_by
from kinscore.stages import budget, links, shards
from kinscore.stages.backfill import refuse_undated
from kinscore.stages.gate import check_gate
from kinscore.stages.promoted import as_the_model_sees_it, choose_promoted, promoted_weights
from kinscore.stages.run import Run, Summary
from kinscore.validation.choice import model_for
from kinscore.validation.scorers import check_current, targets_with_classes
from kinscore.validation.segments import check_folds, fit_for

_SIDE_SCHEMAS: dict[str, Callable[[Dataset], pa.Schema]] = {
    "local": diagnostics.local_schema,
    "classes": validation.class_schema,
    "reasons": validation.reason_schema,
}


def check(run: Run, show: Callable[[list[str]], None] | None = None) -> Dataset | Targets | LoadedLinks:
    """Read the sources and make sure that the output can take their scores. Nothing is written.

    ``show`` is given the output's DDL first, since that is the remedy for a table or a right that is missing.
    """
    with budget.within(run), shards.workspace(run):
        return read_checked(run, show)


def read_checked(run: Run, show: Callable[[list[str]], None] | None = None) -> Dataset | Targets | LoadedLinks:
    """As ``check``, for a caller that keeps the ``shards.workspace`` open."""
    output = open_output(run.job, run.connections)
    refuse_undated(run, output)
    if run.mode == "score":
        choose_promoted(run)
    with guarded_by(budget.loading_guard(run)):
        data, scores, side = links.checked(run) if run.job.is_links else _checked(run)
    budget.check_loaded(run, data)
    if show and (statements := output.definitions(scores, side)):
        show(statements)
    output.check(scores, side)
    return data


def _checked(run: Run) -> tuple[Dataset | Targets, pa.Schema, dict[str, pa.Schema]]:
    """Return the data, with the schemas of its scores and its side tables."""
    data = _to_score(run) if run.mode == "score" else _to_fit(run)
    for each in each_target(data).values() if run.job.output.min_probability else ():
        each.task.check_takes("output.min_probability")
    side = {name: _side_schema(name, data) for name in _SIDE_SCHEMAS if getattr(run.job.output, name)}
    scores = {name: validation.score_schema(each).empty_table() for name, each in each_target(data).items()}
    return data, stacked(scores, segment=False).schema, side


def _to_fit(run: Run) -> Dataset | Targets:
    data = shards.load_sample(run) if run.job.shards else load_dataset(run.job, run.as_of, run.connections)
    check_current(data, run.settings)

    def check_one(each: Dataset) -> None:
        each.features.check_width()
        validation.check_settings(each, run.settings)
        model_for(each, run.job.model.name, run.job.model.options, run.settings).check(each)
        check_gate(run.job, each.task.target, each, run.settings)
        if run.job.partition_by:
            check_folds(each, run.settings)

    return fit_for(data, check_one)


def _to_score(run: Run) -> Dataset | Targets:
    only = promoted_weights(run)
    if run.job.shards:
        return as_the_model_sees_it(run, shards.load_sample(run, only))
    data = load_dataset(run.job, run.as_of, run.connections, to_fit=False, only=only)
    return as_the_model_sees_it(run, data)


def _side_schema(name: str, data: Dataset | Targets) -> pa.Schema:
    datasets = each_target(data)
    among = targets_with_classes({key: each.task for key, each in datasets.items()}) if name == "classes" else datasets
    tables = {key: _SIDE_SCHEMAS[name](datasets[key]).empty_table() for key in among}
    return stacked(tables, len(targets_of(datasets))).schema


def summarise(data: Dataset | Targets | LoadedLinks) -> Summary:
    if isinstance(data, LoadedLinks):
        counts = {name: int(count) for name, count in data.data.counts.items()}
        return {"counts": counts, "relations": ["edges", *data.data.others], "is_panel": False, "task": "links"}
    datasets = each_target(data)
    tasks = {each.task.target: {"task": each.task.kind} for each in datasets.values()}
    return {
        "counts": {name: int(count) for name, count in data.counts.items()},
        "relations": list(next(iter(datasets.values())).relations),
        "is_panel": any(each.timeline is not None for each in datasets.values()),
        **({"withheld": data.withheld} if isinstance(data, Segments) else {}),
    } | by_target(tasks)


def by_target(summaries: Mapping[str, Summary]) -> Summary:
    if segments := by_segment(summaries):
        return {"segments": {name: by_target(own) for name, own in segments.items()}}
    return {"targets": dict(summaries)} if len(summaries) > 1 else next(iter(summaries.values()))
