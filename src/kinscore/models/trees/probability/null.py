"""Noise that is as autocorrelated as the labels are, from which randomised labels are made.

Shuffling labels destroys their autocorrelation, and shuffling an attribute destroys its own. So the attributes stay as
they are, and the labels are replaced by a mixture of their own shuffle and of noise that was smoothed over each
relation, at several ranges. The mixture is the one that loses as much as the labels do at each step of smoothing.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import nnls

from kinscore.caching import cached_property
from kinscore.data import Dataset
from kinscore.graph import EdgeList, Relation, SharedEntities
from kinscore.seeds import generator

# The numbers of steps along a relation's links after which the noise is kept.
_RANGES = (1, 3, 9, 27)
# After its first step a walk stays where it is with this chance, or it would never settle on films and studios.
_STAY = 0.25
# The mixture is only a model, so no figure that it is fitted to is trusted to less than this share.
_MISFIT = 0.1
_MANY_ROWS = 20_000


def replicates_for(rows: int) -> int:
    return 199 if rows < _MANY_ROWS else 99


class Smoothing:
    """Depends on the links and on which rows train, and on no label. ``rows`` gives the order of all its results."""

    def __init__(self, data: Dataset, rows: np.ndarray, seed: int) -> None:
        self._data, self._rows, self._seed = data, rows, seed
        self._walks = [(relation, ranges) for relation, ranges in _walks(data) if relation.degrees[rows].any()]

    def __len__(self) -> int:
        """The number of walks: one for each relation, and three more in a panel."""
        return len(self._walks)

    def local(self, places: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for some nodes' rows, the squared mean of their residuals nearby by walk, and the mean square.

        A node is often pure but for a studio or two. Noise of even size would make any attribute that picks those out
        look remarkable, so the noise is made large where the residuals are.
        """
        block = np.zeros((len(self._data), residuals.shape[1] + 2), np.float32)
        squares = np.sum(residuals**2, axis=1)
        block[self._rows[places]] = np.column_stack([np.ones(len(places)), squares, residuals])
        means, spreads = np.zeros((len(places), len(self._walks))), [np.full(len(places), squares.mean())]
        for at, (relation, _) in enumerate(self._walks):
            sums = next(_smooth(relation, _RANGES[1:2], block))[self._rows[places]]
            is_near = sums[:, 0] > 1e-6
            nearby = sums[:, 1:] / np.where(is_near, sums[:, 0], np.inf)[:, None]
            means[:, at] = np.sum(nearby[:, 1:] ** 2, axis=1)
            spreads.append(np.where(is_near, np.maximum(nearby[:, 0], 0), spreads[0]))
        return means, np.mean(spreads, axis=0)

    def noise_like(self, residuals: np.ndarray, local: np.ndarray) -> np.ndarray:
        """Return draws of the autocorrelated part of the residuals, given the squared means from ``local``."""
        noise = np.zeros((len(self._rows), replicates_for(len(self._rows))), np.float32)
        if not self._walks or not residuals.any():
            return noise
        (expected, doubt), found = self._expected, self._losses(residuals / np.linalg.norm(residuals)).sum(axis=1)
        scale = doubt * (found + expected[:, 0]) + 1e-5 * found.max()
        shares = nnls(expected / scale[:, None], found / scale, maxiter=1000)[0]
        variances = shares[1:] / shares.sum() * np.sum(residuals**2) / len(residuals)
        walks = [at for at, (_, ranges) in enumerate(self._walks) for _ in ranges]
        for at in np.flatnonzero(variances):
            own = local[:, walks[at], None]
            size = np.sqrt(variances[at] * own / max(own.mean(), 1e-30)).astype(np.float32)
            # The ranges were made from the same draws, so each takes another column.
            noise += size * np.roll(self._smoothed[at], at, axis=1)
        return noise

    @cached_property
    def _smoothed(self) -> list[np.ndarray]:
        """For each relation and range, noise with unit variance in every row."""
        random, found = generator(self._seed, "tree noise"), []
        ranks = np.argsort(np.argsort(self._data.origin, kind="stable"))
        for relation, ranges in self._walks:
            white = random.standard_normal((relation.size, replicates_for(len(self._rows))), np.float32)[ranks]
            for block in _smooth(relation, ranges, white):
                noise = np.where(relation.degrees[self._rows, None] > 0, block[self._rows], white[self._rows])
                found.append((noise / np.sqrt(np.mean(noise**2, axis=1, keepdims=True))).astype(np.float16))
        return found

    @cached_property
    def _expected(self) -> tuple[np.ndarray, np.ndarray]:
        """The losses of each kind of noise, with a column for white noise first, and the relative doubt about each."""
        count = 32 if len(self._rows) < _MANY_ROWS else 8
        white = generator(self._seed, "tree probes").standard_normal((len(self._rows), count), np.float32)
        losses = []
        for noise in (white, *(each[:, :count].astype(np.float32) for each in self._smoothed)):
            losses.append(self._losses(noise - noise.mean(axis=0)) / len(noise))
        spread = losses[0].std(axis=1) / np.maximum(losses[0].mean(axis=1), 1e-30)
        return np.mean(losses, axis=2).T, _MISFIT + spread

    def _losses(self, values: np.ndarray) -> np.ndarray:
        """Return each column's sum of squares, what each range of smoothing takes from it, and what the last leaves."""
        block = np.zeros((len(self._data), values.shape[1]), np.float32)
        block[self._rows] = values
        found = [np.sum(values**2, axis=0, dtype=float)[None]]
        for relation, ranges in self._walks:
            weight = relation.degrees / relation.degrees[self._rows].mean()
            left = [weight @ each**2 for each in (block, *_smooth(relation, ranges, block))]
            found.append(np.maximum(-np.diff(left, axis=0, append=0), 0))
        return np.vstack(found)


def _smooth(relation: Relation, ranges: tuple[int, ...], block: np.ndarray) -> Iterator[np.ndarray]:
    walk = relation.row_standardised
    for step in range(1, ranges[-1] + 1):
        block = walk @ block if step == 1 else walk.product(block, scale=1 - _STAY, add=block, add_scale=_STAY)
        if step in ranges:
            yield block


def _walks(data: Dataset) -> list[tuple[Relation, tuple[int, ...]]]:
    """In a panel, rows are also alike where they follow each other, or share an id or a period."""
    walks: list[tuple[Relation, tuple[int, ...]]] = [(each.symmetrised, _RANGES) for each in data.relations.values()]
    if (timeline := data.timeline) is not None:
        earlier = np.flatnonzero(np.diff(timeline.entity) == 0)
        walks.append((EdgeList.from_pairs(len(data), earlier, earlier + 1), _RANGES[1::2]))
        for shared in (timeline.entity, np.unique(timeline.period, return_inverse=True)[1]):
            walks.append((SharedEntities.of(len(data), np.arange(len(data)), shared), _RANGES[1:2]))
    return walks
