"""Measures of predictions that are a probability for each row and label. A row's labels are resampled together."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from kinscore.data.metrics import FLOOR, Metric, mean_of, undefined

# With fewer rows, a label's own average precision is mostly chance, and its interval far too narrow.
_LEAST_ROWS = 10
_NO_LABEL = "No row has a label."


def log_loss(marks: sparse.csr_array, probabilities: np.ndarray) -> Metric:
    """The mean, over rows and labels, of the log loss of having the label or not."""
    of_truth, cells = 1 - probabilities.astype(float, copy=False), marks.nonzero()
    of_truth[cells] = probabilities[cells]
    return mean_of(-np.log(np.maximum(of_truth, FLOOR, out=of_truth), out=of_truth).mean(axis=1))


def pooled_average_precision(marks: sparse.csr_array, scores: np.ndarray) -> Metric:
    """The average precision of one ranking of all pairs of a row and a label."""
    if not marks.nnz:
        return undefined(len(scores), _NO_LABEL)
    rows, labels = marks.nonzero()
    return Metric(*_average_precision(rows, labels, scores), 1, (0, 1))


def macro_average_precision(marks: sparse.csr_array, scores: np.ndarray) -> Metric:
    """The mean of the labels' own average precisions, over those that at least ten rows have."""
    by_label = marks.tocsc()
    found = [
        _average_precision(by_label.indices[start:end], np.zeros(end - start, int), scores[:, [label]])
        for label, (start, end) in enumerate(pairwise(by_label.indptr))
        if end - start >= _LEAST_ROWS
    ]
    if not found:
        return undefined(len(scores), f"No label is on {_LEAST_ROWS} of the rows.")
    values, influences = zip(*found, strict=True)
    return Metric(float(np.mean(values)), np.mean(influences, axis=0), 1, (0, 1))


def _average_precision(rows: np.ndarray, labels: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the mean of T / N over the true cells, and its derivative by each row's weight.

    N counts the cells that score at least as high as a true one, and T the true ones among them. So each cell of a row
    adds to N, and each true one to T as well, wherever a true cell scores no higher.
    """
    cuts, place, tied = np.unique(scores[rows, labels], return_inverse=True, return_counts=True)
    passed = np.searchsorted(cuts, scores, "right")
    reached = np.cumsum(np.bincount(passed.ravel())[:0:-1])[::-1]
    precision = np.cumsum(tied[::-1])[::-1] / reached
    value = float(tied @ precision / len(rows))
    gains = (precision - value + np.cumsum(tied / reached))[place]
    costs = np.append(0, np.cumsum(tied * precision / reached))[passed].sum(axis=1)
    return value, (np.bincount(rows, gains, len(scores)) - costs) / len(rows)


def of_choices(marks: sparse.csr_array, is_chosen: np.ndarray) -> dict[str, Metric]:
    """Precision, recall and F1 of the chosen labels, over all pairs of a row and a label."""
    rows, labels = marks.nonzero()
    right = np.bincount(rows, is_chosen[rows, labels], len(is_chosen))
    chosen, true = is_chosen.sum(axis=1), np.diff(marks.indptr)
    return {
        "precision": _share(right, chosen, "No label is predicted."),
        "recall": _share(right, true, _NO_LABEL),
        "f1": _share(2 * right, chosen + true, _NO_LABEL),
    }


def _share(parts: np.ndarray, wholes: np.ndarray, if_empty: str) -> Metric:
    if not (total := wholes.sum()):
        return undefined(len(parts), if_empty)
    value = float(parts.sum() / total)
    return Metric(value, (parts - value * wholes) / total, 1, (0, 1))
