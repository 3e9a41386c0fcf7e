"""The nodes' own columns, before any model encodes them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kinscore.caching import cached_property
from kinscore.data.columns import kind_of
from kinscore.data.design import Design
from kinscore.data.encoding import MAX_LEVELS, MAX_WIDTH, Encoding
from kinscore.stored import stored


@stored("features")
@dataclass(frozen=True, eq=False)
class Features:
    """Columns by name, each in one of five Arrow types, all with NULLs and none with NaN or infinity.

    ``float64`` is a number (booleans are 0 and 1, dates are days since 1970), ``string`` is a category,
    ``fixed_size_list<float32>`` is a vector, ``list<string>`` is a set of categories, and
    ``map<string, float64>`` gives each category a share.

    :param basis: marks the rows that decide the encoding. A dataset sets it to its training rows, so that the
        rows to score cannot change a scale or the reference category.
    """

    size: int
    columns: dict[str, pa.Array]
    basis: np.ndarray | None = None

    @cached_property
    def encoded(self) -> tuple[Encoding, Design]:
        """The encoding that suits these columns, and its result. It reads no label, so folds share it."""
        encoding = self._encoding()
        return encoding, encoding.apply(self.columns, self.size)

    def check_width(self) -> None:
        """Refuse too many encoded columns now, without encoding those that are plainly few enough."""
        most = {"number": 1, "category": MAX_LEVELS, "categories": MAX_LEVELS}
        if 1 + sum(1 + (most.get(kind_of(each)) or each.type.list_size) for each in self.columns.values()) > MAX_WIDTH:
            self._encoding()

    def _encoding(self) -> Encoding:
        return Encoding.fit(self.columns, self.basis if self.basis is not None and self.basis.any() else None)

    @property
    def complete(self) -> tuple[str, ...]:
        """The names of the columns with no NULL, nor any inside a vector."""
        cells = {name: each.values if kind_of(each) == "vector" else each for name, each in self.columns.items()}
        return tuple(
            sorted(name for name, each in cells.items() if not each.null_count + self.columns[name].null_count)
        )

    def design(self, encoding: Encoding) -> Design:
        """Encode the columns as a fitted model expects them."""
        if "encoded" in vars(self) and self.encoded[0] is encoding:
            return self.encoded[1]
        return encoding.apply(self.columns, self.size)

    def take(self, rows: np.ndarray) -> "Features":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return Features(len(rows), columns, None if self.basis is None else self.basis[rows])
