"""What a table holds, column by column."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from kinscore.caching import cached_property
from kinscore.errors import DataError
from kinscore.job import Source
from kinscore.loading.places import open_source
from kinscore.loading.values import select_value
from kinscore.warehouse.column_types import NUMBERS, Kind
from kinscore.warehouse.csv.reader import CsvReader
from kinscore.warehouse.source import Column, Reader


@dataclass(frozen=True, eq=False)
class Profile:
    """``values`` are floats for numbers, microseconds for times, lengths for lists of numbers, and else text.

    :param labels: the values as text, as ids are compared.
    :param doubt: why a column of a CSV file could be given no type.
    """

    name: str
    kind: Kind
    values: pa.ChunkedArray
    labels: pa.ChunkedArray
    doubt: str | None

    @cached_property
    def distinct(self) -> int:
        return int(pc.count_distinct(self.labels).as_py())

    @property
    def known(self) -> int:
        return int(len(self.labels) - self.labels.null_count)

    @property
    def is_full(self) -> bool:
        return not self.labels.null_count

    def is_called(self, words: str) -> bool:
        """Say whether any word of the name, in snake or camel case, is one of some."""
        own = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", self.name).lower())
        return not set(own).isdisjoint(words.split())


@dataclass(frozen=True)
class Survey:
    columns: list[Profile]
    is_csv: bool


def survey(key: str, source: Source, limit: int | None = None) -> Survey:
    with open_source(key, source, None, datetime.now(UTC), None) as reader:
        columns = [reader.column(key, name) for name in reader.types]
        selection = [sql for column in columns for sql in _select(reader, column)]
        named = ", ".join(f"{sql} AS c{at}" for at, sql in enumerate(selection))
        table = reader.fetch("head", columns=named, limit=str(limit or "ALL"))
    if not len(table):
        raise DataError(f"{key}: the table has no rows, so there is nothing to draft a job from.")
    doubts = reader.doubts if isinstance(reader, CsvReader) else {}
    profiles = [
        Profile(column.name, column.kind, table[2 * at], table[2 * at + 1], doubts.get(column.name))
        for at, column in enumerate(columns)
    ]
    return Survey(profiles, isinstance(reader, CsvReader))


def _select(reader: Reader, column: Column) -> tuple[str, str]:
    """Return SQL for a profile's values and labels."""
    value = column.sql
    if column.kind == "list":
        is_text = column.type.startswith("VARCHAR")
        return "1" if is_text else f"len({value})", f"CASE WHEN {value} IS NOT NULL THEN hash({value})::VARCHAR END"
    label = f"{select_value(reader, column)}::VARCHAR"
    if column.kind == "date":
        return f"epoch_us({value})", label
    return f"{value}::DOUBLE" if column.kind in NUMBERS else f"{value}::VARCHAR", label
