"""Which labels imply which: a tree, or any graph without cycles."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kinscore.caching import cached_property
from kinscore.stored import stored

# A label's importance, as a share of the mean of its parents'.
_DECAY = 0.75


@stored("hierarchy")
@dataclass(frozen=True, eq=False)
class Hierarchy:
    """``parents`` is a 0/1 matrix, labels × labels, with each label's parents in its row."""

    parents: sparse.csr_array

    @classmethod
    def of(cls, size: int, children: np.ndarray, parents: np.ndarray) -> "Hierarchy":
        return cls(marks_at(children, parents, (size, size)))

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """The labels by their longest path from a root. One that is on or below a cycle is in no level."""
        waiting, children, levels = np.diff(self.parents.indptr), self.parents.T.tocsr(), []
        ready = np.flatnonzero(waiting == 0)
        while len(ready):
            levels.append(ready)
            reached, times = np.unique(children[ready].indices, return_counts=True)
            waiting[reached] -= times
            ready = reached[waiting[reached] == 0]
        return levels

    def cycle(self) -> list[int]:
        """Return a path from a label through its ancestors back to itself, or nothing if there is none."""
        is_stuck = np.ones(self.parents.shape[0], bool)
        for level in self.levels:
            is_stuck[level] = False
        if not is_stuck.any():
            return []
        label, path = int(is_stuck.argmax()), dict[int, int]()
        while label not in path:
            path[label] = len(path)
            above = self.parents[[label]].indices
            label = int(above[is_stuck[above]][0])
        return [*list(path)[path[label] :], label]

    @cached_property
    def importance(self) -> np.ndarray:
        importance = np.ones(self.parents.shape[0])
        for level in self.levels[1:]:
            above = self.parents[level]
            importance[level] = _DECAY * (above @ importance) / np.diff(above.indptr)
        return importance

    def closed(self, marks: sparse.csr_array) -> sparse.csr_array:
        """Return a 0/1 matrix, rows × labels, with every ancestor of a marked label marked too."""
        added = marks
        while added.nnz:
            added = ((added @ self.parents > 0) > marks).astype(float)
            marks = marks + added
        return sparse.csr_array(marks).sorted_indices()

    def capped(self, scores: np.ndarray) -> np.ndarray:
        """Return a matrix, rows × labels, with each score lowered to the least of its ancestors'."""
        if len(self.levels) < 2:
            return scores
        by_label = np.array(scores.T, order="C")
        for level in self.levels[1:]:
            above = self.parents[level]
            counts = np.diff(above.indptr)
            for nth in range(counts.max()):
                own, theirs = level[counts > nth], above.indices[above.indptr[:-1][counts > nth] + nth]
                by_label[own] = np.minimum(by_label[own], by_label[theirs])
        return np.ascontiguousarray(by_label.T)


def marks_at(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix with a 1 at each position, however often it is named."""
    marks = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
    marks.data[:] = 1
    return marks
