"""Opens the sources and the output that a job names."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime

from kinscore.errors import JobError
from kinscore.job import Job, Output, Source
from kinscore.loading.lakes import iceberg_store, lake_output, read_iceberg
from kinscore.warehouse import Connections
from kinscore.warehouse.adbc import CONNECTION_TYPES, AdbcStore, read_remote
from kinscore.warehouse.connection import Connection, resolve
from kinscore.warehouse.csv.options import CsvFormat
from kinscore.warehouse.csv.reader import Uses
from kinscore.warehouse.database import Database
from kinscore.warehouse.duckdb_store import DuckDBStore
from kinscore.warehouse.files import read_files
from kinscore.warehouse.policy import Policy
from kinscore.warehouse.sink import Sink
from kinscore.warehouse.source import Reader, read_arrow, read_query, read_table
from kinscore.warehouse.store import Store

# ``open_source``, for one run.
Opener = Callable[[str, Source, Uses], AbstractContextManager[Reader]]


def open_source(
    key: str,
    source: Source,
    uses: Uses | None,
    as_of: datetime,
    connections: Connections | None,
    *,
    spills: bool = False,
) -> AbstractContextManager[Reader]:
    """Open a source. ``uses`` has the columns that will be read, or is None for all of them.

    :param spills: what is fetched from another database waits on the disk, if it is large.
    """
    if source.in_memory:
        return read_arrow(key, source.table, as_of)
    if source.path is not None:
        form = CsvFormat(**source.csv.model_dump()) if source.csv else None
        return read_files(key, source.path, as_of, form, uses, _connection(key, source, connections))
    if (connection := _connection(key, source, connections)) and connection.conn_type == "iceberg":
        return read_iceberg(key, source, connection, as_of)
    if connection and connection.conn_type in CONNECTION_TYPES:
        return read_remote(
            key,
            connection,
            source.table,
            source.sql,
            as_of,
            lambda name: not uses or bool(uses.of(name)),
            spills=spills,
        )
    if source.sql is not None:
        return read_query(_database(key, source, connection), source.sql, as_of)
    return read_table(_database(key, source, connection), source.table, as_of)


def open_output(job: Job, connections: Connections | None = None) -> Sink:
    """Return the job's sink. It holds its store only during each of its calls."""
    tables = {key: source for key, source in job.sources().items() if isinstance(source.table, str)}
    sources = {key: _store(key, source, connections) for key, source in tables.items()}
    policy = Policy(job.output.mode, job.key_columns, job.output.retention, job.segment_columns)
    connection = _connection("output", job.output, connections)
    return Sink(lake_output(job, connection) or _store("output", job.output, connections), sources, policy)


def _store(key: str, place: Source | Output, connections: Connections | None) -> Store:
    if (connection := _connection(key, place, connections)) and connection.conn_type == "iceberg":
        return iceberg_store(key, connection, place.table)
    if connection and connection.conn_type in CONNECTION_TYPES:
        return AdbcStore(key, connection, place.table)
    return DuckDBStore(_database(key, place, connection), place.table)


def _connection(key: str, place: Source | Output, connections: Connections | None) -> Connection | None:
    return None if place.conn_id is None else resolve(key, place.conn_id, connections)


def _database(key: str, place: Source | Output, connection: Connection | None) -> Database:
    if connection and connection.conn_type != "duckdb":
        raise JobError(
            f"{key}.conn_id: {connection} is of type {connection.conn_type}. A table needs duckdb, postgres, iceberg, "
            "or adbc for any other database, such as SQLite, Snowflake or BigQuery."
        )
    return Database(key, place.database, connection)
