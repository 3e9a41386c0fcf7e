"""The test of one node's splits, all at once, against randomised labels.

A split's score is its reduction of the labels' sum of squares, over the mean reduction that it gives on the randomised
ones. That puts a studio's attribute, whose reductions are large by chance, on the scale of a film's own. The largest
score of each randomisation then allows for the search over columns and thresholds (Westfall and Young).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinscore.caching import cached_property
from kinscore.models.trees.columns import Column
from kinscore.models.trees.probability.bins import Binned, Family, Question

# Many classes are tested along the directions in which they vary most.
_DIRECTIONS = 8
# Beyond this share of the largest scores their tail is taken as exponential, which gives p-values under 1/200.
_TAIL = 0.2
# A column is proven where it passes at this share of the level.
_PROOF = 0.2


class Proven(NamedTuple):
    """The rows' own columns that passed clearly in a node above, whether or not it asked about them.

    They are known not to be random, so they are tested among themselves, at a level that does not shrink. Otherwise
    a strong feature that lost the root to a stronger one would have to beat every aggregate again, on half the rows.
    """

    level: float
    columns: frozenset[Column] = frozenset()


class _Candidates(NamedTuple):
    """A node's splits of some columns, with their gains, and each randomisation's largest score among them."""

    part: Binned
    splits: np.ndarray
    scores: np.ndarray
    is_proven: np.ndarray
    whole: np.ndarray
    beyond_degree: np.ndarray
    maxima: np.ndarray
    maxima_of_proven: np.ndarray


@dataclass(frozen=True, eq=False)
class Node:
    """Every array has a row for each of the node's rows.

    :param residuals: the labels less their weighted mean.
    :param noise: draws of their autocorrelated part.
    :param spread: their mean square near each row.
    :param degrees: by link. None where no correction is made.
    """

    rows: np.ndarray
    residuals: np.ndarray
    weight: np.ndarray
    noise: np.ndarray
    spread: np.ndarray
    degrees: Mapping[tuple[str, bool], np.ndarray] | None
    random: np.random.Generator

    def best_split(
        self, binned: Sequence[Binned], min_leaf: int, level: float, proven: Proven
    ) -> tuple[Question, float, Proven] | None:
        """Return, of the splits that are significant, the one that reduces the squares most, and its p-value.

        Last come the columns that are proven for the nodes below.
        """
        candidates, best, most, telling = list(self._candidates(binned, min_leaf, proven)), None, 0.0, set()
        if not candidates:
            return None
        maxima, found = np.max([each.maxima for each in candidates], axis=0), set(proven.columns)
        maxima_of_proven = np.max([each.maxima_of_proven for each in candidates], axis=0)
        for part, splits, scores, is_proven, whole, beyond_degree, _, _ in candidates:
            chances, family = p_values(scores, maxima), part.family
            passes = chances <= level
            if family == Family():
                found.update(part.columns[at] for at in splits[chances <= _PROOF * level] // len(part.sides))
            if is_proven.any():
                chances[is_proven] = p_values(scores[is_proven], maxima_of_proven)
                passes |= is_proven & (chances <= proven.level)
            if family.degree_of and passes.any():
                telling.add(family.degree_of)
            # Degrees come before aggregates. Where one passes, a count must not outbid it with the degree's own gain.
            gains = beyond_degree if family.link in telling else whole
            at = np.argmax(gains := np.where(passes, gains, 0))
            if gains[at] > most * (1 + 1e-5):
                best, most = (part.question(splits[at], self.rows), float(chances[at])), gains[at]
        return best and (*best, Proven(proven.level, frozenset(found)))

    def _candidates(self, binned: Sequence[Binned], min_leaf: int, proven: Proven) -> Iterator[_Candidates]:
        plain = np.column_stack([np.ones(len(self.rows)), self.weight, self._observed]).astype(np.float32)
        count = self.noise.shape[1] + 1
        for family in dict.fromkeys(each.family for each in binned):
            labels = self._labels(family)
            for part in (each for each in binned if each.family == family):
                members = part.members(self.rows)
                sums = part.sums(members, plain).astype(float)
                splits = np.flatnonzero(np.minimum(sums[:, 0], len(self.rows) - sums[:, 0]) >= min_leaf)
                if len(splits):
                    tested, mass = part.sums(members, labels)[splits], sums[splits, 1]
                    scores, sizes = _scores(tested, count), mass * (self.weight.sum() - mass) + 1e-12
                    whole, beyond = (np.sum(each**2, axis=1) / sizes for each in (sums[splits, 2:], tested[:, ::count]))
                    is_proven = np.array([each in proven.columns for each in part.columns])[splits // len(part.sides)]
                    maxima, of_proven = (each[:, 1:].max(axis=0, initial=0) for each in (scores, scores[is_proven]))
                    yield _Candidates(part, splits, scores[:, 0].copy(), is_proven, whole, beyond, maxima, of_proven)
            # They are the largest array of a fit, and would stay while the next family's are made.
            del labels

    @cached_property
    def _directions(self) -> np.ndarray:
        """The residuals along their principal axes, scaled to a mean square of one in all."""
        squares, axes = np.linalg.eigh(self.residuals.T @ self.residuals)
        kept = np.flatnonzero(squares > 1e-9 * squares[-1])[-_DIRECTIONS:]
        return (self.residuals @ axes[:, kept] * np.sqrt(len(self.rows) / squares.sum())).astype(np.float32)

    @cached_property
    def _observed(self) -> np.ndarray:
        return self.weight[:, None] * self._directions

    @cached_property
    def _shuffled(self) -> np.ndarray:
        """Rows × directions × replicates."""
        orders = [self.random.permutation(len(self.rows)).astype(np.int32) for _ in range(self.noise.shape[1])]
        return np.stack([each[np.transpose(orders)] for each in self._directions.T], axis=1)

    def _labels(self, family: Family) -> np.ndarray:
        """Return the weighted labels and then each randomisation, direction after direction."""
        labels = np.concatenate([self._directions[:, :, None], self._shuffled], axis=2)
        # Autocorrelation is the very effect that a split on labels claims, so their null has none.
        if self.degrees is not None and not family.of_labels:
            variance = np.sum(self.residuals**2) / len(labels)
            white = max(0, 1 - np.mean(self.noise**2) / variance) * self.spread / self.spread.mean()
            labels[:, :, 1:] *= np.sqrt(white, dtype=np.float32)[:, None, None]
            for at, deviation in enumerate(self._directions.std(axis=0) / np.sqrt(variance, dtype=np.float32)):
                labels[:, at, 1:] += deviation * np.roll(self.noise, 23 * at, axis=1)
        root, given = np.sqrt(self.weight)[:, None], np.ones((len(labels), 1))
        if self.degrees is not None and family.link is not None:
            given = _degree_terms(self.degrees[family.link][self.rows], self._observed)
        labels *= root[:, :, None].astype(np.float32)
        labels = _beyond(_orthonormal(root * given), labels, root[:, 0])
        if family.of_labels and self.degrees is not None:
            # Two neighbours that agree by chance each bear the other out, which doubles the variance.
            labels[:, :, 0] /= np.sqrt(2)
        return labels.reshape(len(labels), -1)


def _orthonormal(terms: np.ndarray) -> np.ndarray:
    axes, sizes, _ = np.linalg.svd(terms, full_matrices=False)
    return axes[:, sizes > 1e-6 * sizes[0]].astype(np.float32)


def _beyond(basis: np.ndarray, labels: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Take out what the basis explains, and give every randomisation the variance that is left in the labels.

    :param root: of the weights. The labels come multiplied by it, and leave multiplied by the weights.
    """
    observed = labels[:, :, 0] - basis @ (basis.T @ labels[:, :, 0])
    squares = np.sum(observed**2, axis=1)
    if squares.sum() <= 1e-6 * np.sum(labels[:, :, 0] ** 2):
        return np.zeros_like(labels)
    if basis.shape[1] > 1:
        variance = basis @ (basis.T @ (squares / root)) / root
        labels[:, :, 1:] *= np.sqrt(np.maximum(variance / variance.mean(), 0.25), dtype=np.float32)[:, None, None]
    for direction in labels.transpose(1, 0, 2):
        direction -= basis @ (basis.T @ direction)
    totals = np.einsum("ijk,ijk->k", labels, labels)
    labels *= np.sqrt(totals[0] / np.maximum(totals, 1e-6 * totals[0]))
    labels *= root.astype(np.float32)[:, None, None]
    return labels


