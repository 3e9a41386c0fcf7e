"""A binary tree of questions about features, as plain arrays."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kinscore.data import Dataset
from kinscore.models.contract import Fitted
from kinscore.models.trees.columns import Column, read_columns
from kinscore.stored import stored


@stored("tree")
@dataclass(frozen=True, eq=False)
class Tree:
    """Every array has an entry for each node. The root is node 0, and a child comes after its parent.

    A number goes to the first child if it is at most the threshold, and a category if it is listed. So a category that
    the fit never saw goes to the second.

    :param asks: the node's place in ``columns``, or −1 at a leaf.
    :param thresholds: infinite where a split parts the NULLs from the rest.
    :param listed: a column for each of the levels of the category that is asked about.
    :param null_first: whether NULL goes to the first child.
    :param children: two for each node; −1 at a leaf.
    :param predictions: what the node would predict as a leaf, in the task's shape.
    :param sizes: its number of training rows.
    :param figures: by name, such as ``p_value`` (of its split) or ``moran``. NaN where there is none.
    """

    columns: tuple[Column, ...]
    asks: np.ndarray
    thresholds: np.ndarray
    listed: csr_array
    null_first: np.ndarray
    children: np.ndarray
    predictions: np.ndarray
    sizes: np.ndarray
    figures: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.asks)

    def leaves(self, features: Mapping[str, pa.Array], rows: np.ndarray) -> np.ndarray:
        """Return the leaf that each of some rows ends in."""
        values, nodes = read_columns(self.columns, features, rows), np.zeros(len(rows), np.int64)
        is_category = np.array([column.is_category for column in self.columns], bool)
        moving = np.flatnonzero(self.asks[nodes] >= 0)
        while len(moving):
            at = nodes[moving]
            value = values[self.asks[at], moving]
            is_null = np.isnan(value)
            goes_first = np.where(is_null, self.null_first[at], value <= self.thresholds[at])
            if (coded := is_category[self.asks[at]] & ~is_null).any():
                goes_first[coded] = self.listed[at[coded], value[coded].astype(np.int64)]
            nodes[moving] = self.children[at, 1 - goes_first]
            moving = moving[self.asks[nodes[moving]] >= 0]
        return nodes

    def without_unused_columns(self) -> "Tree":
        is_split, asks = self.asks >= 0, np.full(len(self), -1)
        used, asks[is_split] = np.unique(self.asks[is_split], return_inverse=True)
        return replace(self, columns=tuple(self.columns[at] for at in used), asks=asks)


class FittedTree(Fitted):
    """A fit that is one tree."""

    tree: Tree

    @abstractmethod
    def inputs(self, data: Dataset) -> Mapping[str, pa.Array]:
        """Return what the tree's columns are read from, by name, for every row."""

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.tree.predictions[self.tree.leaves(self.inputs(data), rows)], float)

    def evidence(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """It is the same for every row, so that what is published depends on the leaf alone, as its rules say."""
        return np.ones(len(rows), np.int64)
