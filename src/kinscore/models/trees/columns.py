"""What a tree can ask about: features in the user's own units, with NULLs left as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data.columns import as_matrix, commonest_levels, find_feature, indicators, is_known, kind_of
from kinscore.data.encoding import MAX_LEVELS
from kinscore.stored import stored


@stored("tree_column")
@dataclass(frozen=True)
class Column:
    """A feature, or a part of one.

    :param kind: the feature's, as ``kind_of`` names it.
    :param part: the position in a vector, or the category whose presence or share is meant.
    :param levels: of a category. Its value is its place among them, or their number if it is not among them.
    :param width: of a vector.
    """

    feature: str
    kind: str
    part: int | str | None = None
    levels: tuple[str, ...] = ()
    width: int = 0

    @property
    def is_category(self) -> bool:
        return self.kind == "category"


def columns_of(features: Mapping[str, pa.Array], rows: np.ndarray, of_list: int = MAX_LEVELS) -> tuple[Column, ...]:
    """Return the columns that some rows' features give, in the order of their names.

    :param of_list: the most that a list of categories gives.
    """
    columns = []
    for name, values in sorted(features.items()):
        kind = kind_of(values)
        if kind == "number":
            columns.append(Column(name, kind))
        elif kind == "vector":
            columns += [Column(name, kind, at, width=values.type.list_size) for at in range(values.type.list_size)]
        else:
            levels = tuple(sorted(commonest_levels(values.take(rows), MAX_LEVELS if kind == "category" else of_list)))
            whole = [Column(name, kind, levels=levels)]
            columns += whole if kind == "category" else [Column(name, kind, level) for level in levels]
    return tuple(columns)


def read_columns(columns: Sequence[Column], features: Mapping[str, pa.Array], rows: np.ndarray) -> np.ndarray:
    """Return a row for each column, holding its values on some rows. NaN stands for NULL."""
    values, at = np.empty((len(columns), len(rows))), 0
    for name, run in groupby(columns, lambda column: column.feature):
        parts = list(run)
        values[at : at + len(parts)] = _read(parts, find_feature(features, name, parts[0].kind, parts[0].width), rows)
        at += len(parts)
    return values


def halfway(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return thresholds between values: the lower of two neighbouring floats, and infinite if either is."""
    middle = low / 2 + high / 2
    return np.where((middle < high) | np.isinf(high), middle, low)


def _read(parts: list[Column], feature: pa.Array, rows: np.ndarray) -> np.ndarray:
    first, feature = parts[0], feature.take(rows)
    if first.kind in ("number", "vector"):
        return as_matrix(feature).T[[int(each.part or 0) for each in parts]]
    if first.is_category:
        values = pc.index_in(feature, pa.array(first.levels, feature.type)).fill_null(len(first.levels)).to_numpy()
    else:
        values = indicators(feature, tuple(str(each.part) for each in parts)).T.toarray()
    return np.where(is_known(feature), values, np.nan)
