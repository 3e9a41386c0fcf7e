"""An open DuckDB connection that runs the statements in ``kinscore.sql``."""

import math
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import duckdb
import pyarrow as pa

from kinscore.stopping import cancelled_by
from kinscore.warehouse.faults import through_arrow, translated
from kinscore.warehouse.spilling import hold_to_memory, spilling

NO_DOWNLOADS: dict[str, Any] = {"autoinstall_known_extensions": False, "allow_community_extensions": False}
# Larger work gets a database of its own, whose memory is given back when it closes.
_SMALL = 16 << 20
STREAM_ROWS = 1 << 17


def statement(name: str, /, **clauses: str) -> str:
    """Return a statement with its braces filled in. Names among the clauses must be quoted already."""
    return _template(name).format(**clauses)


@cache
def _template(name: str) -> str:
    return files("kinscore.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Session:
    connection: duckdb.DuckDBPyConnection

    def arrow(self, sql: str, values: Mapping[str, Any] | None = None) -> pa.Table:
        return _with_booleans(self.connection.sql(sql, params=self._used(sql, values)).to_arrow_table())

    def batches(self, sql: str, values: Mapping[str, Any] | None = None) -> Iterator[pa.Table]:
        """Yield a query's rows as DuckDB makes them. No rows come as one empty table."""
        query = self.connection.sql(sql, params=self._used(sql, values))
        with through_arrow(), query.to_arrow_reader(STREAM_ROWS) as reader:
            tables = (pa.table(batch) for batch in reader)
            yield _with_booleans(next(tables, pa.Table.from_batches([], reader.schema)))
            yield from map(_with_booleans, tables)

    def run(self, sql: str, values: Mapping[str, Any] | None = None) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, self._used(sql, values)).fetchall()

    def describe(self, sql: str, values: Mapping[str, Any] | None = None) -> dict[str, str]:
        """Return the SQL type of each column of a query, without running it."""
        return {name: kind for name, kind, *_ in self.run(f"DESCRIBE {sql}", values)}

    def register(self, name: str, table: pa.Table | pa.RecordBatchReader) -> None:
        """Show an Arrow table to this connection alone, in place of any that had the name."""
        self.connection.register(name, table)

    def _used(self, sql: str, values: Mapping[str, Any] | None) -> dict[str, Any]:
        """Return the values that the statement uses. DuckDB refuses any others."""
        (parsed,) = self.connection.extract_statements(sql)
        used = {name.lower() for name in parsed.named_parameters}
        return {name: value for name, value in (values or {}).items() if name in used}


def _with_booleans(table: pa.Table) -> pa.Table:
    """The price of exact UUIDs is that DuckDB sends booleans as bytes."""
    for index, field in enumerate(table.schema):
        if field.type == pa.bool8():
            table = table.set_column(index, field.name, table[index].cast(pa.int8()).cast(pa.bool_()))
    return table


@contextmanager
def session_on(
    connection: duckdb.DuckDBPyConnection, key: str, given: Collection[str] = (), *, spills: bool = True
) -> Iterator[Session]:
    """Set a connection up, and close it whatever happens. That rolls back an open transaction and frees the file.

    :param given: the names of the settings that the user has made.
    """
    with translated(key), spilling(connection, given) if spills else connection, cancelled_by(connection.interrupt):
        connection.execute(statement("session"))
        yield Session(connection)


@contextmanager
def scratch(key: str, size: float = math.inf) -> Iterator[Session]:
    """Open a database in memory. Starting one takes longer than a small query, so small work shares one.

    :param size: the bytes that will be read, if the work creates no table and registers no file system.
    """
    try:
        with translated(key):
            shared = _shared() if size <= _SMALL else None
            connection = duckdb.connect(config=NO_DOWNLOADS) if shared is None else shared.cursor()
        with session_on(connection, key, spills=shared is None) as session:
            yield session
    except BaseException:
        # Some of DuckDB's errors leave a database unusable.
        _shared.cache_clear()
        raise


@cache
def _shared() -> duckdb.DuckDBPyConnection:
    # A file may be rewritten within the resolution of its time stamp.
    connection = duckdb.connect(config=NO_DOWNLOADS | {"enable_external_file_cache": False, "temp_directory": ""})
    hold_to_memory(connection)
    return connection


# Its threads would not survive.
os.register_at_fork(before=_shared.cache_clear)


@lru_cache(maxsize=64)
def _sql_types(schema: pa.Schema) -> dict[str, str]:
    with scratch("output", 0) as session:
        session.register("kinscore_rows", pa.Table.from_batches([], schema))
        return session.describe("kinscore_rows")


def sql_types(schema: pa.Schema) -> dict[str, str]:
    """Return DuckDB's type for each column."""
    return dict(_sql_types(schema.remove_metadata())) if schema.names else {}
