"""Where tables are read from and written to. Servers start on loopback when they are first needed."""

import json
import os
import uuid
from functools import cached_property

import duckdb
import pyarrow.parquet as pq

from tests.support.postgres import Postgres, postgres_server
from tests.support.s3 import s3_server

SOURCES = ("parquet", "csv", "duckdb", "postgres", "sqlite", "delta", "iceberg", "s3")
OUTPUTS = ("duckdb", "postgres", "sqlite", "parquet", "delta", "iceberg", "s3", "s3_delta")


class Places:
    """Gives a job's keys for a place, and sets the variables that its ``conn_id`` needs."""

    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack

    def source(self, kind, name):
        files = {"parquet": f"{name}.parquet", "csv": f"{name}.csv", "delta": name}
        if kind in files:
            return {"path": str(self._folder / files[kind])}
        return {"path": f"{self._bucket}/{name}.parquet"} if kind == "s3" else self._table(kind, name)

    def output(self, kind):
        """Return a table that does not exist yet."""
        name = f"out_{uuid.uuid4().hex}"
        if kind in ("parquet", "delta", "s3", "s3_delta"):
            root = self._bucket if kind.startswith("s3") else self._folder
            return {"path": f"{root}/{name}", "table": "scores", "format": "delta" if "delta" in kind else "parquet"}
        return self._table(kind, name)

    def _table(self, kind, name):
        if kind == "duckdb":
            return {"database": str(self._folder / f"{name}.duckdb"), "table": name}
        conn_id = f"{kind}_{name}"
        os.environ[f"AIRFLOW_CONN_{conn_id.upper()}"] = json.dumps(self._connection(kind, name))
        return {"conn_id": conn_id, "table": f"ml.{name}" if kind == "iceberg" else name}

    def _connection(self, kind, name):
        if kind == "postgres":
            return self._postgres.fields()
        if kind == "sqlite":
            return {
                "conn_type": "adbc",
                "extra": {"dialect": kind, "db_kwargs": {"uri": f"file:{self._folder / name}"}},
            }
        catalog = {"uri": f"sqlite:///{self._folder / name}.catalog", "warehouse": f"file://{self._folder / name}.lake"}
        return {"conn_type": "iceberg", "extra": {"type": "sql", **catalog}}

    @cached_property
    def _postgres(self):
        return self._stack.enter_context(postgres_server(durable=True))

    @cached_property
    def _bucket(self):
        return self._stack.enter_context(s3_server()).bucket()


def copy(file, kind, source):
    """Put a Parquet file's rows where a source reads them, with that place's own client."""
    rows = pq.read_table(file)
    rows = rows.drop_columns([name for name in ["tags"] if name in rows.column_names])
    connection = json.loads(os.environ.get(f"AIRFLOW_CONN_{source.get('conn_id', '').upper()}", "{}"))
    match kind:
        case "csv":
            duckdb.from_arrow(rows).write_csv(source["path"])
        case "duckdb":
            with duckdb.connect(source["database"]) as database:
                database.from_arrow(rows).create(source["table"])
        case "postgres" | "sqlite":
            _ingest(rows, connection, source["table"])
        case "delta":
            from deltalake import write_deltalake

            write_deltalake(source["path"], rows)
        case "iceberg":
            from pyiceberg.catalog import load_catalog

            catalog = load_catalog(source["conn_id"], **connection["extra"])
            catalog.create_namespace("ml")
            catalog.create_table(source["table"], rows.schema).append(rows)
        case "s3":
            from s3fs import S3FileSystem

            S3FileSystem().put_file(str(file), source["path"])


def _ingest(rows, connection, table):
    import adbc_driver_postgresql.dbapi as postgres
    import adbc_driver_sqlite.dbapi as sqlite

    if connection["conn_type"] == "postgres":
        client = postgres.connect(Postgres(connection["port"], None, None).uri())
    else:
        client = sqlite.connect(connection["extra"]["db_kwargs"]["uri"])
    with client, client.cursor() as cursor:
        cursor.adbc_ingest(table, rows)
        client.commit()
