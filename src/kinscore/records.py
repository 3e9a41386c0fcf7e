"""Small result tables from rows of Python values."""

from collections.abc import Iterable, Mapping
from math import isfinite
from typing import Any

import pyarrow as pa


def to_table(rows: Iterable[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    """A missing key is NULL, and so are NaN and infinity, which JSON cannot carry."""
    finite = [
        {key: value for key, value in row.items() if not isinstance(value, float) or isfinite(value)} for row in rows
    ]
    return pa.Table.from_pylist(finite, schema)
