"""Results in a DuckDB file."""

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from kinscore.batched import Batched
from kinscore.warehouse.catalog import Catalog
from kinscore.warehouse.database import Database, check_writable
from kinscore.warehouse.dialect import Dialect
from kinscore.warehouse.names import split_table_name
from kinscore.warehouse.policy import Policy
from kinscore.warehouse.session import Session, statement
from kinscore.warehouse.sql_tables import SqlTables
from kinscore.warehouse.store import Store, Stored, Tables, Where


@dataclass(frozen=True)
class DuckDBStore(Store):
    database: Database
    table: str

    def __str__(self) -> str:
        return str(self.database)

    @contextmanager
    def open(self, *, write: bool) -> Iterator[Tables]:
        with self.database.open(read_only=not write) as session:
            session.run("BEGIN")
            yield _Tables(self, session)

    def check(self, schemas: Mapping[str, pa.Schema]) -> None:
        """DuckDB keeps its write-ahead log beside the file, so the folder must be writable too."""
        if self.database.path is not None:
            check_writable("output.database", Path(self.database.path))

    def definitions(self, schemas: Mapping[str, pa.Schema], policy: Policy) -> list[str]:
        return Dialect().definitions(split_table_name(self.table), schemas, policy)


class _Tables(SqlTables):
    dialect = Dialect()

    def __init__(self, store: DuckDBStore, session: Session) -> None:
        self._session, self._catalog = session, Catalog(session)
        key = store.database.key
        self._scores = (self._catalog.locate if key == "output" else self._catalog.find)(key, store.table)
        if key == "output" and self._catalog.file(self._scores) is None:
            raise store.database.refuse_memory()
        self.name, self.namespace = self._scores.name, (self._scores.catalog, self._scores.schema)
        self._described: dict[str, Stored] = {}

    def describe(self, table: str) -> Stored | None:
        found = self._catalog.beside(self._scores, table)
        if found.exists and table not in self._described:
            columns = self._session.run(statement("catalog/columns"), vars(found))
            required = [name for name, _, is_required in columns if is_required]
            types = {name: kind for name, kind, _ in columns}
            self._described[table] = Stored(str(found), types, required, found.is_view)
        return self._described.get(table)

    def place(self, table: str) -> Hashable:
        return os.path.realpath(self._catalog.file(self._scores) or ""), self._scores.schema.lower(), table.lower()

    def spelling(self, table: str) -> str:
        return table

    def query(self, sql: str, values: Sequence[Any]) -> pa.Table:
        return self._session.arrow(sql, _named(values))

    def read_in_parts(self, table: str, columns: Sequence[str], where: Where) -> Iterator[pa.Table]:
        sql, values = self.selection(table, columns, where)
        return (part.rename_columns(list(columns)) for part in self._session.batches(sql, _named(values)))

    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        return sum(count for (count,) in self._session.run(sql, _named(values)))

    def create(self, table: str, schema: pa.Schema) -> None:
        for sql in self.dialect.create_schema(self.namespace) + self.dialect.create_table(
            self.namespace, table, schema
        ):
            self._session.run(sql)
        self._described[table] = Stored(table, self.types(schema))

    def stage(self, table: str, rows: Batched, values: list[Any]) -> str:
        # A transaction keeps each view that it replaces. A table would stay with it, and a spent reader holds nothing.
        self._session.register("kinscore_rows", rows.reader())
        return "kinscore_rows"

    def commit(self) -> None:
        self._session.run("COMMIT")


def _named(values: Sequence[Any]) -> dict[str, Any]:
    return {f"p{number}": value for number, value in enumerate(values, 1)}
