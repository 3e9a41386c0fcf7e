"""Forecasts and their variances, each from the latest outcome of its own entity that was known by its period."""

from dataclasses import dataclass

import numpy as np

from kinscore.caching import cached_property
from kinscore.data import Timeline
from kinscore.models.temporal.algebra import geometric, least_squares, recur
from kinscore.models.temporal.series import Series
from kinscore.stored import stored


@stored("feature_effect")
@dataclass(frozen=True, eq=False)
class FeatureEffect:
    """How xβ behaved in the fit. A lagged response needs it for the steps that have no row, and where it has no past.

    :param centre: the mean of x.
    :param persistence: its correlation from one step to the next.
    :param level: the mean outcome, which without a past moves by ``slope`` times xβ and leaves the variance ``left``.
    """

    centre: np.ndarray
    variance: float
    persistence: float
    level: float
    slope: float
    left: float

    @classmethod
    def of(cls, series: Series, rows: np.ndarray, coefficients: np.ndarray) -> "FeatureEffect":
        effect, target = series.design @ coefficients, series.target[rows]
        mean, both = effect[rows].mean(), np.append(rows, rows - 1)
        effect = (effect - mean) * (np.ptp(effect[both]) > 1e-12 * abs(mean))
        variance = float(np.mean(effect[both] ** 2))
        persistence = np.mean(effect[rows] * effect[rows - 1]) / variance if variance else 0.0
        columns = np.column_stack([np.ones(len(rows)), effect[rows]])
        (level, slope), residual, _ = least_squares(columns, target, np.ones(len(rows)))
        centre = series.design[rows].sum(axis=0) / len(rows)
        return cls(centre, *map(float, (variance, persistence, level, slope, residual.var())))


class Horizons:
    """Some rows, each with its origin: the row that it is forecast from. One that has no origin is 0 steps ahead."""

    def __init__(self, series: Series, timeline: Timeline, rows: np.ndarray) -> None:
        origins = timeline.latest_known(~np.isnan(series.target))[rows]
        self.series, self.timeline, self.rows, self.has_past = series, timeline, rows, origins >= 0
        self.origins = np.where(self.has_past, origins, rows)
        self.steps = series.position[rows] - series.position[self.origins]

    def of_errors(self, coefficients: np.ndarray, rho: float) -> np.ndarray:
        """x β + ρ^k times the origin's residual."""
        series = self.series
        left = np.where(self.has_past, series.target[self.origins] - series.design[self.origins] @ coefficients, 0)
        return np.asarray(series.design[self.rows] @ coefficients + rho**self.steps * left)

    @cached_property
    def _paths(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The rows that follow each origin, one path after another, and each row's gap and whether it is the first.

        Last is the place in the paths of each row that has a past.
        """
        rows = self.rows[self.has_past]
        origins, own = np.unique(self.origins[self.has_past], return_inverse=True)
        lengths = np.zeros(len(origins), int)
        np.maximum.at(lengths, own, rows - origins[own])
        starts = np.cumsum(lengths) - lengths
        offsets = origins + 1 - starts
        path, is_first = np.arange(lengths.sum()) + np.repeat(offsets, lengths), np.zeros(lengths.sum(), bool)
        is_first[starts] = True
        return path, self.series.position[path] - self.series.position[path - 1], is_first, rows - offsets[own]

    def of_lag(self, coefficients: np.ndarray, rho: float, effect: FeatureEffect) -> np.ndarray:
        """Run y_t = ρ y_{t−1} + x_t β forward. A step without a row takes the xβ that the next row leads to expect."""
        series, (path, gaps, is_first, places) = self.series, self._paths
        mean = effect.centre @ coefficients
        found = np.asarray(effect.level + effect.slope * (series.design[self.rows] @ coefficients - mean))
        if len(path):
            own = series.design[path] @ coefficients - mean
            inputs = mean * geometric(rho, gaps) + own * geometric(rho * effect.persistence, gaps)
            inputs[is_first] += rho ** gaps[is_first] * series.target[path[is_first] - 1]
            found[self.has_past] = recur(rho**gaps * ~is_first, inputs)[places]
        return found

    def unseen_variance(self, rho: float, effect: FeatureEffect) -> np.ndarray:
        """What the features of the steps without a row add to a lagged response's variance. It is exact for one."""
        (_, gaps, is_first, places), found = self._paths, np.zeros(len(self.rows))
        if len(gaps):
            inputs = rho**2 * geometric(rho**2, gaps - 1) * geometric(rho * effect.persistence, gaps - 1) ** 2
            found[self.has_past] = recur(rho ** (2 * gaps) * ~is_first, inputs)[places]
        return found * effect.variance * (1 - effect.persistence**2)

    def recent_squares(self, mean: np.ndarray, lagged: bool, order: int, missing: float) -> np.ndarray:
        """Return the squared errors at each origin and the steps before it, as far as the row knows them."""
        series, period, found = self.series, self.timeline.period[self.rows], np.full((len(self.rows), order), missing)
        for steps in range(order):
            at = series.back(self.origins, steps)
            is_known = self.has_past & (at >= 0) & (self.timeline.known_from[at] <= period)
            if lagged:
                is_known &= (series.back(at) >= 0) & (self.timeline.known_from[at - 1] <= period)
            at = at[is_known]
            found[is_known, steps] = (series.target[at] - series.regressors(at, lagged) @ mean) ** 2
        return found

    def conditional_variance(self, squares: np.ndarray, rho: float, omega: float, alphas: np.ndarray) -> np.ndarray:
        """Advance the expected squared errors, and V = ρ² V + h, from the ``recent_squares`` to each row."""
        order = len(alphas)
        # The state is the squares, latest first, then V, then 1.
        advance = np.eye(order + 2, k=-1)
        advance[0] = advance[order] = [*alphas, 0, omega]
        advance[order, order], advance[-1] = rho**2, np.eye(order + 2)[-1]
        distinct, own = np.unique(self.steps, return_inverse=True)
        loading, loadings = np.eye(order + 2)[order], np.empty((len(distinct), order + 2))
        for at, further in enumerate(np.diff(distinct, prepend=0)):
            loadings[at] = loading = loading @ np.linalg.matrix_power(advance, further)
        return np.asarray(np.einsum("ij,ij->i", loadings[own, :order], squares) + loadings[own, -1])
