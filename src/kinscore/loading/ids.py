"""Ids: integers, text or UUIDs, which are matched exactly and come back as they went in."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.errors import DataError
from kinscore.extension_types import bare
from kinscore.loading.times import show_time
from kinscore.loading.wording import count, shown
from kinscore.warehouse.column_types import EXACT_BELOW
from kinscore.warehouse.source import Column, Reader


@dataclass(frozen=True)
class Ids:
    """The nodes' ids, sorted, with the column that they came from. A panel's rows repeat them, and have ``periods``."""

    column: Column
    values: pa.Array
    periods: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def show(self, row: int | np.integer) -> str:
        """Return an id for a message, in quotes if it is text."""
        value = self.values[int(row)].as_py()
        if isinstance(value, bytes):
            value = int.from_bytes(value, "little", signed=self.column.type == "HUGEINT")
        return shown(value) + ("" if self.periods is None else f" at {show_time(self.periods[row])}")

    def refuse(self, column: Column, bad: np.ndarray, what: str, remedy: str, values: np.ndarray | None = None) -> None:
        """Raise if any row is marked bad, and show the first."""
        if bad.any():
            first = int(bad.argmax())
            example = f"id {self.show(first)}" + ("" if values is None else f", {shown(values[first])}")
            raise DataError(f"{column} has {count(bad.sum(), 'value')} {what} (first: {example}). {remedy}")


def select_id(column: Column) -> str:
    if column.kind in ("integer", "uuid"):
        return column.sql
    if column.kind in ("text", "null"):
        return as_text(column.sql)
    raise _wrong_type(column)


def as_text(expression: str) -> str:
    """Text that is compared byte by byte, whatever collation its column has."""
    return f'({expression}::VARCHAR COLLATE "binary")'


def select_end(end: Column, node: Column) -> str:
    """Return an edge's end in the type of the nodes' ids, or NULL where it would not be exactly the same id."""
    value = end.sql
    if end.kind == "float":
        # Data frames make floats of integers that have NULLs among them.
        value = f"(CASE WHEN {value} = trunc({value}) AND abs({value}) < {EXACT_BELOW[end.type]} THEN {value} END)"
        value += "::BIGINT"
    elif end.kind not in ("integer", "uuid", "text", "null"):
        raise _wrong_type(end)
    if node.kind == "text":
        return as_text(value)
    if end.kind == node.kind or (end.kind, node.kind) == ("float", "integer"):
        return f"TRY_CAST({value} AS {node.type})"
    converted = f"TRY_CAST({value}::VARCHAR AS {node.type})"
    if node.kind == "uuid":
        return converted
    return f"CASE WHEN {converted}::VARCHAR = {as_text(value)} THEN {converted} END"


def sorted_ids(ids: Ids) -> tuple[Ids, np.ndarray]:
    """Check that sorted rows have ids and are distinct. Return the distinct ids, and each row's place among them."""
    column, values = ids.column, ids.values
    if values.null_count:
        raise DataError(f"{column} is NULL in {count(values.null_count, 'row')}. Filter them in the source query.")
    plain = bare(values)
    repeats = pc.equal(plain[1:], plain[:-1]).to_numpy(zero_copy_only=False)
    remedy = "aggregate or filter the rest in the source query"
    if ids.periods is None:
        ids.refuse(
            column, repeats, "seen before", f"A node is one row: {remedy}. For a row per period, set nodes.time."
        )
        return ids, np.arange(len(ids), dtype=np.int32)
    twice = repeats & (np.diff(ids.periods) == 0)
    ids.refuse(column, twice, "seen before in the same period", f"An id has one row in a period: {remedy}.")
    is_first = np.append(True, ~repeats)
    return Ids(column, values.filter(is_first)), np.cumsum(is_first, dtype=np.int32) - 1


def show_to(reader: Reader, ids: pa.Array) -> None:
    """Let a source's statements join to these values, as kinscore_ids, and so turn them into row numbers."""
    reader.session.register("kinscore_ids", with_row_numbers(ids))


def with_row_numbers(ids: pa.Array) -> pa.Table:
    return pa.table({"id": ids, "row": np.arange(len(ids), dtype=np.int32)})


def _wrong_type(column: Column) -> DataError:
    return DataError(f"{column} is {column.type}, but an id is an integer, text or a UUID. Cast it in the source.")
