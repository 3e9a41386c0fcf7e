"""Find a feature that is the target in disguise."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.data.columns import as_matrix, category_codes, commonest_levels, indicators, is_known, kind_of
from kinscore.data.encoding import MAX_LEVELS
from kinscore.seeds import generator

_LEAK = 0.99
# With fewer rows, or fewer comparisons, a perfect match can be chance.
_MIN_ROWS = 20
_MIN_USES = 5
_MAX_ROWS = 20_000


def leaking_features(data: Dataset, trusted: Sequence[str]) -> dict[str, float]:
    """Return the features that alone explain at least 99% of the target's variance, with that share."""
    rows = generator(0, "leaks").permutation(data.training_rows)[:_MAX_ROWS]
    if len(rows) < _MIN_ROWS:
        return {}
    target = data.task.as_columns(data.target[rows])
    target = target - target.mean(axis=0)
    if not target.any():
        return {}
    untrusted = {name: column for name, column in data.features.columns.items() if name not in trusted}
    shares = {name: _explained_where_known(column.take(rows), target) for name, column in untrusted.items()}
    return {name: share for name, share in shares.items() if share >= _LEAK}


def _explained_where_known(column: pa.Array, target: np.ndarray) -> float:
    """A copy of the target with gaps in it still gives it away, if it covers most of the variance."""
    shares, known = [_explained(column, target)], target[is_known(column)]
    if column.null_count and len(known) >= _MIN_ROWS:
        known -= known.mean(axis=0)
        if np.sum(known**2) >= np.sum(target**2) / 2:
            shares.append(_explained(column.drop_null(), known))
    return max(shares)


def _explained(column: pa.Array, target: np.ndarray) -> float:
    kind = kind_of(column)
    if kind == "number":
        # NULL is a value like any other: a date of cancellation gives churn away by being there.
        return _by_neighbours(np.nan_to_num(as_matrix(column)[:, 0], nan=np.inf), target, ordered=True)
    if kind == "category":
        return _by_neighbours(category_codes(column), target, ordered=False)
    if kind == "vector":
        cells = np.nan_to_num(as_matrix(column))
        squares = np.einsum("ij,ij->j", cells, cells, dtype=float)
    else:
        cells = indicators(column, commonest_levels(column, MAX_LEVELS))
        squares = cells.power(2).sum(axis=0)
    spread = squares - cells.sum(axis=0, dtype=float) ** 2 / len(target)
    # One extreme target beside a rare value is chance, not a leak.
    rarer = np.minimum(used := (cells != 0).sum(axis=0), len(target) - used)
    varies = (spread > 1e-6 * squares) & ((rarer == 0) | (rarer >= _MIN_USES))
    by_cell = np.sum((cells.T @ target) ** 2, axis=1)[varies] / spread[varies]
    return float(by_cell.max(initial=0) / np.sum(target**2))


def _by_neighbours(values: np.ndarray, target: np.ndarray, ordered: bool) -> float:
    """Predict each row by the next in the feature's order, which finds any function of it, monotone or not."""
    if target.shape[1] == 1:
        # Ranks keep a few extreme values from deciding the matter.
        ranked = np.sort(target[:, 0])
        target = (np.searchsorted(ranked, target, "left") + np.searchsorted(ranked, target, "right") - len(target)) / 2
    order = np.argsort(values, kind="stable")
    values, target = values[order], target[order]
    jumps, total = np.sum(np.diff(target, axis=0) ** 2, axis=1) / 2, np.sum(target**2)
    is_tied, shares = values[1:] == values[:-1], [0.0]
    if ordered:
        # Even a perfect feature jumps once between one class and the next.
        allowed = np.sort(jumps[~is_tied])[-max(1, target.shape[1] - 1) :]
        shares.append(1 - (jumps.sum() - allowed.sum()) / total)
    # Rows with equal values can be compared among themselves, if they hold most of the target's variance.
    among_tied = np.sum(target[1:][is_tied] ** 2)
    if is_tied.sum() >= _MIN_ROWS and among_tied >= total / 2:
        shares.append(1 - jumps[is_tied].sum() / among_tied)
    return float(max(shares))
