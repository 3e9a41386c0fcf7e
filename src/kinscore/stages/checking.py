"""Reading a run's data, and refusing before any fit whatever would fail later."""

from collections.abc import Callable, Mapping

import pyarrow as pa

from kinscore import diagnostics, validation
from kinscore.data import Dataset
from kinscore.data.part_work import per_target
from kinscore.data.parts import stacked
from kinscore.data.targets import Targets, each_target
from kinscore.loading import load_dataset, open_output
from kinscore.loading.links import LoadedLinks
from kinscore.loading.reads import guarded_by
from kinscore.stages import budget, links, shards
from kinscore.stages.backfill import refuse_undated
from kinscore.stages.gate import check_gate
from kinscore.stages.promotion import as_the_model_sees_it, choose_promoted, promoted_weights
from kinscore.stages.run import Run, Summary
from kinscore.validation.choice import model_for
from kinscore.validation.scorers import check_current, targets_with_classes

_SIDE_SCHEMAS: dict[str, Callable[[Dataset], pa.Schema]] = {
    "local": diagnostics.local_schema,
    "classes": validation.class_schema,
    "reasons": validation.reason_schema,
}


def check(run: Run, show: Callable[[list[str]], None] | None = None) -> Dataset | Targets | LoadedLinks:
    """Read the sources and make sure that the output can take their scores. Nothing is written.

    ``show`` is given the output's DDL first, since that is the remedy for a table or a right that is missing.
    """
    with shards.workspace(run):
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
    return data, per_target(data, lambda each: validation.score_schema(each).empty_table()).schema, side


def _to_fit(run: Run) -> Dataset | Targets:
    data = shards.load_sample(run) if run.job.shards else load_dataset(run.job, run.as_of, run.connections)
    check_current(data, run.settings)
    for each in each_target(data).values():
        each.features.check_width()
        validation.check_settings(each, run.settings)
        model_for(each, run.job.model.name, run.job.model.options, run.settings).check(each)
        check_gate(run.job, each.task.target, each, run.settings)
    return data


def _to_score(run: Run) -> Dataset | Targets:
    only = promoted_weights(run)
    if run.job.shards:
        return as_the_model_sees_it(run, shards.load_sample(run, only))
    data = load_dataset(run.job, run.as_of, run.connections, to_fit=False, only=only)
    return as_the_model_sees_it(run, data)


def _side_schema(name: str, data: Dataset | Targets) -> pa.Schema:
    datasets = each_target(data)
    among = targets_with_classes({key: each.task for key, each in datasets.items()}) if name == "classes" else datasets
    return stacked({key: _SIDE_SCHEMAS[name](datasets[key]).empty_table() for key in among}, len(datasets)).schema


def summarise(data: Dataset | Targets | LoadedLinks) -> Summary:
    if isinstance(data, LoadedLinks):
        counts = {name: int(count) for name, count in data.data.counts.items()}
        return {"counts": counts, "relations": ["edges", *data.data.others], "is_panel": False, "task": "links"}
    datasets = each_target(data)
    return {
        "counts": {name: int(count) for name, count in data.counts.items()},
        "relations": list(data.relations),
        "is_panel": any(each.timeline is not None for each in datasets.values()),
    } | by_target({name: {"task": each.task.kind} for name, each in datasets.items()})


def by_target(summaries: Mapping[str, Summary]) -> Summary:
    return {"targets": dict(summaries)} if len(summaries) > 1 else next(iter(summaries.values()))
