"""The estimators of y_t = ρ y_{t−1} + x_t β + e_t, on the rows that come one step after a label."""

import numpy as np

from kinscore.errors import DataError
from kinscore.linalg.product import LANES
from kinscore.models.least_squares import independent_columns
from kinscore.models.temporal.algebra import Matrix, beside, dense, gram, least_squares, normal_log_likelihood, recur
from kinscore.models.temporal.series import BREAK, Estimate, Series

# Staiger and Stock's rule of thumb for the first stage's F.
_WEAK = 10


def by_least_squares(series: Series, rows: np.ndarray, is_corrected: bool) -> Estimate:
    regressors, target, weight = series.regressors(rows, True), series.target[rows], _weights(series, rows)
    parameters, residual, inverse = least_squares(regressors, target, weight)
    if is_corrected:
        variance = weight @ residual**2 / (len(rows) - len(parameters))
        bias = variance * _bias(regressors, weight, np.diff(series.position[rows]), parameters[-1], inverse)
        # The expansion holds for a stationary series, so it may not carry ρ past ±1.
        room = max(0, 1 + np.sign(bias[-1]) * parameters[-1])
        parameters = parameters - bias * min(1, room / max(abs(bias[-1]), 1e-300))
    left = target - regressors @ parameters
    log_likelihood = normal_log_likelihood(weight @ left**2, len(rows))
    return _estimate(parameters, regressors, residual, weight, inverse, rows)._replace(log_likelihood=log_likelihood)


def _bias(regressors: Matrix, weight: np.ndarray, gaps: np.ndarray, rho: float, inverse: np.ndarray) -> np.ndarray:
    """The bias to order 1/n, over σ²: −A (M A + tr(M A)) u, with A = (ZᵀZ)⁻¹, M = ZᵀCZ, and u the unit vector of ρ.

    C holds the effect of each earlier error on a row's y_{t−1}. With an intercept alone this is −(1 + 3ρ) / n.
    """
    rho, root = float(np.clip(rho, -1, 1)), np.sqrt(weight)[:, None]
    reach = np.append(0, np.where(gaps < BREAK, rho ** (gaps - 1), 0))
    parts = []
    for start in range(0, len(inverse), LANES):
        previous = np.roll(root * dense(regressors[:, start : start + LANES]), 1, axis=0)
        parts.append(regressors.T @ (root * recur(rho * reach, reach[:, None] * previous)))
    product = np.hstack(parts) @ inverse
    return np.asarray(-inverse @ product[:, -1] - inverse[:, -1] * np.trace(product))


def by_instruments(series: Series, rows: np.ndarray) -> Estimate:
    """Two-stage least squares. The previous step's features stand in for its outcome."""
    weight, own, lag = _weights(series, rows), series.design[rows], series.target[rows - 1]
    instruments = beside(own, series.design[rows - 1])
    instruments = instruments[:, np.flatnonzero(independent_columns(gram(instruments, weight)))]
    extra, freedom = instruments.shape[1] - own.shape[1], len(rows) - instruments.shape[1]
    if extra < 1 or freedom < 1:
        raise DataError(
            "model.estimator: iv takes the previous step's features as instruments, so it needs a feature that "
            "changes from step to step, other than a trend or a season, and more labels than twice the columns. "
            "Add one, or use ols."
        )
    unexplained, without = (least_squares(matrix, lag, weight)[1] for matrix in (instruments, own))
    projected = beside(own, (lag - unexplained)[:, None])
    parameters, _, inverse = least_squares(projected, series.target[rows], weight)
    residual = series.target[rows] - series.regressors(rows, True) @ parameters
    strength = (weight @ without**2 / max(weight @ unexplained**2, 1e-300) - 1) * freedom / extra
    remark = f"The instruments are weak (first-stage F {strength:.1f}), so the estimates may be far off. Prefer ols."
    found = _estimate(parameters, projected, residual, weight, inverse, rows)
    return found._replace(remarks=(remark,) if strength < _WEAK else ())


def _weights(series: Series, rows: np.ndarray) -> np.ndarray:
    return np.asarray(series.weight[rows] / series.weight[rows].mean())


def _estimate(
    parameters: np.ndarray,
    regressors: Matrix,
    residual: np.ndarray,
    weight: np.ndarray,
    inverse: np.ndarray,
    rows: np.ndarray,
) -> Estimate:
    variance = float(weight @ residual**2 / (len(rows) - len(parameters)))

    def influence(combinations: np.ndarray) -> np.ndarray:
        return np.asarray((weight * residual)[:, None] * (regressors @ (inverse @ combinations)))

    return Estimate(parameters, variance * inverse, variance, np.nan, rows, influence)
