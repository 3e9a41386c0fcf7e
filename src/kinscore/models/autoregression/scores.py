"""The derivative in ρ of the profile log-likelihood, exactly for a small graph and by simulation for a large one.

With ε and v filled in by their conditional means it is εᵀWv / σ² − tr MG, and the trace is the
first part's expected value.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from kinscore.linalg.blocks import column_dots, signs
from kinscore.linalg.product import LANES, empty_block
from kinscore.models.autoregression.completion import Completion, Mean
from kinscore.models.autoregression.problem import Filter, Problem
from kinscore.seeds import generator

_TINY = 1e-200


@dataclass(frozen=True, eq=False)
class Shares:
    """Each node's ε and (Wv), and the expected values of ε · Wv / σ² and ε² / σ²."""

    residual: np.ndarray
    lagged: np.ndarray
    expected_product: np.ndarray
    expected_square: np.ndarray


class ExactScore:
    """Dense algebra. After a call, ``coefficients`` and ``variance`` hold the estimates at that ρ."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        identity = np.eye(problem.size)
        self._root, self._lag = problem.whiten(identity), Filter(problem, 0.0).lag(identity)
        self._design = problem.design.dot(np.eye(problem.design.width))

    def __call__(self, rho: float, tolerance: float = 0.0) -> float:
        problem, known = self._problem, self._problem.known
        inverse = np.linalg.inv(self._root - rho * self._lag)
        # The rows B⁻¹[L] span what M keeps; whitening them gives an orthonormal basis of it.
        self._basis, triangle = np.linalg.qr(inverse[known].T)
        mean = inverse @ problem.whiten(self._design) if problem.lagged_response else self._design
        white = solve(triangle.T, np.column_stack([mean[known], problem.target[known]]), assume_a="lower triangular")
        self.coefficients = np.linalg.lstsq(white[:, :-1], white[:, -1:])[0]
        self._residual = self._basis @ (white[:, -1] - white[:, :-1] @ self.coefficients[:, 0])
        values = inverse @ self._residual + (mean @ self.coefficients[:, 0] if problem.lagged_response else 0)
        self._lagged = self._lag @ values
        self._spread_basis = Filter(problem, rho).lag(inverse @ self._basis)
        self.variance = max(float(self._residual @ self._residual) / len(known), _TINY)
        return float(self._residual @ self._lagged / self.variance - np.vdot(self._basis, self._spread_basis))

    def shares(self) -> Shares:
        expected = np.sum(self._basis * self._spread_basis, axis=1), np.sum(self._basis**2, axis=1)
        return Shares(self._residual, self._lagged, *expected)


class SimulatedScore:
    """Column 0 of a block holds the labels, and the others hold data simulated at this ρ from fixed noise.

    The same statistic on the simulated columns estimates the trace, with an error of 1/√columns standard
    errors of ρ at most, whatever the size of the graph or the share that is labelled. Under a penalty
    they draw and fit a β too, which integrates β out of the likelihood. Each call starts from the last.
    """

    def __init__(self, problem: Problem, seed: int, columns: int = LANES) -> None:
        self._problem, self._seed, self._columns = problem, seed, columns
        self._mean = Mean(problem, (np.arange(columns) == 0) | (problem.penalty > 0))
        self._values = empty_block(problem.size, columns)
        self._values[:] = 0
        self._fitted = np.zeros((problem.design.width, columns))

    def _draw_labels(self, filter_: Filter, tolerance: float) -> np.ndarray:
        problem, random = self._problem, generator(self._seed, "autoregression")
        noise = signs(random, problem.size, self._columns)
        if problem.penalty:
            drawn = signs(random, problem.design.width, self._columns) / np.float32(np.sqrt(problem.penalty))
            drawn[0] = 0
            noise += filter_.regressors(drawn)
        labels = filter_.solve(noise, np.sqrt(tolerance) * 3).take(problem.known, axis=0)
        labels[:, 0] = problem.target[problem.known]
        return labels

    def __call__(self, rho: float, tolerance: float) -> float:
        problem, filter_ = self._problem, Filter(self._problem, rho)
        self._residual = self._lagged = np.empty(0)
        labels = self._draw_labels(filter_, tolerance)
        if not problem.lagged_response:
            self._mean.design.add_to(labels, -self._fitted)
        self._values[problem.known] = labels
        self._residual = filter_.apply(self._values)
        self._mean.subtract(self._residual, self._fitted)
        Completion(self._values, self._residual, self._fitted).improve(filter_, self._mean, tolerance)
        self._lagged = filter_.lag(self._values)
        self.coefficients = self._fitted[:, :1].copy()
        squares = column_dots(self._residual, self._residual) + np.sum(self._mean.penalties * self._fitted**2, axis=0)
        # Each column is divided by its own σ², as the labels' is, which also cancels some of the noise.
        self._variances = np.maximum(squares / len(problem.known), _TINY)
        self.variance = float(self._variances[0])
        statistic = column_dots(self._residual, self._lagged) / self._variances
        return float(statistic[0] - statistic[1:].mean())

    def shares(self) -> Shares:
        average = np.concatenate([[0], 1 / self._variances[1:] / (self._columns - 1)]).astype(np.float32)
        expected = (np.einsum("ij,ij,j->i", self._residual, other, average) for other in (self._lagged, self._residual))
        return Shares(self._residual[:, 0].copy(), self._lagged[:, 0].copy(), *expected)
