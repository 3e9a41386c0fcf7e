"""The profile log-likelihood as a function of the dependence, and how to find its peak from its slopes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kinscore.models.autoregression.problem import LIMIT
from kinscore.stored import stored

# Two peaks of the combined model that are nearer than this are one.
_APART = 0.15
# The longest step, in atanh.
_STRIDE = 0.7


class Surface(ABC):
    """``coefficients``, ``variance``, ``gram`` and ``height`` are those at the dependence of the last call."""

    coefficients: np.ndarray
    variance: float
    # Whether a call takes next to no time, and whether there is more to be had than slopes.
    is_cheap, has_heights = False, True

    @abstractmethod
    def __call__(self, dependence: np.ndarray) -> np.ndarray:
        """Return the slopes."""

    @abstractmethod
    def gram(self) -> np.ndarray:
        """Return ZᵀMZ."""

    def height(self) -> float:
        """Return the log-likelihood up to a constant."""
        raise NotImplementedError

    def rise(self, start: np.ndarray, end: np.ndarray, points: int) -> float:
        """Return the log-likelihood at ``end`` less that at ``start``.

        Slopes are integrated by Gauss-Legendre quadrature in atanh, from the end back, as warm starts prefer.
        """
        if self.has_heights:
            self(start)
            low = self.height()
            self(end)
            return self.height() - low
        step, (nodes, weights) = np.arctanh(end) - np.arctanh(start), np.polynomial.legendre.leggauss(points)
        places = np.tanh(np.arctanh(start) + np.outer((1 - nodes) / 2, step))
        return float(weights @ [self(each) * (1 - each**2) @ step for each in places] / 2)

    def curvature(self, dependence: np.ndarray) -> np.ndarray:
        """Return minus the second derivatives, by central differences."""
        steps = np.diag(0.05 * (1 - abs(dependence)))
        found = np.array([(self(dependence - step) - self(dependence + step)) / (2 * step.sum()) for step in steps])
        return (found + found.T) / 2


@stored("estimate")
@dataclass(frozen=True, eq=False)
class Estimate:
    """:param covariance: of the coefficients and the dependence; under a penalty, of the dependence alone.
    :param products: tr G_j G_k, if the search found them on the way.
    """

    dependence: np.ndarray
    coefficients: np.ndarray
    variance: float
    covariance: np.ndarray | None = None
    products: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Peak:
    """``curvature`` guesses minus the slope of each parameter's score, with those before it at their best."""

    dependence: np.ndarray
    curvature: np.ndarray


def highest(surface: Surface, labels: int, count: int, tolerance: float, has_links: bool) -> Peak:
    """Search from scratch. The combined model often has two peaks, where ρ and λ change places."""
    starts = [[0.0] * count] if not has_links else [[0.5]] if count == 1 else [[0.0, 0.8], [0.5, 0.0]]
    curvature = labels * np.array([1, 0.1])[:count]
    *others, peak = (ascend(surface, Peak(np.array(start), curvature), tolerance) for start in starts)
    for other in others:
        if np.abs(other.dependence - peak.dependence).max() > _APART:
            peak = other if surface.rise(peak.dependence, other.dependence, 4) > 0 else peak
            surface(peak.dependence)
    return peak


def ascend(surface: Surface, peak: Peak, tolerance: float) -> Peak:
    """Climb in λ, with ρ at its best for each. The last call to the surface is at the peak."""
    dependence, curvature, drift = peak.dependence.copy(), peak.curvature.copy(), 0.0

    def along_first(precision: float) -> list[np.ndarray]:
        """Return the slopes at each point on the way."""
        slopes = []

        def score(rho: float) -> float:
            dependence[0] = rho
            slopes.append(surface(dependence.copy()))
            return float(slopes[-1][0])

        curvature[0] = _climb(score, dependence[0], curvature[0], precision)
        return slopes

    def profile(value: float) -> float:
        """The best ρ drifts with λ by minus the ratio in which a step in ρ changes their slopes."""
        nonlocal drift
        step = np.clip(drift * (value - dependence[1]) / (1 - dependence[0] ** 2), -_STRIDE, _STRIDE)
        dependence[:] = np.clip(np.tanh(np.arctanh(dependence[0]) + step), -LIMIT, LIMIT), value
        slopes = along_first(tolerance / 4)
        if len(slopes) > 1 and (change := slopes[-1] - slopes[-2])[0]:
            drift = -change[1] / change[0]
        return float(slopes[-1][1])

    if len(dependence) == 1:
        along_first(tolerance)
    else:
        curvature[1] = _climb(profile, dependence[1], curvature[1], tolerance)
    return Peak(dependence, curvature)


def _climb(score: Callable[[float], float], rho: float, curvature: float, tolerance: float) -> float:
    """Follow a score uphill by safeguarded secants in atanh, until within ``tolerance`` standard errors of zero.

    ``curvature`` is a guess at minus the score's slope, and a better one is returned.
    """
    limit = np.arctanh(LIMIT)
    position, curvature = np.arctanh(rho), curvature * (1 - rho**2) ** 2
    low, high, value = -np.inf, np.inf, score(rho) * (1 - rho**2)
    for _ in range(60):
        low, high = (position, high) if value > 0 else (low, position)
        following = np.clip(position + np.clip(value / curvature, -_STRIDE, _STRIDE), -limit, limit)
        if min(abs(value) / curvature, high - low) * np.sqrt(curvature) < tolerance or following == position:
            break
        if not low < following < high:
            following = (low + high) / 2
        if following == position:
            break
        rho = float(np.tanh(following))
        previous, value = value, score(rho) * (1 - rho**2)
        secant = (previous - value) / (following - position)
        position, curvature = following, secant if secant > 0 else curvature / 4
    return float(curvature / (1 - rho**2) ** 2)
