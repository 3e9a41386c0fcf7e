"""Noise that keeps a conditional from reading a training row's label out of its neighbours' mean.

Members of a shared entity or a clique have the same neighbours but for themselves. Their means (S − y_i)/m differ by
their own labels alone, and a learner that can tell the entities apart reads those back. Hiding a fold leaves the same
trace of the fold's mean. The trace is of order 1/m, so noise of one standard error, 1/√m, drowns it.
"""

import numpy as np
from scipy.sparse import csr_array

from kinscore.graph import Weights
from kinscore.models.ising.couplings import TwoHops

_PROBES = 16


class Blur:
    """Draws the noise for one dataset's rows. Copies of a row share theirs."""

    def __init__(self, origin: np.ndarray, categories: csr_array, random: np.random.Generator) -> None:
        origins, self._inverse = np.unique(origin, return_inverse=True)
        self._count, self._categories, self._random = len(origins), categories, random
        self._signs = random.choice([-1.0, 1.0], (self._count, _PROBES))[self._inverse]

    def deviations(self, coupling: Weights | TwoHops, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        return _deviations(coupling, values, known, self._signs, self._categories)

    def noise(self, deviations: np.ndarray) -> np.ndarray:
        return deviations * self._random.standard_normal((self._count, deviations.shape[1]))[self._inverse]


def _deviations(
    coupling: Weights | TwoHops, values: np.ndarray, known: np.ndarray, signs: np.ndarray, categories: csr_array
) -> np.ndarray:
    """Return the standard deviation of the noise that each entry of ``coupling @ values`` needs in training.

    With m of the N labels as neighbours, a row should differ from those by m²/(m² + N) of its squared standard error:
    all of it in a few large entities, and little among many small ones, which cannot be told apart. Where a category
    names the entity, they can, and it is all again. The noise makes up what is lacking, which is nothing where
    neighbours have other neighbours of their own.

    :param signs: random columns of ±1, whose products measure both without listing any pair.
    :param categories: the design's sparse columns.
    """
    counted = known[:, None].astype(float)
    mass, probed = coupling @ counted, coupling @ (signs * counted)
    squares = np.mean(probed**2, axis=1, keepdims=True)
    apart = np.mean((probed - _ratio(coupling @ (probed * counted), mass)) ** 2, axis=1, keepdims=True)
    share = np.maximum(_ratio(mass**4, mass**4 + known.sum() * squares**2), _named(probed, categories))
    # The row counts as one of its neighbours here, or the size of its noise would give its label away.
    own = _ratio(squares, mass) * counted
    mean, second = (_ratio(coupling @ each + own * each, mass + own) for each in (values, values**2))
    return np.sqrt(np.maximum(share * squares - apart, 0) * np.maximum(second - mean**2, 0))


def _named(probed: np.ndarray, categories: csr_array) -> np.ndarray:
    """Return the largest share of their neighbours that the rows of any of a row's categories have in common."""
    if not categories.shape[1]:
        return np.zeros((len(probed), 1))
    members = (categories != 0).astype(float)
    squares = members.T @ np.sum(probed**2, axis=1)
    across = np.sum((members.T @ probed) ** 2, axis=1) - squares
    common = np.clip(_ratio(across, (members.sum(axis=0) - 1) * squares), 0, 1)
    return members.multiply(common).max(axis=1).toarray().reshape(-1, 1)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(above.shape), where=below > 0)
