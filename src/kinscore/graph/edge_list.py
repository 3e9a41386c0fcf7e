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
            return cls._unweighted(size, src, dst, directed)
        keep = (src != dst) & (weights > 0)
        pairs = src[keep].astype(np.int32), dst[keep].astype(np.int32)
        matrix = sparse.csr_array((weights[keep].astype(np.float64), pairs), shape=(size, size))
        return cls.from_matrix(matrix if directed else matrix + matrix.T, directed)

    @classmethod
    def _unweighted(cls, size: int, src: np.ndarray, dst: np.ndarray, directed: bool) -> "EdgeList":
        """Sorting each pair as one number is twice as fast as SciPy, which scatters them row by row."""
        ways = np.empty((1 if directed else 2, len(src)), np.int64)
        for row, (first, second) in zip(ways, ((src, dst), (dst, src)), strict=False):
            row[:] = first
            row <<= 32
            np.bitwise_or(row, second, out=row, dtype=np.int64, casting="unsafe")
        ways[:, src == dst] = size << 32
        pairs = ways.ravel()
        pairs.sort()
        is_first = np.ones(len(pairs), bool)
        np.not_equal(pairs[1:], pairs[:-1], out=is_first[1:])
        starts = pairs.searchsorted(np.arange(size + 1) << 32)
        starts -= np.flatnonzero(~is_first).searchsorted(starts)
        check_entries(starts[-1])
        neighbours = pairs.astype(np.int32)[is_first][: starts[-1]]
        return cls(starts.astype(np.int32), neighbours, np.ones(len(neighbours), np.float32), directed)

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
