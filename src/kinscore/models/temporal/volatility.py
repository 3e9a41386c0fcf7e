"""Maximum likelihood for y_t = z_t θ + e_t, where e_t has the variance h_t = ω + Σ_j α_j e²_{t−j}.

An earlier error that is missing, at the start or in a gap, counts as the mean square of the least-squares residuals.
"""

import numpy as np
import scipy

from kinscore.errors import DataError
from kinscore.graph.relation import positions
from kinscore.models.temporal.algebra import Matrix, beside, gram, invert, least_squares, scaled
from kinscore.models.temporal.series import Estimate, Series

_LEAST_OMEGA = 1e-6
_MAX_PERSISTENCE = 1 - 1e-6


class Volatility:
    """Works in units of the residuals' spread, and from the least-squares fit, so that the target's unit is moot."""

    def __init__(self, series: Series, rows: np.ndarray, order: int, lagged: bool) -> None:
        # A label that is not fitted on still has an error for the next rows to see.
        known = np.flatnonzero(~np.isnan(series.target))
        known = known[series.back(known) >= 0] if lagged else known
        self.rows, self.regressors = rows, series.regressors(known, lagged)
        self.weight = series.weight[known] / series.weight[rows].mean()
        self.start, residual, inverse = least_squares(self.regressors, series.target[known], self.weight)
        self.unit = float(np.sqrt(self.weight @ residual**2 / len(rows)))
        if not self.unit > 1e-12 * np.abs(series.target[rows]).max():
            raise DataError("model: the features leave no error, so arch has no variance to follow. Use linear.")
        self.residual = residual / self.unit
        spectrum, vectors = np.linalg.eigh(inverse * len(rows))
        self.whitening = vectors * np.sqrt(np.maximum(spectrum, 0))
        places = np.append(positions(known, len(series.target)), -1)
        self.earlier = np.array([places[series.back(known, steps)] for steps in range(1, order + 1)])

    def _state(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the errors, the earlier squared errors with a row for each lag, and the variances."""
        width = len(self.start)
        error = self.residual - self.regressors @ (self.whitening @ point[:width])
        squares = np.append(error**2, 1)[self.earlier]
        return error, squares, point[width] + point[width + 1 :] @ squares

    def _loss(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the mean of (log h + e²/h) / 2, and its gradient."""
        error, squares, variance = self._state(point)
        ratio = error**2 / variance
        by_variance = self.weight * (1 - ratio) / (2 * variance)
        later = sum(
            alpha * np.bincount(earlier + 1, by_variance, len(error) + 1)[1:]
            for alpha, earlier in zip(point[len(self.start) + 1 :], self.earlier, strict=True)
        )
        by_mean = -(self.regressors.T @ (error * (self.weight / variance + 2 * later))) @ self.whitening
        gradient = np.concatenate([by_mean, [by_variance.sum()], squares @ by_variance])
        return float(self.weight @ (np.log(variance) + ratio)) / (2 * len(self.rows)), gradient / len(self.rows)

    def _search(self) -> tuple[np.ndarray, float]:
        width, order = len(self.start), len(self.earlier)
        is_alpha = np.arange(width + 1 + order) > width
        found = scipy.optimize.minimize(
            self._loss,
            np.concatenate([np.zeros(width), [0.7], np.full(order, 0.3 / order)]),
            jac=True,
            method="SLSQP",
            bounds=[(None, None)] * width + [(_LEAST_OMEGA, None)] + [(0, 1)] * order,
            constraints=scipy.optimize.LinearConstraint(is_alpha.astype(float), ub=_MAX_PERSISTENCE),
            options={"ftol": 1e-11, "maxiter": 500},
        )
        if not found.success:
            raise DataError(f"model: the likelihood of arch has no clear maximum ({found.message}). Lower its order.")
        return found.x, float(found.fun)

    def _variance_slopes(self, error: np.ndarray, squares: np.ndarray, alphas: np.ndarray) -> Matrix:
        """Return the derivatives of h by θ, ω and the α."""
        by_mean = sum(
            scaled(self.regressors[earlier], -2 * alpha * np.append(error, 0)[earlier])
            for alpha, earlier in zip(alphas, self.earlier, strict=True)
        )
        return beside(by_mean, np.ones((len(error), 1)), squares.T)

    def estimate(self) -> Estimate:
        (point, loss), width = self._search(), len(self.start)
        error, squares, variance = self._state(point)
        slopes = self._variance_slopes(error, squares, point[width + 1 :])
        information = gram(slopes, self.weight / (2 * variance**2))
        information[:width, :width] += gram(self.regressors, self.weight / variance)
        inverse = invert(information)
        units = np.concatenate([np.full(width, self.unit), [self.unit**2], np.ones(len(squares))])
        parameters = units * np.append(self.start / self.unit + self.whitening @ point[:width], point[width:])

        def influence(combinations: np.ndarray) -> np.ndarray:
            directions = inverse @ (units[:, None] * combinations)
            by_mean = (error / variance)[:, None] * (self.regressors @ directions[:width])
            by_variance = ((error**2 / variance - 1) / (2 * variance))[:, None] * (slopes @ directions)
            return np.asarray(self.weight[:, None] * (by_mean + by_variance))[self.weight > 0]

        log_likelihood = -len(self.rows) * (loss + np.log(2 * np.pi * self.unit**2) / 2)
        covariance = inverse * np.outer(units, units)
        return Estimate(parameters, covariance, self.unit**2, float(log_likelihood), self.rows, influence)
