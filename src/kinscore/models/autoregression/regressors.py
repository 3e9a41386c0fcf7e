"""The columns of an autoregression's mean: a node's own features, its neighbours', and a mark for having none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinscore.caching import cached_property
from kinscore.data import Dataset
from kinscore.data.design import Design
from kinscore.data.encoding import Encoding
from kinscore.errors import JobError
from kinscore.graph.relation import Weights
from kinscore.linalg.product import LANES
from kinscore.stored import stored

LAG = "lag."
MAX_LAGGED_CELLS = 400_000_000


def columns_to_lag(data: Dataset, features: Sequence[str] | None, *, must_exist: bool = False) -> np.ndarray:
    """Return the design's columns of some features, by default of all. In a fold, screening may have dropped some."""
    encoding, known = data.features.encoded[0], {name.lower() for name in data.features.columns}
    for name in features or ():
        if must_exist and name.lower() not in known:
            raise JobError(f'model.lagged: "{name}" is not a feature. Choose from: {", ".join(data.features.columns)}.')
    wanted = known if features is None else {name.lower() for name in features}
    found = np.flatnonzero([owner is not None and owner.lower() in wanted for owner in encoding.owners])
    if len(found) * len(data) > MAX_LAGGED_CELLS:
        raise JobError(
            f"model.lagged: the neighbours' means of {len(found):,} columns on {len(data):,} rows are over the limit "
            f"of {MAX_LAGGED_CELLS:,} cells. List the features to lag, as in lagged: [income]."
        )
    return found


@stored("regressors")
@dataclass(frozen=True, eq=False)
class Regressors:
    """In the design the lags stand after the own dense columns. As terms they stand after all the own ones.

    :param lagged: the positions of the own columns that are lagged. A lag is on the scale of its column.
    :param is_mean: W is row-standardised, so a node without neighbours is taken to have average ones.
    :param has_isolates: a last column marks the nodes without neighbours.
    """

    encoding: Encoding
    lagged: np.ndarray
    is_mean: bool
    has_isolates: bool

    @property
    def names(self) -> list[str]:
        own = self.encoding.terms
        return [*own, *(LAG + own[at] for at in self.lagged), *["no_neighbours"] * self.has_isolates]

    @cached_property
    def order(self) -> np.ndarray:
        """Each term's column in the design."""
        dense = 1 + sum(len(each.centre) for each in self.encoding.features if not each.is_sparse)
        own, lags = np.arange(len(self.encoding.terms)), len(self.lagged)
        return np.concatenate(
            [own + lags * (own >= dense), dense + np.arange(lags), np.full(int(self.has_isolates), len(own) + lags)]
        )

    def design(self, data: Dataset, weights: Weights, stretch: float) -> Design:
        """``stretch`` brings these weights to the unit of those that were fitted on."""
        own = data.features.design(self.encoding)
        design = Design(self._with_lags(own, weights, stretch), own.sparse) if len(self.lagged) else own
        return design.with_columns([data.graph.degrees == 0] * self.has_isolates)

    def _with_lags(self, own: Design, weights: Weights, stretch: float) -> np.ndarray:
        split = own.dense.shape[1]
        dense = np.empty((len(own), split + len(self.lagged)), own.dense.dtype)
        dense[:, :split] = own.dense
        for start in range(0, len(self.lagged), LANES):
            columns = self.lagged[start : start + LANES]
            picks = (np.arange(own.width)[:, None] == columns).astype(float)
            # Where rows do not sum to one, the lag of a centred column is not the centred lag.
            offsets = np.zeros(len(columns)) if self.is_mean else -self.encoding.to_original(picks)[0]
            picks[0] = offsets
            lags = weights.product(own.dot(picks), scale=stretch)
            dense[:, split + start : split + start + len(columns)] = lags if self.is_mean else lags - offsets
        return dense

    def to_original(self, coefficients: np.ndarray) -> np.ndarray:
        """Map coefficients of the design, a row per column, to those of the terms in the features' own units."""
        width, found = len(self.encoding.terms), coefficients[self.order].astype(float)
        lags, spread = slice(width, width + len(self.lagged)), np.zeros((width, found.shape[1]))
        spread[self.lagged] = found[lags]
        spread = self.encoding.to_original(spread)
        found[:width], found[lags] = self.encoding.to_original(found[:width]), spread[self.lagged]
        found[0] += spread[0]
        if self.has_isolates:
            found[-1] -= spread[0]
        return found
