"""Variational Bayes: the independent normals that are nearest to the posterior of a table, by stochastic gradients.

Each step draws one table, and takes the gradient of the likelihood there on the links and one batch of controls. The
prior's variances and the coefficients maximise the same bound on the evidence, so nothing is tuned. An axis that the
links do not need shrinks away.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinscore.linalg.kernels import kernel
from kinscore.models.links.latent.likelihood import PRIOR_FREEDOM, Likelihood, Pairs
from kinscore.models.links.latent.space import Space
from kinscore.progress import counted

_RATE, _MOMENTUM, _MEMORY = 0.125, 0.7, 0.95
# A step's normal draws are a window on one array, at one of so many offsets.
_OFFSETS = 1 << 13


@dataclass(frozen=True, eq=False)
class Problem:
    """:param batches: of controls, which take turns. There are none for values.
    :param precision: of the coefficients' prior.
    :param of_nodes: as ``PairDesign.of_nodes`` gives it.
    :param keeps_coefficients: all but the intercept, which belongs to a graph's density.
    """

    likelihood: Likelihood
    links: Pairs
    batches: Sequence[Pairs]
    precision: np.ndarray
    of_nodes: Sequence[tuple[np.ndarray, np.ndarray]]
    keeps_coefficients: bool = False
    keeps_prior: bool = False

    @property
    def scale(self) -> float:
        """A likely size of a coordinate. It sets the start and the steps, and the fit is free to leave it."""
        if not self.likelihood.is_binary:
            return 0.5
        return 2.0 if self.likelihood.geometry.is_distance or self.likelihood.geometry.directed else 0.8

    def pairs(self, step: int) -> list[Pairs]:
        return [self.links, self.batches[step % len(self.batches)]] if self.batches else [self.links]

    def newton_step(self, coefficients: np.ndarray, score: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
        free, step = slice(1 if self.keeps_coefficients else None), np.zeros(len(score))
        curvature = stiffness + np.diag(self.precision)
        step[free] = np.linalg.solve(curvature[free, free], (score - self.precision * coefficients)[free])
        return step


def improve(space: Space, problem: Problem, steps: int, random: np.random.Generator) -> Space:
    """Take steps of Adam, which shrink to nothing over the second half."""
    table, spread, coefficients = space.table.copy(), space.spread.copy(), space.coefficients.copy()
    prior, is_free = space.prior, space.prior > 0
    normals = random.standard_normal(table.size + _OFFSETS, np.float32)
    moments, drawn, noise = np.zeros((4, table.size), np.float32), np.empty_like(table), space.noise
    for step in counted("Steps of the latent space", range(steps)):
        error = normals[(offset := random.integers(_OFFSETS)) : offset + table.size].reshape(table.shape)
        np.add(np.multiply(spread, error, out=drawn), table, out=drawn)
        found = problem.likelihood(drawn, coefficients, problem.pairs(step))
        pace = min(1, 2 * (1 - step / steps))
        coefficients += pace * problem.newton_step(coefficients, found.score, found.stiffness)
        noise += pace * (found.noise - noise)
        rate = _RATE * problem.scale * pace * np.sqrt(1 - _MEMORY ** (step + 1)) / (1 - _MOMENTUM ** (step + 1))
        precision = is_free / np.where(is_free, prior, 1)
        squares = _adam(table, spread, found.slope, error, precision, rate, moments)
        if not problem.keeps_prior:
            prior = is_free * (squares + PRIOR_FREEDOM) / (len(table) + PRIOR_FREEDOM)
        if not problem.keeps_coefficients:
            _credit_covariates(table, coefficients, prior, problem)
    return Space(space.geometry, table, spread, prior, coefficients, noise)


def _credit_covariates(table: np.ndarray, coefficients: np.ndarray, prior: np.ndarray, problem: Problem) -> None:
    """Move to the coefficients whatever they can explain of the node effects.

    No predictor changes, so gradients would find this direction only slowly.
    """
    for column, (terms, own) in enumerate(problem.of_nodes):
        precision = prior[column] * problem.precision[terms]
        moved = np.linalg.solve(
            own @ own.T + np.diag(precision), own @ table[:, column] - precision * coefficients[terms]
        )
        table[:, column] -= np.dot(moved.astype(np.float32), own)
        coefficients[terms] += moved


def _adam(
    table: np.ndarray,
    spread: np.ndarray,
    slope: np.ndarray,
    error: np.ndarray,
    precision: np.ndarray,
    rate: float,
    moments: np.ndarray,
) -> np.ndarray:
    """Move the means and the spreads in place, and return each column's expected sum of squares."""
    flat = (each.reshape(-1) for each in (table, spread, slope, error))
    repeated = np.tile(precision.astype(np.float32), 64)
    squares = np.zeros(len(repeated))
    _move(*flat, repeated, np.float32(rate), *moments, squares)
    return squares.reshape(-1, len(precision)).sum(axis=0)


@kernel(fastmath=True, error_model="numpy", _nrt=False)
def _move(
    means: np.ndarray,
    spreads: np.ndarray,
    slopes: np.ndarray,
    errors: np.ndarray,
    precision: np.ndarray,
    rate: np.float32,
    drift: np.ndarray,
    size: np.ndarray,
    log_drift: np.ndarray,
    log_size: np.ndarray,
    squares: np.ndarray,
) -> None:
    one, quick, slow, tiny = np.float32(1), np.float32(1 - _MOMENTUM), np.float32(1 - _MEMORY), np.float32(1e-12)
    for start in range(0, len(means), len(precision)):
        for column in range(min(len(precision), len(means) - start)):
            at, pace = np.uint64(start + column), rate if precision[column] > 0 else np.float32(0)
            mean, spread = means[at], spreads[at]
            push = slopes[at] - mean * precision[column]
            widen = slopes[at] * errors[at] * spread + one - spread * spread * precision[column]
            drift[at] += quick * (push - drift[at])
            size[at] += slow * (push * push - size[at])
            log_drift[at] += quick * (widen - log_drift[at])
            log_size[at] += slow * (widen * widen - log_size[at])
            mean += pace * drift[at] / np.sqrt(size[at] + tiny)
            # (1 + x) / (1 − x) is exp 2x, near enough.
            half = pace * log_drift[at] / np.sqrt(log_size[at] + tiny) / np.float32(4)
            spread *= (one + half) / (one - half)
            means[at], spreads[at] = mean, spread
            squares[column] += mean * mean + spread * spread
