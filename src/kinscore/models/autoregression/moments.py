"""The generalised method of moments, which needs no determinant and no Gaussian errors.

ρ is from two-stage least squares with the instruments WX and W²X. λ is from Kelejian and Prucha's three moments of the
residuals, E ε² = σ², E (Wε)² = σ² tr WᵀW / n and E εWε = 0, and then the regression is run again on filtered data.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import Polynomial

from kinscore.caching import cached_property
from kinscore.errors import DataError
from kinscore.linalg.blocks import signs
from kinscore.models.autoregression.complete import CrossProducts
from kinscore.models.autoregression.problem import LIMIT, Filter, Problem
from kinscore.models.autoregression.surface import Estimate
from kinscore.models.least_squares import independent_columns
from kinscore.seeds import generator

# A wider design has its least-squares fit lagged, in place of every column.
_MAX_LAGGED = 32
_PROBES = 256


@dataclass(frozen=True, eq=False)
class _Regression:
    """Of y on X and any Wy, after λ's filter.

    :param instrumented: the first stage's fit of Wy, as a matrix that has no column if there is no ρ.
    :param bread: the inverse of the second stage's cross-products.
    """

    filter_: Filter
    slopes: np.ndarray
    instrumented: np.ndarray
    bread: np.ndarray


class Moments:
    """For a problem in which no labelled row depends on an unlabelled one, so that the others can weigh nothing."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self._rows, self._seed = problem.known, seed
        if not problem.is_complete:
            root_weight = np.sqrt(problem.weight) * ~np.isnan(problem.target)
            problem = replace(problem, target=np.nan_to_num(problem.target), root_weight=root_weight)
        self._problem, self._products = problem, CrossProducts(problem)
        self._own = problem.target[:, None]
        if problem.form.response:
            self._own = np.hstack([problem.weights @ self._own, self._own])
        self._first = self._last = self._regress(0.0)
        if problem.form.error:
            self._lam = self._solve_moments()
            self._last = self._regress(self._lam)

    def estimate(self) -> Estimate:
        """λ gets no classical error, as Kelejian and Prucha give it none."""
        width, slopes = self._problem.design.width, self._last.slopes
        # As in R, two-stage least squares takes off the slopes' degrees of freedom, and the error model does not.
        freedom = max(len(self._rows) - len(slopes) * self._problem.form.response, 1)
        variance = float(np.sum(self._innovations(self._last) ** 2)) / freedom
        dependence = np.append(slopes[width:], [self._lam] if self._problem.form.error else [])
        covariance = np.pad(variance * self._last.bread, (0, int(self._problem.form.error)))
        return Estimate(dependence, slopes[:width], variance, covariance)

    def influence(self, directions: np.ndarray) -> np.ndarray:
        """Return each labelled row's share of the error in some combinations of the parameters, a column for each."""
        found = self._on_slopes(self._last, directions[: len(self._last.slopes)])
        return found + np.outer(self._on_lambda, directions[-1]) if self._problem.form.error else found

    @cached_property
    def _instruments(self) -> np.ndarray:
        problem, width = self._problem, self._problem.design.width
        gram = self._products.at(0.0)
        picks = np.eye(width) if width <= _MAX_LAGGED else np.linalg.solve(gram[:width, :width], gram[:width, -1:])
        once = problem.weights @ problem.design.dot(picks)
        return problem.whiten(np.hstack([once, problem.weights @ once]))

    def _regress(self, lam: float) -> _Regression:
        problem, width, gram = self._problem, self._problem.design.width, self._products.at(lam)
        filter_ = Filter(problem, np.array([0.0] * problem.form.response + [lam] * problem.form.error))
        if not problem.form.response:
            bread = np.linalg.inv(gram[:width, :width])
            return _Regression(filter_, bread @ gram[:width, -1:], np.zeros((problem.size, 0)), bread)
        others = self._instruments
        mixed = filter_.regressors_transposed(others)
        first = np.block([[gram[:width, :width], mixed], [mixed.T, others.T @ others]])
        moments = np.vstack([gram[:width, width:], others.T @ filter_.of_errors.apply(self._own)])
        usable, stage = independent_columns(first), np.zeros((len(first), 1))
        stage[usable] = np.linalg.solve(first[np.ix_(usable, usable)], moments[usable, :1])
        picks = np.hstack([np.eye(len(first), width), stage])
        second = picks.T @ first @ picks
        if not independent_columns(second).all():
            raise DataError(
                "model.estimator: gmm finds rho from the neighbours' features, and here they say nothing new of the "
                "neighbours' target. Add features that vary, or use estimator: ml."
            )
        bread = np.linalg.inv(second)
        slopes = bread @ picks.T @ moments[:, 1:]
        # No prediction exists beyond the boundary, so the other slopes are those that suit ρ at it.
        slopes -= bread[:, -1:] / bread[-1, -1] * (slopes[-1] - np.clip(slopes[-1], -LIMIT, LIMIT))
        return _Regression(filter_, slopes, filter_.regressors(stage[:width]) + others @ stage[width:], bread)

    def _errors(self, regression: _Regression) -> np.ndarray:
        """u."""
        width = self._problem.design.width
        contrast = np.vstack([-regression.slopes[width:], [[1]]])
        return np.asarray(self._own @ contrast - self._problem.design.dot(regression.slopes[:width]))

    def _innovations(self, regression: _Regression) -> np.ndarray:
        """ε."""
        return regression.filter_.of_errors.apply(self._errors(regression))[self._rows]

    def _on_slopes(self, regression: _Regression, directions: np.ndarray) -> np.ndarray:
        width, part = self._problem.design.width, regression.bread @ directions
        regressors = regression.filter_.regressors(part[:width]) + regression.instrumented @ part[width:]
        return np.asarray(self._innovations(regression) * regressors[self._rows])

    def _pairs(self, errors: np.ndarray) -> np.ndarray:
        """Return the columns a, b, c, d of the labelled rows, where ε = a − λb and Wε = c − λd."""
        problem = self._problem
        own = problem.whiten(np.hstack([errors, problem.weights @ errors]))
        return np.hstack([own, problem.weights @ own])[self._rows]

    @cached_property
    def _residual_pairs(self) -> np.ndarray:
        return self._pairs(self._errors(self._first))

    @cached_property
    def _row_squares(self) -> np.ndarray:
        """The diagonal of WWᵀ. A sum of relations cannot give it exactly, as they may share pairs."""
        weights, size = self._problem.weights, self._problem.size
        if not np.isnan(weights.square_trace()):
            return weights.transposed.column_squares(np.ones(size))[self._rows]
        random, batches = generator(self._seed, "moments"), range(_PROBES // 16 if size < 100_000 else 2)
        return np.mean([np.mean((weights @ signs(random, size, 16)) ** 2, axis=1) for _ in batches], axis=0)[self._rows]

    @cached_property
    def _across_variance(self) -> np.ndarray:
        """Projects the three moments off the direction in which σ² moves them."""
        direction = np.array([1, self._row_squares.mean(), 0])
        return np.eye(3) - np.outer(direction, direction) / (direction @ direction)

    def _solve_moments(self) -> float:
        """With σ² at its best, the sum of the squared moments is a quartic in λ."""
        sums = self._residual_pairs.T @ self._residual_pairs / len(self._rows)
        by_power = np.array(
            [[sums[i, j], -sums[i, j + 1] - sums[i + 1, j], sums[i + 1, j + 1]] for i, j in ((0, 0), (2, 2), (0, 2))]
        )
        misfit = sum((Polynomial(each) ** 2 for each in self._across_variance @ by_power), Polynomial([0]))
        candidates = np.clip(np.append(0.0, misfit.deriv().roots().real), -LIMIT, LIMIT)
        return float(candidates[np.argmin(misfit(candidates))])

    @cached_property
    def _on_lambda(self) -> np.ndarray:
        filtering = np.array([[1, 0], [-self._lam, 0], [0, 1], [0, -self._lam]])
        now = self._residual_pairs @ filtering

        def moved_by(change: np.ndarray) -> np.ndarray:
            """The derivative of the mean moments, given that of (ε, Wε)."""
            products = now.T @ change / len(now)
            return np.array([2 * products[0, 0], 2 * products[1, 1], products[0, 1] + products[1, 0]])

        squares = now**2 - np.mean(now[:, 0] ** 2) * np.column_stack([np.ones(len(now)), self._row_squares])
        shares = np.column_stack([squares, now[:, 0] * now[:, 1]])
        shares = (shares - shares.mean(axis=0)) / len(now)
        if self._problem.form.response:
            # The residuals carry the first regression's error, which matters as Wy is not independent of ε.
            width = self._problem.design.width
            on_rho = self._on_slopes(self._first, np.eye(width + 1)[:, -1:])
            shares += on_rho * moved_by(-self._pairs(self._own[:, :1]) @ filtering)
        slope = self._across_variance @ moved_by(-self._residual_pairs[:, 1::2])
        return np.asarray(-shares @ slope / max(slope @ slope, 1e-300))
