"""A panel seen within one period, and along time."""

from collections.abc import Callable
from dataclasses import replace
from math import erfc, sqrt

import numpy as np
from scipy.sparse import csr_array, hstack

from kinscore.caching import cached_property
from kinscore.data import Dataset, Timeline
from kinscore.data.design import Design
from kinscore.diagnostics.autocorrelation import Observed
from kinscore.diagnostics.inputs import standardised, why_undefined
from kinscore.diagnostics.pairs import Autocorrelation
from kinscore.diagnostics.variables import Variable
from kinscore.graph import EdgeList, Relation
from kinscore.graph.relation import positions

# The most features and periods, together, that a lagged residual is projected off.
_MAX_COLUMNS = 1000


def latest_section(data: Dataset, timeline: Timeline) -> tuple[np.ndarray, Callable[[Relation], Relation]]:
    """Return the rows of the latest labelled period, and a function that points a relation's links at those rows."""
    rows = np.flatnonzero(timeline.period == timeline.period[data.labelled].max())
    sources, targets = positions(rows, len(data)), positions(timeline.entity[rows], len(data))[timeline.entity]
    return rows, lambda graph: graph.regroup(sources, targets, len(rows))


class AlongTime:
    """The labelled rows of all periods. Each period's mean is subtracted, or a trend would pass for dependence."""

    def __init__(self, data: Dataset, residual: Variable, seed: int) -> None:
        assert data.timeline is not None
        self._data, self._timeline, self._residual, self._seed = data, data.timeline.take(data.labelled), residual, seed

    def _centred(self, variable: Variable) -> np.ndarray:
        return self._timeline.centred(variable.values, np.ones(len(variable.values), bool))

    def space_time(self, graph: Observed, variable: Variable) -> Autocorrelation:
        """Moran's I between each row and its neighbours' known past. Its null takes an id's rows as one."""
        if self._timeline.stays_within_entities(graph.graph):
            return Autocorrelation(note="undefined: these links stay within an id, which temporal measures")
        return graph.measure(self._centred(variable), 0, self._seed, self._timeline.entity)[0]

    @cached_property
    def _own_past(self) -> Relation:
        entity = self._timeline.entity
        later = 1 + np.flatnonzero(entity[1:] == entity[:-1])
        return EdgeList.from_pairs(len(entity), later, later - 1, directed=True)

    def temporal(self, variable: Variable) -> Autocorrelation:
        """Moran's I between each row and the same id's previous one.

        The residual has already been fitted on the last outcome, so its test is of the part of the previous residual
        that the features do not hold (Breusch and Godfrey). The variance allows for rows of unequal variance.
        """
        values, graph = self._centred(variable), self._own_past
        if reason := why_undefined(graph, values):
            return Autocorrelation(note=reason)
        centred = standardised(values)[0]
        previous = graph.product(centred)
        tested = self._beyond_features(previous) if variable is self._residual else previous
        terms = np.einsum("ij,ij->i", centred, tested)
        # The second, the variance for equal rows, holds where events are too rare for the first to have seen any.
        spread = sqrt(max(terms @ terms, np.vdot(centred.T @ centred, tested.T @ tested) / len(terms)))
        p_value = erfc(abs(terms.sum()) / spread / sqrt(2)) if spread > 1e-4 else 1.0
        return Autocorrelation(float(np.vdot(centred, previous)) / graph.links, 0.0, spread / graph.links, p_value)

    def gain(self, graph: Observed, variable: Variable) -> float:
        """How much of the residual's sum of squares the neighbours' past mean of a variable would remove."""
        lagged = self._beyond_features(graph.graph.row_standardised @ self._centred(variable))
        return float(np.vdot(lagged, self._residual.values) ** 2 / max(np.vdot(lagged, lagged), 1e-300))

    @cached_property
    def _regression(self) -> tuple[Design, np.ndarray, np.ndarray] | None:
        """The features with an indicator of each period, the rows' weights, and the inverse of their cross-products."""
        design, size = self._data.features.encoded[1], len(self._timeline.period)
        periods = np.unique(self._timeline.period, return_inverse=True)[1]
        if design.width + periods.max() >= _MAX_COLUMNS:
            return None
        design, marks = design.take(self._data.labelled), csr_array((np.ones(size), periods, np.arange(size + 1)))
        design = replace(design, sparse=hstack([design.sparse, marks], format="csr"))
        weight = np.ones(size) if self._residual.variances is None else self._residual.variances
        return design, weight[:, None], np.linalg.pinv(design.gram(weight), 1e-10, hermitian=True)

    def _beyond_features(self, block: np.ndarray) -> np.ndarray:
        if self._regression is None:
            return block
        design, weight, inverse = self._regression
        return block - design.dot(inverse @ design.transposed_dot(weight * block))
