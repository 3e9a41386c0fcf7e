"""A relation held as an explicit list of links."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kinscore.caching import cached_property
from kinscore.graph.relation import Relation
from kinscore.linalg.product import check_entries, compact, sparse_product
from kinscore.stored import stored


@stored("edge_list")
@dataclass(frozen=True, eq=False)
class EdgeList(Relation):
    """Compressed sparse rows, sorted within each row. An undirected link is held in both rows."""

    starts: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    directed: bool

    @classmethod
    def from_pairs(
        cls, size: int, src: np.ndarray, dst: np.ndarray, weights: np.ndarray | None = None, *, directed: bool = False
    ) -> "EdgeList":
        """Build from row numbers. Self-loops and zero weights are dropped.

        An unweighted link counts once however it is stored. Weights are summed over a pair's rows,
        in both directions if undirected.
        """
        if weights is None:
            starts, neighbours = _distinct_rows(int(size), src, dst, directed)
            return cls(starts, neighbours, np.ones(len(neighbours), np.float32), directed)
        keep = (src != dst) & (weights > 0)
        pairs = src[keep].astype(np.int32), dst[keep].astype(np.int32)
        matrix = sparse.csr_array((weights[keep].astype(np.float64), pairs), shape=(size, size))
        return cls.from_matrix(matrix if directed else matrix + matrix.T, directed)

    @classmethod
    def from_matrix(cls, matrix: sparse.csr_array, directed: bool) -> "EdgeList":
        """Build from a matrix that has a zero diagonal, and is symmetric unless ``directed``."""
        matrix = compact(matrix)
        return cls(matrix.indptr, matrix.indices, matrix.data, directed)

    def to_scipy(self) -> sparse.csr_array:
        return self._matrix

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        return self._holding(self.weights)

    def _holding(self, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, self.neighbours, self.starts), shape=(self.size, self.size))

    @cached_property
    def _is_unweighted(self) -> bool:
        return bool(np.all(self.weights == 1))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def links(self) -> int:
        return len(self.neighbours) // (1 if self.directed else 2)

    @property
    def transposed(self) -> "EdgeList":
        return self._reversed if self.directed else self

    @cached_property
    def _reversed(self) -> "EdgeList":
        return self.from_matrix(self.to_scipy().T.tocsr(), True)

    def product(
        self,
        block: np.ndarray,
        left: np.ndarray | None = None,
        right: np.ndarray | None = None,
        *,
        scale: float = 1.0,
        add: np.ndarray | None = None,
        add_scale: float = 1.0,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        return sparse_product(self._matrix, block, left, right, scale, add, add_scale, out)

    def column_squares(self, left: np.ndarray) -> np.ndarray:
        if not self.directed and self._is_unweighted:
            return self.product(left)
        # In double precision, because the square of a decayed weight can be too small for single.
        return left @ self._holding(np.square(self.weights, dtype=float))

    def mutual_sum(self, scale: np.ndarray) -> float:
        if not self.directed:
            return float(self.column_squares(scale) @ scale)
        return float(scale @ (self._holding(self.weights.astype(float)).multiply(self.transposed.to_scipy()) @ scale))

    def count_neighbours(self, among: np.ndarray) -> np.ndarray:
        unweighted = self if self._is_unweighted else replace(self, weights=np.ones_like(self.weights))
        return unweighted.product(among.astype(np.float64)).astype(np.int64)

    def take(self, rows: np.ndarray) -> "EdgeList":
        return self.from_matrix(self.to_scipy()[rows][:, rows], self.directed)

    def regroup(self, sources: np.ndarray, targets: np.ndarray, size: int) -> "EdgeList":
        src, dst = np.repeat(sources, np.diff(self.starts)), targets[self.neighbours]
        keep = (src >= 0) & (dst >= 0) & (src != dst)
        matrix = sparse.csr_array((self.weights[keep], (src[keep], dst[keep])), shape=(size, size))
        return self.from_matrix(matrix, self.directed)

    def structure(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        return self.to_scipy(), sparse.csr_array((self.size, 0))

    def undirected(self) -> "EdgeList":
        return self.from_matrix(self.to_scipy() + self.transposed.to_scipy(), False) if self.directed else self

    def across(self, groups: np.ndarray) -> "EdgeList":
        crossing = np.flatnonzero(np.repeat(groups, np.diff(self.starts)) != groups[self.neighbours])
        starts = np.searchsorted(crossing, self.starts).astype(np.int32)
        return EdgeList(starts, self.neighbours[crossing], self.weights[crossing], self.directed)


def _distinct_rows(size: int, src: np.ndarray, dst: np.ndarray, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return starts and neighbours. Sorting each pair as one number is quicker than scattering them row by row."""
    if len(src) and not all(0 <= np.min(each) <= np.max(each) < size for each in (src, dst)):
        raise ValueError(f"Some row numbers are outside a graph of {size:,} nodes.")
    pairs = np.array([src] if directed else [src, dst], np.int64)
    pairs <<= 32
    for way, ends in enumerate([dst] if directed else [dst, src]):
        np.bitwise_or(pairs[way], ends, out=pairs[way], dtype=np.int64, casting="unsafe")
    # Self-loops sort after the last row.
    pairs[:, np.equal(src, dst)] = size << 32
    pairs = pairs.ravel()
    pairs.sort()
    starts = pairs.searchsorted(np.arange(size + 1) << 32)
    pairs, is_first = pairs[: starts[-1]], np.ones(starts[-1], bool)
    np.not_equal(pairs[1:], pairs[:-1], out=is_first[1:])
    pairs = pairs.astype(np.int32)
    starts -= np.flatnonzero(~is_first).searchsorted(starts)
    check_entries(starts[-1])
    return starts.astype(np.int32), pairs[is_first]
