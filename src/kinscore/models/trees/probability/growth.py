"""Grow a tree level by level, for as long as a split is significant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kinscore.models.trees.probability.bins import Binned, Question
from kinscore.models.trees.probability.null import Smoothing, replicates_for
from kinscore.models.trees.probability.randomisation import Node, Proven
from kinscore.models.trees.tree import Tree
from kinscore.seeds import generator

# A node predicts as if it also held this many rows like its parent, so that no class is impossible.
_PARENT_ROWS = 2
# Smoothing passes over every link, however few rows it is for, so a level may ask for it only so many times.
_POOLS = 16


class Correction(NamedTuple):
    """What the tests need of the links, for the training rows."""

    smoothing: Smoothing
    degrees: Mapping[tuple[str, bool], np.ndarray]


@dataclass
class _Branch:
    rows: np.ndarray
    prediction: np.ndarray
    proven: Proven
    question: Question | None = None
    p_value: float = np.nan
    children: tuple[int, int] = (-1, -1)


@dataclass(frozen=True)
class Growth:
    """:param significance: the level of the root's test. 1 turns the tests off."""

    significance: float = 0.05
    depth: int = 12
    min_leaf: int = 5

    def grow(
        self, binned: Sequence[Binned], labels: np.ndarray, weight: np.ndarray, links: Correction | None, seed: int
    ) -> Tree:
        """:param labels: a column for each class, or one of numbers."""
        size, is_number = len(labels), labels.shape[1] == 1
        prior = 0 if is_number else 0.5
        mean = (weight @ labels + prior) / (weight.sum() + prior * labels.shape[1])
        branches = [_Branch(np.arange(size), mean, Proven(self.significance))]
        level, residuals, spread = range(1), np.zeros(labels.shape), np.ones(size)
        local = np.zeros((size, len(links.smoothing) if links else 0))
        # The tests run in single precision, whatever the target's unit.
        scaled = labels / (labels.std(axis=0).max() or 1)
        for _ in range(self.depth if binned else 0):
            if not (waiting := [at for at in level if self._may_split(labels[branches[at].rows])]):
                break
            nodes = [branches[at].rows for at in level]
            for rows in nodes:
                residuals[rows] = scaled[rows] - np.average(scaled[rows], axis=0, weights=weight[rows])
            if links:
                for rows in _pooled(nodes, residuals):
                    local[rows], spread[rows] = links.smoothing.local(rows, residuals[rows])
            noise = links.smoothing.noise_like(residuals, local) if links else np.zeros((size, replicates_for(size)))
            for at in waiting:
                rows, random, degrees = branches[at].rows, generator(seed, "tree node", at), links and links.degrees
                node = Node(rows, residuals[rows], weight[rows], noise[rows], spread[rows], degrees, random)
                if found := node.best_split(binned, self.min_leaf, self._level(len(rows) / size), branches[at].proven):
                    _divide(branches, branches[at], *found, labels, weight)
            level = range(level.stop, len(branches))
        return _tree(branches, is_number)

    def _level(self, share: float) -> float:
        """Nodes share the significance as they share the rows. Below the root it is halved, as levels add up."""
        return self.significance * (1 if share == 1 else share / 2) if self.significance < 1 else 1.0

    def _may_split(self, labels: np.ndarray) -> bool:
        return len(labels) >= 2 * self.min_leaf and bool(np.ptp(labels, axis=0).any())


def _pooled(nodes: list[np.ndarray], residuals: np.ndarray) -> list[np.ndarray]:
    """Return the nodes' rows. Where the nodes are many, those whose residuals are of like size are joined."""
    order = np.argsort([np.mean(residuals[rows] ** 2) for rows in nodes], kind="stable")
    return [np.concatenate([nodes[at] for at in pool]) for pool in np.array_split(order, min(_POOLS, len(nodes)))]


def _divide(
    branches: list[_Branch],
    parent: _Branch,
    question: Question,
    p_value: float,
    proven: Proven,
    labels: np.ndarray,
    weight: np.ndarray,
) -> None:
    parent.question, parent.p_value, parent.children = question, p_value, (len(branches), len(branches) + 1)
    for rows in (parent.rows[question.goes_first], parent.rows[~question.goes_first]):
        total = weight[rows] @ labels[rows] + _PARENT_ROWS * parent.prediction
        branches.append(_Branch(rows, total / (weight[rows].sum() + _PARENT_ROWS), proven))


def _tree(branches: list[_Branch], is_number: bool) -> Tree:
    questions = {at: each.question for at, each in enumerate(branches) if each.question}
    columns = tuple(dict.fromkeys(each.column for each in questions.values()))
    asks, thresholds = np.full(len(branches), -1), np.full(len(branches), np.nan)
    null_first = np.zeros(len(branches), bool)
    listed = np.zeros((len(branches), 1 + max((len(each.levels) for each in columns), default=0)), bool)
    for at, each in questions.items():
        asks[at], thresholds[at], null_first[at] = columns.index(each.column), each.threshold, each.null_first
        listed[at, each.listed] = True
    predictions = np.array([each.prediction for each in branches])
    return Tree(
        columns,
        asks,
        thresholds,
        csr_array(listed),
        null_first,
        np.array([each.children for each in branches]),
        predictions[:, 0] if is_number else predictions,
        np.array([len(each.rows) for each in branches]),
        {"p_value": np.array([each.p_value for each in branches])},
    )
