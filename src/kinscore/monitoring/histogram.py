"""A column's distribution in a few bins, and how far another column has moved from it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kinscore.data.columns import as_matrix, commonest_levels, indicators, is_known, kind_of
from kinscore.seeds import generator
from kinscore.stored import stored

_DECILES = np.linspace(0.1, 0.9, 9)
_LEVELS = 20
# A value on fewer rows than this may name a person, and says nothing about drift.
_LEAST_USES = 5


@stored("histogram")
@dataclass(frozen=True, eq=False)
class Histogram:
    """Numbers are cut at ``edges``, and categories are counted among ``levels`` or as others. NULL is the last bin."""

    kind: str
    edges: np.ndarray
    levels: tuple[str, ...]
    counts: np.ndarray

    @classmethod
    def of(cls, column: pa.Array) -> "Histogram":
        kind, edges = kind_of(column), np.zeros(0)
        levels: tuple[str, ...] = ()
        if kind in ("category", "categories"):
            common = commonest_levels(column, _LEVELS)
            uses = (indicators(column, common) != 0).sum(axis=0)
            levels = tuple(level for level, used in zip(common, uses, strict=True) if used >= _LEAST_USES)
        elif column.null_count < len(column):
            edges = np.unique(np.quantile(_numbers(column.drop_null()), _DECILES))
        return cls(kind, edges, levels, np.zeros(0)).counting(column)

    def counting(self, column: pa.Array) -> "Histogram":
        """Return another column's counts in the same bins."""
        known = column.filter(is_known(column))
        if self.kind in ("category", "categories"):
            marks = indicators(known, self.levels)
            counts = np.append(marks.sum(axis=0), np.sum(marks.sum(axis=1) == 0))
        else:
            # A value that equals an edge has a bin of its own, so that a flag that is nearly always 1 is not one bin.
            values = np.sort(_numbers(known))
            cuts = np.column_stack([values.searchsorted(self.edges, "left"), values.searchsorted(self.edges, "right")])
            counts = np.diff(cuts.ravel(), prepend=0, append=len(values))
        return replace(self, counts=np.append(counts, column.null_count).astype(float))

    @property
    def null_share(self) -> float:
        return float(self.counts[-1] / max(self.counts.sum(), 1))

    def instability(self, later: "Histogram") -> float:
        """The population stability index, Σ (p − q)·log(p / q), less the (k − 1)(1/n + 1/m) that sampling alone gives.

        Half a row is added to each of the k bins that either column uses.
        """
        both = np.stack([self.counts, later.counts])
        both = both[:, both.any(axis=0)]
        sizes = both.sum(axis=1, keepdims=True)
        p, q = (both + 0.5) / (sizes + both.shape[1] / 2)
        return max(0.0, float((p - q) @ np.log(p / q) - (both.shape[1] - 1) * np.sum(1 / sizes)))


def _numbers(column: pa.Array) -> np.ndarray:
    """A vector is seen along one fixed random direction, where a new scale or a new embedding shows."""
    matrix = np.nan_to_num(as_matrix(column))
    if kind_of(column) == "number":
        return matrix[:, 0]
    return np.asarray((matrix * generator(0, "drift").standard_normal(matrix.shape[1])).sum(axis=1))
