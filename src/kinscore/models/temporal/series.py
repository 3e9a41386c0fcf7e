"""A panel's rows on a line of whole steps, and what an estimator makes of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kinscore.data import Dataset, Features, Timeline
from kinscore.data.clock import Clock
from kinscore.data.design import Design
from kinscore.data.timeline import past_feature
from kinscore.errors import DataError
from kinscore.models.least_squares import independent_columns
from kinscore.models.temporal.algebra import (
    Matrix,
    beside,
    gram,
)

# One entity's last row and the next one's first are this many steps apart.
BREAK = 2**31


@dataclass(frozen=True, eq=False)
class Series:
    """:param position: each row's count of steps, which rises through the rows.
    :param target: less ``level``, so that a large mean costs no precision; NaN where it is unknown.
    :param weight: has a mean of one over the rows to fit on, and is zero elsewhere.
    """

    position: np.ndarray
    design: Matrix
    target: np.ndarray
    weight: np.ndarray
    level: float

    @classmethod
    def of(cls, data: Dataset, design: Design, clock: Clock, level: float | None = None) -> "Series":
        """The level is by default the mean of the rows to fit on."""
        timeline, weight = timeline_of(data), np.zeros(len(data))
        steps = clock.steps(timeline.period[:-1], timeline.period[1:])
        steps = np.where(np.diff(timeline.entity) == 0, np.minimum(steps, BREAK - 1), BREAK)
        if not steps.all():
            raise DataError("nodes.time: the periods are closer together than those of the model's fit. Fit again.")
        if len(data.training_rows):
            weight[data.training_rows] = data.training_weight
        matrix = beside(design.dense.astype(float, copy=False), design.sparse)
        if level is None:
            level = float(np.sum(data.target[data.training_rows]) / max(1, len(data.training_rows)))
        return cls(np.append(0, np.cumsum(steps)), matrix, data.target - level, weight, level)

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.weight)

    def back(self, rows: np.ndarray, steps: int = 1) -> np.ndarray:
        """Return the labelled row that lies exactly so many steps before each, or −1."""
        wanted = self.position[rows] - steps
        found = np.maximum(rows - 1, 0) if steps == 1 else np.searchsorted(self.position, wanted)
        return np.where((self.position[found] == wanted) & ~np.isnan(self.target[found]), found, -1)

    @property
    def paired(self) -> np.ndarray:
        """The rows to fit on that come one step after a label, which is therefore in the row before."""
        rows = self.rows
        return rows[self.back(rows) >= 0]

    def regressors(self, rows: np.ndarray, lagged: bool) -> Matrix:
        """Return the rows' features and, if ``lagged``, the previous outcome."""
        return beside(self.design[rows], self.target[rows - 1, None]) if lagged else self.design[rows]

    def usable(self, rows: np.ndarray) -> np.ndarray:
        """Mark the columns that do not repeat earlier ones among these rows."""
        return independent_columns(gram(self.design[rows], self.weight[rows]))

    def select(self, columns: np.ndarray) -> "Series":
        return self if columns.all() else replace(self, design=self.design[:, np.flatnonzero(columns)])


class Estimate(NamedTuple):
    """The parameters are β, then ρ if the model has it, then ω and the α of a conditional variance.

    :param variance: of one step's error.
    :param log_likelihood: NaN where the estimator has none.
    :param rows: those that the estimate rests on.
    :param influence: given combinations of the parameters as columns, returns each row's share of their errors.
    """

    parameters: np.ndarray
    covariance: np.ndarray
    variance: float
    log_likelihood: float
    rows: np.ndarray
    influence: Callable[[np.ndarray], np.ndarray]
    remarks: tuple[str, ...] = ()


def timeline_of(data: Dataset) -> Timeline:
    if data.timeline is None:
        raise DataError("nodes.time: a temporal model follows rows through time. Name the column with their periods.")
    return data.timeline


def own_features(data: Dataset) -> Features:
    """The last known outcome is left out, as these models have their own term for it."""
    columns = {name: each for name, each in data.features.columns.items() if name != past_feature(data.task.target)}
    return replace(data.features, columns=columns)
