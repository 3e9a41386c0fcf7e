"""The covariates of pairs, scaled so that one prior and one step suit them all."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from kinscore.data import LinkData
from kinscore.data.pair_covariates import Covariate, PairCovariates
from kinscore.errors import DataError
from kinscore.models.contract import Term
from kinscore.models.least_squares import independent_columns
from kinscore.stored import stored

Columns: TypeAlias = Mapping[str, Covariate]

_INTERCEPT_SD, _COEFFICIENT_SD = 10.0, 5.0
_SURVEYED = 200_000
# Scoring comes back to one graph for batch after batch of pairs.
_known: WeakKeyDictionary[LinkData, Columns] = WeakKeyDictionary()


def columns_of(data: LinkData) -> Columns:
    if data not in _known:
        covariates = PairCovariates(data)
        _known[data] = {name: covariates[name] for name in covariates.names}
    return _known[data]


@stored("latent_design")
@dataclass(frozen=True, eq=False)
class PairDesign:
    """An intercept, and each of ``names`` less its centre and over its scale.

    :param left_out: those that are constant, or follow from earlier ones.
    """

    names: tuple[str, ...]
    centres: np.ndarray
    scales: np.ndarray
    left_out: tuple[str, ...]

    @classmethod
    def of(cls, columns: Columns, src: np.ndarray, dst: np.ndarray) -> "PairDesign":
        every = 1 + len(src) // _SURVEYED
        src, dst = src[::every], dst[::every]
        values = np.array([column(src, dst) for column in columns.values()], float).reshape(len(columns), len(src))
        centres, scales = values.mean(axis=1), values.std(axis=1)
        keep = scales > 1e-12 * np.abs(centres)
        scaled = (values[keep] - centres[keep, None]) / scales[keep, None]
        keep[keep] = independent_columns(scaled @ scaled.T)
        names = np.array(list(columns), object)
        return cls(tuple(names[keep]), centres[keep], scales[keep], tuple(names[~keep]))

    @property
    def precision(self) -> np.ndarray:
        """Of the coefficients' normal prior, which is there to keep them finite."""
        return np.array([_INTERCEPT_SD, *[_COEFFICIENT_SD] * len(self.names)]) ** -2

    def __call__(self, columns: Columns, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        """Return a row for each term and a column for each pair."""
        out = np.ones((1 + len(self.names), len(src)), np.float32)
        for at, name in enumerate(self.names):
            if name not in columns:
                raise DataError(f"latent_space was trained with {name}, which this graph lacks. Train it again.")
            out[1 + at] = (columns[name](src, dst) - self.centres[at]) / self.scales[at]
        return out

    def of_nodes(self, columns: Columns, size: int, directed: bool) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each kind of node effect, return the terms that it could stand in for, and each node's part in them."""
        rows, found = np.arange(size), []
        own = self(columns, rows, rows) / (1 if directed else 2)
        for kind in ("sender(", "receiver(") if directed else ("nodecov(",):
            terms = np.flatnonzero([True, *(name.startswith(kind) for name in self.names)])
            found.append((terms, own[terms]))
        return found

    def terms(self, coefficients: np.ndarray, covariance: np.ndarray) -> list[Term]:
        """Return the coefficients in the user's units."""
        change = np.diag(np.append(1, 1 / self.scales))
        change[0, 1:] = -self.centres / self.scales
        errors = np.sqrt(np.diag(change @ covariance @ change.T))
        found = zip(("intercept", *self.names), (change @ coefficients).tolist(), errors.tolist(), strict=True)
        note = "constant, or determined by other terms"
        return [Term(*each) for each in found] + [Term(name, np.nan, note=note) for name in self.left_out]
