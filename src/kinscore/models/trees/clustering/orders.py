"""The orders in which a node's rows can be cut in two."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from kinscore.linalg.kernels import kernel
from kinscore.linalg.threads import over_rows
from kinscore.models.trees.clustering.level import Level
from kinscore.models.trees.columns import Column

_POWER_STEPS = 50


class Orders:
    """A number gives one order with its NULLs last and, if it has any, one with them first. It is sorted only once.

    A category is ordered afresh in each node, by its mean response along the direction in which the means differ most.
    For a number or two classes, the cut that reduces the variance most is then among the order's.

    :ivar keys: by order and place. A cut can only fall between different keys.
    :ivar rows: by order and place. Both are rewritten for each level, which fills their first places.
    """

    def __init__(self, columns: Sequence[Column], values: np.ndarray) -> None:
        is_category = np.array([each.is_category for each in columns], bool)
        is_twice = np.isnan(values).any(axis=1) & ~is_category
        self.column = np.repeat(np.arange(len(columns)), 1 + is_twice)
        self.is_category = is_category[self.column]
        # NULL is the category after the last.
        self.widths = {at: len(columns[self.column[at]].levels) + 2 for at in np.flatnonzero(self.is_category)}
        self.keys = values[self.column] if is_twice.any() else values
        self.codes = {at: np.nan_to_num(self.keys[at], nan=width - 1).astype(int) for at, width in self.widths.items()}
        self.rows: np.ndarray = np.empty(self.keys.shape, np.int32)
        ends = np.where(np.diff(self.column, prepend=-1) == 0, -np.inf, np.inf)

        def sort(start: int, stop: int) -> None:
            keys = self.keys[start:stop]
            np.copyto(keys, ends[start:stop, None], where=np.isnan(keys))
            self.rows[start:stop] = rows = np.argsort(keys, axis=1)
            keys[:] = np.take_along_axis(keys, rows, axis=1)

        over_rows(sort, len(self), self.keys.size)

    def __len__(self) -> int:
        return len(self.column)

    def arrange(self, level: Level, responses: csr_array) -> np.ndarray:
        """Order the categories, and return each order's degrees of freedom in each node."""
        freedom = np.ones((len(self), level.count))
        for at, width in self.widths.items():
            groups, group = np.unique(
                level.node.astype(np.int64) * width + self.codes[at][level.rows], return_inverse=True
            )
            nodes = groups // width
            rank = np.argsort(np.lexsort((_principal_scores(level, responses, group, nodes), nodes)))[group]
            self.rows[at, : len(level)] = order = np.argsort(rank)
            self.keys[at, : len(level)] = rank[order]
            freedom[at] = np.maximum(np.bincount(nodes, minlength=level.count) - 1, 1)
        return freedom

    def of_nodes(self, which: np.ndarray, level: Level) -> np.ndarray:
        """Return the rows of the orders in which each node takes the one that ``which`` names for it."""
        places = np.repeat(which % len(self) * self.rows.shape[1], level.sizes, axis=-1) + np.arange(len(level))
        return self.rows.take(places)

    def descend(self, level: Level, renumbered: np.ndarray) -> None:
        """Regroup by the next level's nodes, given each row's number there or −1."""

        def regroup(start: int, stop: int) -> None:
            for at in range(start, stop):
                _regroup(self.rows[at], self.keys[at], renumbered, level.node, level.bounds)

        over_rows(regroup, len(self), len(self) * len(renumbered))


def _principal_scores(level: Level, responses: csr_array, group: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Project the means of groups of rows on their node's first principal axis, found by the power method."""
    weight = np.bincount(group, level.weight)
    means = csr_array((level.weight / weight[group], (group, np.arange(len(group))))) @ level.apart(responses)
    scores, node_weight = (
        np.cos(1.0 + np.arange(len(nodes)) - np.searchsorted(nodes, nodes)),
        np.bincount(nodes, weight),
    )
    for step in range(1 + (_POWER_STEPS if responses.shape[1] > 1 else 1)):
        scores = means @ ((weight * scores) @ means) if step else scores
        scores = scores - (np.bincount(nodes, weight * scores) / node_weight)[nodes]
        scores /= np.sqrt(np.bincount(nodes, scores**2))[nodes] + 1e-150
    # Equal means must tie, whatever the order of their sums.
    return np.round(scores, 9)


@kernel
def _regroup(order: np.ndarray, keys: np.ndarray, renumbered: np.ndarray, node: np.ndarray, bounds: np.ndarray) -> None:
    old_order, old_keys, filled = order[: len(renumbered)].copy(), keys[: len(renumbered)].copy(), bounds.copy()
    for place in range(len(renumbered)):
        row = renumbered[np.uint32(old_order[place])]
        if row >= 0:
            child = np.uint32(node[row])
            new = np.uint64(filled[child])
            order[new], keys[new] = row, old_keys[place]
            filled[child] += 1
