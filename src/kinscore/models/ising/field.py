"""Inference over the unknown labels with the known ones held: Gibbs sampling and mean field."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array, vstack

from kinscore.caching import cached_property
from kinscore.graph import Weights
from kinscore.linalg.kernels import kernel
from kinscore.models.ising.likelihood import softmax
from kinscore.progress import counted

_COOLING = 0.025
_SHRINKING = 0.8
# Gibbs inference makes about this many draws in all, within these numbers of sweeps.
_DRAWS, _SWEEPS = 2_000_000, (200, 4000)


class _Stack(NamedTuple):
    """Every J, one below the other, in compressed rows: its listed links, then its nodes' shared entities."""

    starts: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    entity_starts: np.ndarray
    entities: np.ndarray
    scales: np.ndarray


@dataclass(frozen=True, eq=False)
class Field:
    """Its methods take ``effects`` as a β for each coupling, or a K × K matrix for each.

    :param labels: a class per node, or −1 where it is unknown.
    """

    couplings: list[Weights]
    labels: np.ndarray
    classes: int

    @cached_property
    def unknown(self) -> np.ndarray:
        return np.flatnonzero(self.labels < 0)

    @cached_property
    def _stack(self) -> _Stack:
        links, memberships, scales = [], [], []
        for coupling in self.couplings:
            (pairs, members), left, right = coupling.relation.structure(), coupling.left, coupling.right
            assert left is not None and right is not None
            weights = pairs.data * np.repeat(left.astype(np.float32), np.diff(pairs.indptr))
            weights *= right.astype(np.float32)[pairs.indices]
            links.append(csr_array((weights, pairs.indices, pairs.indptr), pairs.shape))
            memberships.append(members)
            scales.append(left)
        pairs, members = vstack(links, format="csr"), block_diag(memberships, format="csr")
        indices = (
            each.astype(np.int32, copy=False) for each in (pairs.indptr, pairs.indices, members.indptr, members.indices)
        )
        starts, neighbours, entity_starts, entities = indices
        return _Stack(starts, neighbours, pairs.data, entity_starts, entities, np.concatenate(scales))

    def _totals(self, labels: np.ndarray) -> np.ndarray:
        """Σ scale_j [labels_j = k] over each shared entity's members, with a first column for unknown labels."""
        stack = self._stack
        totals = np.zeros((stack.entities.max(initial=-1) + 1, self.classes + 1))
        if len(totals):
            _add_totals(stack, labels, totals)
        return totals

    def votes(self, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return Σ_j J_ij [labels_j = k] as effects × K × rows. An unknown label casts no vote."""
        votes = np.zeros((len(self.couplings), self.classes, len(rows)))
        if self.couplings:
            _votes(self._stack, self._totals(labels), labels, rows, votes)
        return votes

    def sweep(
        self,
        labels: np.ndarray,
        own: np.ndarray,
        effects: np.ndarray,
        random: np.random.Generator,
        chances: np.ndarray | None = None,
    ) -> None:
        """Redraw each unknown label in turn, in place. ``own`` has a row of logits for each.

        :param chances: gains the probabilities that each label was drawn from.
        """
        stack, uniforms = self._stack, random.random(len(own))
        if self.classes == 2 and effects.ndim == 1 and chances is None and not len(stack.entities):
            # The same draws, with every logarithm taken at once and not node by node.
            with np.errstate(divide="ignore"):
                leads = np.log((uniforms / (1 - uniforms)).astype(np.float32)) + (own[:, 1] - own[:, 0])
            _sweep_two(stack, labels, self.unknown, leads, effects.copy())
            return
        kinds = (effects.copy(), np.empty((0, 0, 0))) if effects.ndim == 1 else (np.empty(0), effects.copy())
        chances = np.empty((0, 0)) if chances is None else chances
        _sweep(stack, self._totals(labels), labels, self.unknown, own, *kinds, uniforms, chances)

    def gibbs(self, own: np.ndarray, effects: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return each unknown node's marginal, as the mean of its conditionals, which is steadier than of its draws.

        The chain starts at the mean-field solution, as from a random start a strong effect locks in an unlikely state.
        """
        labels, chances = self.labels.copy(), np.zeros(own.shape)
        labels[self.unknown] = self.mean_field(own, effects).argmax(axis=1)
        sweeps = int(np.clip(_DRAWS // max(1, len(own)), *_SWEEPS))
        for sweep in counted("Sweeps", range(-sweeps // 10, sweeps)):
            self.sweep(labels, own, effects, random, chances if sweep >= 0 else None)
        return chances / chances.sum(axis=1, keepdims=True)

    def mean_field(self, own: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Return the q that solves q_i = softmax(own_i + β Σ_j J_ij q_j), a row for each unknown node.

        With a strong effect there are many solutions. Cooling from a high temperature lets the known labels
        spread before regions lock in, and finds a likelier one. Updates are half steps, because whole ones
        can swing to and fro on a bipartite graph, and shorter still under a strongly negative effect. After the
        cooling they are whole for as long as they shrink quickly.
        """
        size, own = len(self.labels), np.ascontiguousarray(own.T)
        tolerance, rounds, dtype = (1e-8, 500, np.float64) if size <= 10_000 else (1e-3, 60, np.float32)
        own, beliefs = own.astype(dtype), (self.labels[:, None] == np.arange(self.classes)).astype(dtype)
        strengths, lowest = _extremes(effects)
        # Below this total effect the solution is unique.
        start = 2 / max(2.0, float(strengths.sum()))
        damping = max(2.0, 1 - float(np.minimum(lowest, 0).sum()) / 2)
        current, allowed = np.full_like(own, 1 / self.classes), np.inf
        for step in range(rounds):
            beliefs[self.unknown] = current.T
            pairs = zip(self.couplings, effects, strict=True)
            pull = reduce(np.add, (_pull(coupling, beliefs, effect) for coupling, effect in pairs))
            sharpness = min(1.0, start + step * _COOLING)
            change = softmax(sharpness * (own + pull.take(self.unknown, axis=0).T)) - current
            is_last = sharpness == 1 and np.abs(change).max(initial=0) < tolerance
            if sharpness == 1:
                length = float(np.vdot(change, change))
                allowed = _SHRINKING**2 * length if length < allowed else 0.0
            current += change if is_last or 0 < allowed < np.inf else change / damping
            if is_last:
                break
        return (current / current.sum(axis=0, dtype=float)).T


def _extremes(effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each effect's size, and how far below zero it reaches. An asymmetric matrix makes updates circle too."""
    if effects.ndim == 1:
        return np.abs(effects), effects
    even = (effects + effects.transpose(0, 2, 1)) / 2
    return np.linalg.norm(effects, 2, (1, 2)), np.linalg.eigvalsh(even)[:, 0] - np.linalg.norm(
        effects - even, 2, (1, 2)
    )


def _pull(coupling: Weights, beliefs: np.ndarray, effect: Any) -> np.ndarray:
    if np.ndim(effect):
        return coupling @ (beliefs @ effect.T.astype(beliefs.dtype))
    return coupling.product(beliefs, scale=effect)


@kernel
def _add_totals(stack: _Stack, labels: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(stack.scales)):
        for at in range(stack.entity_starts[row], stack.entity_starts[row + 1]):
            totals[stack.entities[at], labels[row % len(labels)] + 1] += stack.scales[row]


@kernel(inline="always")
def _gather(
    stack: _Stack, totals: np.ndarray, labels: np.ndarray, node: int, row: int, effect: float, sums: np.ndarray
) -> None:
    """Add a node's votes under one J to ``sums``, whose first place takes those of unknown labels."""
    first, end = np.uint64(stack.starts[row]), np.uint64(stack.starts[row + 1])
    if len(sums) == 3:
        # Two sums stay in registers, so that no link waits for the one before it. A comparison would be a branch.
        low = high = 0.0
        for link in range(first, end):
            label = labels[np.uint32(stack.neighbours[link])]
            low += stack.weights[link] * np.float32(1 - label * label)
            high += stack.weights[link] * np.float32((label + 1) >> 1)
        sums[1] += effect * low
        sums[2] += effect * high
    else:
        for link in range(first, end):
            sums[np.uint32(labels[np.uint32(stack.neighbours[link])] + 1)] += effect * stack.weights[link]
    if len(totals):
        for at in range(stack.entity_starts[row], stack.entity_starts[row + 1]):
            for slot in range(len(sums)):
                sums[slot] += effect * stack.scales[row] * totals[stack.entities[at], slot]
            sums[labels[node] + 1] -= effect * stack.scales[row] ** 2


@kernel
def _votes(stack: _Stack, totals: np.ndarray, labels: np.ndarray, rows: np.ndarray, votes: np.ndarray) -> None:
    sums = np.zeros(votes.shape[1] + 1)
    for effect in range(votes.shape[0]):
        for at in range(len(rows)):
            _gather(stack, totals, labels, rows[at], effect * len(labels) + rows[at], 1.0, sums)
            for label in range(votes.shape[1]):
                votes[effect, label, at], sums[label + 1] = sums[label + 1], 0.0


@kernel
def _sweep_two(stack: _Stack, labels: np.ndarray, rows: np.ndarray, leads: np.ndarray, effects: np.ndarray) -> None:
    """:param leads: the second class's log-odds without the neighbours, plus logistic noise."""
    for at in range(len(rows)):
        lead = leads[at]
        for effect in range(len(effects)):
            row, pull = effect * len(labels) + rows[at], np.float32(0)
            for link in range(np.uint64(stack.starts[row]), np.uint64(stack.starts[row + 1])):
                label = labels[np.uint32(stack.neighbours[link])]
                pull += stack.weights[link] * np.float32(((label + 1) >> 1) - (1 - label * label))
            lead += effects[effect] * pull
        labels[rows[at]] = lead > 0


@kernel(fastmath=True)
def _sweep(
    stack: _Stack,
    totals: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    own: np.ndarray,
    effects: np.ndarray,
    matrices: np.ndarray,
    uniforms: np.ndarray,
    chances: np.ndarray,
) -> None:
    classes = own.shape[1]
    logits, votes = np.zeros(classes + 1), np.zeros(classes + 1)
    for at in range(len(rows)):
        node = rows[at]
        for label in range(classes):
            logits[label + 1] = own[at, label]
        for effect in range(len(effects)):
            _gather(stack, totals, labels, node, effect * len(labels) + node, effects[effect], logits)
        for effect in range(len(matrices)):
            votes[:] = 0.0
            _gather(stack, totals, labels, node, effect * len(labels) + node, 1.0, votes)
            for theirs in range(classes):
                for label in range(classes if votes[theirs + 1] else 0):
                    logits[label + 1] += matrices[effect, label, theirs] * votes[theirs + 1]
        top, total = logits[1], 0.0
        for label in range(2, classes + 1):
            top = max(top, logits[label])
        for label in range(1, classes + 1):
            total += np.exp(logits[label] - top)
            logits[label] = total
        for label in range(classes if len(chances) else 0):
            chances[at, label] += (logits[label + 1] - (logits[label] if label else 0.0)) / total
        drawn = 0
        for label in range(1, classes):
            drawn += logits[label] < uniforms[at] * total
        for row in range(node, len(stack.scales) if len(totals) else 0, len(labels)):
            for member in range(stack.entity_starts[row], stack.entity_starts[row + 1]):
                totals[stack.entities[member], labels[node] + 1] -= stack.scales[row]
                totals[stack.entities[member], drawn + 1] += stack.scales[row]
        labels[node] = drawn
