"""How much of a sum's variance lies between communities, judged by the autocorrelation of its terms.

The candidates are processes on the graph itself: an autoregression at some ρ, as the terms of a mean may be; the
product of two, like the influence on a slope or a squared error; and noise times its neighbours' noise, like the
influence on a network term. Each is mixed with noise, and a fraction of its dependence crosses communities.
Simulation gives each its signature, the autocorrelations that it would show, and its factor, the true variance over
the communities' estimate of it. The candidates are weighed by how well they explain a statistic's signature. Where
that leaves the factor in doubt, as on a small or dense graph, the interval widens.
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
_PRIOR_OF_UNMIXED = 0.15
# No candidate is the truth, so signatures get Student's tails, and a log factor is doubted by this times its square.
_TAILS = 12
_DOUBT = 0.12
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


class Process(NamedTuple):
    """A signature's mean and covariance, and the true and the communities' variance over zᵀz, for each of several."""

    centre: np.ndarray
    scatter: np.ndarray
    variances: np.ndarray

    @classmethod
    def simulated(cls, moments: Moments, true: np.ndarray) -> "Process":
        """From moments with a row for each process and a column for each draw."""
        signatures = moments.signature
        scatter = np.array([np.cov(each.T) for each in signatures])
        scatter += np.eye(_SIGNATURE) * (scatter * (3 / signatures.shape[1]) ** 2 + 1e-10)
        between = moments.between.sum(axis=1) / np.maximum(moments.square.sum(axis=1), 1e-300)
        return cls(signatures.mean(axis=1), scatter, np.maximum(np.column_stack([true, between]), 1e-12))

    def noise(self) -> "Process":
        """The first, at ρ = 0."""
        return Process(self.centre[:1] * (np.arange(_SIGNATURE) != 2), self.scatter[:1], self.variances[:1])

    def by_range(self) -> "Process":
        scatter = np.apply_along_axis(lambda each: np.interp(_RANGES, _KNOTS, each), 0, self.scatter)
        return Process(_joined(self.centre), scatter, np.exp(_joined(np.log(self.variances))))


@dataclass(frozen=True, eq=False)
class Candidates:
    """:param distance: maps the products of (1, signature) with itself to each one's squared Mahalanobis distance."""

    distance: np.ndarray
    log_weight: np.ndarray
    log_factor: np.ndarray
    between: np.ndarray

    @classmethod
    def of(cls, families: Sequence[Process], pairs: Process | None) -> "Candidates":
        """Each family is simulated at ``RHOS``. There are no pairs where no two rows are linked."""
        # Dependence that stays within communities is mostly an effect of the whole group, so it leans to long ranges.
        by_range = np.exp(np.outer(_LONGEST * _RANGES / 2, np.where(_CROSSING > 0, -0.25, 1)))
        by_range *= _PRIOR_OF_CROSSING / by_range.sum(axis=0)
        parts = [_mixtures(pairs, families[-1].noise(), 0.5 * _PRIOR_OF_CROSSING[None])] if pairs else []
        for family in families:
            noise = family.noise()
            parts += [_mixtures(family.by_range(), noise, by_range), _fields(noise, np.zeros(1), np.full(1, 0.25))]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def correct(self, moments: Moments) -> Correction:
        signature = np.insert(moments.signature, 0, 1, axis=1)
        distances = (signature[:, :, None] * signature[:, None]).reshape(len(signature), -1) @ self.distance.T
        logs = self.log_weight - (_TAILS + _SIGNATURE) / 2 * np.log1p(np.maximum(distances, 0) / _TAILS)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        mean = weights @ self.log_factor
        variance = np.maximum(weights @ self.log_factor**2 - mean**2, 0)
        return Correction(mean, variance + (_DOUBT * mean**2) ** 2, weights @ self.between)


def _mixtures(process: Process, noise: Process, prior: np.ndarray) -> tuple[np.ndarray, ...]:
    """Mix each process with noise at every share and crossing fraction. ``prior`` is by process and fraction."""
    centre, scatter, variances = (
        np.repeat((start + np.einsum("s,p...->ps...", _SHARES, end - start))[:, :, None], len(_CROSSING), axis=2)
        for start, end in zip(noise, process, strict=True)
    )
    centre[..., 2] *= _CROSSING
    # A candidate stands for all those up to half a step away.
    steps = (np.gradient(centre, axis=axis) for axis in range(3) if centre.shape[axis] > 1)
    scatter += sum(step[..., None] * step[..., None, :] / 12 for step in steps)
    # The factor of noise is 1. Dividing by its simulated one cancels error that the processes share with it.
    factor = variances[..., 0] / variances[..., 1] * noise.variances[0, 1] / noise.variances[0, 0]
    by_share = np.gradient(_SHARES) * (1 - _PRIOR_OF_UNMIXED) + _PRIOR_OF_UNMIXED * (_SHARES[-1] == _SHARES)
    mixed = Process(*(each.reshape(-1, *each.shape[3:]) for each in (centre, scatter, variances)))
    log_factor = np.log(np.maximum(factor, 1)) * _CROSSING
    return _fields(mixed, log_factor.ravel(), np.einsum("pc,s->psc", prior, by_share).ravel())


def _fields(process: Process, log_factor: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, ...]:
    centre, scatter, variances = process
    shift = np.concatenate([-centre[..., None], np.broadcast_to(np.eye(_SIGNATURE), scatter.shape)], axis=2)
    distance = (shift.transpose(0, 2, 1) @ np.linalg.solve(scatter, shift)).reshape(len(centre), -1)
    return distance, np.log(prior) - np.linalg.slogdet(scatter)[1] / 2, log_factor, variances[:, 1]


def _joined(simulated: np.ndarray) -> np.ndarray:
    return chebval(_RANGES, chebfit(_KNOTS, simulated, len(_KNOTS) - 1)).T
