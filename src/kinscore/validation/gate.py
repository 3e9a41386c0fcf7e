"""The reasons to withhold a run's scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset, LinkData
from kinscore.data.candidates import candidate_count
from kinscore.data.timeline import past_feature
from kinscore.validation.assessment import LOSS_REDUCTION, find_metric
from kinscore.validation.leaks import leaking_features
from kinscore.validation.settings import CONSTANT

_LINKS_REMEDY = "Check the edges, add features, try another model or, to publish anyway, set gate: false"


def _model_refusals(data: Dataset | LinkData, metrics: pa.Table) -> list[str]:
    if isinstance(data, LinkData):
        metric, hidden, remedy = LOSS_REDUCTION, "links", _LINKS_REMEDY
    else:
        metric, hidden, remedy = data.task.gate_metric, "labels", "Check the features, the links and the labels"
    lift = find_metric(metrics, metric, CONSTANT)
    # The margin keeps rounding from passing a model that is the constant in all but name.
    if lift["value"] is not None and lift["value"] > 1e-6:
        return []
    return [
        f"{lift['model']} does not beat the constant baseline: on hidden {hidden} its lift in {lift['metric']} "
        f"is {lift['value'] or 0:+.3g}. {remedy}."
    ]


def input_refusals(data: Dataset | LinkData, trusted: Sequence[str]) -> list[str]:
    if isinstance(data, LinkData) or data.objection:
        return []
    leaks = leaking_features(data.observed, [*trusted, past_feature(data.task.target)])
    return [
        f'Feature "{name}" alone gives the target away: it explains {np.floor(explained * 1000) / 10}% of '
        f"{outcome}. Remove it or, if it is really known before the outcome, list it in gate.trusted."
        for name, (explained, outcome) in leaks.items()
    ]


def volume_refusals(data: Dataset | LinkData, before: Mapping[str, int], whose: str) -> list[str]:
    return [
        f"There are {data.counts.get(key, 0):,} {what}, under half of {whose} {before[key]:,}. "
        "Check the source or, if the drop is real, run once with gate: false."
        for key, what in _watched(data).items()
        if data.counts.get(key, 0) < before.get(key, 0) / 2
    ]


def refusals(
    data: Dataset | LinkData,
    metrics: pa.Table,
    trusted: Sequence[str],
    before: Mapping[str, int] | None,
    whose: str = "the last published run's",
) -> list[str]:
    """Return the default gate's objections, each with its remedy. None means that the run may publish."""
    return [
        *_model_refusals(data, metrics),
        *input_refusals(data, trusted),
        *volume_refusals(data, before or {}, whose),
    ]


def _watched(data: Dataset | LinkData) -> dict[str, str]:
    """Return the counts that may not halve, with the words for each."""
    if isinstance(data, LinkData):
        others = {f"relations.{name}.links": f'links in "{name}"' for name in data.others}
        return {key: key for key in ("nodes", "links", "candidates") if key in data.counts} | others
    if data.timeline is None:
        where, totals = "", {"links": "links", "rows_to_score": "rows to score"}
    else:
        where, totals = " in the newest period", {"newest_rows_to_score": "rows to score in the newest period"}
    linked = {f"linked_rows.{name}": f'rows linked by "{name}"{where}' for name in data.relations}
    for name, candidates in data.candidates.items():
        # A candidate is compared with itself, as the winner may change from run to run.
        totals.pop("links", None)
        del linked[f"linked_rows.{name}"]
        what = f'rows linked by "{name}"{where}' if where else f'links in "{name}"'
        linked |= {candidate_count(name, each): f"{what} with {each.name}" for each in candidates}
    return {"labels": "labels"} | totals | {key: what for key, what in linked.items() if key in data.counts}
