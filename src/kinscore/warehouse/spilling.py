"""Holding DuckDB to a share of this process's memory, with a private folder for what does not fit."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import duckdb

from kinscore.memory import free_memory

# The rest is for the rows that a query returns, which DuckDB does not count.
_SHARE = 0.5
# DuckDB cannot spill its way out of less than this for each thread.
_BYTES_PER_THREAD = 128 << 20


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
        hold_to_memory(connection, given)
        # Any other name was chosen by the user, or by a session that has the same database open.
        is_default = _setting(connection, "temp_directory").endswith(".tmp") and "temp_directory" not in given
        # A connection that is kept from other files may not be given another folder.
        if is_default and _setting(connection, "enable_external_access") == "True":
            connection.execute("SET temp_directory = $folder", {"folder": folder})
        yield


def _setting(connection: duckdb.DuckDBPyConnection, name: str) -> str:
    return str(connection.execute("SELECT current_setting($name)", {"name": name}).fetchall()[0][0])
