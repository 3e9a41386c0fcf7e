"""The pseudo-likelihood, a logistic regression of links on their change statistics, and its maximum.

Where ``mutual`` is the only dependence, the four states of each dyad are used, which gives the likelihood itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.linalg import eigh

from kinscore.linalg.newton import ascend
from kinscore.linalg.threads import parallel_map
from kinscore.models.links.ergm.chain import Graph
from kinscore.models.links.ergm.changes import EDGES, MUTUAL
from kinscore.models.links.ergm.dyads import Strip

T = TypeVar("T")

# The precision of the prior that holds an infinite estimate back, for a typical change statistic of 1.
_PRIOR = 0.1


@dataclass(frozen=True, eq=False)
class Basis:
    """Centred and scaled statistics, without the redundant ones. Its coefficients β give θ = ``matrix`` @ β."""

    matrix: np.ndarray
    kept: np.ndarray


@dataclass(frozen=True, eq=False)
class Maximum:
    """In the basis. ``unbounded`` marks the coefficients that the data push to infinity, with their signs."""

    point: np.ndarray
    value: float
    information: np.ndarray
    unbounded: np.ndarray


class Likelihood:
    def __init__(self, graph: Graph, strips: list[Strip], basis: Basis | None = None) -> None:
        self.graph, self.strips, self._kinds = graph, strips, graph.statistics.kinds
        self._is_joint = graph.statistics.is_independent and MUTUAL in self._kinds
        self.basis = basis or self._basis()

    def _over_strips(self, function: Callable[[Strip], T]) -> list[T]:
        return parallel_map(function, self.strips)

    def _basis(self) -> Basis:
        width = len(self._kinds)

        def over_rows(function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
            return np.array(self._over_strips(lambda strip: function(strip.changes(self.graph).reshape(-1, width))))

        # Columns are contiguous after the copy, which makes their sums several times quicker.
        def summary(rows: np.ndarray) -> np.ndarray:
            columns = rows.T.copy()
            return np.array([columns.sum(axis=1), (columns != 0).sum(axis=1), np.abs(columns).max(axis=1)])

        sums, used, largest = over_rows(summary).transpose(1, 0, 2)
        used, largest = np.maximum(used.sum(axis=0), 1), np.where(largest.any(axis=0), largest.max(axis=0), 1)
        matrix, is_edges = np.diag(1 / largest), self._kinds == EDGES
        if is_edges.any():
            matrix[is_edges] -= sums.sum(axis=0) / used[is_edges] / largest * ~is_edges
        products = over_rows(lambda rows: (scaled := rows @ matrix).T @ scaled).sum(axis=0)
        # A pair of hubs would swamp a root mean square.
        scales = over_rows(lambda rows: np.abs(matrix.T @ rows.T).sum(axis=1)).sum(axis=0) / used
        kept: list[int] = []
        for at in np.argsort(~is_edges, kind="stable"):
            within = products[at, kept] @ np.linalg.solve(products[np.ix_(kept, kept)], products[kept, at])
            if scales[at] > 1e-12 and within < (1 - 1e-10) * products[at, at]:
                kept.append(at)
        return Basis(matrix[:, kept] / scales[kept], np.array(kept, int))

    def _parts(self, strip: Strip, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the weighted log-likelihood, each dyad's score, and the information."""
        changes = strip.changes(self.graph)
        if self._is_joint:
            return self._joint_parts(strip, changes, point)
        rows = changes @ self.basis.matrix
        odds = rows @ point
        small = np.exp(-np.abs(odds))
        chance = np.where(odds > 0, 1, small) / (1 + small)
        value = (strip.linked * odds - np.maximum(odds, 0) - np.log1p(small)).sum(axis=0) @ strip.weights
        spread = strip.weights * small / (1 + small) ** 2
        information = np.sum([(side.T * each) @ side for side, each in zip(rows, spread, strict=True)], axis=0)
        return value, np.einsum("sdp,sd->dp", rows, strip.linked - chance), information

    def _joint_parts(
        self, strip: Strip, changes: np.ndarray, point: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        is_mutual = self._kinds == MUTUAL
        forth, back = changes @ (self.basis.matrix * ~is_mutual[:, None])
        states = np.stack([np.zeros_like(forth), forth, back, forth + back + is_mutual @ self.basis.matrix])
        logs, seen = states @ point, (strip.linked[0] + 2 * strip.linked[1], np.arange(len(forth)))
        logs -= logs.max(axis=0)
        logs -= np.log(np.exp(logs).sum(axis=0))
        chance = np.exp(logs)
        states -= np.einsum("sdp,sd->dp", states, chance)
        flat = states.reshape(-1, len(point))
        return logs[seen] @ strip.weights, states[seen], (flat.T * (chance * strip.weights).ravel()) @ flat

    def at(self, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the value, its gradient and the information."""

        def totals(strip: Strip) -> tuple[float, np.ndarray, np.ndarray]:
            value, scores, information = self._parts(strip, point)
            return value, strip.weights @ scores, information

        values, gradients, informations = zip(*self._over_strips(totals), strict=True)
        return sum(values), np.sum(gradients, axis=0), np.sum(informations, axis=0)

    def maximum(self, start: np.ndarray, *, held: np.ndarray | None = None, free: np.ndarray | None = None) -> Maximum:
        """Take Newton's steps from θ, in all coefficients or the ``free`` ones, with a weak prior on the ``held``."""
        point, kinds = (
            np.linalg.lstsq(self.basis.matrix[self.basis.kept], start[self.basis.kept], 1e-300)[0],
            self._kinds,
        )
        is_free = None if free is None else free[self.basis.kept]
        ridge = np.where(kinds == EDGES, _PRIOR / 100, _PRIOR) * (0 if held is None else np.where(held, 1, 1e-4))
        point, value, information, step = ascend(self.at, point, ridge[self.basis.kept], 1e-7, is_free)
        # With a gain so small, only a direction in which the likelihood is flat can give a step so long.
        unbounded = np.sign(step) * (np.abs(step) > max(0.02, 0.1 * np.abs(step).max(initial=0)))
        return Maximum(point + step * (not unbounded.any()), value, information, unbounded)

    def sampling_variance(self, point: np.ndarray) -> np.ndarray:
        """Return the variance that drawing the dyads adds to the gradient."""

        def added(strip: Strip) -> np.ndarray:
            if (strip.weights == 1).all():
                return np.zeros((len(point), len(point)))
            scores = self._parts(strip, point)[1]
            return (scores.T * (strip.weights * (strip.weights - 1))) @ scores

        return np.sum(self._over_strips(added), axis=0)

    def score_variance(self, best: Maximum) -> np.ndarray:
        """Return the gradient's variance, from the products of the scores of dyads that share a node.

        A score has mean zero given the rest of the graph, so two are uncorrelated unless one link enters the other's
        change statistics. A weighted score's own square holds the variance of the sampling too.
        """
        by_node, own = np.zeros((len(best.point), self.graph.size)), np.zeros_like(best.information)
        for strip in self.strips:
            scores = self._parts(strip, best.point)[1].T * strip.weights
            own += scores @ scores.T
            for totals, each in zip(by_node, scores, strict=True):
                np.add.at(totals, strip.src, each)
                np.add.at(totals, strip.dst, each)
        return by_node @ by_node.T - own


def at_least(variance: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return a variance, raised to another in each direction in which that is greater."""
    floor = floor + np.diag(1e-11 * floor.diagonal() + 1e-14)
    ratios, vectors = eigh(variance, floor)
    return (floor @ vectors * np.maximum(ratios, 1)) @ (floor @ vectors).T
