"""Precision and recall among the highest scores."""

from typing import NamedTuple

import numpy as np

from kinscore.data.metrics import Metric, undefined

_LEAST_ROWS = 5


class Pool(NamedTuple):
    """The rows from which the top k are taken, the share of the rows to fit on that have a label, and how many of
    the pool have none.
    """

    size: int
    labelled_share: float = 1.0
    unlabelled: int = 0


def precision_and_recall(
    is_positive: np.ndarray, scores: np.ndarray, folds: np.ndarray, k: int, pool: int
) -> tuple[Metric, Metric]:
    """Estimate both for the top k of a pool of rows, from the same top share q = k / pool of each fold.

    Rows that straddle the cut, as tied ones do, count in part: w is a row's part. The cut is itself estimated, for
    a row that enters pushes out one at the margin, which is positive with chance π. So a row's influence on the
    precision P is (w (y − π) − q (P − π)) / (q n).
    """
    size, share = len(scores), min(1.0, k / pool)
    numbers, members = np.unique(folds, return_counts=True)
    if share * size < (least := max(_LEAST_ROWS, len(numbers))) - 1e-9:
        note = f"The top {k:,} of {pool:,} rows stand for under {least} of the held-out labels. Raise validation.k."
        return undefined(size, note), undefined(size, note)
    before, through = np.empty((2, size))
    for number, count in zip(numbers, members, strict=True):
        own = -scores[folds == number]
        ranked = np.sort(own)
        before[folds == number], through[folds == number] = (
            np.searchsorted(ranked, own, side) / count for side in ("left", "right")
        )

    def part_above(cut: float) -> np.ndarray:
        return np.asarray(np.clip((cut - before) / (through - before), 0, 1))

    part, narrower = part_above(share), max(min(share, 1 - share), 1 / size)
    window = narrower * min(1, 2 * (narrower * size) ** (-1 / 3))
    marginal = np.average(is_positive, weights=part_above(share + window) - part_above(share - window))
    value, rate = float(np.average(is_positive, weights=part)), float(is_positive.mean())
    influence = (part * (is_positive - marginal) - share * (value - marginal)) / (share * size)
    precision = Metric(value, influence, 1, (0, 1))
    if not rate:
        return precision, undefined(size, "No held-out row is positive.")
    recall = min(1.0, value * share / rate)
    return precision, Metric(recall, (share * influence - recall * (is_positive - rate) / size) / rate, 1, (0, 1))
