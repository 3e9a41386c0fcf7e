"""Holding DuckDB to a share of this process's memory, with a private folder for what does not fit."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import duckdb

from kinscore.memory import free_memory

# The rest is for the rows that a query returns, which DuckDB does not count.
_SHARE = 0.5
# DuckDB cannot spill its way out of less than this for each thread.
_BYTES_PER_THREAD = 128 << 20

_is_held: ContextVar[bool] = ContextVar("is_held", default=True)


@contextmanager
def holding(is_held: bool) -> Iterator[None]:
    """Say whether the databases that are opened meanwhile are held to a share, or have DuckDB's own limit."""
    token = _is_held.set(is_held)
    try:
        yield
    finally:
        _is_held.reset(token)


def hold_to_memory(connection: duckdb.DuckDBPyConnection, given: Collection[str] = ()) -> None:
    """:param given: the settings that a user has made, which stay."""
    if {"memory_limit", "max_memory"} & set(given):
        return
    limit = max(int(_SHARE * free_memory()), 2 * _BYTES_PER_THREAD)
    if not {"threads", "worker_threads"} & set(given):
        connection.execute(f"SET threads = {min(int(_setting(connection, 'threads')), limit // _BYTES_PER_THREAD)}")
    connection.execute(f"SET memory_limit = '{limit}B'")


@contextmanager
def spilling(connection: duckdb.DuckDBPyConnection, given: Collection[str] = ()) -> Iterator[None]:
    """Close the connection at the end, and then remove the folder.

    Left alone, DuckDB spills into the working folder or beside the database, for anyone to read.
    """
    with tempfile.TemporaryDirectory(prefix="kinscore-") as folder, connection:
        # These settings are the whole database's, and belong to whoever in this process opened it first.
        if connection.execute("FROM duckdb_connection_count()").fetchall() == [(1,)]:
            if _is_held.get():
                hold_to_memory(connection, given)
            _spill_to(connection, folder, given)
        yield


def _spill_to(connection: duckdb.DuckDBPyConnection, folder: str, given: Collection[str]) -> None:
    # Any other name was chosen by the user.
    is_default = _setting(connection, "temp_directory").endswith(".tmp") and "temp_directory" not in given
    # A connection that is kept from other files may not be given another folder.
    if is_default and _setting(connection, "enable_external_access") == "True":
        connection.execute("SET temp_directory = $folder", {"folder": folder})


def _setting(connection: duckdb.DuckDBPyConnection, name: str) -> str:
    return str(connection.execute("SELECT current_setting($name)", {"name": name}).fetchall()[0][0])
