"""The links among a tree's rows, and sums over the neighbours that come earlier in an order."""

from dataclasses import dataclass, replace
from typing import Any

import numba
import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from kinscore.graph import Weights
from kinscore.linalg.threads import over_rows, parallel_map
from kinscore.models.trees.clustering.level import Level


@dataclass(frozen=True, eq=False)
class Links:
    """The symmetric matrix ``pairs`` + ``left`` · ``right``ᵀ, whose diagonal is never read."""

    pairs: csr_array
    left: csr_array
    right: csr_array

    @classmethod
    def of(cls, weights: Weights) -> "Links":
        """Take (W + Wᵀ) / 2, which gives every measure the value that W does."""
        pairs, left, right = weights.relation.factors()
        rows, columns = (diags_array(weights.side(each)) for each in (weights.left, weights.right))
        pairs, left, right = rows @ pairs @ columns / 2, rows @ left / 2, columns @ right
        return cls(csr_array(pairs + pairs.T), hstack([left, right], format="csr"), hstack([right, left], format="csr"))

    def within(self, level: Level) -> "Links":
        """Drop the listed links that a split has cut, and those of rows that have reached a leaf."""
        pairs, node = self.pairs, level.node.astype(np.int32)
        own = np.repeat(np.where(node < 0, -2, node), np.diff(pairs.indptr))
        kept = np.flatnonzero(own == node[pairs.indices])
        starts = np.searchsorted(kept, pairs.indptr).astype(pairs.indices.dtype)
        return replace(self, pairs=csr_array((pairs.data[kept], pairs.indices[kept], starts), shape=pairs.shape))

    def reach(self, block: csr_array) -> csr_array:
        """Return a matrix with an entry wherever a row or one of its neighbours has one in the block."""
        marks = block.astype(bool)
        shared = self.left.astype(bool) @ (self.right.astype(bool).T @ marks)
        found = csr_array(marks + self.pairs.astype(bool) @ marks + shared)
        found.sort_indices()
        return found

    def earlier_sums(self, block: csr_array, reach: csr_array, orders: np.ndarray, level: Level) -> np.ndarray:
        """Return Σ_j w_ij · block[j, c] over the rows j of i's node that precede it, by order and entry of reach."""
        out, size = np.zeros((len(orders), reach.nnz)), len(level.node)
        places = np.zeros((size, len(orders)), np.int32)
        places[orders, np.arange(len(orders))[:, None]] = np.arange(orders.shape[1])
        rest = (*_arrays(block), *_arrays(reach)[:2], block.shape[1])
        pairs, sides = _arrays(self.pairs), (*_arrays(self.left), *_arrays(self.right), self.left.shape[1])
        over_rows(lambda a, b: _listed(*pairs, *rest, places, a, b, out), size, self.pairs.nnz * len(orders) // 4)
        if self.left.nnz:
            parallel_map(lambda at: _shared(*sides, *rest, orders[at], level.bounds, out[at]), range(len(orders)))
        return out


def _arrays(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int32), matrix.data


@numba.njit(nogil=True, cache=True)
def _listed(
    link_starts: Any, neighbours: Any, weights: Any,
    starts: Any, columns: Any, values: Any,
    reach_starts: Any, reach_columns: Any, width: int,
    places: np.ndarray, first: int, last: int, out: np.ndarray,
) -> None:  # fmt: skip
    """Each link is fetched once for all the orders, which the innermost loop takes without a branch."""
    count = places.shape[1]
    sums = np.zeros((width, count))
    for row in range(first, last):
        for link in range(link_starts[row], link_starts[row + 1]):
            other = np.uint32(neighbours[link])
            for entry in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
                column, step = np.uint32(columns[entry]), weights[link] * values[entry]
                for at in range(count):
                    sums[column, at] += step if places[other, at] < places[row, at] else 0.0
        for entry in range(reach_starts[row], reach_starts[row + 1]):
            for at in range(count):
                out[at, entry] = sums[reach_columns[entry], at]
                sums[reach_columns[entry], at] = 0


@numba.njit(nogil=True, cache=True)
def _shared(
    left_starts: Any, left_entities: Any, left_weights: Any,
    right_starts: Any, right_entities: Any, right_weights: Any, entities: int,
    starts: Any, columns: Any, values: Any,
    reach_starts: Any, reach_columns: Any, width: int,
    order: np.ndarray, bounds: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """A row reads its entities' running sums, and then adds itself to them. They start afresh in each node."""
    sums, filled_in = np.zeros((entities, width)), np.full(entities, -1)
    for node in range(len(bounds) - 1):
        for row in order[bounds[node] : bounds[node + 1]]:
            for at in range(left_starts[row], left_starts[row + 1]):
                if filled_in[left_entities[at]] == node:
                    for entry in range(reach_starts[row], reach_starts[row + 1]):
                        out[entry] += left_weights[at] * sums[left_entities[at], reach_columns[entry]]
            for at in range(right_starts[row], right_starts[row + 1]):
                entity = right_entities[at]
                if filled_in[entity] != node:
                    sums[entity], filled_in[entity] = 0, node
                for entry in range(starts[row], starts[row + 1]):
                    sums[entity, columns[entry]] += right_weights[at] * values[entry]
