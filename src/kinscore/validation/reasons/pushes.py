"""How far each labelled neighbour pushed a score, by a linear imitation of any model.

What the links add to row i is regressed on Σ_j w_ij s_j for each relation and direction, where s_j are the signals of
a labelled neighbour j. The fit learns which relations count and which way each label pushes, so it follows a negative
effect or classes that attract other classes. Neighbour j's push is then its own term of the sum.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from kinscore.data import Dataset
from kinscore.graph import Weights
from kinscore.graph.strongest import ranked

# A share of each regressor's own sum of squares. The signals of classes add up to zero, so they need some ridge.
_RIDGE = 1e-3


class Observed(NamedTuple):
    """What the links added to some rows, in every column of the scale, and a mask of the labels that they saw."""

    rows: np.ndarray
    added: np.ndarray
    visible: np.ndarray


class Named(NamedTuple):
    """Neighbours, each row's together and the strongest first. ``relation`` is a position in the dataset's."""

    row: np.ndarray
    neighbour: np.ndarray
    relation: np.ndarray
    share: np.ndarray


@dataclass(frozen=True, eq=False)
class Pushes:
    """:param channels: the weights w of each relation, a matrix for each direction.
    :param slopes: by channel in that order, signal and column of the scale.
    """

    channels: list[list[Weights]]
    signals: np.ndarray
    slopes: np.ndarray

    @classmethod
    def fit(cls, data: Dataset, signals: np.ndarray, observed: list[Observed]) -> "Pushes":
        """Try each way of weighing neighbours, and keep the one that imitates the model best."""
        fits = [(channels, *_regress(channels, signals, observed)) for channels in _weighings(data)]
        channels, slopes, _ = max(fits, key=lambda fit: fit[2])
        return cls(channels, signals, slopes)

    def strongest(self, rows: np.ndarray, visible: np.ndarray, column: int, sign: float, count: int) -> Named:
        """Name the neighbours that pushed one column of the scale furthest in one direction."""
        slopes, size = iter(self.slopes[:, :, column]), len(visible)
        by_relation, totals = [], np.zeros(len(rows))
        for directions in self.channels:
            found = csr_array((len(rows), size))
            for weights in directions:
                pushes = np.maximum(sign * (self.signals @ next(slopes)), 0) * visible
                entries, sums = weights.shortlist(rows, pushes, count)
                found, totals = found + entries, totals + sums
            by_relation.append(found)
        at, columns, values = ranked(hstack(by_relation, format="csr"), count)
        return Named(rows[at], columns % size, columns // size, values / np.maximum(totals[at], values))


def _weighings(data: Dataset) -> list[list[list[Weights]]]:
    """The mean over neighbours, and J, in which a hub weighs less. A panel's links are never read backwards."""
    relations = data.relations.values()
    if data.timeline is not None:
        return [[[relation.row_standardised] for relation in relations]]
    sides = [[relation, relation.transposed] if relation.directed else [relation] for relation in relations]
    return [
        [[side.row_standardised for side in each] for each in sides],
        [[side.normalised for side in each] for each in sides],
    ]


def _regress(channels: list[list[Weights]], signals: np.ndarray, observed: list[Observed]) -> tuple[np.ndarray, float]:
    """Return the slopes, and the sum of squares that they explain."""
    flat = [weights for directions in channels for weights in directions]
    width = len(flat) * signals.shape[1]
    gram, moments = np.zeros((width, width)), np.zeros((width, observed[0].added.shape[1]))
    for rows, added, visible in observed:
        seen = signals * visible[:, None]
        regressors = np.hstack([(weights @ seen)[rows] for weights in flat])
        gram += regressors.T @ regressors
        moments += regressors.T @ added
    slopes = np.linalg.lstsq(gram + _RIDGE * np.diag(np.diag(gram)), moments)[0]
    return slopes.reshape(len(flat), signals.shape[1], -1), float(np.vdot(slopes, moments))
