"""Measures of predictions, each with the influence of every row on it, which is what a bootstrap resamples."""

from dataclasses import dataclass

import numpy as np

# The least probability that log loss will take, so that one sure mistake cannot make it infinite.
FLOOR = 1e-12


@dataclass(frozen=True, eq=False)
class Metric:
    """A value whose sampling error is about Σ influence. It is NaN where it is undefined.

    :param sign: 1 if higher is better, −1 if lower is.
    :param note: why it is undefined.
    """

    value: float
    influence: np.ndarray
    sign: int
    bounds: tuple[float, float] = (-np.inf, np.inf)
    note: str | None = None

    def weighted(self, weight: np.ndarray) -> "Metric":
        """The weighted form of a plain mean."""
        relative = weight / weight.mean()
        shift = float(relative @ self.influence)
        return Metric(self.value + shift, relative * (self.influence - shift / len(weight)), self.sign, self.bounds)

    def lift_over(self, baseline: "Metric") -> "Metric":
        """The paired difference, positive where this one is better."""
        value, influence = self.value - baseline.value, self.influence - baseline.influence
        return Metric(self.sign * value, self.sign * influence, 1, note=self.note or baseline.note)


def undefined(rows: int, note: str) -> Metric:
    return Metric(np.nan, np.zeros(rows), 1, note=note)


def mean_of(values: np.ndarray, sign: int = -1, bounds: tuple[float, float] = (0, np.inf)) -> Metric:
    mean = float(values.mean())
    return Metric(mean, (values - mean) / len(values), sign, bounds)


def share_removed(loss: Metric, baseline: Metric) -> Metric:
    """1 − loss / baseline."""
    if baseline.value <= 0:
        return undefined(len(loss.influence), "The baseline makes no error, so there is none to remove.")
    ratio = loss.value / baseline.value
    return Metric(1 - ratio, (ratio * baseline.influence - loss.influence) / baseline.value, 1, (-np.inf, 1))


def root_of(metric: Metric) -> Metric:
    root = np.sqrt(metric.value)
    return Metric(float(root), metric.influence / (2 * root or 1), metric.sign, metric.bounds)


def log_loss(classes: np.ndarray, probabilities: np.ndarray) -> Metric:
    return mean_of(-np.log(np.maximum(probabilities[np.arange(len(classes)), classes], FLOOR)))


def auc(is_positive: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> Metric:
    """The share of (positive, negative) pairs in the right order, ties counting half.

    Only pairs within a fold count. Scores of different folds come from different fits, and pooling
    them puts a constant's AUC below one half.
    """
    right, pairs = np.zeros(len(scores)), np.zeros(len(scores))
    for fold in np.unique(folds):
        positives, negatives = (np.flatnonzero((folds == fold) & side) for side in (is_positive, ~is_positive))
        for rows, others, sign in ((positives, negatives, 1), (negatives, positives, -1)):
            ranked, own = np.sort(sign * scores[others]), sign * scores[rows]
            right[rows] = (np.searchsorted(ranked, own, "left") + np.searchsorted(ranked, own, "right")) / 2
            pairs[rows] = len(others)
    total = pairs.sum() / 2
    if not total:
        return undefined(len(scores), "No fold has both classes.")
    value = float(right.sum() / 2 / total)
    return Metric(value, (right - value * pairs) / total, 1, (0, 1))


def average_precision(above: np.ndarray) -> Metric:
    """The mean precision at each positive, given how many other rows score at least as high as it.

    The positives of all folds are ranked together by that number, which does not depend on a fit's scale.
    """
    order = np.argsort(above, kind="stable")
    ranked = above[order]
    found = np.searchsorted(ranked, ranked, "right")
    precision = found / (found + ranked)
    # A positive also raises the precision of those at or below it.
    helps = np.cumsum((ranked / (found + ranked) ** 2)[::-1])[::-1][np.searchsorted(ranked, ranked, "left")]
    influence = np.empty(len(above))
    influence[order] = (precision + helps - np.mean(precision + helps)) / len(above)
    return Metric(float(precision.mean()), influence, 1, (0, 1))


def ranks(scores: np.ndarray) -> np.ndarray:
    """Number the scores from 1 for the highest, ties in row order."""
    rank = np.empty(len(scores), np.int64)
    rank[np.argsort(-scores, kind="stable")] = np.arange(1, len(scores) + 1)
    return rank
