"""Inference over the unknown labels with the known ones held: Gibbs sampling and mean field."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numba
import numpy as np

from kinscore.data import Dataset
from kinscore.graph import Weights
from kinscore.models.ising.likelihood import softmax

_COOLING = 0.025


def couplings(data: Dataset) -> dict[tuple[str, str], Weights]:
    """Return the J of each network effect, by term and relation."""
    found = {}
    for name, relation in data.relations.items():
        found["network_effect", name] = relation.normalised
        if relation.directed:
            found["network_effect_reverse", name] = relation.normalised.transposed
    return found


@dataclass(frozen=True, eq=False)
class Field:
    """:param labels: a class per node, or −1 where it is unknown."""

    couplings: list[Weights]
    labels: np.ndarray
    classes: int

    @classmethod
    def of(cls, data: Dataset, couplings: list[Weights], classes: int) -> "Field":
        return cls(couplings, np.nan_to_num(data.target, nan=-1).astype(np.int16), classes)

    @cached_property
    def unknown(self) -> np.ndarray:
        return np.flatnonzero(self.labels < 0)

    @cached_property
    def _stacked(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compressed rows of every J, one below the other."""
        starts, neighbours, weights = [np.zeros(1, np.int64)], [], []
        for coupling in self.couplings:
            matrix = coupling.relation.to_scipy()
            assert coupling.left is not None and coupling.right is not None
            left = np.repeat(coupling.left.astype(np.float32), np.diff(matrix.indptr))
            weights.append(matrix.data * left * coupling.right.astype(np.float32)[matrix.indices])
            neighbours.append(matrix.indices)
            starts.append(matrix.indptr[1:] + starts[-1][-1])
        return np.concatenate(starts), np.concatenate(neighbours).astype(np.int32, copy=False), np.concatenate(weights)

    def votes(self, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return Σ_j J_ij [labels_j = k] as effects × K × rows. An unknown label casts no vote."""
        votes = np.zeros((len(self.couplings), self.classes, len(rows)))
        if self.couplings:
            _votes(*self._stacked, labels, rows, votes)
        return votes

    def sweep(self, labels: np.ndarray, own: np.ndarray, effects: np.ndarray, random: np.random.Generator) -> None:
        """Redraw each unknown label in turn, in place. ``own`` has a row of logits for each."""
        _sweep(*self._stacked, labels, self.unknown, own, effects.copy(), random.random(len(own)))

    def mean_field(self, own: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Return the q that solves q_i = softmax(own_i + β Σ_j J_ij q_j), a row for each unknown node.

        With a strong effect there are many solutions. Cooling from a high temperature lets the known labels
        spread before regions lock in, and finds a likelier one. Updates are half steps, because whole ones
        swing to and fro on a bipartite graph.
        """
        size, own = len(self.labels), np.ascontiguousarray(own.T)
        if not self.couplings:
            return softmax(own).T
        tolerance, rounds, dtype = (1e-8, 500, np.float64) if size <= 10_000 else (1e-3, 60, np.float32)
        own, beliefs = own.astype(dtype), (self.labels[:, None] == np.arange(self.classes)).astype(dtype)
        # Below this total effect the solution is unique.
        start = 2 / max(2.0, float(np.abs(effects).sum()))
        current = np.full_like(own, 1 / self.classes)
        for step in range(rounds):
            beliefs[self.unknown] = current.T
            pairs = zip(self.couplings, effects, strict=True)
            pull = reduce(np.add, (coupling.product(beliefs, scale=effect) for coupling, effect in pairs))
            sharpness = min(1.0, start + step * _COOLING)
            change = softmax(sharpness * (own + pull.take(self.unknown, axis=0).T)) - current
            is_last = sharpness == 1 and np.abs(change).max(initial=0) < tolerance
            current += change if is_last else change / 2
            if is_last:
                break
        return (current / current.sum(axis=0, dtype=float)).T


@numba.njit(nogil=True, cache=True)
def _votes(
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    votes: np.ndarray,
) -> None:
    for effect in range(votes.shape[0]):
        for at in range(len(rows)):
            row = effect * len(labels) + rows[at]
            for link in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                label = labels[np.uint32(neighbours[link])]
                if label >= 0:
                    votes[effect, label, at] += weights[link]


@numba.njit(nogil=True, cache=True, fastmath=True)
def _sweep(
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    own: np.ndarray,
    effects: np.ndarray,
    uniforms: np.ndarray,
) -> None:
    classes = own.shape[1]
    # Slot 0 takes the votes of labels that are still unknown.
    logits = np.zeros(classes + 1)
    for at in range(len(rows)):
        for label in range(classes):
            logits[label + 1] = own[at, label]
        for effect in range(len(effects)):
            row = effect * len(labels) + rows[at]
            for link in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                logits[np.uint32(labels[np.uint32(neighbours[link])] + 1)] += effects[effect] * weights[link]
        top, total = logits[1], 0.0
        for label in range(2, classes + 1):
            top = max(top, logits[label])
        for label in range(1, classes + 1):
            total += np.exp(logits[label] - top)
            logits[label] = total
        drawn = 0
        for label in range(1, classes):
            drawn += logits[label] < uniforms[at] * total
        labels[rows[at]] = drawn
