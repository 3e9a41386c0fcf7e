"""Tests of a regression's errors along time: Durbin and Watson's, Durbin's for a lagged response, and Engle's.

Entities are pooled. A pair is two rows of one entity that are exactly one step apart.
"""

from dataclasses import dataclass
from math import erfc, sqrt

import numpy as np

from kinscore.data import Dataset
from kinscore.data.clock import IRREGULAR
from kinscore.diagnostics.measures import row
from kinscore.diagnostics.pairs import Autocorrelation
from kinscore.diagnostics.regression import chi_square
from kinscore.diagnostics.verdict import Row, is_found
from kinscore.models.least_squares import MAX_UNPENALISED
from kinscore.models.temporal.algebra import Matrix, gram, least_squares, scaled
from kinscore.models.temporal.disturbances import Disturbances
from kinscore.models.temporal.series import Series, own_features, timeline_of

SERIAL = ("durbin_watson", "durbin_h", "durbin_alternative", "engle_arch")

# Unless they are to be thorough, the tests read about this many rows, in stretches that are spread over the panel.
_QUICK_ROWS, _STRETCH = 100_000, 2000
_SPARE_PAIRS = 5


@dataclass(frozen=True)
class Serial:
    """The tests' rows, and the temporal model that they suggest with the row that decided it, if they suggest one."""

    rows: list[Row]
    model: str | None = None
    test: Row | None = None


def serial_tests(data: Dataset, thorough: bool) -> Serial:
    if (clock := timeline_of(data).clock) is None:
        return _undefined(IRREGULAR)
    note = None
    if not thorough and (stride := -(-len(data) // _QUICK_ROWS)) > 1:
        data = data.take(np.flatnonzero(np.arange(len(data)) // _STRETCH % stride == 0))
        note = f"on one in {stride} of the rows"
    if (design := own_features(data).encoded[1]).width > MAX_UNPENALISED:
        return _undefined(f"the features make over {MAX_UNPENALISED} columns")
    series = Series.of(data, design, clock)
    paired = series.paired
    among_pairs = series.select(series.usable(paired))
    if len(paired[1:][np.diff(paired) == 1]) < among_pairs.design.shape[1] + _SPARE_PAIRS:
        return _undefined("too few labels come one step after another")
    static = _Regression(series.select(series.usable(series.rows)), series.rows, lagged=False)
    dynamic = _Regression(among_pairs, paired, lagged=True)
    if static.is_exact or dynamic.is_exact:
        return _undefined("the features and the last outcome leave no residual")
    tests = static.durbin_watson(), dynamic.durbin_h(), dynamic.durbin_alternative(), dynamic.engle()
    rows = [row("residual", name, found, note) for name, found in zip(SERIAL, tests, strict=True)]
    return _suggest(rows, Disturbances(among_pairs, paired), dynamic.squares)


def _undefined(reason: str) -> Serial:
    return Serial([row("residual", name, Autocorrelation(note=f"undefined: {reason}")) for name in SERIAL])


def _suggest(rows: list[Row], errors: Disturbances, lag_squares: float) -> Serial:
    """The error and the lag model have as many terms, so the smaller sum of squares on the same pairs decides."""
    serial, varying = (each["p_value"] is not None and is_found(each) for each in (rows[0], rows[-1]))
    if serial and errors.at(errors.cochrane_orcutt()).squares <= lag_squares * (1 + 1e-9):
        # Without features the two are one.
        is_one = errors.series.design.shape[1] == 1
        if not (is_one and varying):
            return Serial(rows, "ar_error", rows[0])
    if serial:
        return Serial(rows, "arch with lagged_response", rows[-1]) if varying else Serial(rows, "ar_lag", rows[0])
    return Serial(rows, "arch", rows[-1]) if varying else Serial(rows)


class _Regression:
    """Least squares on some rows, each scaled by the root of its weight. ``later`` has the second row of each pair."""

    def __init__(self, series: Series, rows: np.ndarray, lagged: bool) -> None:
        root = np.sqrt(series.weight[rows] / series.weight[rows].mean())
        self.design, self.ones = scaled(series.regressors(rows, lagged), root), np.ones(len(rows))
        _, self.residual, self.inverse = least_squares(self.design, root * series.target[rows], self.ones)
        self.later = 1 + np.flatnonzero(np.diff(series.position[rows]) == 1)
        self.squares, self.freedom = float(self.residual @ self.residual), len(rows) - len(self.inverse)
        self.is_exact = sqrt(self.squares / len(rows)) <= 1e-9 * np.abs(series.target[rows]).max()

    def durbin_watson(self) -> Autocorrelation:
        """d = eᵀAe / eᵀe, where eᵀAe sums the pairs' squared changes, times (n − 1) / pairs so that gaps leave it at 2.

        The mean and the variance are exact for normal errors, from the traces of MA and (MA)².
        """
        later, pairs, freedom = self.later, len(self.later), self.freedom
        changes: Matrix = self.design[later] - self.design[later - 1]
        chained = 1 + np.flatnonzero(np.diff(later) == 1)
        once = self.inverse @ gram(changes, self.ones[:pairs])
        overlap = self.inverse @ gram(changes[chained], self.ones[: len(chained)], changes[chained - 1])
        trace = 2 * pairs - np.trace(once)
        squared = 4 * pairs + 2 * len(chained) - 4 * np.trace(once - overlap) + np.sum(once * once.T)
        error = sqrt(2 * (squared - trace**2 / freedom) / (freedom * (freedom + 2)))
        value, scale = np.sum(np.diff(self.residual)[later - 1] ** 2) / self.squares, (len(self.ones) - 1) / pairs
        return _normal(scale * value, scale * trace / freedom, scale * error)

    def durbin_h(self) -> Autocorrelation:
        """h = r / √(1/n − V), with r the residuals' autocorrelation and V the variance of the lag's coefficient."""
        count = len(self.later) + 1
        correlation = self.residual[self.later] @ self.residual[self.later - 1] / self.squares * len(self.ones) / count
        room = 1 / count - self.inverse[-1, -1] * self.squares / self.freedom
        if room <= 0:
            return Autocorrelation(note="undefined: the lag's coefficient is too uncertain. See durbin_alternative")
        return _normal(correlation / sqrt(room), 0, 1)

    def durbin_alternative(self) -> Autocorrelation:
        """The t of the previous residual, or 0 where there is none, when it joins the regression of the residuals."""
        previous = np.zeros(len(self.ones))
        previous[self.later] = self.residual[self.later - 1]
        previous -= self.design @ (self.inverse @ (self.design.T @ previous))
        explained = previous @ self.residual / sqrt(max(float(previous @ previous), 1e-300))
        return _normal(explained / sqrt(max(self.squares - explained**2, 1e-300) / (self.freedom - 1)), 0, 1)

    def engle(self) -> Autocorrelation:
        """The pairs' count times R² of the squared residual on the previous one, which is χ² on one degree."""
        own, previous = self.residual[self.later] ** 2, self.residual[self.later - 1] ** 2
        if min(own.std(), previous.std()) <= 1e-9 * own.mean():
            return Autocorrelation(note="undefined: every residual has the same size")
        return chi_square(len(own) * float(np.corrcoef(own, previous)[0, 1]) ** 2)


def _normal(value: float, expected: float, error: float) -> Autocorrelation:
    return Autocorrelation(float(value), float(expected), error, erfc(abs(value - expected) / error / sqrt(2)))
