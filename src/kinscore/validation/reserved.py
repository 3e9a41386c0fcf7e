"""The columns of the nodes that validation reads and no model sees."""

import pyarrow as pa

from kinscore.data import Dataset
from kinscore.errors import JobError


def reserved_column(data: Dataset, key: str, name: str) -> pa.Array:
    """Return a value for each row of the dataset. The name matches in any letter case."""
    for own, values in data.reserved.items():
        if own.lower() == name.lower():
            return values.take(data.origin)
    raise JobError(f'{key}: the column "{name}" was not loaded. Pass reserved=["{name}"] to kinscore.load.')
