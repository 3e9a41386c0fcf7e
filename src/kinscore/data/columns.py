"""A feature column as numbers: a dense matrix with NaN for NULL, or sparse indicators of its categories."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from kinscore.errors import DataError


def kind_of(column: pa.Array) -> str:
    """Return "number", "vector", "category" or "categories", which are a list of them or a map to their shares."""
    if pa.types.is_floating(column.type):
        return "number"
    if pa.types.is_fixed_size_list(column.type):
        return "vector"
    return "categories" if pa.types.is_nested(column.type) else "category"


def as_kind(column: pa.Array, kind: str) -> pa.Array:
    """Return an empty column as a category if that is wanted. In CSV it has no type, and is read as numbers."""
    return pa.nulls(len(column), pa.string()) if kind == "category" and column.null_count == len(column) else column


def find_feature(columns: Mapping[str, pa.Array], name: str, kind: str, width: int) -> pa.Array:
    """Return a feature's column if it still has the kind, and a vector the width, that a model was fitted on."""
    if name not in columns:
        raise DataError(f'features: the model was fitted with "{name}", which this data lacks. Add it.')
    column = as_kind(columns[name], kind)
    if kind_of(column) != kind or (kind == "vector" and column.type.list_size != width):
        raise DataError(
            f'features: "{name}" is now {column.type}, not the {kind} that the model was fitted on. '
            "Cast it in the source query, or fit again."
        )
    return column


def _entries(column: pa.Array) -> tuple[np.ndarray, pa.Array, np.ndarray | None]:
    """Return the row and the name of each category in a column, and its share if it has one."""
    if kind_of(column) == "category":
        return np.arange(len(column)), column, None
    is_map = pa.types.is_map(column.type)
    lists = column.cast(pa.list_(pa.struct([column.type.key_field, column.type.item_field]))) if is_map else column
    rows, values = np.repeat(np.arange(len(lists)), lists.value_lengths().fill_null(0)), lists.flatten()
    return (rows, values.field(0), values.field(1).to_numpy()) if is_map else (rows, values, None)


def as_matrix(column: pa.Array) -> np.ndarray:
    """Return a number or vector column with a row per node."""
    if kind_of(column) == "number":
        return column.to_numpy(zero_copy_only=False)[:, None]
    width = column.type.list_size
    cells = column.values.slice(column.offset * width, len(column) * width)
    matrix = cells.to_numpy(zero_copy_only=False).reshape(len(column), width)
    return np.where(is_known(column)[:, None], matrix, np.nan) if column.null_count else matrix


def is_known(column: pa.Array) -> np.ndarray:
    return column.is_valid().to_numpy(zero_copy_only=False)


def commonest_levels(column: pa.Array, limit: int) -> tuple[str, ...]:
    """Return the categories from the most frequent down, ties in alphabetical order."""
    counts = pa.Table.from_struct_array(_entries(column)[1].drop_null().value_counts())
    ranked = counts.sort_by([("counts", "descending"), ("values", "ascending")])
    return tuple(ranked["values"][:limit].to_pylist())


def category_codes(column: pa.Array) -> np.ndarray:
    """Number the categories of a category column from 0; NULL is −1."""
    return column.dictionary_encode().indices.fill_null(-1).to_numpy()


def indicators(column: pa.Array, levels: tuple[str, ...]) -> csr_array:
    """Return a column per level, of ones or of shares. A category that is not among the levels marks none."""
    rows, values, shares = _entries(column)
    codes = pc.index_in(values, pa.array(levels, values.type)).fill_null(-1).to_numpy()
    keep = codes >= 0
    cells = np.ones(keep.sum(), bool) if shares is None else shares[keep]
    return csr_array((cells, (rows[keep].astype(np.int32), codes[keep])), shape=(len(column), len(levels))).astype(
        float
    )
