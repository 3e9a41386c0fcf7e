"""The nodes' own columns, before any model encodes them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kinscore.stored import stored


@stored("features")
@dataclass(frozen=True, eq=False)
class Features:
    """Columns by name, each in one of four Arrow types, all with NULLs and none with NaN or infinity.

    ``float64`` is a number (booleans are 0 and 1, dates are days since 1970), ``string`` is a category,
    ``fixed_size_list<float32>`` is a vector, and ``list<string>`` is a set of categories.
    """

    size: int
    columns: dict[str, pa.Array]

    def take(self, rows: np.ndarray) -> "Features":
        return Features(len(rows), {name: column.take(rows) for name, column in self.columns.items()})
