"""Every kind of store, empty, and a short way to write runs into one and read them back."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa

from kinscore.job import parse_job
from kinscore.loading import open_output
from kinscore.warehouse import Connection, RunRecord

DETAILS = pa.table({"statistic": ["moran"]}), pa.table({"term": ["rho"]}), pa.table({"metric": ["rmse"]})


def day(number):
    return datetime(2024, 12, 31, tzinfo=UTC) + timedelta(days=number)


def scores_of(*ids, **columns):
    return pa.table({"id": pa.array(ids, pa.int64()), "prediction": pa.repeat(0.5, len(ids))} | columns)


@dataclass(frozen=True)
class Place:
    """A job's ``output`` less its options, and the connections that it names."""

    output: dict
    connections: dict = field(default_factory=dict)

    def sink(self, job=None, **options):
        """``job`` has changes to the job, and ``options`` to its output."""
        base = {"name": "j", "nodes": "nodes.parquet", "relations": {}, "target": "y", "features": []}
        return open_output(
            parse_job(base | (job or {}) | {"output": self.output | options}, Path()), self.connections.get
        )


def write(sink, model_id, number=1, scores=None, status="published", side=None, details=DETAILS, revise=None, **fields):
    """Write a day's run. Its ``run_id`` is its model's name unless it is given."""
    fields = {"job": "j", "run_id": model_id, "as_of": day(number)} | fields
    scores = scores_of(1, 2) if scores is None else scores
    return sink.write(RunRecord(model_id=model_id, status=status, **fields), scores, *details, side, revise)


def rows(sink, columns=("id", "model_id"), side=""):
    """Return all the rows of the scores or of a side table such as ``_reasons``, sorted."""
    with sink.store.open(write=False) as tables:
        found = tables.read(tables.name + side, columns, [])
    return sorted(zip(*(column.to_pylist() for column in found), strict=True))


def runs(sink, job="j"):
    found = sink.records("runs", job, until=day(999)).to_pylist()
    return sorted(f"{row['model_id']} {row['status']}" for row in found)


def behind(connection, table="scores"):
    return Place({"conn_id": connection.conn_id, "table": table}, {connection.conn_id: connection})


def duckdb_file(folder):
    return Place({"database": str(folder / "out.duckdb"), "table": "scores"})


def sqlite_connection(folder):
    return Connection("lite", "adbc", extra={"dialect": "sqlite", "db_kwargs": {"uri": f"file:{folder}/out.sqlite"}})


def other_adbc_connection(folder):
    """DuckDB's own ADBC driver stands for one whose dialect kinscore does not know."""
    from adbc_driver_duckdb import driver_path

    driver = {"dialect": "other", "driver": driver_path(), "entrypoint": "duckdb_adbc_init"}
    return Connection("other", "adbc", extra=driver | {"db_kwargs": {"path": str(folder / "other.duckdb")}})


def iceberg_connection(folder, warehouse=None, **more):
    extra = {"type": "sql", "uri": f"sqlite:///{folder}/catalog.db", "warehouse": warehouse or f"file://{folder}/lake"}
    return Connection("catalog", "iceberg", extra=extra | more)


# Each takes pytest's ``getfixturevalue``. tests/warehouse/test_contract.py runs over all of them.
STORES = {
    "duckdb": lambda fixture: duckdb_file(fixture("tmp_path")),
    "postgres": lambda fixture: behind(fixture("postgres").connection()),
    "sqlite": lambda fixture: behind(sqlite_connection(fixture("tmp_path"))),
    "adbc": lambda fixture: behind(other_adbc_connection(fixture("tmp_path"))),
    "parquet": lambda fixture: Place({"path": str(fixture("tmp_path")), "table": "scores"}),
    "delta": lambda fixture: Place({"path": str(fixture("tmp_path")), "format": "delta", "table": "scores"}),
    "iceberg": lambda fixture: behind(iceberg_connection(fixture("tmp_path")), "ml.scores"),
}
