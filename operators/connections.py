"""Airflow connections, opened through the DuckDB provider's hook."""

from typing import TYPE_CHECKING

from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from kinscore.errors import JobError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FORM = '{"conn_type": "duckdb", "host": "/path/to/warehouse.duckdb"}'


def connect(conn_id: str, read_only: bool) -> "DuckDBPyConnection":
    """Open a DuckDB connection, refusing the cases in which the hook falls back to an empty database in memory."""
    from airflow.providers.duckdb.hooks.duckdb import DuckDBHook

    try:
        conn_type = BaseHook.get_connection(conn_id).conn_type
    except AirflowNotFoundException:
        raise JobError(f'conn_id: Airflow has no connection "{conn_id}". Add it as {_FORM}.') from None
    if conn_type != "duckdb":
        raise JobError(f'conn_id: "{conn_id}" is a {conn_type} connection, and only duckdb ones are supported.')
    # None leaves a connection that is marked read-only as it is.
    hook = DuckDBHook(duckdb_conn_id=conn_id, read_only=read_only or None)
    if hook.get_database().startswith(":memory:"):
        raise JobError(
            f'conn_id: "{conn_id}" opens an in-memory database, which is gone when its task ends. '
            f"A URI such as duckdb:///path does that too. Give the file as the host: {_FORM}."
        )
    return hook.get_conn()
