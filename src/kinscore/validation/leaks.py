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
# Rows outside the commonest class that the sample holds, where there are as many.
_RARER_ROWS = 200


def leaking_features(data: Dataset, trusted: Sequence[str]) -> dict[str, tuple[float, str]]:
    """Return the features that alone explain 99% of the variance of an outcome, with that share and the outcome."""
    rows = _sample(data)
    if len(rows) < _MIN_ROWS:
        return {}
    outcomes, names = data.task.outcomes(data.target[rows])
    outcomes = outcomes - outcomes.mean(axis=0)
    if not outcomes.any():
        return {}
    untrusted = {name: column for name, column in data.features.columns.items() if name not in trusted}
    shares = {name: _explained_where_known(column.take(rows), outcomes) for name, column in untrusted.items()}
    return {name: (float(own.max()), names[own.argmax()]) for name, own in shares.items() if own.max() >= _LEAK}


def _sample(data: Dataset) -> np.ndarray:
    """Return training rows in random order. One case of a rare class is too few to tell a leak from a good feature."""
    random = generator(0, "leaks")
    shuffled = random.permutation(data.training_rows)
    rows = shuffled[:_MAX_ROWS]
    if len(rows) == len(shuffled) or (groups := data.task.groups(data.target[shuffled])) is None:
        return rows
    rarer = np.flatnonzero(groups != np.bincount(groups).argmax())[:_RARER_ROWS]
    missed = shuffled[rarer[rarer >= _MAX_ROWS]]
    return random.permutation(np.append(rows, missed)) if len(missed) else rows


def _squares(outcomes: np.ndarray) -> np.ndarray:
    """Here and below, a share or a sum is for each outcome, of an array that is rows × outcomes × columns."""
    return np.asarray(np.einsum("ijk,ijk->j", outcomes, outcomes))


def _explained_where_known(column: pa.Array, target: np.ndarray) -> np.ndarray:
    """A copy of the target with gaps in it still gives it away, if it covers most of the variance."""
    shares = _explained(column, target)
    if column.null_count and len(known := target[is_known(column)]) >= _MIN_ROWS:
        known -= known.mean(axis=0)
        if (covers := _squares(known) >= _squares(target) / 2).any():
            shares[covers] = np.maximum(shares[covers], _explained(column.drop_null(), known[:, covers]))
    return shares


def _explained(column: pa.Array, target: np.ndarray) -> np.ndarray:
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
    products = (cells.T @ target.reshape(len(target), -1)).reshape(len(spread), *target.shape[1:])
    by_cell = np.sum(products[varies] ** 2, axis=2) / spread[varies, None]
    return np.asarray(by_cell.max(axis=0, initial=0) / _squares(target))


def _by_neighbours(values: np.ndarray, target: np.ndarray, ordered: bool) -> np.ndarray:
    """Predict each row by the next in the feature's order, which finds any function of it, monotone or not."""
    if target[0].size == 1:
        # Ranks keep a few extreme values from deciding the matter.
        ranked = np.sort(target.ravel())
        target = (np.searchsorted(ranked, target, "left") + np.searchsorted(ranked, target, "right") - len(target)) / 2
    order = np.argsort(values, kind="stable")
    values, target = values[order], target[order]
    steps, total = np.diff(target, axis=0), _squares(target)
    jumps = np.einsum("ijk,ijk->ij", steps, steps) / 2
    is_tied, shares = values[1:] == values[:-1], np.zeros(len(total))
    if ordered:
        # Even a perfect feature jumps once between one class and the next, of those that these rows have.
        between, count = jumps[~is_tied], np.count_nonzero(steps.any(axis=(0, 1))) - 1
        allowed = np.sort(between, axis=0)[-count:].sum(axis=0) if count > 1 else between.max(axis=0, initial=0)
        shares = np.maximum(shares, 1 - (jumps.sum(axis=0) - allowed) / total)
    # Rows with equal values can be compared among themselves, if they hold most of the target's variance.
    among_tied = _squares(target[1:][is_tied])
    if is_tied.sum() >= _MIN_ROWS:
        covers = among_tied >= total / 2
        shares[covers] = np.maximum(shares[covers], 1 - jumps[is_tied].sum(axis=0)[covers] / among_tied[covers])
    return shares
