"""A note of what each source held, for lineage, and of what it will hold, for a guard on memory."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from kinscore.warehouse.source import Reader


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


def note_count(key: str, rows: int) -> None:
    if guard := _guard.get():
        guard(key, rows)


def note_read(reader: Reader, rows: int) -> None:
    if (reads := _reads.get()) is not None:
        reads[reader.key] = Read(reader.types, rows)
