"""The nodes at one depth of a growing tree. They are all split at once, so Python's cost is by level, not by node."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Level:
    """An *order* lists the rows of the first node, then those of the second, and so on.

    :param node: of each training row; −1 once it has reached a leaf.
    :param weight: of each training row.
    """

    node: np.ndarray
    count: int
    weight: np.ndarray

    @cached_property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.node >= 0)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.node[self.rows], minlength=self.count)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each node starts in an order, and where the last one ends."""
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def node_at(self) -> np.ndarray:
        """The node at each place in an order."""
        return np.repeat(np.arange(self.count), self.sizes)

    @cached_property
    def sums(self) -> csr_array:
        """The matrix whose product is each node's weighted sum."""
        rows = self.rows
        return csr_array((self.weight[rows], (self.node[rows], rows)), shape=(self.count, len(self.node)))

    def apart(self, matrix: csr_array) -> csr_array:
        """Give each node its own copy of a matrix's columns, and keep the rows that are in one."""
        kept, width = matrix[self.rows], matrix.shape[1]
        columns = kept.indices + np.repeat(self.node[self.rows] * width, np.diff(kept.indptr))
        return csr_array((kept.data, columns, kept.indptr), shape=(len(self.rows), self.count * width))

    def first_best(self, scores: np.ndarray, tolerance: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's highest score along an order, and the first place that comes within a tolerance of it."""
        best = np.maximum.reduceat(scores, self.bounds[:-1])
        near = np.flatnonzero(scores >= (best - tolerance)[self.node_at])
        return best, near[np.searchsorted(near, self.bounds[:-1])]
