"""Columns cut into bins, so that every split of a column is a sum over its bins."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from kinscore.caching import cached_property
from kinscore.models.trees.columns import Column, halfway

_BINS, _BINS_OF_MANY, _MANY_ROWS = 32, 64, 5000
# Bounds the values that are handled at once: rows times columns, and bins times columns.
_CELLS, _HISTOGRAM = 1 << 22, 1 << 12


class Family(NamedTuple):
    """Columns that are tested against the same null.

    :param link: that of the neighbours whose features they summarise. Its degree is allowed for.
    :param of_labels: they summarise other rows' labels.
    :param degree_of: the link whose degree the column is.
    """

    link: tuple[str, bool] | None = None
    of_labels: bool = False
    degree_of: tuple[str, bool] | None = None


@dataclass(frozen=True, eq=False)
class Binned:
    """Columns of one family that have the same bins. The last bin holds NULL, and a category leaves the first empty.

    :param codes: a row for each training row.
    :param cuts: a row for each column: the upper ends of its bins.
    """

    family: Family
    columns: list[Column]
    codes: np.ndarray
    cuts: np.ndarray
    has_nulls: bool

    @cached_property
    def sides(self) -> np.ndarray:
        """A row for each split, marking the bins on one side of it. That side never has the first bin."""
        count = self.cuts.shape[1]
        if self.columns[0].is_category:
            return np.eye(count + 1, dtype=np.float32)[1:]
        above = np.triu(np.ones((count, count + 1), np.float32), 1)
        without_nulls = above[:-1] * (np.arange(count + 1) < count)
        return np.vstack([above, without_nulls]) if self.has_nulls else without_nulls

    def members(self, rows: np.ndarray) -> csc_array:
        """Mark some rows' bins. The first bin is left out, which spares most of the work on sparse columns."""
        codes, width = self.codes[rows], self.cuts.shape[1] + 1
        is_marked, offsets = codes > 0, np.arange(codes.shape[1], dtype=np.int32) * width
        bins, starts = (codes + offsets)[is_marked], np.append(0, np.cumsum(is_marked.sum(axis=1))).astype(np.int32)
        return csc_array((np.ones(len(bins), np.float32), bins, starts), shape=(width * len(offsets), len(rows)))

    def sums(self, members: csc_array, values: np.ndarray) -> np.ndarray:
        """Return the sums of the values on the marked side, a row for each split of each column in turn."""
        by_bin = (members @ values).reshape(len(self.columns), -1, values.shape[1])
        return (self.sides @ by_bin).reshape(-1, values.shape[1])

    def question(self, split: int, rows: np.ndarray) -> "Question":
        at, side = divmod(split, len(self.sides))
        column, codes, is_first = self.columns[at], self.codes[rows, at], self.sides[side] > 0
        listed: list[int] = []
        if column.is_category:
            threshold, listed = np.nan, [side] if side < len(is_first) - 2 else []
        else:
            is_first = ~is_first
            threshold = self.cuts[at, is_first[:-1].sum() - 1]
        goes_first, has_nulls = is_first[codes], (codes == len(is_first) - 1).any()
        return Question(column, threshold, listed, is_first[-1] if has_nulls else goes_first.mean() > 0.5, goes_first)


class Question(NamedTuple):
    """A split as a ``Tree`` holds it, and where it sends its node's rows."""

    column: Column
    threshold: float
    listed: list[int]
    null_first: bool
    goes_first: np.ndarray


def in_strips(columns: Sequence[Column], rows: int) -> Iterator[list[Column]]:
    """Yield as many columns at a time as may be read in full."""
    step = max(1, _CELLS // max(1, rows) // 4)
    return (list(columns[at : at + step]) for at in range(0, len(columns), step))


def bin_columns(parts: Iterable[tuple[Family, Sequence[Column], np.ndarray]]) -> list[Binned]:
    """Each part has a row of values for each of its columns. One that is constant is dropped."""
    groups: dict[tuple[Family, bool, int, bool], list[tuple[Column, np.ndarray, np.ndarray]]] = {}
    for family, columns, values in parts:
        for column, own in zip(columns, np.ascontiguousarray(values), strict=True):
            is_null = np.isnan(own)
            cuts = np.arange(-1.0, len(column.levels) + 1) if column.is_category else _cuts(own[~is_null])
            codes = np.searchsorted(cuts, own).astype(np.min_scalar_type(len(cuts)))
            if codes.min() < codes.max():
                key = family, column.is_category, len(cuts), bool(is_null.any())
                groups.setdefault(key, []).append((column, codes, cuts))
    found = []
    for (family, _, count, has_nulls), members in groups.items():
        step = max(1, min(_CELLS // len(members[0][1]), _HISTOGRAM // count))
        while members:
            (columns, codes, cuts), members = zip(*members[:step], strict=True), members[step:]
            found.append(Binned(family, list(columns), np.column_stack(codes), np.array(cuts), has_nulls))
    return found


def _cuts(values: np.ndarray) -> np.ndarray:
    """Cut halfway between values, at quantiles if they are many. Infinity pads the cuts to a power of two."""
    values, most = np.sort(values), _BINS if len(values) < _MANY_ROWS else _BINS_OF_MANY
    ends = np.flatnonzero(values[1:] > values[:-1])
    if len(ends) >= most:
        # Half of the bins share out the rows, and half the distinct values, or a mass at zero would take them all.
        shares = np.arange(1, most // 2) / (most // 2)
        by_rows = np.minimum(np.searchsorted(ends, shares * len(values) - 1), len(ends) - 1)
        ends = ends[np.union1d(by_rows, ((np.append(shares, 1) - 1 / most) * len(ends)).astype(int))]
    cuts = np.full(1 << len(ends).bit_length(), np.inf)
    cuts[: len(ends)] = halfway(values[ends], values[ends + 1])
    return cuts
