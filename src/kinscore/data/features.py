"""The nodes' own columns, before any model encodes them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from kinscore.data.design import Design
from kinscore.data.encoding import Encoding
from kinscore.stored import stored


@stored("features")
@dataclass(frozen=True, eq=False)
class Features:
    """Columns by name, each in one of five Arrow types, all with NULLs and none with NaN or infinity.

    ``float64`` is a number (booleans are 0 and 1, dates are days since 1970), ``string`` is a category,
    ``fixed_size_list<float32>`` is a vector, ``list<string>`` is a set of categories, and
    ``map<string, float64>`` gives each category a share.
    """

    size: int
    columns: dict[str, pa.Array]

    @cached_property
    def encoded(self) -> tuple[Encoding, Design]:
        """The encoding that suits these columns, and its result. It reads no label, so folds share it."""
        encoding = Encoding.fit(self.columns)
        return encoding, encoding.apply(self.columns, self.size)

    def design(self, encoding: Encoding) -> Design:
        """Encode the columns as a fitted model expects them."""
        if "encoded" in vars(self) and self.encoded[0] is encoding:
            return self.encoded[1]
        return encoding.apply(self.columns, self.size)

    def take(self, rows: np.ndarray) -> "Features":
        return Features(len(rows), {name: column.take(rows) for name, column in self.columns.items()})
