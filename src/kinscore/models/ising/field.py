"""Inference over the unknown labels with the known ones held: Gibbs sampling and mean field."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from kinscore.caching import cached_property
from kinscore.graph import Weights
from kinscore.models.ising.abreast import Abreast
from kinscore.models.ising.stack import Stack, by_degree, count_votes, redraw, stacked
from kinscore.models.logit.likelihood import softmax
from kinscore.progress import counted

_COOLING = 0.025
_SHRINKING = 0.8
# Gibbs inference makes about this many draws in all, within these numbers of sweeps.
_DRAWS, _SWEEPS = 2_000_000, (200, 4000)
_ABREAST_NODES = 30_000


@dataclass(frozen=True, eq=False)
class Field:
    """Its methods take ``effects`` as a β for each coupling, or a K × K matrix for each.

    :param labels: a class per node, or −1 where it is unknown.
    :param rows: the nodes whose votes are counted.
    """

    couplings: list[Weights]
    labels: np.ndarray
    classes: int
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    @cached_property
    def unknown(self) -> np.ndarray:
        """In the order in which they are redrawn."""
        nodes = np.flatnonzero(self.labels < 0)
        return nodes[by_degree(self.couplings, nodes)]

    @cached_property
    def _of_unknown(self) -> Stack:
        return stacked(self.couplings, self.unknown)

    @cached_property
    def _of_rows(self) -> tuple[Stack, np.ndarray]:
        order = by_degree(self.couplings, self.rows)
        return stacked(self.couplings, self.rows[order]), order

    def votes(self, labels: np.ndarray) -> np.ndarray:
        """Return Σ_j J_ij [labels_j = k] as effects × K × rows. An unknown label casts no vote."""
        votes = np.empty((len(self.couplings), self.classes, len(self.rows)))
        if self.couplings:
            count_votes(*self._of_rows, labels, votes)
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
        redraw(self._of_unknown, labels, own, effects, random.random(len(own)), chances)

    @property
    def runs_abreast(self) -> bool:
        """Whether it can, and is large enough for that to repay the compiling."""
        return self.classes == 2 and len(self.unknown) > _ABREAST_NODES and not len(self._of_unknown.entities)

    def abreast(self, chains: Iterable[tuple[np.ndarray, np.ndarray]]) -> Abreast:
        """Start a chain for each pair of ``own`` and ``effects``."""
        return Abreast(self._of_unknown, self.labels, chains)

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
