"""Confidence intervals for metrics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from kinscore.data.metrics import Metric
from kinscore.resampling import Sample
from kinscore.resampling.contract import UNMOVED


def metric_bounds(metrics: Sequence[Metric], sample: Sample, level: float) -> list[dict[str, Any]]:
    """Return ``lower`` and ``upper`` for each metric, or a ``note`` that says why it has none."""
    spread = sample.spread(np.column_stack([metric.influence for metric in metrics]))
    found: list[dict[str, Any]] = []
    for each, reach, note in zip(metrics, spread.half_widths(level), spread.notes, strict=True):
        # Rounding alone can leave a metric that no row moves with a trace of influence.
        if reach > 1e-12 * abs(each.value):
            found.append(dict(zip(("lower", "upper"), _interval(each.value, reach, *each.bounds), strict=True)))
        else:
            found.append({"lower": np.nan, "upper": np.nan, "note": each.note or note or UNMOVED})
    return found


def _interval(value: float, reach: float, least: float, most: float) -> np.ndarray:
    """Symmetric on the logit or log scale where the metric is bounded, as its error shrinks towards a bound."""
    steps, above, below = np.array([-reach, reach]), value - least, most - value
    if min(above, below) <= 0 or np.isinf([least, most]).all():
        return np.clip(value + steps, least, most)
    if np.isinf(most):
        return least + above * np.exp(steps / above)
    if np.isinf(least):
        return most - below * np.exp(-steps / below)
    return least + (most - least) * expit(logit(above / (most - least)) + steps * (most - least) / (above * below))
