"""The estimators of y = Xβ + u, with u_t = ρ u_{t−1} + e_t.

A row that comes k steps after a label has u_t = r u_{t−k} + an error of variance σ² v, where r = ρ^k and
v = (1 − r²) / (1 − ρ²). A first row has r = 0. So gaps cost nothing, and once the cross-products are summed for each
length of gap, trying another ρ needs no pass over the rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from kinscore.models.least_squares import independent_columns
from kinscore.models.temporal.algebra import beside, gram, invert, least_squares, normal_log_likelihood
from kinscore.models.temporal.series import BREAK, Estimate, Series

# These use every label. The others, as their authors did, use only the rows that follow one.
EXACT = ("ml", "bayes")
_LIMIT = 1 - 1e-6
_GRID = np.tanh(np.linspace(-1, 1, 61) * np.arctanh(_LIMIT))
_MAX_ROUNDS = 1000
_NODES = 48
# The posterior is integrated where its log is within this of the greatest.
_NEGLIGIBLE = 20


class _Fit(NamedTuple):
    """Generalised least squares at one ρ. ``information`` is XᵀV⁻¹X."""

    coefficients: np.ndarray
    information: np.ndarray
    squares: float
    log_determinant: float


class Disturbances:
    """Holds the rows, each one's previous label, and the sums. Those are of changes, which keeps ρ near 1 exact."""

    def __init__(self, series: Series, rows: np.ndarray) -> None:
        labelled = np.flatnonzero(~np.isnan(series.target))
        self.series, self.rows, self.weight = series, rows, series.weight[rows] / series.weight[rows].mean()
        self.before = labelled[np.maximum(np.searchsorted(labelled, rows) - 1, 0)]
        # A gap of 0 marks a first row.
        gaps = series.position[rows] - series.position[self.before]
        self.gaps, self.groups = np.unique(np.where(gaps < BREAK, gaps, 0), return_inverse=True)
        self.totals = np.bincount(self.groups, self.weight)
        self.start = least_squares(series.design[rows], series.target[rows], self.weight)[0]
        self.residual = series.target - series.design @ self.start
        both, sums = beside(series.design, self.residual[:, None]), []
        for part in np.split(np.argsort(self.groups, kind="stable"), np.cumsum(np.bincount(self.groups))[:-1]):
            past, weight = both[self.before[part]], self.weight[part]
            change = both[rows[part]] - past
            sums.append([gram(change, weight), gram(change, weight, past), gram(past, weight)])
        self.changes, self.mixed, self.pasts = np.swapaxes(sums, 0, 1)

    def _carried(self, rho: float) -> tuple[np.ndarray, np.ndarray]:
        """Return r and v for each length of gap."""
        carried = np.where(self.gaps > 0, rho**self.gaps, 0)
        return carried, (1 - carried**2) / (1 - rho**2)

    def at(self, rho: float) -> _Fit:
        carried, spread = self._carried(rho)
        changes, mixed, pasts = (
            np.tensordot((1 - carried) ** power / spread, sums, 1)
            for power, sums in enumerate((self.changes, self.mixed, self.pasts))
        )
        moments = changes + mixed + mixed.T + pasts
        shift = np.linalg.solve(moments[:-1, :-1], moments[:-1, -1])
        squares = max(moments[-1, -1] - shift @ moments[:-1, -1], 1e-300)
        return _Fit(self.start + shift, moments[:-1, :-1], squares, self.totals @ np.log(spread))

    def log_likelihood(self, rho: float) -> float:
        fit = self.at(rho)
        return normal_log_likelihood(fit.squares, len(self.rows)) - fit.log_determinant / 2

    def log_posterior(self, rho: float) -> float:
        """Under flat priors on ρ, β and log σ: |V|^−½ |XᵀV⁻¹X|^−½ (sum of squares)^−(n − p)/2."""
        fit = self.at(rho)
        freedom = len(self.rows) - len(self.start)
        return -(fit.log_determinant + np.linalg.slogdet(fit.information)[1] + freedom * np.log(fit.squares)) / 2

    def cochrane_orcutt(self) -> float:
        """From least squares, regress the residuals on their predecessors and refit, until ρ settles."""
        rho, coefficients = np.inf, self.start
        for _ in range(_MAX_ROUNDS):
            mix, last = np.append(self.start - coefficients, 1), rho
            rho = _stationary(1 + mix @ self.mixed[0] @ mix / max(mix @ self.pasts[0] @ mix, 1e-300))
            if abs(rho - last) < 1e-10:
                break
            coefficients = self.at(rho).coefficients
        return rho

    def durbin(self) -> float:
        """The coefficient of y_{t−1} in the regression of y_t on it, x_t and x_{t−1}."""
        changes, mixed, pasts = self.changes[0], self.mixed[0], self.pasts[0]
        # The changes in x and the past x span the same columns. Last come the past residual and its change.
        width = len(self.start)
        order = [*range(width), *range(width + 1, 2 * width + 2), width]
        moments = np.block([[changes, mixed], [mixed.T, pasts]])[np.ix_(order, order)]
        # The intercept does not change, and it goes first to give the scale.
        front = np.r_[width, :width, width + 1 : 2 * width + 1]
        kept = front[independent_columns(moments[np.ix_(front, front)])]
        slopes = invert(moments[np.ix_(kept, kept)]) @ moments[kept, -1]
        return _stationary(1 + slopes[-1]) if kept[-1] == 2 * width else 0.0

    def estimate(self, estimator: str) -> Estimate:
        searches: dict[str, Callable[[], float]] = {"cochrane_orcutt": self.cochrane_orcutt, "durbin": self.durbin}
        # On the rows that follow a label, the likeliest ρ has the least sum of squares, which Hildreth and Lu seek.
        rho = searches[estimator]() if estimator in searches else _highest(self.log_likelihood)
        fit, count = self.at(rho), len(self.rows)
        variance = fit.squares / (count if estimator == "ml" else count - len(self.start))
        parameters, covariance = np.append(fit.coefficients, rho), np.zeros((len(self.start) + 1,) * 2)
        covariance[:-1, :-1], covariance[-1, -1] = variance * invert(fit.information), 1 / self._information(rho)
        influence = self._influence(parameters, covariance, variance)
        if estimator == "bayes":
            parameters, covariance, variance = self._averaged()
        return Estimate(parameters, covariance, variance, self.log_likelihood(parameters[-1]), self.rows, influence)

    def _averaged(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the posterior's mean and covariance, and the mean of σ², by quadrature over ρ."""
        mode = _highest(self.log_posterior)
        top = self.log_posterior(mode)

        def excess(rho: float) -> float:
            return self.log_posterior(rho) - top + _NEGLIGIBLE

        low, high = (end if excess(end) > 0 else scipy.optimize.brentq(excess, end, mode) for end in (-_LIMIT, _LIMIT))
        nodes, weights = np.polynomial.legendre.leggauss(_NODES)
        nodes = low + (high - low) * (nodes + 1) / 2
        weights = weights * np.exp([self.log_posterior(rho) - top for rho in nodes])
        weights, fits = weights / weights.sum(), [self.at(rho) for rho in nodes]
        means = np.column_stack([[fit.coefficients for fit in fits], nodes])
        variances = weights * [fit.squares for fit in fits] / (len(self.rows) - len(self.start) - 2)
        covariance = gram(means - weights @ means, weights)
        covariance[:-1, :-1] += sum(share * invert(fit.information) for share, fit in zip(variances, fits, strict=True))
        return weights @ means, covariance, float(variances.sum())

    def _slopes(self, rho: float) -> tuple[np.ndarray, np.ndarray]:
        """Return dr/dρ, and d log v / dρ less its mean, which goes to σ², for each length of gap."""
        carried, slope = self._carried(rho)[0], self.gaps * rho ** np.maximum(self.gaps - 1, 0)
        growth = 2 * rho / (1 - rho**2) - 2 * carried * slope / (1 - carried**2)
        return slope, growth - np.average(growth, weights=self.totals)

    def _information(self, rho: float) -> float:
        slope, growth = self._slopes(rho)
        return max(float(self.totals @ (slope**2 / (1 - self._carried(rho)[0] ** 2) + growth**2 / 2)), 1e-300)

    def _influence(
        self, parameters: np.ndarray, covariance: np.ndarray, variance: float
    ) -> Callable[[np.ndarray], np.ndarray]:
        series, rho = self.series, parameters[-1]

        def influence(combinations: np.ndarray) -> np.ndarray:
            carried, spread, slope, growth = (each[self.groups] for each in (*self._carried(rho), *self._slopes(rho)))
            level = series.target - series.design @ parameters[:-1]
            error = level[self.rows] - carried * level[self.before]
            pull, directions = self.weight * error / (variance * spread), covariance @ combinations
            along = series.design @ directions[:-1]
            for_rho = pull * slope * level[self.before] + growth * (pull * error - self.weight) / 2
            for_mean = pull[:, None] * (along[self.rows] - carried[:, None] * along[self.before])
            return np.asarray(for_mean + np.outer(for_rho, directions[-1]))

        return influence


def _stationary(rho: float) -> float:
    return float(np.clip(rho, -_LIMIT, _LIMIT))


def _highest(function: Callable[[float], float]) -> float:
    """Search a grid, since there may be several peaks, and refine between the best point's neighbours."""
    best = int(np.argmax([function(rho) for rho in _GRID]))
    bounds = _GRID[max(best - 1, 0)], _GRID[min(best + 1, len(_GRID) - 1)]
    return float(scipy.optimize.minimize_scalar(lambda rho: -function(rho), bounds=bounds, options={"xatol": 1e-10}).x)
