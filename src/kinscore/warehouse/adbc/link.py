"""An open ADBC connection, whose errors are sorted by whether a retry can help and hold no secret."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow as pa

from kinscore.batched import gathered
from kinscore.errors import DataError, JobError, TransientError
from kinscore.stopping import cancelled_by
from kinscore.warehouse.connection import Connection

# By SQLSTATE: the connection, a rollback, resources, a lock, an operator's action, the system, an internal fault.
_PASSING_STATES = ("08", "25P03", "40", "53", "55", "57", "58", "XX")
_DATA_STATES = ("21", "22", "23")
# Many errors have no SQLSTATE, and a refused login has the status of a dropped connection.
_PASSING_TEXT = re.compile(r"database is locked|disk is full|concurrent update|rate ?limit", re.IGNORECASE)
_LASTING_TEXT = re.compile(
    r"authentication failed|no password|pg_hba|not permitted to log in|permission denied|does not exist"
    r"|invalid (URI|connection option|integer value|\w+ value|percent)|missing \"=\"|server does not support SSL"
    r"|no such|syntax error|readonly|not a database|unable to open|constraint|(Parser|Binder|Catalog) Error",
    re.IGNORECASE,
)
_PASSING_STATUSES = ("IO", "TIMEOUT", "INTERNAL", "UNKNOWN", "CANCELLED")
# A driver encodes a whole batch before it sends any. With small ones the server works while it does.
_BATCH_ROWS = 4096


@dataclass(frozen=True)
class Link:
    """``key`` is the part of the job that names the connection, and ``client`` the driver manager's."""

    key: str
    connection: Connection
    client: Any
    statement_options: Mapping[str, str]

    def query(self, sql: str, values: Sequence[Any] = ()) -> pa.Table:
        with self._cursor() as cursor:
            cursor.adbc_statement.set_options(**self.statement_options)
            return cursor.execute(sql, list(values)).fetch_arrow_table()

    def spill(self, sql: str) -> pa.Table:
        """As ``query``, with a large result on the disk. A fault in mid-stream comes without its SQLSTATE."""
        with self._cursor() as cursor:
            cursor.adbc_statement.set_options(**self.statement_options)
            reader = cursor.execute(sql).fetch_record_batch()
            return gathered(reader.schema, map(pa.table, reader))

    def stream(self, sql: str, values: Sequence[Any]) -> Iterator[pa.Table]:
        """As ``query``, in the driver's own batches. Nothing else may use the connection until the last."""
        with self._cursor() as cursor:
            cursor.adbc_statement.set_options(**self.statement_options)
            yield from map(pa.table, cursor.execute(sql, list(values)).fetch_record_batch())

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self.query(sql, values)), strict=True))

    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Return the number of rows that a statement changed. A value may be an Arrow array of one."""
        with self._cursor() as cursor:
            statement = cursor.adbc_statement
            statement.set_sql_query(sql)
            if values:
                arrays = [value if isinstance(value, pa.Array) else pa.array([value]) for value in values]
                statement.bind(pa.record_batch(arrays, names=[str(at) for at in range(len(arrays))]))
            return max(int(statement.execute_update()), 0)

    def append(self, table: str, rows: pa.Table, **place: Any) -> None:
        """Load rows in bulk. Their types must be exactly the table's, as a driver may send their bytes unchecked."""
        with self._cursor() as cursor:
            cursor.adbc_ingest(table, rows.to_reader(_BATCH_ROWS), mode="append", **place)

    def begin(self) -> None:
        with self.errors():
            try:
                self.client.adbc_connection.set_autocommit(False)
            except self.client.NotSupportedError:
                raise JobError(
                    f"{self.key}: the driver of {self.connection} has no transactions, so a failure could leave half "
                    "a run. No rows were changed. Use a driver that has them, or write to Parquet, Delta or Iceberg."
                ) from None

    def commit(self) -> None:
        with self.errors():
            self.client.adbc_connection.commit()

    def errors(self) -> AbstractContextManager[None]:
        return _translated(self.key, self.connection)

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        with self.errors(), self.client.cursor() as cursor, cancelled_by(cursor.adbc_cancel):
            yield cursor


@contextmanager
def connect(key: str, connection: Connection, driver: str, options: Mapping[str, Any]) -> Iterator[Any]:
    """Open a connection that commits each statement. Closing it rolls back a transaction that is open."""
    # Postgres has its own extra, and its driver brings the manager along.
    extra = "postgres" if driver == "adbc_driver_postgresql" else "adbc"
    if not find_spec("adbc_driver_manager") or (extra == "postgres" and not find_spec(driver)):
        raise JobError(f"{key}.conn_id: {connection} needs a driver. Install kinscore[{extra}].")
    from adbc_driver_manager import Error, dbapi

    with _translated(key, connection):
        client = dbapi.connect(
            _library(driver),
            entrypoint=connection.setting("entrypoint"),
            db_kwargs=options,
            conn_kwargs=connection.setting("conn_kwargs"),
            autocommit=True,
        )
    try:
        with cancelled_by(client.adbc_cancel):
            yield client
    finally:
        # The fault that broke the connection is the one to report.
        with suppress(Error):
            client.close()


def _library(driver: str) -> str:
    """Return the library in a driver's Python package. The manager looks for any other by its name or path."""
    package = find_spec(driver) if driver.isidentifier() else None
    for folder in (package and package.submodule_search_locations) or ():
        if (library := Path(folder, f"lib{driver}.so")).is_file():
            return str(library)
    return driver


@contextmanager
def _translated(key: str, connection: Connection) -> Iterator[None]:
    from adbc_driver_manager import Error

    try:
        yield
    except (Error, pa.ArrowException, OSError) as error:
        # From these on, a driver quotes the statement that kinscore built around the user's.
        text = re.split(r"\nLINE \d|\s*Query was:", str(error))[0]
        cause = " ".join(re.sub(r"^[A-Z_]+: ", "", text).split())
        raise _kind(error, cause)(f"{key}: {connection}: {connection.masked(cause)}") from None


def _kind(error: Exception, cause: str) -> type[Exception]:
    state = getattr(error, "sqlstate", None) or ""
    status = getattr(getattr(error, "status_code", None), "name", "IO")
    if state.startswith(_PASSING_STATES) or _PASSING_TEXT.search(cause):
        return TransientError
    if state.startswith(_DATA_STATES) or status in ("INVALID_DATA", "INTEGRITY") or isinstance(error, pa.ArrowInvalid):
        return DataError
    if state.strip("\0") or _LASTING_TEXT.search(cause):
        return JobError
    # libpq reports a connection that is gone with no SQLSTATE, under any status.
    return TransientError if status in _PASSING_STATUSES or "connection" in cause else JobError
