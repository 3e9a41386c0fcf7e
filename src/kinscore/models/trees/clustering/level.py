"""The nodes at one depth of a growing tree. They are all split at once, so Python's cost is by level, not by node."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from kinscore.caching import cached_property


@dataclass(frozen=True, eq=False)
class Level:
    """The rows that have not reached a leaf, numbered afresh so that each node's lie together, and so in the cache.

    An *order* is a permutation of them that keeps every row within its node's places.

    :param rows: their numbers among all the training rows.
    """

    rows: np.ndarray
    sizes: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each node starts, and where the last one ends."""
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def node(self) -> np.ndarray:
        """Of each row, and of each place in an order."""
        return np.repeat(np.arange(self.count, dtype=np.int32), self.sizes)

    @cached_property
    def sums(self) -> csr_array:
        """The matrix whose product is each node's weighted sum."""
        return csr_array((self.weight, np.arange(len(self)), self.bounds), shape=(self.count, len(self)))

    def apart(self, matrix: csr_array) -> csr_array:
        """Give each node its own copy of a matrix's columns."""
        width = matrix.shape[1]
        columns = matrix.indices + np.repeat(self.node.astype(np.int64) * width, np.diff(matrix.indptr))
        return csr_array((matrix.data, columns, matrix.indptr), shape=(len(self), self.count * width))

    def below(self, is_split: np.ndarray, goes_first: np.ndarray) -> tuple["Level", np.ndarray]:
        """Return the next level, and each of its rows' numbers in this one."""
        kept = np.flatnonzero(is_split[self.node])
        child = (2 * np.cumsum(is_split) - 1)[self.node[kept]] - goes_first[kept]
        kept = kept[np.argsort(child, kind="stable")]
        return Level(self.rows[kept], np.bincount(child), self.weight[kept]), kept

    def first_best(self, scores: np.ndarray, tolerance: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's highest score along an order, and the first place that comes within a tolerance of it."""
        best = np.maximum.reduceat(scores, self.bounds[:-1])
        near = np.flatnonzero(scores >= (best - tolerance)[self.node])
        return best, near[np.searchsorted(near, self.bounds[:-1])]


def unsigned(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a matrix's arrays as the kernels take them. With a signed index, numba checks each for a negative one."""
    starts, columns = (np.asarray(each, np.int32).view(np.uint32) for each in (matrix.indptr, matrix.indices))
    return starts, columns, matrix.data
