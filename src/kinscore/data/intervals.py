"""Prediction intervals for numbers, from the errors made on held-out labels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from kinscore.stored import stored

_ERRORS_PER_BIN = 150
_MAX_BINS = 20
# Rows are grouped by 0, 1, 2, 3–4, 5–8 and more labelled neighbours.
_EVIDENCE_EDGES = (1, 2, 3, 5, 9)
# A group's spread is pulled towards the overall one with the weight of this many errors.
_PRIOR_ERRORS = 20
_MAX_ERRORS = 20_000


@stored("error_profile")
@dataclass(frozen=True, eq=False)
class ErrorProfile:
    """Held-out errors, each divided by the spread of its evidence group, in the order of their predictions.

    The quantiles are taken within bins of the prediction and joined by lines, so that intervals
    follow a skewed target instead of being right only on average.
    """

    predictions: np.ndarray
    errors: np.ndarray
    spread_by_evidence: np.ndarray

    @classmethod
    def fit(cls, truth: np.ndarray, predictions: np.ndarray, labelled_neighbours: np.ndarray) -> "ErrorProfile":
        order = np.argsort(predictions, kind="stable")[:: -(-len(truth) // _MAX_ERRORS)]
        errors, groups = (truth - predictions)[order], np.digitize(labelled_neighbours[order], _EVIDENCE_EDGES)
        relative = np.concatenate([np.abs(part) / (np.abs(part).mean() or 1) for part in _bins(errors)])
        totals, counts = (np.bincount(groups, weights, len(_EVIDENCE_EDGES) + 1) for weights in (relative, None))
        spread = (totals + _PRIOR_ERRORS) / (counts + _PRIOR_ERRORS)
        return cls(predictions[order], errors / spread[groups], spread)

    def bounds(
        self, predictions: np.ndarray, labelled_neighbours: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        centres = [np.median(part) for part in _bins(self.predictions)]
        lower, upper = np.transpose([_quantiles(part, level) for part in _bins(self.errors)])
        spread = self.spread_by_evidence[np.digitize(labelled_neighbours, _EVIDENCE_EDGES)]
        below, above = (spread * np.interp(predictions, centres, side) for side in (lower, upper))
        return predictions + np.minimum(below, 0), predictions + np.maximum(above, 0)


def _bins(values: np.ndarray) -> list[np.ndarray]:
    return np.array_split(values, int(np.clip(len(values) // _ERRORS_PER_BIN, 1, _MAX_BINS)))


def _quantiles(errors: np.ndarray, level: float) -> tuple[float, float]:
    """Conformal quantiles, or Student's where the errors are too few to reach that far into the tails."""
    tail = (1 - level) / 2
    if (len(errors) + 1) * tail >= 1:
        lower, upper = np.quantile(errors, [tail, 1 - tail], method="weibull")
        return lower, upper
    reach = stdtrit(len(errors), 1 - tail) * np.sqrt(np.mean(errors**2))
    return min(-reach, errors.min()), max(reach, errors.max())
