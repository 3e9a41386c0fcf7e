"""What a learner of many labels is given, and what it returns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csc_array, csr_array

from kinscore.caching import cached_property
from kinscore.data import Dataset
from kinscore.data.design import Design
from kinscore.data.multilabel import MultiLabel
from kinscore.models.learners.forest import Forest
from kinscore.stored import stored

# Labels are handled in blocks of about this many cells, rows × labels, and never fewer than these at a time.
_BLOCK_CELLS, _NARROWEST = 500_000, 8


def task_of(data: Dataset) -> MultiLabel:
    assert isinstance(data.task, MultiLabel)
    return data.task


def blocks(labels: np.ndarray, rows: int) -> Iterator[np.ndarray]:
    width = max(_NARROWEST, _BLOCK_CELLS // max(1, rows))
    return (labels[at : at + width] for at in range(0, len(labels), width))


@dataclass(frozen=True, eq=False)
class Marks:
    """The training rows' labels, as a 0/1 matrix, with their weights and their nodes.

    :param origin: rows with the same one are copies, and stay in one fold.
    """

    matrix: csc_array
    weight: np.ndarray
    rows: np.ndarray
    origin: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> "Marks":
        rows = data.training_rows
        matrix = csc_array(task_of(data).as_sparse(data.target[rows]), dtype=np.float32)
        return cls(matrix, data.training_weight.astype(np.float32), rows, data.origin[rows])

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: np.ndarray) -> "Marks":
        return Marks(self.matrix[chosen], self.weight[chosen], self.rows[chosen], self.origin[chosen])

    def select(self, labels: np.ndarray) -> "Marks":
        return replace(self, matrix=self.matrix[:, labels])

    def columns(self, labels: np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix[:, labels].toarray(order="C"))

    @cached_property
    def prior(self) -> np.ndarray:
        """Each label's share of the rows, with half a row added either way."""
        return np.asarray((self.weight.astype(float) @ self.matrix + 0.5) / (self.weight.sum(dtype=float) + 1))

    @cached_property
    def telling(self) -> np.ndarray:
        """For each label, the rows that have it or that lack it, whichever are fewer."""
        counts = np.diff(self.matrix.indptr)
        return np.asarray(np.minimum(counts, len(self) - counts))

    def busiest(self, count: int) -> np.ndarray:
        """Return the labels that vary most, leaving out any that does not vary."""
        return np.argsort(-self.telling, kind="stable")[: min(count, np.count_nonzero(self.telling))]


@stored("label_rule")
@dataclass(frozen=True, eq=False)
class LabelRule:
    """Every label's log-odds, as a linear function of a design or of the leaves that its rows reach.

    :param coefficients: a row for the constant and for each column or leaf, and a column for each label.
    :param kept: marks the columns of the design that it reads, if not all.
    :param trees: whose margins are the numbers of the leaves.
    """

    coefficients: np.ndarray
    kept: np.ndarray | None = None
    trees: Forest | None = None

    def inputs(self, design: Design) -> Design:
        """Return what the coefficients multiply."""
        if self.trees is None:
            return design if self.kept is None else design.select(self.kept)
        leaves = self.trees.margins(design).astype(np.int32)
        entries = np.ones(leaves.size, np.float32), leaves.ravel(), leaves.shape[1] * np.arange(len(design) + 1)
        reached = csr_array(entries, (len(design), len(self.coefficients) - 1))
        return Design(np.ones((len(design), 1), np.float32), reached)
