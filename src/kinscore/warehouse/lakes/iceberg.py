"""Iceberg tables in a catalog, through PyIceberg."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pyarrow as pa
from pyiceberg import exceptions, expressions
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.table import Table
from pyiceberg.types import StringType

from kinscore.batched import Batched
from kinscore.errors import JobError
from kinscore.warehouse.connection import Connection
from kinscore.warehouse.lakes.faults import lake_faults
from kinscore.warehouse.lakes.s3 import Access
from kinscore.warehouse.lakes.tables import LoggedTables, spelt
from kinscore.warehouse.lakes.types import stored_schema
from kinscore.warehouse.names import split_table_name, suggest
from kinscore.warehouse.store import ConflictError, Store, Tables, Where

# Every commit reads and writes the whole list of snapshots, so the tables that kinscore creates keep it short.
_SNAPSHOTS = "kinscore.snapshots-to-keep"
_PROPERTIES = {
    _SNAPSHOTS: "30",
    "commit.manifest-merge.enabled": "true",
    "commit.manifest.min-count-to-merge": "8",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "10",
    # The manifests then hold no id, as the least or the greatest of a file.
    "write.metadata.metrics.default": "counts",
    **{f"write.metadata.metrics.column.{name}": "full" for name in ("job", "as_of", "format_version")},
}
_OPERATORS: dict[str, Any] = {
    "=": expressions.EqualTo,
    "<": expressions.LessThan,
    "<=": expressions.LessThanOrEqual,
    ">": expressions.GreaterThan,
    ">=": expressions.GreaterThanOrEqual,
    "in": expressions.In,
    "not in": expressions.NotIn,
}
_CONFLICTS = exceptions.CommitFailedException, exceptions.ValidationException, exceptions.TableAlreadyExistsError


class Iceberg:
    """One snapshot of a table, however long it is read for."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.schema = schema_to_pyarrow(table.schema(), include_field_ids=False)

    def scan(self, columns: Sequence[str], scopes: Sequence[Where] = ([],)) -> Iterator[pa.Table]:
        for batch in self.table.scan(_predicate(scopes), tuple(columns)).to_arrow_batch_reader():
            yield pa.Table.from_batches([batch]).select(columns)


@dataclass(frozen=True)
class IcebergStore(Store):
    """``key`` is the part of the job that names it; ``history`` is whether the scores of every ``as_of`` are kept."""

    key: str
    connection: Connection
    table: str
    history: bool = True

    def __str__(self) -> str:
        return f"the catalog of {self.connection}"

    @contextmanager
    def open(self, *, write: bool) -> Iterator[Tables]:
        with self._tables() as tables:
            yield tables

    def check(self, schemas: Mapping[str, pa.Schema]) -> None:
        for schema in schemas.values():
            stored_schema("Iceberg", schema)

    def source(self) -> Iceberg:
        with self._tables() as tables:
            if found := tables.find(tables.name):
                return found
            raise JobError(
                f'{self.key}.table: {self} has no table "{self.table}". {suggest(tables.name, tables.names)}'
            )

    @contextmanager
    def _tables(self) -> Iterator["_Tables"]:
        with lake_faults(f"{self.key}: {self}", self.connection):
            *namespace, name = split_table_name(self.table)
            if not namespace or any("." in part for part in (*namespace, name)):
                raise JobError(f"{self.key}.table: write an Iceberg table as namespace.table, with no dots in either.")
            with _catalog(self.connection) as catalog:
                yield _Tables(catalog, tuple(namespace), name, self.history)


def _catalog(connection: Connection) -> Catalog:
    """Read a connection as Airflow's Iceberg provider does, so that both open the same catalog."""
    properties = {"type": "rest"} | Access.of().for_iceberg() | dict(connection.extra)
    if connection.host:
        properties["uri"] = connection.host.rstrip("/")
    if properties["type"] == "rest" and connection.login and connection.password:
        properties["credential"] = f"{connection.login}:{connection.password}"
    return load_catalog(connection.conn_id, **properties)


class _Tables(LoggedTables):
    form = "Iceberg"

    def __init__(self, catalog: Catalog, namespace: tuple[str, ...], name: str, history: bool) -> None:
        self._catalog, self._namespace, self.history = catalog, namespace, history
        self._opened: dict[str, Iceberg] = {}
        self.names: list[str] = []
        with suppress(exceptions.NoSuchNamespaceError):
            self.names = [identifier[-1] for identifier in catalog.list_tables(namespace)]
        self.name = spelt(name, self.names)

    def find(self, table: str) -> Iceberg | None:
        if table not in self._opened and spelt(table, self.names) in self.names:
            self._opened[table] = Iceberg(self._catalog.load_table(self._identifier(table)))
        return self._opened.get(table)

    def schema(self, table: str) -> pa.Schema | None:
        found = self.find(table)
        return found.schema if found else None

    def label(self, table: str) -> str:
        return ".".join(self._identifier(table))

    def place(self, table: str) -> Hashable:
        found = self.find(table)
        return found.table.metadata.table_uuid if found else self.label(table)

    def scan(self, table: str, columns: Sequence[str], scopes: Sequence[Where]) -> Iterator[pa.Table]:
        return self._opened[table].scan(columns, scopes)

    def create(self, table: str, rows: Batched) -> None:
        if not self._catalog.namespace_exists(self._namespace):
            try:
                self._catalog.create_namespace(self._namespace)
            except Exception:
                # Each catalog has its own error for a rival that was first.
                if not self._catalog.namespace_exists(self._namespace):
                    raise
        identifier = self._identifier(table)
        with (
            self._committing(table),
            self._catalog.create_table_transaction(identifier, rows.schema, properties=_PROPERTIES) as transaction,
        ):
            if rows:
                transaction.append(rows.reader())

    def add_text_column(self, table: str, name: str) -> None:
        with self._committing(table), self._opened.pop(table).table.update_schema() as update:
            update.add_column(name, StringType())

    def overwrite(self, table: str, scopes: Sequence[Where], rows: Batched) -> None:
        held = self._opened[table].table
        with self._committing(table), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Delete operation did not match")
            # PyIceberg streams only into a table without partitions.
            held.overwrite(
                rows.reader() if rows and held.spec().is_unpartitioned() else rows.whole(), _predicate(scopes)
            )
            keep = int(held.properties.get(_SNAPSHOTS, 0))
            snapshots = sorted(held.snapshots(), key=lambda each: each.sequence_number or 0)
            if 0 < 2 * keep < len(snapshots):
                named = {reference.snapshot_id for reference in held.refs().values()}
                old = [each.snapshot_id for each in snapshots[:-keep] if each.snapshot_id not in named]
                held.maintenance.expire_snapshots().by_ids(old).commit()

    @contextmanager
    def _committing(self, table: str) -> Iterator[None]:
        try:
            yield
        except _CONFLICTS:
            raise ConflictError(self.label(table)) from None

    def _identifier(self, table: str) -> tuple[str, ...]:
        return *self._namespace, spelt(table, self.names)


def _predicate(scopes: Sequence[Where]) -> expressions.BooleanExpression:
    found: expressions.BooleanExpression = expressions.AlwaysFalse()
    for where in scopes:
        terms: list[Any] = [_OPERATORS[operator](column, value) for column, operator, value in where]
        found = expressions.Or(found, reduce(expressions.And, [expressions.AlwaysTrue(), *terms]))
    return found
