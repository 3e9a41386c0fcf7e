"""The links among a tree's rows, and sums over the neighbours that come earlier in an order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from scipy.sparse import csr_array, diags_array, hstack

from kinscore.graph import Weights
from kinscore.linalg.kernels import kernel
from kinscore.linalg.splat import emit_splat
from kinscore.linalg.threads import over_rows
from kinscore.models.trees.clustering.level import Level, unsigned

_LANES = 8


@dataclass(frozen=True, eq=False)
class Links:
    """The symmetric matrix ``pairs`` + ``left`` · ``right``ᵀ, less its diagonal."""

    pairs: csr_array
    left: csr_array
    right: csr_array

    @classmethod
    def of(cls, weights: Weights) -> "Links":
        """Take (W + Wᵀ) / 2, which gives every measure the value that W does."""
        pairs, left, right = weights.relation.factors()
        rows, columns = weights.side(weights.left) / 2, weights.side(weights.right)
        own = np.repeat(np.arange(len(rows)), np.diff(pairs.indptr))
        values = np.where(own == pairs.indices, 0, pairs.data * rows[own] * columns[pairs.indices])
        pairs = csr_array((values, pairs.indices, pairs.indptr), shape=pairs.shape)
        left, right = diags_array(rows) @ left, diags_array(columns) @ right
        return cls(csr_array(pairs + pairs.T), hstack([left, right], format="csr"), hstack([right, left], format="csr"))

    def below(self, level: Level, kept: np.ndarray, renumbered: np.ndarray) -> "Links":
        """Return the links of the next level, less the listed ones that a split has cut."""
        pairs = self.pairs[kept]
        others, node = renumbered[pairs.indices], np.append(level.node, np.int32(-1))
        inside = np.flatnonzero(np.repeat(level.node, np.diff(pairs.indptr)) == node[others])
        starts = np.searchsorted(inside, pairs.indptr).astype(np.int32)
        listed = csr_array((pairs.data[inside], others[inside], starts), shape=(len(kept), len(kept)))
        return Links(listed, self.left[kept], self.right[kept])

    def reach(self, block: csr_array) -> csr_array:
        """Return a matrix with an entry wherever a row or one of its neighbours has one in the block."""
        marks = block.astype(bool)
        shared = self.left.astype(bool) @ (self.right.astype(bool).T @ marks)
        found = csr_array(marks + self.pairs.astype(bool) @ marks + shared)
        found.sort_indices()
        return found

    def sums(self, block: csr_array, reach: csr_array, level: Level) -> np.ndarray:
        """Return Σ_j w_ij · block[j, c] over the rows j of i's node, for each entry (i, c) of the reach."""
        is_full = reach.nnz == block.shape[0] * block.shape[1]
        sums = (self.pairs @ block.toarray()).ravel() if is_full else at_entries(self.pairs @ block, reach)
        forwards = np.arange(len(level), dtype=np.int32)
        for order in (forwards, (level.bounds[:-1] + level.bounds[1:] - 1).astype(np.int32)[level.node] - forwards):
            self._add_shared(block, reach, order, level, sums)
        return np.asarray(sums)

    def earlier_sums(
        self, block: csr_array, reach: csr_array, orders: np.ndarray, level: Level
    ) -> Callable[[int], np.ndarray]:
        """Return what gives, once for each of some orders, the part of those sums from the rows that precede i."""
        out = np.zeros((len(orders), reach.nnz))
        if self.pairs.nnz:
            arrays = *unsigned(self.pairs), *unsigned(block), *unsigned(reach)[:2], block.shape[1], _places(orders)
            over_rows(lambda start, stop: _listed(*arrays, start, stop, out), len(level), self.pairs.nnz)
        return lambda at: self._add_shared(block, reach, orders[at], level, out[at])

    def _add_shared(
        self, block: csr_array, reach: csr_array, order: np.ndarray, level: Level, out: np.ndarray
    ) -> np.ndarray:
        if self.left.nnz:
            sides = *unsigned(self.left), *unsigned(self.right), self.left.shape[1]
            _shared(*sides, *unsigned(block), *unsigned(reach)[:2], block.shape[1], order, level.bounds, out)
        return out


