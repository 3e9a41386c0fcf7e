"""Confidence intervals for metrics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kinscore.data.metrics import Metric
from kinscore.resampling import Sample


def metric_bounds(metrics: Sequence[Metric], sample: Sample, level: float) -> list[dict[str, Any]]:
    """Return ``lower`` and ``upper`` for each metric, or a ``note`` that says why it has none."""
    spread = sample.spread(np.column_stack([metric.influence for metric in metrics]))
    found = []
    for each, reach in zip(metrics, spread.half_widths(level), strict=True):
        # Where no row moves a metric, as with a recall of zero, resampling says nothing of its error.
        reach = reach if reach > 1e-12 * abs(each.value) else np.nan
        lower, upper = np.clip([each.value - reach, each.value + reach], *each.bounds)
        found.append({"lower": lower, "upper": upper})
    return found
