"""From a source's column to one of the four types of ``Features``."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.errors import DataError
from kinscore.job import Feature
from kinscore.loading.ids import Ids
from kinscore.warehouse.column_types import NUMBERS, element_of, in_microseconds, kind_of
from kinscore.warehouse.source import Column

# The models work in single precision.
FLOAT32 = np.finfo(np.float32)

_CATEGORIES = ("text", "uuid")
_NUMERIC = (*NUMBERS, "boolean", "null")


def select_feature(column: Column, feature: Feature) -> str:
    """Return the SQL that reads a column as a number, a category, a list of numbers or a set of categories."""
    value, kind, category = column.sql, column.kind, feature.kind == "category"
    if feature.kind == "vector":
        return _select_vector(column)
    if kind == "list":
        element = element_of(column.type)
        if kind_of(element) in _CATEGORIES or (category and kind_of(element) in (*_NUMERIC, "date")):
            return f"list_sort(list_distinct({value}::VARCHAR[]))"
        if kind_of(element) in _NUMERIC:
            return f"{value}::{'FLOAT' if element == 'FLOAT' else 'DOUBLE'}[]"
    elif category and kind == "float":
        return f"CASE WHEN NOT isnan({value}) THEN {value}::VARCHAR END"
    elif category or kind in _CATEGORIES:
        return f"{value}::VARCHAR"
    elif kind in _NUMERIC:
        return f"{value}::DOUBLE"
    elif kind == "date":
        # From microseconds, since epoch() rounds in another way where there is a time zone.
        days = f"epoch_us({in_microseconds(value, column.type)}) / 1e6 / 86400"
        return f"CASE WHEN {value} IN ('infinity', '-infinity') THEN 'infinity'::DOUBLE ELSE {days} END"
    raise DataError(
        f"{column} is {column.type}, but a feature is a number, a boolean, text, a date, or a list of numbers "
        "or of text. Convert it in the source query."
    )


def _select_vector(column: Column) -> str:
    if column.kind != "text" and (column.kind != "list" or kind_of(element_of(column.type)) not in _NUMERIC):
        raise DataError(f"{column} is {column.type}, but a vector is a list of numbers, or one as JSON text.")
    return f"{column.sql}::DOUBLE[]"


def clean_feature(column: Column, values: pa.Array, ids: Ids) -> tuple[pa.Array, int]:
    """Return what ``select_feature`` read in its final type, and how many NaNs became NULL."""
    if pa.types.is_floating(values.type):
        return _finite(column, values, ids, np.arange(len(values)), 1)
    if not pa.types.is_list(values.type):
        return values, 0
    if pa.types.is_string(values.type.value_type):
        return values.cast(pa.list_(pa.string())), 0
    return _vectors(column, values, ids)


def _finite(column: Column, numbers: pa.Array, ids: Ids, rows: np.ndarray, width: int) -> tuple[pa.Array, int]:
    """``numbers`` holds ``width`` values for each of ``rows``."""
    values = numbers.to_numpy(zero_copy_only=False)
    bad = np.zeros(len(ids), bool)
    bad[rows[np.flatnonzero((values > FLOAT32.max) | (values < FLOAT32.min)) // width]] = True
    ids.refuse(column, bad, "infinite or beyond ±3.4e38", "Rescale them, or make them NULL, in the source query.")
    missing = np.isnan(values)
    nans = int(missing.sum()) - numbers.null_count
    return (pa.array(values, mask=missing) if nans else numbers), nans


def _vectors(column: Column, lists: pa.Array, ids: Ids) -> tuple[pa.Array, int]:
    rows = np.flatnonzero(lists.is_valid().to_numpy(zero_copy_only=False))
    lengths = pc.list_value_length(lists).drop_null().to_numpy()
    if not lengths.any():
        return pa.nulls(len(lists), pa.float64()), 0
    width, other = int(lengths[0]), (lengths != lengths[0]).argmax()
    if other:
        raise DataError(
            f"{column} has lists of different lengths: {width} at id {ids.show(rows[0])} and {lengths[other]} at id "
            f"{ids.show(rows[other])}. Make them equal or NULL, or write {{{column.name}: category}} if they are codes."
        )
    numbers, nans = _finite(column, lists.flatten(), ids, rows, width)
    vectors = pa.FixedSizeListArray.from_arrays(numbers.cast(pa.float32()), width)
    if lists.null_count:
        position = np.full(len(lists), -1)
        position[rows] = np.arange(len(rows))
        vectors = vectors.take(pa.array(position, mask=position < 0))
    return vectors, nans
