"""The reasons to withhold a run's scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.data.timeline import past_feature
from kinscore.validation.assessment import find_metric
from kinscore.validation.leaks import leaking_features
from kinscore.validation.training import CONSTANT


def refusals(
    data: Dataset, metrics: pa.Table, trusted: Sequence[str], previous_counts: Mapping[str, int] | None
) -> list[str]:
    """Return the default gate's objections, each with its remedy. None means that the run may publish."""
    reasons = []
    lift = find_metric(metrics, data.task.gate_metric, CONSTANT)
    # The margin keeps rounding from passing a model that is the constant in all but name.
    if lift["value"] is None or lift["value"] <= 1e-6:
        reasons.append(
            f"{lift['model']} does not beat the constant baseline: on hidden labels its lift in {lift['metric']} "
            f"is {lift['value'] or 0:+.3g}. Check the features, the links and the labels."
        )
    for name, explained in leaking_features(data.observed, [*trusted, past_feature(data.task.target)]).items():
        reasons.append(
            f'Feature "{name}" alone gives the target away: it explains {np.floor(explained * 1000) / 10}% of '
            f'"{data.task.target}". Remove it or, if it is really known before the outcome, list it in gate.trusted.'
        )
    for key, what in _watched(data).items():
        now, before = data.counts.get(key, 0), (previous_counts or {}).get(key, 0)
        # A run with nothing to score publishes nothing, so there is nothing to protect.
        if now < before / 2 and data.scored.any():
            reasons.append(
                f"There are {now:,} {what}, under half of the last published run's {before:,}. "
                "Check the source or, if the drop is real, run once with gate: false."
            )
    return reasons


def _watched(data: Dataset) -> dict[str, str]:
    """Return the counts that may not halve, with the words for each."""
    if data.timeline is None:
        where, totals = "", {"links": "links", "rows_to_score": "rows to score"}
    else:
        where, totals = " in the newest period", {"newest_rows_to_score": "rows to score in the newest period"}
    linked = {f"linked_rows.{name}": f'rows linked by "{name}"{where}' for name in data.relations}
    return {"labels": "labels"} | totals | {key: what for key, what in linked.items() if key in data.counts}
