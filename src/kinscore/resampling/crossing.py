"""How much of a sum's variance lies between communities, judged by the autocorrelation of its terms.

The candidates are processes on the graph itself. Each is a share of an autoregression at some ρ, or of a product of
two (as the influence on a slope or a squared error is), and noise for the rest; a fraction of its dependence
crosses communities. Simulation gives each its signature, the autocorrelations that it would show, and its factor,
the true variance over the communities' estimate of it. The candidates are weighed by how well they explain a
statistic's signature. Where that leaves the factor in doubt, as on a small or dense graph, the interval widens.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebfit, chebval

# A range is −log(1 − ρ), scaled to [−1, 1]. The simulated ones are Chebyshev points, so a polynomial can join them.
_LONGEST = -np.log(1 - 0.98)
_KNOTS = -np.cos(np.linspace(0, np.pi, 8))
RHOS = -np.expm1(-_LONGEST * (1 + _KNOTS) / 2)
_RANGES = np.linspace(-1, 1, 22)[1:]
_SHARES = np.sin(np.linspace(0, np.pi / 2, 13)[1:]) ** 2
_CROSSING = np.linspace(0, 1, 5)
_PRIOR_OF_CROSSING = np.array([0.46, 0.01, 0.01, 0.01, 0.51])
_PRIOR_OF_NOISE = 0.2
# No candidate is the truth, so signatures get Student's tails, and a log factor is doubted by this share of itself.
_TAILS = 12
_DOUBT = 0.35
_SIGNATURE = 4


class Moments(NamedTuple):
    """For centred values z: zᵀz, zᵀWz, (Wz)ᵀW(Wz), zᵀWz between communities, and the communities' variance."""

    square: np.ndarray
    near: np.ndarray
    far: np.ndarray
    crossing: np.ndarray
    between: np.ndarray

    @property
    def signature(self) -> np.ndarray:
        return np.stack(self[1:], axis=-1) / np.maximum(self.square, 1e-300)[..., None]


class Correction(NamedTuple):
    """For each statistic: the log factor, its variance, and the communities' variance over zᵀz that was expected."""

    log_factor: np.ndarray
    doubt: np.ndarray
    between: np.ndarray


@dataclass(frozen=True, eq=False)
class Candidates:
    """:param distance: maps the products of (1, signature) with itself to each one's squared Mahalanobis distance."""

    distance: np.ndarray
    log_weight: np.ndarray
    log_factor: np.ndarray
    between: np.ndarray

    @classmethod
    def of_families(cls, families: Sequence[tuple[Moments, np.ndarray]]) -> "Candidates":
        """Each family has moments with a row per ρ and a column per draw, and its true variances over zᵀz."""
        return cls(*map(np.concatenate, zip(*(_family(*each) for each in families), strict=True)))

    def correct(self, moments: Moments) -> Correction:
        signature = np.insert(moments.signature, 0, 1, axis=1)
        distances = (signature[:, :, None] * signature[:, None]).reshape(len(signature), -1) @ self.distance.T
        logs = self.log_weight - (_TAILS + _SIGNATURE) / 2 * np.log1p(np.maximum(distances, 0) / _TAILS)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        mean = weights @ self.log_factor
        variance = np.maximum(weights @ self.log_factor**2 - mean**2, 0)
        return Correction(mean, variance + (_DOUBT * mean) ** 2, weights @ self.between)


def _family(moments: Moments, true: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the fields of ``Candidates``, by range, share and crossing, and last for noise."""
    means, covariances = _signatures(moments.signature)
    shift = np.concatenate([-means[..., None], np.broadcast_to(np.eye(_SIGNATURE), covariances.shape)], axis=2)
    distance = (shift.transpose(0, 2, 1) @ np.linalg.solve(covariances, shift)).reshape(len(means), -1)
    simulated = np.column_stack([true, moments.between.sum(axis=1) / moments.square.sum(axis=1)])
    true, between = np.moveaxis(_mixed(simulated[0], np.exp(_joined(np.log(simulated)))), -1, 0)
    # The factor of noise is 1. Dividing by its simulated one cancels error that all ρ share with it.
    log_factor = np.log(np.maximum(true / between * simulated[0, 1] / simulated[0, 0], 1))[..., None] * _CROSSING
    log_weight = np.log(_prior()) - np.linalg.slogdet(covariances)[1] / 2
    return distance, log_weight, np.append(log_factor, 0), np.append(np.repeat(between, len(_CROSSING)), 1)


def _signatures(simulated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each candidate's mean signature and its covariance."""
    centres, draws, identity = simulated.mean(axis=1), simulated.shape[1], np.eye(_SIGNATURE)
    centres[0, 2] = 0
    means = np.repeat(_mixed(centres[0], _joined(centres))[:, :, None], len(_CROSSING), axis=2)
    means[..., 2] *= _CROSSING
    scatter = np.array([np.cov(each.T) for each in simulated])
    scatter += identity * (scatter * (3 / draws) ** 2 + 1e-10)
    by_range = np.apply_along_axis(lambda each: np.interp(_RANGES, _KNOTS, each), 0, scatter)
    # A candidate stands for all those up to half a step away.
    cells = sum(step[..., None] * step[..., None, :] / 12 for step in np.gradient(means, axis=(0, 1, 2)))
    covariances = _mixed(scatter[0], by_range)[:, :, None] + cells
    return (
        np.vstack([means.reshape(-1, _SIGNATURE), centres[:1]]),
        np.vstack([covariances.reshape(-1, _SIGNATURE, _SIGNATURE), scatter[:1]]),
    )


def _prior() -> np.ndarray:
    """Dependence that stays within communities is mostly an effect of the whole group, so it leans to long ranges."""
    by_range = np.exp(np.outer(_LONGEST * _RANGES / 2, np.where(_CROSSING > 0, -0.25, 1)))
    by_share = np.gradient(_SHARES)
    prior = np.einsum("rc,s,c->rsc", by_range / by_range.sum(axis=0), by_share / by_share.sum(), _PRIOR_OF_CROSSING)
    return np.append((1 - _PRIOR_OF_NOISE) * prior, _PRIOR_OF_NOISE)


def _joined(simulated: np.ndarray) -> np.ndarray:
    return chebval(_RANGES, chebfit(_KNOTS, simulated, len(_KNOTS) - 1)).T


def _mixed(noise: np.ndarray, by_range: np.ndarray) -> np.ndarray:
    return noise + np.einsum("s,r...->rs...", _SHARES, by_range - noise)
