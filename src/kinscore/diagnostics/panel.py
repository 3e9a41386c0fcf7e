"""A panel seen within one period, and along time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kinscore.data import Dataset, Timeline
from kinscore.diagnostics.variables import Variable
from kinscore.graph import EdgeList, Relation
from kinscore.graph.relation import positions


def latest_section(data: Dataset, timeline: Timeline) -> tuple[np.ndarray, Callable[[Relation], Relation]]:
    """Return the rows of the latest labelled period, and a function that points a relation's links at those rows."""
    rows = np.flatnonzero(timeline.period == timeline.period[data.labelled].max())
    sources, targets = positions(rows, len(data)), positions(timeline.entity[rows], len(data))[timeline.entity]
    return rows, lambda graph: graph.regroup(sources, targets, len(rows))


def own_past(is_known: np.ndarray, timeline: Timeline) -> Relation:
    """Link each known row to its entity's previous one."""
    rows = np.flatnonzero(is_known)
    follows = timeline.entity[rows[1:]] == timeline.entity[rows[:-1]]
    return EdgeList.from_pairs(len(is_known), rows[1:][follows], rows[:-1][follows], directed=True)


def within_periods(variable: Variable, timeline: Timeline) -> Variable:
    """Subtract each period's mean, or a trend that all share would pass for dependence."""
    values = timeline.take(variable.is_known).centred(variable.values, np.ones(len(variable.values), bool))
    return replace(variable, values=values, groups=None)
