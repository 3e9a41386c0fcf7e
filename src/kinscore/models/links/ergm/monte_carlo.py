"""Maximum likelihood by MCMC: move θ until the mean statistics of simulated graphs are the observed ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from kinscore.data import LinkData
from kinscore.models.links.ergm.chain import Chain, RunawayError
from kinscore.models.links.ergm.changes import EDGES
from kinscore.models.links.ergm.diagnosis import degenerate, infinite
from kinscore.models.links.ergm.likelihood import Basis
from kinscore.models.links.ergm.statistics import Statistics
from kinscore.progress import counted

# Together these bound the time of any fit.
_ITERATIONS = 60
_PROPOSALS = 300_000_000
_DRAWS = 512
_BATCHES = 32
# A run of so many proposals needs only so many effective draws, which leave a tenth of a standard error.
_LONG_RUN, _ENOUGH = 5_000_000, 100
_BURN_IN = 5_000_000
# Draws say little of what lies beyond them. A step moves their mean by at most so many standard deviations, or else
# half the way, and moves the log-odds of a typical pair by at most so much.
_REACH, _LONGEST_STEP = 2.0, 0.5
_FILLS = "graphs simulated from it fill up with links"


@dataclass(frozen=True, eq=False)
class Estimate:
    """In the basis. The covariance includes the Monte Carlo error's, which is ``noise``."""

    point: np.ndarray
    covariance: np.ndarray
    noise: np.ndarray


class Draws:
    """Simulated statistics less the observed, and the same on axes along which they have unit variance."""

    def __init__(self, gaps: np.ndarray) -> None:
        self.gaps, covariance = gaps, np.atleast_2d(np.cov(gaps.T))
        variances, vectors = np.linalg.eigh(covariance)
        self.is_flat = variances[0] <= 1e-9 * max(1, variances[-1] * 1e-3)
        self.axes = vectors / np.sqrt(np.maximum(variances, 1e-2 if self.is_flat else 0))
        self.white = gaps @ self.axes
        self.distance = float(np.linalg.norm(self.white.mean(axis=0)))
        batches = self.white.reshape(_BATCHES, -1, len(variances)).mean(axis=1)
        self.mean_variance = np.atleast_2d(np.cov(batches.T)) / _BATCHES
        self.effective = 1 / max(self.mean_variance.diagonal().max(), 1 / len(gaps))

    @property
    def is_unmixed(self) -> bool:
        """Each batch counts as a draw, however alike they are. So near that floor, a step may be all noise."""
        return bool(self.effective < 2 * _BATCHES)

    @property
    def is_split(self) -> bool:
        """Whether they lie to either side of the observed graph, where normal ones would have 38% close by."""
        return bool(((np.abs(self.gaps) < self.gaps.std(axis=0) / 2).mean(axis=0) < 0.08)[self._is_fine].any())

    @property
    def _is_fine(self) -> np.ndarray:
        """Leaves out a count so small that it has only a few values."""
        return np.array([len(np.unique(each.round(6))) > 12 for each in self.gaps.T])

    def step(self) -> np.ndarray:
        """Return Newton's step if the statistics were normal, kept within reach."""
        step = -self.axes @ self.white.mean(axis=0) * max(0.5, _REACH / max(self.distance, _REACH))
        return step * _LONGEST_STEP / max(_LONGEST_STEP, np.abs(step).max())

    def estimate(self, point: np.ndarray) -> Estimate:
        """Reweigh the draws until their mean is the observed (Geyer and Thompson)."""
        tilt = np.zeros(len(point))
        for _ in range(8):
            weights = softmax(self.white @ tilt)
            mean = weights @ self.white
            inverse = np.linalg.pinv((self.white.T * weights) @ self.white - np.outer(mean, mean))
            tilt -= inverse @ mean
        noise = self.axes @ inverse @ self.mean_variance @ inverse @ self.axes.T
        return Estimate(point + self.axes @ tilt, self.axes @ inverse @ self.axes.T + noise, noise)