def _degree_terms(degrees: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return what a degree may say of the labels: a curve, having any neighbour, and its own best split.

    The count or the maximum of any attribute grows with the degree, so it is only credited with what these leave.
    """
    order = np.argsort(degrees, kind="stable")
    ends = np.flatnonzero(np.diff(degrees[order]) > 0)
    if not len(ends):
        return np.ones((len(degrees), 1))
    gains = np.sum(np.cumsum(observed[order], axis=0)[ends] ** 2, axis=1) / ((ends + 1) * (len(order) - ends - 1))
    step, relative = degrees > degrees[order[ends[np.argmax(gains)]]], degrees / degrees.mean()
    return np.column_stack([np.ones(len(degrees)), degrees > 0, step, relative, np.log(relative + 0.1)])


def _scores(sums: np.ndarray, count: int) -> np.ndarray:
    """The labels count towards the mean as a randomisation does, so that the two stay exchangeable."""
    sums = sums.reshape(len(sums), -1, count)
    squares = np.einsum("ijk,ijk->ik", sums, sums)
    # A split that the degree explains in full leaves only rounding.
    squares /= squares.mean(axis=1, keepdims=True) + np.float32(1e-3)
    return squares


def p_values(scores: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """Return the chance that a randomisation's largest score reaches each score.

    With k excesses over a bound that sum to E, an excess of x has the chance (1 + x/E)^−k if they are exponential.
    """
    maxima, count = np.sort(maxima), round(_TAIL * (len(maxima) + 1)) - 1
    chances = 1 - np.searchsorted(maxima, scores * (1 - 1e-5)) / (len(maxima) + 1)
    bound = maxima[-count - 1]
    excess = np.maximum(scores - bound, 0) / max(np.sum(maxima[-count:] - bound), 1e-12)
    # Where few outcomes are possible, the largest are tied, and a curve through them would understate the chance.
    tied = np.where(scores <= maxima[-1] * (1 + 1e-5), chances - 1 / (len(maxima) + 1), 0)
    return np.where(scores > bound, np.maximum(_TAIL * (1 + excess) ** -count, tied), chances)
