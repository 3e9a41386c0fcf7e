"""Arrow cannot compare, match or group the values of an extension type, such as UUIDs, but can what stores them."""

from typing import TypeVar

import pyarrow as pa

Values = TypeVar("Values", pa.Array, pa.ChunkedArray)


def bare(values: Values) -> Values:
    """Return a column without its extension type, if it has one. Nothing is copied."""
    return values.cast(values.type.storage_type) if isinstance(values.type, pa.BaseExtensionType) else values