class Search:
    """Moves θ, in the basis, and lengthens the chain as it comes close or finds that the draws are too alike."""

    def __init__(self, statistics: Statistics, data: LinkData, basis: Basis, random: np.random.Generator) -> None:
        self._statistics, self._data, self._basis, self._random = statistics, data, basis, random
        self._count, self._interval = _DRAWS, max(16, data.links)
        self._runaways = self._splits = self._edgings = 0

    def maximum(self, point: np.ndarray, safe: np.ndarray, effective: int) -> Estimate:
        """Start from a point, and retreat towards the last ``safe`` one where the graphs get far worse.

        The last sample is centred on the observed graph, and worth ``effective`` independent draws unless it is long.
        """
        nearest, budget = np.inf, max(_PROPOSALS, 20_000 * self._data.links)
        for _ in counted("MCMC iterations", range(_ITERATIONS)):
            if (budget := budget - self._count * self._interval) < 0:
                break
            found = self._simulated(point)
            if found is None or (draws := Draws(found @ self._basis.matrix)).distance > 3 * nearest + 3:
                point, nearest = (point + safe) / 2, 1.5 * nearest
                continue
            if self._count * self._interval > _LONG_RUN:
                effective = min(effective, _ENOUGH)
            is_near = draws.distance < min(3, max(0.3, 1.5 * np.sqrt(len(point) / draws.effective)))
            if self._surrounds(found, draws) and is_near and draws.effective >= effective:
                return draws.estimate(point)
            is_stalled = draws.is_unmixed and draws.distance > 0.7 * nearest
            if is_stalled or (is_near and draws.effective < effective):
                self._lengthen(draws, 4 if is_near and 3 * draws.effective < effective else 2)
            point, safe, nearest = point + draws.step(), point, draws.distance
        symptom = _FILLS if self._runaways else "graphs simulated from it never settled around this one"
        raise degenerate(self._statistics, symptom)

    def _lengthen(self, draws: Draws, growth: int) -> None:
        if 4 * draws.effective > self._count:
            self._count *= growth
        else:
            self._interval *= growth

    def _simulated(self, point: np.ndarray) -> np.ndarray | None:
        """Return the statistics of a new chain's draws less the observed, or nothing if it fills up."""
        chain, count = Chain(self._statistics, self._data, self._random), self._count
        observed = chain.totals
        try:
            return chain.run(self._basis.matrix @ point, count + count // 8, self._interval)[-count:] - observed
        except RunawayError:
            self._runaways += 1
            if self._runaways > 8:
                raise degenerate(self._statistics, _FILLS) from None
            return None

    def _surrounds(self, found: np.ndarray, draws: Draws) -> bool:
        """Whether the observed graph lies among the draws. If it keeps failing to, the model is refused."""
        signs = _at_bounds(found) * np.isin(np.arange(len(self._statistics)), self._basis.kept)
        self._edgings = (self._edgings + 1) * bool(signs.any() and draws.distance < 1)
        if self._edgings > 5:
            raise infinite(self._statistics, signs)
        is_split = draws.is_split or _often_fills(found[:, self._statistics.kinds == EDGES], self._data)
        self._splits += draws.distance < 1.5 and is_split
        if self._splits > 2:
            raise degenerate(self._statistics, "graphs simulated from it are far sparser or far denser than this one")
        return not (signs.any() or draws.is_flat or is_split)


def _often_fills(added: np.ndarray, data: LinkData) -> bool:
    """Whether a graph that is too small to run away has a second mode, in which most of its open pairs are linked."""
    unlinked = data.pairs - data.links
    return bool(unlinked >= max(20, data.links) and (added > 0.8 * unlinked).sum() > 0.01 * len(added))


def _at_bounds(gaps: np.ndarray) -> np.ndarray:
    """Return 1 for a statistic that no draw has more of than the observed graph, and −1 if none has less."""
    margin = 1e-9 * np.abs(gaps).max(axis=0)
    return (gaps <= margin).all(axis=0) * 1.0 - (gaps >= -margin).all(axis=0)


def simulated_graphs(
    statistics: Statistics, data: LinkData, coefficients: np.ndarray, count: int, random: np.random.Generator
) -> Iterator[LinkData]:
    """Draw from one chain, with a fixed number of proposals for each link before the first graph and between two."""
    chain, interval = Chain(statistics, data, random), 20 * data.links + 2000
    chain.run(coefficients, 1, min(20 * interval, max(interval, _BURN_IN)))
    for _ in counted("Simulated graphs", range(count)):
        chain.run(coefficients, 1, interval)
        yield data.with_links(*chain.links)
