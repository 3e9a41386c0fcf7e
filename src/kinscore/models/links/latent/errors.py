"""The covariance of coefficients that were fitted beside positions and node effects."""

from collections.abc import Sequence

import numpy as np

from kinscore.linalg.conjugate_gradients import solve_positive
from kinscore.linalg.logistic import logistic
from kinscore.linalg.threads import parallel_map
from kinscore.models.links.latent.likelihood import Pairs, joined
from kinscore.models.links.latent.space import Space
from kinscore.models.links.latent.variational import Problem

_TOLERANCE, _MAX_STEPS = 0.01, 60
# How far the table is moved to find the slope of the predictors.
_NUDGE = 0.02
# The shares by which variational estimates overshoot on planted graphs: a pair's own term, and one that node effects
# could stand in for. They do not fall as a graph gains nodes, so the errors of a large one would be far too small.
_PAIR_BIAS, _NODE_BIAS = 0.04, 0.1


def covariance(space: Space, problem: Problem, fresh: Sequence[Pairs], random: np.random.Generator) -> np.ndarray:
    """Return the inverse of the information that is left once the table has explained all that it can.

    With X the design, J the slope of the predictors in the table, W the pairs' information and Λ the prior's
    precision, V = (JᵀWJ + Λ)⁻¹JᵀWX and R = X − JV, that is RᵀWR + VᵀΛV. The variance from sampling controls is added,
    and the square of the approximation's likely bias.
    """
    pairs, geometry = joined([problem.links, *fresh]), space.geometry
    table = space.draw(random)[0]
    targets = geometry.targets(table)
    effects, closeness = geometry.parts(table, targets, pairs.src, pairs.dst)
    chance = logistic(effects + closeness + space.coefficients.astype(np.float32) @ pairs.design)
    weight = pairs.weight * (chance * (1 - chance) if problem.likelihood.is_binary else np.float32(1 / space.noise))
    is_free = space.prior > 0
    precision = is_free / np.where(is_free, space.prior, 1)

    def forward(change: np.ndarray) -> np.ndarray:
        length = _NUDGE / max(float(np.sqrt(np.square(change).mean())), 1e-20)
        nudge = (length * change).astype(np.float32)
        ahead, behind = (geometry.predictor(each, pairs.src, pairs.dst) for each in (table + nudge, table - nudge))
        return (ahead - behind) / (2 * length)

    def backward(values: np.ndarray) -> np.ndarray:
        tables = table, targets, *geometry.slopes(table)
        geometry.pull(tables, pairs.src, pairs.dst, closeness, weight * values)
        return geometry.joined(*tables) * is_free

    def take_out_explained(column: np.ndarray) -> np.ndarray:
        """Turn a term of X into that of R, in place. Return its part of √Λ V."""
        diagonal = 1 / np.where(is_free, np.square(space.spread), 1)
        found = solve_positive(
            lambda change: backward(forward(change)) + precision * change,
            diagonal,
            backward(column),
            _TOLERANCE,
            _MAX_STEPS,
        )
        column -= forward(found)
        return (found * np.sqrt(precision)).astype(np.float32).ravel()

    moved, rest = np.array(parallel_map(take_out_explained, pairs.design)), pairs.design
    inverse = np.linalg.inv(_gram(rest, weight) + _gram(moved, np.float32(1)) + np.diag(problem.precision))
    sampling = inverse @ _gram(rest, pairs.weight * (pairs.weight - 1) * chance**2) @ inverse
    return inverse + sampling + np.diag(np.square(_bias(problem) * space.coefficients))


def _bias(problem: Problem) -> np.ndarray:
    shares = np.full(len(problem.precision), _PAIR_BIAS)
    for terms, _ in problem.of_nodes:
        shares[terms] = _NODE_BIAS
    return shares


def _gram(rows: np.ndarray, weight: np.ndarray | np.float32) -> np.ndarray:
    return np.array([np.einsum("ij,j->i", rows, row * weight, dtype=float) for row in rows])
