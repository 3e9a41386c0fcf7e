"""Draws from the posterior under the exact likelihood, by Hamiltonian Monte Carlo.

The prior's variances are integrated out: one for each kind of effect, and one for all the axes, so that the posterior
is the same under any rotation. The variational fit gives the starts and the first scales.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.linalg import orthogonal_procrustes

from kinscore.models.links.latent.geometry import EFFECTS, Geometry
from kinscore.models.links.latent.likelihood import PRIOR_FREEDOM, Pairs, joined
from kinscore.models.links.latent.space import Space, principal_axes
from kinscore.models.links.latent.variational import Problem
from kinscore.progress import counting

CHAINS = 2
_LEAPS, _ACCEPTANCE = 24, 0.75
_LEAST_WARM_UP = 60


@dataclass(frozen=True, eq=False)
class _Posterior:
    """Of one vector: the coefficients, then the table."""

    problem: Problem
    pairs: Pairs
    shape: tuple[int, ...]

    def split(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        width = len(self.problem.precision)
        return state[width:].reshape(self.shape).astype(np.float32), state[:width]

    def __call__(self, state: np.ndarray, total: bool) -> tuple[float, np.ndarray]:
        """Return the log-density, which is only right if the ``total`` is asked for, and its gradient."""
        table, coefficients = self.split(state)
        found = self.problem.likelihood(table, coefficients, [self.pairs], total=total, stiff=False)
        squares, counts = _pooled(table)
        pulled = self.problem.precision * coefficients
        prior = -(counts[: EFFECTS + 1] @ np.log(squares[: EFFECTS + 1]) + pulled @ coefficients) / 2 if total else 0
        return found.log_likelihood + prior, np.append(found.score - pulled, found.slope - table * (counts / squares))


def _pooled(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each column, the sum of squares and the count behind its variance, with the prior's share of both."""
    squares, counts = np.einsum("ij,ij->j", table, table, dtype=float), np.full(table.shape[1], len(table))
    squares[EFFECTS:], counts[EFFECTS:] = squares[EFFECTS:].sum(), table[:, EFFECTS:].size
    return squares + PRIOR_FREEDOM, counts + PRIOR_FREEDOM


def sample(start: Space, problem: Problem, count: int, random: np.random.Generator) -> Space:
    """Return about ``count`` draws, chain after chain, with their positions aligned."""
    posterior = _Posterior(problem, joined(problem.pairs(0)), start.table.shape)
    stiffness = problem.likelihood(start.table, start.coefficients, [posterior.pairs]).stiffness
    scales = np.append((np.diag(stiffness) + problem.precision) ** -0.5, start.spread)
    length = count // CHAINS
    warm_up = max(_LEAST_WARM_UP, length // 2)
    states: list[np.ndarray] = []
    with counting("Posterior draws", CHAINS * (warm_up + length)) as step:
        for _ in range(CHAINS):
            first = np.append(start.coefficients, start.draw(random)[0])
            states += islice(_chain(posterior, first, scales, warm_up, random, step), length)
    tables, coefficients = map(np.array, zip(*map(posterior.split, states), strict=True))
    prior = np.mean([np.divide(*_pooled(table)) for table in tables], axis=0) * (start.prior > 0)
    tables[:, :, EFFECTS:] = _aligned(tables[:, :, EFFECTS:], start.geometry)
    means = coefficients.mean(axis=0)
    return Space(
        start.geometry, tables.mean(axis=0), tables.std(axis=0), prior, means, start.noise, (tables, coefficients)
    )


def _chain(
    posterior: _Posterior,
    state: np.ndarray,
    scales: np.ndarray,
    warm_up: int,
    random: np.random.Generator,
    step: Callable[[], object],
) -> Iterator[np.ndarray]:
    """Yield states after a warm-up, in which the step is tuned. An entry whose scale is zero stays where it is."""
    size, done, (density, slope) = 0.3, 0, posterior(state, True)
    while True:
        momentum = random.standard_normal(len(state)) * (scales > 0)
        stride, energy = size * random.uniform(0.5, 1.5) * scales, momentum @ momentum / 2 - density
        moved, new_slope = state, slope
        # A path that runs away ends in a density that is not finite, and is refused.
        with np.errstate(all="ignore"):
            for leap in range(_LEAPS):
                momentum += stride * new_slope / (1 if leap else 2)
                moved = moved + stride * momentum
                new_density, new_slope = posterior(moved, leap == _LEAPS - 1)
            momentum += stride * new_slope / 2
            gain = energy + new_density - momentum @ momentum / 2
        chance = float(np.exp(min(float(gain), 0))) if np.isfinite(gain) else 0.0
        if random.random() < chance:
            state, density, slope = moved, new_density, new_slope
        step()
        if (done := done + 1) > warm_up:
            yield state
        else:
            size *= np.exp((chance - _ACCEPTANCE) / np.sqrt(done))


def _aligned(positions: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Turn each draw to the mean of them all (Procrustes), and shift it too where only distances count."""
    if geometry.is_distance:
        positions = positions - positions.mean(axis=1, keepdims=True)
    reference = positions[0]
    for _ in range(3):
        positions = np.array([each @ orthogonal_procrustes(each, reference)[0] for each in positions])
        reference = principal_axes(positions.mean(axis=0), geometry)[0]
    return positions


def disagreement(space: Space) -> float:
    """Return the largest split R̂ of the coefficients and of the positions' size: near 1 if the chains agree."""
    assert space.draws is not None
    tables, coefficients = space.draws
    values = np.column_stack([coefficients, np.log(np.square(tables[:, :, EFFECTS:]).sum(axis=(1, 2)))])
    halves = np.array_split(values, 2 * CHAINS)
    within = np.mean([half.var(axis=0, ddof=1) for half in halves], axis=0)
    between = np.var([half.mean(axis=0) for half in halves], axis=0, ddof=1)
    return float(np.sqrt(1 + between / np.maximum(within, 1e-300)).max())
