"""The likelihood of some pairs: Bernoulli for whether they are linked, or normal for the values that they carry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinscore.linalg.logistic import logistic
from kinscore.models.links.latent.geometry import Geometry

# Pairs that are worked on at a time, so that their temporaries stay in the cache.
_STRIP = 1 << 15
# Every variance has a scaled inverse chi-squared prior with this many degrees of freedom.
PRIOR_FREEDOM = 2
# The centre of that prior for the noise in values, which are scaled to a variance of one.
_PRIOR_NOISE = 0.1


class Pairs(NamedTuple):
    """:param design: a column for each pair."""

    src: np.ndarray
    dst: np.ndarray
    design: np.ndarray
    response: np.ndarray
    weight: np.ndarray

    def take(self, chosen: slice | np.ndarray) -> "Pairs":
        return Pairs(*(part[..., chosen] for part in self))

    def strips(self) -> Iterator["Pairs"]:
        return (self.take(slice(start, start + _STRIP)) for start in range(0, len(self.src), _STRIP))


def joined(parts: Sequence[Pairs]) -> Pairs:
    return Pairs(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


class Evaluation(NamedTuple):
    """:param slope: the gradient in the table.
    :param score: the gradient in the coefficients.
    :param stiffness: a curvature for them, such that a Newton step moves no log-odds by much more than one.
    :param noise: the variance of values about their predictor.
    """

    log_likelihood: float
    slope: np.ndarray
    score: np.ndarray
    stiffness: np.ndarray
    noise: float


@dataclass(frozen=True)
class Likelihood:
    """For predictors η, Σ weight × [yη − log(1 + exp η)], or that of y ~ N(η, noise), the noise integrated out."""

    geometry: Geometry
    is_binary: bool

    def __call__(
        self,
        table: np.ndarray,
        coefficients: np.ndarray,
        parts: Sequence[Pairs],
        *,
        total: bool = False,
        stiff: bool = True,
    ) -> Evaluation:
        """The log-likelihood itself needs ``total``, and the stiffness needs ``stiff``."""
        geometry, width = self.geometry, len(coefficients)
        tables = table, geometry.targets(table), *geometry.slopes(table)
        loss, score, stiffness, single = 0.0, np.zeros(width), np.zeros((width, width)), coefficients.astype(np.float32)
        for pairs in (strip for part in parts for strip in part.strips()):
            predictor, closeness = geometry.parts(tables[0], tables[1], pairs.src, pairs.dst)
            predictor += closeness + (single @ pairs.design if width > 1 else single)
            force = pairs.weight * (pairs.response - (logistic(predictor) if self.is_binary else predictor))
            geometry.pull(tables, pairs.src, pairs.dst, closeness, force)
            score += pairs.design @ force
            if stiff:
                stiffness += (pairs.design * (np.abs(force) if self.is_binary else pairs.weight)) @ pairs.design.T
            if not self.is_binary:
                loss += float(force @ force)
            elif total:
                loss -= float((pairs.weight * log_chance(predictor, pairs.response)).sum(dtype=float))
        slope = geometry.joined(*tables)
        if self.is_binary:
            return Evaluation(-loss, slope, score, stiffness, 1.0)
        count = sum(len(part.src) for part in parts) + PRIOR_FREEDOM
        noise = (loss + PRIOR_FREEDOM * _PRIOR_NOISE) / count
        return Evaluation(-count / 2 * np.log(noise), slope / noise, score / noise, stiffness / noise, noise)


def log_chance(log_odds: np.ndarray, response: np.ndarray | float) -> np.ndarray:
    return response * log_odds - np.maximum(log_odds, 0) - np.log1p(np.exp(-np.abs(log_odds)))


def density_shift(log_odds: np.ndarray, weight: np.ndarray, links: float) -> float:
    """Return what must be added to the log-odds for the weighted sum of the probabilities to be so many links."""
    shift, links = 0.0, min(links, float(weight.sum(dtype=float)) - 0.5)
    for _ in range(50):
        chance = logistic(log_odds + shift)
        expected = weight * chance
        total, slope = expected.sum(dtype=float), (expected * (1 - chance)).sum(dtype=float)
        step = float(np.clip(np.log(links / total) * total / max(slope, 1e-9), -4, 4))
        shift += step
        if abs(step) < 1e-3:
            break
    return shift
