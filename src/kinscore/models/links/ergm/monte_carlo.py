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
# A chain that has yet to come near the observed graph is lengthened up to so many proposals.
_LONGEST_SEARCH = 500_000
_DRAWS = 1024
_BATCHES = 32
_BURN_IN = 5_000_000
# A step is at most so many standard deviations of the statistics, beyond which the draws say little.
_REACH = 2.0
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
        return -self.axes @ self.white.mean(axis=0) * min(1, _REACH / max(self.distance, 1e-9))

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


def maximum_likelihood(
    statistics: Statistics,
    data: LinkData,
    basis: Basis,
    starts: tuple[np.ndarray, np.ndarray],
    effective: int,
    random: np.random.Generator,
) -> Estimate:
    """Start from the first point, and retreat towards the second, whose links are independent, if the graph fills.

    The last sample has at least ``effective`` independent draws' worth, and is centred on the observed graph.
    """
    (point, safe), interval, count, spent = starts, max(16, data.links // 2), _DRAWS // 2, 0
    nearest, runaways, splits, edgings = np.inf, 0, 0, 0
    for _ in counted("MCMC iterations", range(_ITERATIONS)):
        if (spent := spent + count * interval) > max(_PROPOSALS, 20_000 * data.links):
            break
        try:
            found = _simulated(Chain(statistics, data, random), basis.matrix @ point, count, interval)
        except RunawayError:
            if (runaways := runaways + 1) > 8:
                raise degenerate(statistics, _FILLS) from None
            point = (point + safe) / 2
            continue
        draws = Draws(found @ basis.matrix)
        if draws.distance > 3 * nearest + 3:
            point, nearest = (point + safe) / 2, 1.5 * nearest
            continue
        is_stuck = draws.is_unmixed and draws.distance > nearest
        safe, nearest = point, draws.distance
        is_near = draws.distance < max(0.3, 1.5 * np.sqrt(len(point) / draws.effective)) and draws.distance < 3
        signs = _at_bounds(found) * np.isin(np.arange(len(statistics)), basis.kept)
        if (edgings := (edgings + 1) * (signs.any() and draws.distance < 1)) > 5:
            raise infinite(statistics, signs)
        is_split = draws.is_split or _often_fills(found[:, statistics.kinds == EDGES], data)
        if (splits := splits + (draws.distance < 1.5 and is_split)) > 2:
            raise degenerate(statistics, "graphs simulated from it are far sparser or far denser than this one")
        if is_near and draws.effective >= effective and not (signs.any() or draws.is_flat or is_split):
            return draws.estimate(point)
        if (is_near and draws.effective < effective) or (is_stuck and count * interval < _LONGEST_SEARCH):
            growth = 4 if 3 * draws.effective < effective else 2
            count, interval = (count * growth, interval) if 4 * draws.effective > count else (count, interval * growth)
        point = point + draws.step()
    raise degenerate(statistics, _FILLS if runaways else "graphs simulated from it never settled around this one")


def _simulated(chain: Chain, coefficients: np.ndarray, count: int, interval: int) -> np.ndarray:
    observed = chain.totals
    return chain.run(coefficients, count + count // 8, interval)[-count:] - observed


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
    for _ in counted("simulated graphs", range(count)):
        chain.run(coefficients, 1, interval)
        yield data.with_links(*chain.links)
