"""A sum of decision trees as plain arrays. Predicting from these is several times quicker than LightGBM's own."""

import re
from dataclasses import dataclass

import numpy as np

from kinscore.caching import cached_property
from kinscore.data.design import Design
from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import read_only
from kinscore.linalg.threads import over_rows
from kinscore.models.learners.contract import Rule
from kinscore.stored import stored

_FIELDS = ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
# Rows that are made dense at a time, and that go down a tree side by side.
_STRIP, _ABREAST = 4096, 64


@stored("forest")
@dataclass(frozen=True, eq=False)
class Forest(Rule):
    """All trees' nodes in one list. A row goes to the second child if its value is above the threshold.

    :param start: the margin that the trees add to.
    :param trees: for each, its root, its depth and the column of the margin that it adds to.
    :param columns: of the design, for each node.
    :param children: of each node. A leaf is its own child.
    :param values: a threshold or, at a leaf, what it adds.
    """

    start: np.ndarray
    trees: np.ndarray
    columns: np.ndarray
    children: np.ndarray
    values: np.ndarray

    @classmethod
    def parse(cls, text: str, start: np.ndarray, scale: float) -> "Forest":
        """Read LightGBM's text format, in which child −1 is a tree's first leaf, and the classes take turns."""
        lines = [re.findall(rf"\n{name}=(.*)", text) for name in _FIELDS]
        features, thresholds, left, right, leaves = (np.array(" ".join(each).split(), float) for each in lines)
        splits = np.array([len(line.split()) for line in lines[0]], int)
        first_split, count = np.cumsum(splits) - splits, len(features) + len(leaves)
        first_leaf = len(features) + first_split + np.arange(len(splits))
        pairs, children = np.column_stack([left, right]), np.arange(count).repeat(2).reshape(-1, 2)
        to_split, to_leaf = (each.repeat(splits)[:, None] for each in (first_split, first_leaf))
        children[: len(features)] = np.where(pairs < 0, to_leaf - pairs - 1, to_split + pairs)
        heights = np.zeros(count, int)
        while not np.array_equal(
            taller := heights[children[: len(features)]].max(axis=1) + 1, heights[: len(features)]
        ):
            heights[: len(features)] = taller
        roots = np.where(splits > 0, first_split, first_leaf)
        outputs = np.arange(len(roots)) % len(start) if len(start) > 2 else np.full(len(roots), len(start) - 1)
        return cls(
            start,
            np.column_stack([roots, heights[roots], outputs]).astype(np.uint32),
            np.pad(features, (0, len(leaves)), "edge" if len(features) else "constant").astype(np.uint32),
            children.astype(np.uint32),
            np.append(thresholds, scale * leaves),
        )

    @cached_property
    def _used(self) -> tuple[np.ndarray, np.ndarray]:
        used, places = np.unique(self.columns, return_inverse=True)
        return used, places.astype(np.uint32)

    def margins(self, design: Design) -> np.ndarray:
        margins, (used, places) = np.tile(self.start, (len(design), 1)).astype(float), self._used
        if not len(self.trees):
            return margins
        dense, sparse = used[used < design.dense.shape[1]], used[used >= design.dense.shape[1]] - design.dense.shape[1]
        rest = design.sparse[:, sparse].astype(np.float32) if len(sparse) else None
        nodes = [read_only(each) for each in (self.trees, places, self.children.ravel(), self.values)]

        def add(start: int, stop: int) -> None:
            for at in range(start, stop, _STRIP):
                strip = slice(at, min(stop, at + _STRIP))
                table = np.empty((strip.stop - at, len(used)), np.float32)
                table[:, : len(dense)] = design.dense[strip].take(dense, axis=1)
                if rest is not None:
                    table[:, len(dense) :] = rest[strip].toarray()
                _descend(*nodes, table, margins[strip], np.empty(_ABREAST, np.uint32))

        over_rows(add, len(design), len(design) * min(16, len(self.trees)))
        return margins


@kernel(_nrt=False)
def _descend(
    trees: np.ndarray,
    columns: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
    nodes: np.ndarray,
) -> None:
    """Rows take a step each in turn, with no branch, so that the processor overlaps their waits."""
    for first in range(0, len(table), _ABREAST):
        block, sums = table[first : first + _ABREAST], out[first : first + _ABREAST]
        for tree in range(len(trees)):
            nodes[:] = trees[tree, 0]
            for _ in range(trees[tree, 1]):
                for row in range(len(block)):
                    node = nodes[row]
                    nodes[row] = children[np.uint64(2) * node + np.uint64(block[row, columns[node]] > values[node])]
            for row in range(len(block)):
                sums[row, trees[tree, 2]] += values[nodes[row]]
