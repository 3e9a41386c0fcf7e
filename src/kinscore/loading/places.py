"""Opens the sources and the output that a job names."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime

from kinscore.job import Job, Output, Source
from kinscore.warehouse import Connections
from kinscore.warehouse.database import Database
from kinscore.warehouse.sink import DuckDBSink
from kinscore.warehouse.source import Reader, read_arrow, read_parquet, read_query, read_table

# ``open_source``, for one run.
Opener = Callable[[str, Source], AbstractContextManager[Reader]]


def open_source(
    key: str, source: Source, as_of: datetime, connections: Connections | None
) -> AbstractContextManager[Reader]:
    if source.in_memory:
        return read_arrow(key, source.table, as_of)
    if source.path is not None:
        return read_parquet(key, source.path, as_of)
    if source.sql is not None:
        return read_query(_database(key, source, connections), source.sql, as_of)
    return read_table(_database(key, source, connections), source.table, as_of)


def open_output(job: Job, connections: Connections | None = None) -> DuckDBSink:
    """Return the job's sink. It holds the database only during each of its calls."""
    sources = job.sources()
    tables = [(_database(key, source, connections), source.table) for key, source in sources.items() if source.table]
    return DuckDBSink(_database("output", job.output, connections), job.output.table, tables)


def _database(key: str, place: Source | Output, connections: Connections | None) -> Database:
    return Database(key, place.database, place.conn_id, connections)
