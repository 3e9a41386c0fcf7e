"""What a clustering tree explains: a block of columns for each target, in one sparse matrix."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from kinscore.caching import cached_property
from kinscore.data import Classification, Dataset, Regression, Task
from kinscore.models.trees.clustering.level import Level


@dataclass(frozen=True, eq=False)
class Block:
    """One target on the tree's rows: a number, or marks of classes or of labels. An unknown row is empty."""

    task: Task
    values: csr_array
    is_known: np.ndarray

    @classmethod
    def of(cls, task: Task, target: np.ndarray, is_known: np.ndarray) -> "Block":
        known = task.as_sparse(target[is_known]).astype(float)
        starts = known.indptr[np.append(0, np.cumsum(is_known))]
        return cls(task, csr_array((known.data, known.indices, starts), (len(target), known.shape[1])), is_known)

    @property
    def is_number(self) -> bool:
        return isinstance(self.task, Regression)

    def on(self, level: Level) -> "Block":
        return Block(self.task, self.values[level.rows], self.is_known[level.rows])

    def totals(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's weighted sum of the known values, and their weight."""
        return (level.sums @ self.values).toarray(), (level.sums @ self.is_known.astype(float))[:, None]

    def filled(self, level: Level) -> csr_array:
        """Put the node's mean where the target is unknown. A number is then centred, so that squares lose no digits."""
        if self.is_known.all() and not self.is_number:
            return self.values
        sums, weights = self.totals(level)
        means = np.divide(sums, weights, out=np.zeros_like(sums), where=weights > 0)
        if self.is_number:
            values, means = self.values.toarray(), means[level.node]
            is_off = self.is_known[:, None] & (np.abs(values - means) > 1e-13 * np.abs(means))
            return csr_array(np.where(is_off, values - means, 0))
        return csr_array(self.values + diags_array(~self.is_known, dtype=float) @ csr_array(means)[level.node])

    def predictions(self, level: Level, inherited: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """Return each node's mean. Probabilities are drawn towards the parent's, as log loss punishes a chance zero.

        The parent's p counts as 1/p rows, so that a rare label is taken to be absent only from many. The result rises
        with the count and with p, which keeps a hierarchy's order.

        :param trust: the weight that a node's own estimate then has.
        """
        sums, weights = self.totals(level)
        if self.is_number:
            return np.where(weights > 0, sums / np.where(weights > 0, weights, 1), inherited)
        own = (sums + 1) / (weights + 1 / inherited)
        own /= own.sum(axis=1, keepdims=True) if isinstance(self.task, Classification) else 1
        return np.asarray(trust[:, None] * own + (1 - trust[:, None]) * inherited)


@dataclass(frozen=True, eq=False)
class Responses:
    """A job's targets on every row that has any of them, in the order of their names.

    A target that under half of those rows have keeps to its own, or the others would leave it a label or two a leaf.
    """

    rows: np.ndarray
    weight: np.ndarray
    blocks: tuple[Block, ...]
    own: Block

    @classmethod
    def of(cls, data: Dataset) -> "Responses":
        parts = [(each.task, each.target, each.weight) for each in (data, *data.companions)]  # type: ignore[attr-defined]
        weights = [np.where(np.isnan(target), 0, weight) for _, target, weight in parts]
        weight = np.max(weights, axis=0)
        rows = np.flatnonzero(weight if 2 * np.count_nonzero(weights[0]) >= np.count_nonzero(weight) else weights[0])
        blocks = [Block.of(task, y[rows], own[rows] > 0) for (task, y, _), own in zip(parts, weights, strict=True)]
        ordered = tuple(sorted(blocks, key=lambda block: block.task.target))
        return cls(rows, weight[rows] / weight[rows].mean(), ordered, blocks[0])

    @property
    def root(self) -> Level:
        return Level(np.arange(len(self.rows)), np.array([len(self.rows)]), self.weight)

    @cached_property
    def block_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.blocks)), [block.values.shape[1] for block in self.blocks])

    @cached_property
    def _scales(self) -> np.ndarray:
        """Every target has a variance of one where it is known, and within it a label counts by its importance."""
        scales, total = [], self.weight.sum()
        for block in self.blocks:
            values, importance = block.filled(self.root), block.task.importance
            variance = np.sum(
                importance * (self.weight @ values.power(2) / total - (self.weight @ values / total) ** 2)
            )
            share = self.weight @ block.is_known / total
            scales.append(np.sqrt(importance * share / (variance if variance > 0 else 1)) * np.ones(values.shape[1]))
        return np.concatenate(scales)

    def at(self, level: Level) -> csr_array:
        """Return the matrix whose sum of squares the splits of a level reduce."""
        matrix = hstack([block.on(level).filled(level) for block in self.blocks], format="csr")
        matrix.data = matrix.data * self._scales[matrix.indices]
        return matrix
