"""The few numbers by which two rows are compared, when one may stand in for the other."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import Dataset
from kinscore.data.timeline import NEVER, Timeline
from kinscore.linalg.kernels import kernel
from kinscore.resampling.pseudo_units import Units
from kinscore.seeds import generator

# With the target, these fill half a cache line.
_FEATURE_COLUMNS = 7
# Puts the unlabelled rows out of reach of any label.
_UNLABELLED = -1e3
_ROWS_FOR_A_SCALE = 10_000


@dataclass(frozen=True, eq=False)
class Attributes:
    """Two values are alike by max(0, 1 − |difference|). Numbers are in units of two standard deviations.

    :param values: float32; the target, then the features or, if they are many, random projections of them.
    :param stratum: a stand-in must share it. In a panel it is the period and when the outcome is known, so no link
        comes to reveal an outcome early. Otherwise it is empty.
    :param identity: is the same for the rows of one id, which are never linked.
    :param order: the rows by stratum, then target, then first feature.
    """

    values: np.ndarray
    stratum: np.ndarray
    identity: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, data: Dataset, units: Units) -> "Attributes":
        design = data.features.encoded[1]
        columns = min(design.width - 1, _FEATURE_COLUMNS)
        mix = np.eye(design.width, columns + 1)
        if design.width - 1 > columns:
            mix = generator(0, "attributes").standard_normal(mix.shape)
        values = design.dot(mix, np.float32)
        spread = values[:: -(-len(data) // _ROWS_FOR_A_SCALE)].std(axis=0, dtype=float)
        values *= np.divide(0.5, spread, out=np.zeros(len(spread)), where=spread > 1e-6).astype(np.float32)
        values[:, 0] = key = _target(data)
        order = np.argsort(key + 1e-4 * np.tanh(values[:, -1 if columns == 0 else 1]) + _tie_breaks(len(data)))
        stratum = np.empty(0, np.int32)
        if data.timeline is not None:
            stratum = _strata(data.timeline)
            order = order[np.argsort(stratum[order], kind="stable")]
        identity = data.origin if units.are_rows else data.origin[units.starts[units.of_row]]
        return cls(values, stratum, identity.astype(np.int32), order.astype(np.int32))


@kernel(inline="always")
def alike(values: np.ndarray, one: int, other: int) -> float:
    """Return the similarity of two rows' attributes, from 0 to 1. The target counts as much as all the features."""
    target, features = 1 - min(1.0, abs(values[one, 0] - values[other, 0])), 0.0
    for column in range(1, values.shape[1]):
        features += 1 - min(1.0, abs(values[one, column] - values[other, column]))
    return target if values.shape[1] == 1 else (target + features / (values.shape[1] - 1)) / 2


def _strata(timeline: Timeline) -> np.ndarray:
    periods = np.unique(timeline.period)
    known = np.searchsorted(periods, timeline.known_from) + (timeline.known_from == NEVER)
    return (np.searchsorted(periods, timeline.period) * (len(periods) + 2) + known).astype(np.int32)


def _tie_breaks(size: int) -> np.ndarray:
    """Without these, rows with equal attributes would stand in for those with the nearest ids."""
    return 1e-7 * generator(0, "ties").random(size)


def _target(data: Dataset) -> np.ndarray:
    """Classes are a whole unit apart. Unlabelled rows are compared by their neighbours' labels, where those average."""
    known = data.labelled
    if not known.any():
        return np.zeros(len(data))
    labels = data.target[known]
    is_number = data.task.groups(labels) is None
    values = np.zeros(len(data))
    values[known] = (labels - labels.mean()) / (2 * labels.std() or 1) if is_number else labels - labels.mean()
    if known.all():
        return values
    nearby = data.graph.row_standardised @ values if is_number or labels.max() <= 1 else 0
    return np.where(known, values, _UNLABELLED + nearby)