def at_entries(matrix: csr_array, reach: csr_array) -> np.ndarray:
    if reach.nnz == reach.shape[0] * reach.shape[1]:
        return np.asarray(matrix.toarray().ravel())
    return np.asarray(
        matrix.sorted_indices()[np.repeat(np.arange(reach.shape[0]), np.diff(reach.indptr)), reach.indices]
    )


@kernel
def _places(orders: np.ndarray) -> np.ndarray:
    """Return each row's place in each order, padded with zeros to whole vectors."""
    places = np.zeros((orders.shape[1], -(-len(orders) // _LANES) * _LANES), np.int32)
    for place in range(orders.shape[1]):
        for at in range(len(orders)):
            places[np.uint32(orders[at, place]), at] = place
    return places


@intrinsic
def _add_where_less(_: Any, sums: Any, at: Any, step: Any, places: Any, first: Any, second: Any) -> Any:
    """sums[at + k] += step where places.flat[first + k] < places.flat[second + k], for a vector of k.

    The compiler leaves so short a loop scalar, and slow.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        def vector(array: int, offset: int, element: ir.Type) -> ir.Value:
            data = context.make_array(signature.args[array])(context, builder, values[array]).data
            return builder.bitcast(builder.gep(data, [values[offset]]), ir.VectorType(element, _LANES).as_pointer())

        is_less = builder.icmp_signed("<", *(builder.load(vector(3, each, ir.IntType(32)), align=4) for each in (4, 5)))
        steps, zeros = emit_splat(builder, values[2], _LANES), ir.VectorType(ir.DoubleType(), _LANES)(None)
        target = vector(0, 1, ir.DoubleType())
        builder.store(builder.fadd(builder.load(target, align=8), builder.select(is_less, steps, zeros)), target, 8)

    return numba.void(sums, at, step, places, first, second), emit


@kernel
def _listed(
    link_starts: Any, neighbours: Any, weights: Any,
    starts: Any, columns: Any, values: Any,
    reach_starts: Any, reach_columns: Any, width: int,
    places: np.ndarray, first: int, last: int, out: np.ndarray,
) -> None:  # fmt: skip
    """Each link is fetched once for all the orders."""
    count = np.uint64(places.shape[1])
    sums = np.zeros(width * places.shape[1])
    for row in range(np.uint64(first), np.uint64(last)):
        if link_starts[row] == link_starts[row + np.uint64(1)]:
            continue
        for link in range(link_starts[row], link_starts[row + np.uint64(1)]):
            other = neighbours[link]
            for entry in range(starts[other], starts[other + 1]):
                column, step = columns[entry] * count, weights[link] * values[entry]
                for at in range(np.uint64(0), count, np.uint64(_LANES)):
                    _add_where_less(sums, column + at, step, places, other * count + at, row * count + at)
        for entry in range(reach_starts[row], reach_starts[row + np.uint64(1)]):
            for at in range(np.uint64(len(out))):
                out[at, entry] = sums[reach_columns[entry] * count + at]
                sums[reach_columns[entry] * count + at] = 0


@kernel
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
        for place in range(bounds[node], bounds[node + 1]):
            row = np.uint32(order[place])
            for at in range(left_starts[row], left_starts[row + 1]):
                entity = left_entities[at]
                if filled_in[entity] == node:
                    for entry in range(reach_starts[row], reach_starts[row + 1]):
                        out[entry] += left_weights[at] * sums[entity, reach_columns[entry]]
            for at in range(right_starts[row], right_starts[row + 1]):
                entity = right_entities[at]
                if filled_in[entity] != node:
                    filled_in[entity] = node
                    for column in range(width):
                        sums[entity, column] = 0
                for entry in range(starts[row], starts[row + 1]):
                    sums[entity, columns[entry]] += right_weights[at] * values[entry]
