"""Where a tree's columns come from, and its thresholds in their types. This undoes ``loading.features``."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import floor

import numpy as np

from kinscore.models.trees import Column
from kinscore.warehouse.adbc.postgres import MAX_NAME_BYTES
from kinscore.warehouse.column_types import Kind, element_of, kind_of

_DAY = 86_400


@dataclass(frozen=True)
class Origin:
    """The column of a table that one of a tree's columns is read from.

    :param type: DuckDB's name for its type, or for that of its elements.
    :param is_made: kinscore made it, so it is a plain column of the tree's inputs and not of the nodes.
    """

    name: str
    type: str
    is_made: bool = False

    @property
    def kind(self) -> Kind:
        return kind_of(self.type)

    @property
    def has_zone(self) -> bool:
        return self.kind == "date" and "Z" in self.type


def origins_of(columns: Sequence[Column], sources: Mapping[str, tuple[str, str]]) -> list[Origin]:
    origins, taken = [], {_as_compared(name) for name, _ in sources.values()}
    for at, column in enumerate(columns):
        if column.feature in sources:
            name, kind = sources[column.feature]
            origins.append(Origin(name, kind if column.part is None else element_of(kind)))
            continue
        name = label(column)
        while _as_compared(name) in taken:
            name = f"{at}:{name}"
        taken.add(_as_compared(name))
        origins.append(Origin(name, "VARCHAR" if column.is_category else "DOUBLE", is_made=True))
    return origins


def _as_compared(name: str) -> bytes:
    """Most databases ignore the case of a name, and Postgres cuts it off, never within a character."""
    return name.lower().encode()[: MAX_NAME_BYTES - 3]


def label(column: Column) -> str:
    """Positions count from 1, as in SQL."""
    if column.part is None:
        return column.feature
    return f"{column.feature}[{column.part + 1 if isinstance(column.part, int) else column.part}]"


def last_day(days: float) -> np.datetime64:
    return np.datetime64(floor(days), "D")


def last_moment(days: float) -> np.datetime64:
    """Return the last microsecond that loads as at most this many days, rounding included."""
    near = round(days * _DAY * 1e6)
    around = range(near - 4096, near + 4096)
    return np.datetime64(around[bisect_right(around, days, key=lambda micros: micros / 1e6 / _DAY) - 1], "us")


def last_double(threshold: float) -> float:
    """Return the greatest double that is at most a threshold once it is rounded to single precision, as vectors are."""
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    middle = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return middle if np.float32(middle) == below else float(np.nextafter(middle, -np.inf))
