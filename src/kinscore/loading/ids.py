"""Ids: integers, text or UUIDs, which are matched exactly and come back as they went in."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.errors import DataError
from kinscore.warehouse.column_types import EXACT_BELOW
from kinscore.warehouse.source import Column

# Row numbers, and positions in the list of links, are 32-bit.
MAX_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Ids:
    """The nodes' ids, sorted, with the column that they came from."""

    column: Column
    values: pa.Array

    def __len__(self) -> int:
        return len(self.values)

    def show(self, row: int | np.integer) -> str:
        """Return an id for a message, in quotes if it is text."""
        value = self.values[int(row)].as_py()
        if isinstance(value, bytes):
            value = int.from_bytes(value, "little", signed=self.column.type == "HUGEINT")
        return shown(value)

    def refuse(self, column: Column, bad: np.ndarray, what: str, remedy: str, values: np.ndarray | None = None) -> None:
        """Raise if any row is marked bad, and show the first."""
        if bad.any():
            first = int(bad.argmax())
            example = f"id {self.show(first)}" + ("" if values is None else f", {shown(values[first])}")
            raise DataError(f"{column} has {count(bad.sum(), 'value')} {what} (first: {example}). {remedy}")


def shown(value: object) -> str:
    return repr(value[:80]) if isinstance(value, str) else str(value)


def count(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def check_size(key: str, rows: int, limit: int) -> None:
    if rows > limit:
        raise DataError(f"{key}: {rows:,} rows are over the limit of {limit:,}. Split the graph between jobs.")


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


def sorted_ids(column: Column, values: pa.Array) -> Ids:
    """Check that sorted ids are present and distinct."""
    if not len(values):
        raise DataError("nodes: the source has no rows. Check its query, or the task that fills it.")
    if values.null_count:
        raise DataError(f"{column} is NULL in {count(values.null_count, 'row')}. Filter them in the source query.")
    ids = Ids(column, values)
    plain = values.storage if isinstance(values, pa.ExtensionArray) else values
    repeats = pc.equal(plain[1:], plain[:-1]).to_numpy(zero_copy_only=False)
    ids.refuse(column, repeats, "seen before", "A node is one row: aggregate or filter the rest in the source query.")
    return ids


def _wrong_type(column: Column) -> DataError:
    return DataError(f"{column} is {column.type}, but an id is an integer, text or a UUID. Cast it in the source.")
