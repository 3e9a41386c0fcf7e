"""Find the ρ at which the likelihood peaks, by the cheapest method that suits the problem."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from kinscore.linalg.blocks import signs
from kinscore.linalg.log_determinant import Moments, TraceSeries
from kinscore.linalg.product import LANES
from kinscore.models.autoregression.problem import Problem
from kinscore.models.autoregression.scores import ExactScore, SimulatedScore
from kinscore.seeds import generator

RHO_LIMIT = 0.999
_MAX_PROBES = 256


@dataclass(frozen=True, eq=False)
class Estimate:
    """:param score: the slope of the profile log-likelihood at any ρ from zero to the estimate.
    :param square_trace: tr (MG)², if the search found it on the way.
    """

    rho: float
    coefficients: np.ndarray
    variance: float
    score: Callable[[float], float]
    square_trace: float | None = None


def is_exact(problem: Problem, final: bool = True) -> bool:
    return not problem.penalty and problem.size <= (problem.exact_nodes if final else problem.exact_nodes // 10)


def probe_columns(problem: Problem) -> int:
    """A small graph can afford more probes."""
    return LANES * int(np.clip(50_000 // problem.size, 1, 8))


def tight_tolerance(problem: Problem) -> float:
    """The relative error in ‖ε‖² that leaves every parameter within a tenth of a standard error."""
    return min(1e-6, 0.01 / len(problem.known))


def estimate(problem: Problem, seed: int, final: bool) -> Estimate:
    labels = len(problem.known)
    start = 0.5 if problem.graph.degrees[problem.known].any() else 0.0
    if is_exact(problem, final) and labels == problem.size and not problem.graph.directed:
        return _estimate_from_spectrum(problem, start)
    if is_exact(problem, final):
        exact = ExactScore(problem)
        rho, _ = climb(exact, start, labels, 1e-7)
        return Estimate(rho, exact.coefficients, exact.variance, exact)
    if labels == problem.size and not problem.penalty:
        return _estimate_fully_labelled(problem, seed, start, final)
    score = SimulatedScore(problem, seed, probe_columns(problem) if final else LANES)
    # A rough ρ predicts as well as the best one, and is a cheap start for finding that.
    rho, curvature = climb(lambda rho: score(rho, 1e-4), start, labels, max(0.1, 0.01 * np.sqrt(labels)))
    if final:
        rho, curvature = climb(lambda rho: score(rho, tight_tolerance(problem)), rho, curvature, 0.05)
    return Estimate(rho, score.coefficients, score.variance, lambda rho: score(rho, tight_tolerance(problem)))


def climb(score: Callable[[float], float], rho: float, curvature: float, tolerance: float) -> tuple[float, float]:
    """Follow the score uphill by safeguarded secants in atanh ρ, until within ``tolerance`` standard errors of zero.

    ``curvature`` is a guess at minus the score's slope. The last call to ``score`` is at the ρ returned.
    """
    limit = np.arctanh(RHO_LIMIT)
    position, curvature = np.arctanh(rho), curvature * (1 - rho**2) ** 2
    low, high, value = -np.inf, np.inf, score(rho) * (1 - rho**2)
    for _ in range(60):
        low, high = (position, high) if value > 0 else (low, position)
        following = np.clip(position + np.clip(value / curvature, -0.7, 0.7), -limit, limit)
        if min(abs(value) / curvature, high - low) * np.sqrt(curvature) < tolerance or following == position:
            break
        if not low < following < high:
            following = (low + high) / 2
        rho = float(np.tanh(following))
        previous, value = value, score(rho) * (1 - rho**2)
        secant = (previous - value) / (following - position)
        position, curvature = following, secant if secant > 0 else curvature / 4
    return rho, float(curvature / (1 - rho**2) ** 2)


class _Profile:
    """β and σ² at any ρ, from the cross-products of [X, y] and of its lag. The lag model lags y alone."""

    def __init__(self, problem: Problem) -> None:
        self._size, design, weights = problem.size, problem.design, problem.graph.row_standardised
        weight, target = problem.weight[:, None], problem.target[:, None]
        lagged = weights @ target

        def against_all(block: np.ndarray) -> np.ndarray:
            return np.vstack([design.transposed_dot(block), target.T @ block])

        self._plain, self._mixed, self._lagged = np.zeros((3, design.width + 1, design.width + 1))
        self._plain[:-1, :-1] = design.gram(problem.weight)
        self._plain[-1] = self._plain[:, -1] = against_all(weight * target)[:, 0]
        if problem.lagged_response:
            self._mixed[:, -1:] = against_all(weight * lagged)
            self._lagged[-1, -1] = np.vdot(lagged, weight * lagged)
            return
        for columns in np.array_split(np.arange(design.width + 1), design.width // 8 + 1):
            picks = np.eye(design.width + 1)[:, columns]
            block = weight * (weights @ (design.dot(picks[:-1]) + target * picks[-1]))
            self._mixed[:, columns] = against_all(block)
            self._lagged[:, columns] = against_all(weights.transposed @ block)

    def __call__(self, rho: float) -> float:
        """Return εᵀWv / σ², and leave the estimates at this ρ in ``coefficients`` and ``variance``."""
        cross = self._mixed + self._mixed.T
        gram = self._plain - rho * cross + rho**2 * self._lagged
        self.coefficients = np.linalg.solve(gram[:-1, :-1], gram[:-1, -1:])
        contrast = np.append(-self.coefficients, 1)
        self.variance = max(float(contrast @ gram @ contrast) / self._size, 1e-15)
        return float(contrast @ (cross / 2 - rho * self._lagged) @ contrast / self.variance)


def _estimate_from_spectrum(problem: Problem, start: float) -> Estimate:
    """With every node labelled, tr G = Σ λ / (1 − ρλ) over W's eigenvalues, which one symmetric solve gives."""
    profile, spectrum = _Profile(problem), np.linalg.eigvalsh(problem.graph.normalised @ np.eye(problem.size))

    def score(rho: float) -> float:
        return profile(rho) - float(np.sum(spectrum / (1 - rho * spectrum)))

    rho, _ = climb(score, start, problem.size, 1e-7)
    return Estimate(rho, profile.coefficients, profile.variance, score)


