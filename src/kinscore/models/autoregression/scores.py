"""The slopes of the profile log-likelihood with labels missing: exact for a small graph, simulated for a large one.

With ε and v filled in by their conditional means a slope is εᵀWv / σ² − tr MG, and the trace is the
first part's expected value.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lu_factor, lu_solve, solve

from kinscore.linalg.blocks import column_dots, signs
from kinscore.linalg.product import LANES, empty_block
from kinscore.models.autoregression.completion import Completion, Mean, projected_gram
from kinscore.models.autoregression.problem import Filter, Problem
from kinscore.models.autoregression.surface import Surface
from kinscore.seeds import generator

_TINY = 1e-200


@dataclass(frozen=True, eq=False)
class Shares:
    """Each node's ε and its (Wv), and the expected values of ε · Wv / σ² and ε² / σ². Wv has a column per parameter."""

    residual: np.ndarray
    lagged: np.ndarray
    expected_product: np.ndarray
    expected_square: np.ndarray


class ExactScore(Surface):
    """Dense algebra."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._identity = problem, np.eye(problem.size)
        self._design = problem.design.dot(np.eye(problem.design.width))

    def __call__(self, dependence: np.ndarray) -> np.ndarray:
        problem, known, filter_ = self._problem, self._problem.known, Filter(self._problem, dependence)
        factors = lu_factor(filter_.apply(self._identity), check_finite=False)
        inverse = partial(lu_solve, factors, check_finite=False)
        # The rows B⁻¹[L] span what M keeps; whitening them gives an orthonormal basis of it.
        self._basis, self._triangle = np.linalg.qr(inverse(self._identity[:, known], trans=1))
        mean = inverse(filter_.of_errors.apply(self._design)) if problem.form.response else self._design
        both = np.column_stack([mean[known], problem.target[known]])
        self._white = white = solve(self._triangle.T, both, assume_a="lower triangular")
        self.coefficients = np.linalg.lstsq(white[:, :-1], white[:, -1:])[0]
        self._residual = self._basis @ (white[:, -1] - white[:, :-1] @ self.coefficients[:, 0])
        values = inverse(self._residual[:, None]) + (mean @ self.coefficients if problem.form.response else 0)
        self._lagged = np.hstack(filter_.lags(values, self.coefficients))
        spread = filter_.lags(np.ascontiguousarray(inverse(self._basis)), np.zeros((problem.design.width, len(known))))
        self._expected = np.column_stack([np.einsum("ij,ij->i", self._basis, each) for each in spread])
        self.variance = max(float(self._residual @ self._residual) / len(known), _TINY)
        return np.asarray(self._residual @ self._lagged / self.variance - self._expected.sum(axis=0))

    def gram(self) -> np.ndarray:
        return self._white[:, :-1].T @ self._white[:, :-1]

    def height(self) -> float:
        return -float(np.log(np.abs(np.diag(self._triangle))).sum() + len(self._triangle) / 2 * np.log(self.variance))

    def shares(self) -> Shares:
        return Shares(self._residual, self._lagged, self._expected, np.sum(self._basis**2, axis=1))


class SimulatedScore(Surface):
    """Column 0 of a block holds the labels, and the others hold data simulated at this dependence from fixed noise.

    The same statistic on the simulated columns estimates the trace, with an error of 1/√columns standard
    errors of ρ at most, whatever the size of the graph or the share that is labelled. Under a penalty
    they draw and fit a β too, which integrates β out of the likelihood. Each call starts from the last.
    """

    has_heights = False

    def __init__(self, problem: Problem, seed: int, columns: int = LANES, tolerance: float = 1e-4) -> None:
        self._problem, self._seed, self._columns, self.tolerance = problem, seed, columns, tolerance
        self._mean = Mean(problem, (np.arange(columns) == 0) | (problem.penalty > 0))
        self._values = empty_block(problem.size, columns)
        self._values[:] = 0
        self._fitted = np.zeros((problem.design.width, columns))

    def _draw_labels(self, filter_: Filter) -> np.ndarray:
        problem, random = self._problem, generator(self._seed, "autoregression")
        noise = signs(random, problem.size, self._columns)
        if problem.penalty:
            drawn = signs(random, problem.design.width, self._columns) / np.float32(np.sqrt(problem.penalty))
            drawn[0] = 0
            noise += filter_.regressors(drawn)
        labels = filter_.solve(noise, np.sqrt(self.tolerance) * 3).take(problem.known, axis=0)
        labels[:, 0] = problem.target[problem.known]
        return labels

    def __call__(self, dependence: np.ndarray) -> np.ndarray:
        problem, filter_ = self._problem, Filter(self._problem, dependence)
        self._filter, self._residual = filter_, np.empty(0)
        self._lagged: list[np.ndarray] = []
        labels = self._draw_labels(filter_)
        if not problem.form.filters_target:
            self._mean.design.add_to(labels, -self._fitted)
        self._values[problem.known] = labels
        self._residual = filter_.apply(self._values)
        self._mean.subtract(filter_, self._residual, self._fitted)
        Completion(self._values, self._residual, self._fitted).improve(filter_, self._mean, self.tolerance)
        self._lagged = filter_.lags(self._values, self._fitted)
        self.coefficients = self._fitted[:, :1].copy()
        squares = column_dots(self._residual, self._residual) + np.sum(self._mean.penalties * self._fitted**2, axis=0)
        # Each column is divided by its own σ², as the labels' is, which also cancels some of the noise.
        self._variances = np.maximum(squares / len(problem.known), _TINY)
        self.variance = float(self._variances[0])
        statistics = np.array([column_dots(self._residual, each) for each in self._lagged]) / self._variances
        return np.asarray(statistics[:, 0] - statistics[:, 1:].mean(axis=1))

    def gram(self) -> np.ndarray:
        return projected_gram(self._filter)

    def shares(self) -> Shares:
        average = np.concatenate([[0], 1 / self._variances[1:] / (self._columns - 1)]).astype(np.float32)
        *products, squares = (
            np.einsum("ij,ij,j->i", self._residual, other, average) for other in (*self._lagged, self._residual)
        )
        lagged = np.column_stack([each[:, 0] for each in self._lagged])
        return Shares(self._residual[:, 0].copy(), lagged, np.column_stack(products), squares)
