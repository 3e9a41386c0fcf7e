"""Gibbs sampling in a Bayesian network, where a node's evidence comes from its parents and from its children.

A node without a labelled descendant tells its parents nothing. They ignore it, and it is drawn after them from its
conditional, so where the labels are the oldest rows every sweep is an exact, independent draw.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from kinscore.data import Dataset
from kinscore.graph import Weights
from kinscore.linalg.kernels import kernel
from kinscore.models.collective.ancestry import acyclic_parents, heights, with_ancestors
from kinscore.models.collective.conditional import label_codes, pull_of

# Sweeps for a prediction are as many as this much work allows, within these bounds.
_WORK, _SWEEPS = 3_000_000, (200, 40_000)


class _Children(NamedTuple):
    """Compressed rows by parent. A column is child · relations + relation, so a child's links are adjacent."""

    starts: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    is_informed: np.ndarray


@dataclass(frozen=True, eq=False)
class Descent:
    """:param order: the unknown nodes, parents first."""

    couplings: list[Weights]
    children: _Children
    order: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, data: Dataset, couplings: list[Weights]) -> "Descent":
        parents, size = acyclic_parents(data), len(data)
        # Ties go by origin, so that the draws do not depend on the order of the rows.
        order = np.lexsort((data.origin, -heights(parents)))
        links = vstack(
            [each.relation.structure()[0].multiply(each.relation.inverse_degrees[:, None]) for each in couplings], "csr"
        )
        by_parent = csr_array(links[np.arange(links.shape[0]).reshape(-1, size).T.ravel()].T)
        by_parent.sort_indices()
        starts, columns = by_parent.indptr.astype(np.int64), by_parent.indices.astype(np.int64)
        children = _Children(starts, columns, by_parent.data.astype(float), with_ancestors(parents, data.labelled))
        return cls(couplings, children, order[~data.labelled[order]], label_codes(data))

    @property
    def hidden_ancestors(self) -> np.ndarray:
        """The unknown nodes that some label descends from, parents first."""
        return self.order[self.children.is_informed[self.order]]

    def votes(self, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
        centred = ((labels[:, None] == np.arange(len(shares))) - shares) * (labels >= 0)[:, None]
        return np.array([coupling @ centred for coupling in self.couplings])

    def chain(self, own: np.ndarray, matrices: np.ndarray, shares: np.ndarray, labels: np.ndarray) -> "Chain":
        """Start from some labels, which the chain then changes in place. A node with −1 votes as the shares do."""
        logits = own + pull_of(matrices, self.votes(labels, shares))
        # The last row is the one that −1 finds.
        pulls = np.concatenate([matrices.transpose(0, 2, 1), (matrices @ shares)[:, None]], axis=1)
        return Chain(self.children, np.ascontiguousarray(pulls), logits, labels)

    def marginals(
        self, own: np.ndarray, matrices: np.ndarray, shares: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Return the mean of each unknown node's conditional over the sweeps, in a row for every node."""
        work = len(shares) * (len(self.order) + np.diff(self.children.starts)[self.order].sum())
        sweeps, chain = (
            int(np.clip(_WORK // max(work, 1), *_SWEEPS)),
            self.chain(own, matrices, shares, self.known.copy()),
        )
        chain.run(self.hidden_ancestors, sweeps // 5, random)
        return chain.run(self.order, sweeps, random)


@dataclass(frozen=True, eq=False)
class Chain:
    """:param pulls: for each relation and class of a parent, what it adds to its child's logits.
    :param logits: of every node given its parents' present labels.
    """

    children: _Children
    pulls: np.ndarray
    logits: np.ndarray
    labels: np.ndarray

    def run(self, order: np.ndarray, sweeps: int, random: np.random.Generator) -> np.ndarray:
        sums, batch = np.zeros(self.logits.shape), max(1, 1_000_000 // max(1, len(order)))
        for done in range(0, sweeps, batch):
            uniforms = random.random((min(batch, sweeps - done), len(order)))
            _sweeps(self.children, self.pulls, self.logits, self.labels, order, uniforms, sums)
        return sums / sweeps

    def conditionals(self, rows: np.ndarray) -> np.ndarray:
        """Return the chance of each class for some rows, given the present labels of all the others."""
        sums, no_draws = np.zeros(self.logits.shape), np.full((1, len(rows)), np.nan)
        distinct = np.unique(rows).astype(np.int64)
        _sweeps(self.children, self.pulls, self.logits, self.labels, distinct, no_draws, sums)
        return sums[rows]


@kernel
def _sweeps(
    children: _Children,
    pulls: np.ndarray,
    logits: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    uniforms: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each node's conditional to ``sums``, and redraw its label unless its uniform is NaN."""
    relations, classes = len(pulls), logits.shape[1]
    odds, moved = np.zeros(classes), np.zeros((classes, classes))
    for sweep in range(len(uniforms)):
        for at, node in enumerate(order):
            _weigh(children, pulls, logits, labels, node, odds, moved)
            old, new, reached = labels[node], 0, 0.0
            for label in range(classes):
                sums[node, label] += odds[label]
                reached += odds[label]
                new += label < classes - 1 and reached < uniforms[sweep, at]
            labels[node] = new = old if np.isnan(uniforms[sweep, at]) else new
            for link in range(children.starts[node], children.starts[node + 1] if new != old else 0):
                child, relation = divmod(children.columns[link], relations)
                for own in range(classes):
                    logits[child, own] += children.weights[link] * (
                        pulls[relation, new, own] - pulls[relation, old, own]
                    )


@kernel(inline="always")
def _weigh(
    children: _Children,
    pulls: np.ndarray,
    logits: np.ndarray,
    labels: np.ndarray,
    node: int,
    odds: np.ndarray,
    moved: np.ndarray,
) -> None:
    """Put in ``odds`` the chance of each class given the node's parents, its children and their other parents."""
    relations, classes, end = len(pulls), len(odds), children.starts[node + 1]
    for label in range(classes):
        odds[label] = logits[node, label]
    for link in range(children.starts[node], end):
        child, relation = divmod(children.columns[link], relations)
        if not children.is_informed[child] or labels[child] < 0:
            continue
        is_last = link + 1 == end or children.columns[link + 1] // relations != child
        for label in range(classes):
            top, total = -np.inf, 0.0
            for own in range(classes):
                moved[label, own] += children.weights[link] * (
                    pulls[relation, label, own] - pulls[relation, labels[node], own]
                )
                top = max(top, logits[child, own] + moved[label, own])
            if is_last:
                odds[label] += logits[child, labels[child]] + moved[label, labels[child]] - top
                for own in range(classes):
                    total += np.exp(logits[child, own] + moved[label, own] - top)
                    moved[label, own] = 0.0
                odds[label] -= np.log(total)
    top, total = max(odds), 0.0
    for label in range(classes):
        odds[label] = np.exp(odds[label] - top)
        total += odds[label]
    for label in range(classes):
        odds[label] /= total