def _estimate_fully_labelled(problem: Problem, seed: int, rho: float, final: bool) -> Estimate:
    """Lengthen the series, then add probes, until neither can move ρ by more than a small part of its error."""
    graph, profile = problem.graph, _Profile(problem)
    operator = graph.row_standardised if graph.directed else graph.normalised
    square_trace, curvature = graph.mutual_sum(graph.inverse_degrees), float(problem.size)

    def draw(batch: int) -> np.ndarray:
        return signs(generator(seed, "log-determinant", batch), problem.size, LANES)

    def refit(sampled: np.ndarray) -> tuple[TraceSeries, float, float]:
        trace = TraceSeries(sampled, square_trace, operator.real_spectrum)
        return trace, *climb(lambda rho: profile(rho) - trace(rho), rho, curvature, 1e-4)

    moments, orders = Moments(operator, draw(0)), 9
    while True:
        sampled = moments.first(orders)
        trace, rho, curvature = refit(sampled)
        if trace.truncation_error(rho, moments.in_transit()) <= 0.05 * np.sqrt(curvature):
            break
        orders += 2 * (1 + orders // 30)
    del moments
    for batch in count(1):
        is_precise = trace.sampling_error(rho) <= 0.05 * np.sqrt(curvature)
        if not final or sampled.shape[1] >= _MAX_PROBES or (is_precise and sampled.shape[1] >= probe_columns(problem)):
            break
        sampled = np.hstack([sampled, Moments(operator, draw(batch)).first(orders)])
        trace, rho, curvature = refit(sampled)
    return Estimate(
        rho, profile.coefficients, profile.variance, lambda rho: profile(rho) - trace(rho), trace.slope(rho)
    )
