"""A feature column as numbers: a dense matrix with NaN for NULL, or sparse indicators of its categories."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array


def kind_of(column: pa.Array) -> str:
    """Return "number", "vector", "category" or "categories"."""
    if pa.types.is_floating(column.type):
        return "number"
    if pa.types.is_fixed_size_list(column.type):
        return "vector"
    return "categories" if pa.types.is_list(column.type) or pa.types.is_large_list(column.type) else "category"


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
    values = column.flatten() if kind_of(column) == "categories" else column
    counts = pa.Table.from_struct_array(values.drop_null().value_counts())
    ranked = counts.sort_by([("counts", "descending"), ("values", "ascending")])
    return tuple(ranked["values"][:limit].to_pylist())


def category_codes(column: pa.Array) -> np.ndarray:
    """Number the categories of a category column from 0; NULL is −1."""
    return column.dictionary_encode().indices.fill_null(-1).to_numpy()


def indicators(column: pa.Array, levels: tuple[str, ...]) -> csr_array:
    """Return a 0/1 column per level. A category that is not among the levels marks none."""
    if kind_of(column) == "categories":
        values, rows = column.flatten(), np.repeat(np.arange(len(column)), column.value_lengths().fill_null(0))
    else:
        values, rows = column, np.arange(len(column))
    codes = pc.index_in(values, pa.array(levels, values.type)).fill_null(-1).to_numpy()
    pairs = rows[codes >= 0].astype(np.int32), codes[codes >= 0]
    return csr_array((np.ones(len(pairs[0]), bool), pairs), shape=(len(column), len(levels))).astype(float)
