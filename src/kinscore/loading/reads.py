"""How many rows a source has: checked before they are read, and noted afterwards for lineage."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from kinscore.errors import DataError
from kinscore.warehouse.source import Reader

# Row numbers, and positions in the list of links, are 32-bit.
MAX_ROWS = 2**31 - 1


class Read(NamedTuple):
    """A source's columns with their SQL types, and the number of its rows that were taken."""

    types: Mapping[str, str]
    rows: int


_reads: ContextVar[dict[str, Read] | None] = ContextVar("reads", default=None)
_guard: ContextVar[Callable[[str, int], None] | None] = ContextVar("guard", default=None)


@contextmanager
def noting_reads(reads: dict[str, Read]) -> Iterator[None]:
    """Fill a dict, by each source's key in the job."""
    token = _reads.set(reads)
    try:
        yield
    finally:
        _reads.reset(token)


@contextmanager
def guarded_by(guard: Callable[[str, int], None]) -> Iterator[None]:
    """Tell a function each source's key and number of rows, before they are read if they can be counted cheaply."""
    token = _guard.set(guard)
    try:
        yield
    finally:
        _guard.reset(token)


def check_size(key: str, rows: int, limit: int) -> None:
    """Refuse a source that has more rows than the limit, or than the guard allows."""
    if rows > limit:
        raise DataError(f"{key}: {rows:,} rows are over the limit of {limit:,}. Split the graph between jobs.")
    if guard := _guard.get():
        guard(key, rows)


def note_read(reader: Reader, rows: int) -> None:
    if (reads := _reads.get()) is not None:
        reads[reader.key] = Read(reader.types, rows)
