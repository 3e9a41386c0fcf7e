"""Results in a database that is reached through ADBC."""

import re
import secrets
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from kinscore.batched import Batched
from kinscore.errors import JobError
from kinscore.warehouse import column_types
from kinscore.warehouse.adbc.backend import Backend
from kinscore.warehouse.adbc.choice import backend_of
from kinscore.warehouse.adbc.conversion import converted, simplified
from kinscore.warehouse.adbc.link import Link
from kinscore.warehouse.adbc.postgres import Postgres, without_opaque_numbers
from kinscore.warehouse.connection import Connection
from kinscore.warehouse.layout import table_name
from kinscore.warehouse.names import split_table_name, table_parts
from kinscore.warehouse.policy import Policy
from kinscore.warehouse.session import STREAM_ROWS, statement
from kinscore.warehouse.sql_tables import SqlTables
from kinscore.warehouse.store import Change, ConflictError, Store, Stored, Where

_RUNS = table_name("", "runs")


@dataclass(frozen=True)
class AdbcStore(Store):
    """``key`` is the part of the job that names the table."""

    key: str
    connection: Connection
    table: str

    def __str__(self) -> str:
        return f"the database of {self.connection}"

    @contextmanager
    def open(self, *, write: bool) -> Iterator["AdbcTables"]:
        backend, parts = backend_of(self.key, self.connection), table_parts(self.key, self.table)
        with backend.open(self.key, self.connection, write=write, table=parts[-1]) as link:
            kind = _PostgresTables if isinstance(backend, Postgres) else AdbcTables
            yield kind(backend, link, parts, write)

    def definitions(self, schemas: Mapping[str, pa.Schema], policy: Policy) -> list[str]:
        backend, parts = backend_of(self.key, self.connection), split_table_name(self.table)
        return backend.definitions([backend.fold(part) for part in parts], schemas, policy)


class AdbcTables(SqlTables):
    """Rows are loaded into staging tables, and reach their own by INSERT … SELECT, which checks their types."""

    dialect: Backend

    def __init__(self, backend: Backend, link: Link, parts: Sequence[str], write: bool) -> None:
        self.dialect, self.link, self.namespace = backend, link, backend.namespace(link, parts)
        self._list()
        self.name = self.spelling(parts[-1])
        self._stages: dict[int, str] = {}
        self._seen = self._last_run() if write and not backend.locks else None

    def spelling(self, table: str) -> str:
        return self.dialect.spelt(self.link.key, table, self.is_view)

    def describe(self, table: str) -> Stored | None:
        if table.lower() not in map(str.lower, self.is_view):
            return None
        if (own := self.spelling(table)) not in self._described:
            columns = self.dialect.columns(self.link, self.namespace, own)
            types = {name: kind for name, kind, _ in columns}
            required = [name for name, _, is_required in columns if is_required]
            self._described[own] = Stored(".".join([*self.namespace, own]), types, required, self.is_view[own])
        return self._described[own]

    def place(self, table: str) -> Hashable:
        return self.dialect.server(self.link), *self.namespace, self.spelling(table)

    def holds(self, stored: str, wanted: str) -> bool:
        own, needed = self.dialect.meaning(stored), self.dialect.meaning(wanted)
        return own is not None and needed is not None and column_types.holds(own, needed)

    def read(self, table: str, columns: Sequence[str], where: Where) -> pa.Table:
        return self._received(table, super().read(table, columns, where))

    def read_in_parts(self, table: str, columns: Sequence[str], where: Where) -> Iterator[pa.Table]:
        for part in self._stream(*self.selection(table, columns, where)):
            yield self._received(table, part.rename_columns(list(columns)))

    def _stream(self, sql: str, values: Sequence[Any]) -> Iterator[pa.Table]:
        return self.link.stream(sql, values)

    def _received(self, table: str, rows: pa.Table) -> pa.Table:
        meanings = {name: self.dialect.meaning(self._type(table, name)) for name in rows.column_names}
        if table == _RUNS and "reasons" in meanings:
            meanings["reasons"] = "VARCHAR[]"
        wanted = {name: "VARCHAR" if kind == "JSON" else kind for name, kind in meanings.items() if kind}
        return converted(self.link.key, without_opaque_numbers(rows), wanted)

    def query(self, sql: str, values: Sequence[Any]) -> pa.Table:
        return self.link.query(sql, values)

    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        return self.link.execute(sql, values)

    def create(self, table: str, schema: pa.Schema) -> None:
        statements = [] if self._has_schema else self.dialect.create_schema(self.namespace)
        for sql in statements + self.dialect.create_table(self.namespace, self.spelling(table), schema):
            self.execute(sql)
        self._list()

    def begin(self, changes: Sequence[Change]) -> None:
        if not self.dialect.locks:
            for change in changes:
                for rows in filter(None, [change.rows, *(removal.keys for removal in change.removals)]):
                    self.stage(change.table, rows, [])
            self.link.begin()

    def portions(self, rows: Batched) -> Iterable[Batched]:
        """A staging table takes them all."""
        return [rows]

    def stage(self, table: str, rows: Batched, values: list[Any]) -> str:
        if id(rows) not in self._stages:
            name = self.dialect.fold(f"kinscore_stage_{secrets.token_hex(8)}")
            columns = ", ".join(f"{self.dialect.quote(own)} {self._type(table, own)}" for own in rows.schema.names)
            self._stages[id(rows)], place = self.dialect.create_stage(self.link, self.namespace, name, columns)
            for batch in rows:
                self.link.append(name, self._carried(table, batch), **place)
        return self._stages[id(rows)]

    def change(self, change: Change) -> int:
        """Where no lock kept other writers out, make sure that none has come between the plan and its end."""
        if change.table == _RUNS and not self.dialect.locks and self._last_run() != self._seen:
            raise ConflictError(self.name)
        return super().change(change)

    def commit(self) -> None:
        self.link.commit()
        self.dialect.drop_stages(self.link, list(self._stages.values()))

    def _list(self) -> None:
        found = self.dialect.tables(self.link, self.namespace)
        self._has_schema, self.is_view = found is not None, found or {}
        self._described: dict[str, Stored] = {}

    def _type(self, table: str, column: str) -> str:
        stored = self.stored(table)
        return stored.types[stored.spelling(column) or column]

    def _carried(self, table: str, rows: pa.Table) -> pa.Table:
        """Return rows as the driver takes them for these columns, which the sink has found to hold them."""
        meanings = {name: self.dialect.meaning(self._type(table, name)) or "VARCHAR" for name in rows.column_names}
        carriers = {name: self.dialect.carrier(kind) for name, kind in meanings.items()}
        return simplified(converted(self.link.key, rows, carriers))

    def _last_run(self) -> Any:
        stored = self.describe(_RUNS)
        if stored is None or not (stored.spelling("recorded_at") and stored.spelling("output_table")):
            return None
        latest, own = f"max({self.column(_RUNS, 'recorded_at')})", f"lower({self.column(_RUNS, 'output_table')}) = ?"
        sql = statement("results/read", columns=latest, table=self.sql(_RUNS), condition=own)
        return self.link.rows(sql, [self.name.lower()])[0][0]


class _PostgresTables(AdbcTables):
    """Rows go in by COPY, cast to exactly their columns' types. Keys are bound as arrays, so nothing is created."""

    dialect: Postgres

    def check_rights(self, table: str) -> None:
        own = self.spelling(table)
        if missing := self.link.rows(statement("postgres/missing_rights"), [*self.namespace, own]):
            raise JobError(
                f'output: to write "{self.namespace[0]}.{own}", the role of {self.link.connection} lacks '
                f"{', '.join(right for (right,) in missing)}. Grant that. Tables that an owner has made with the "
                "statements from `kinscore check` need only SELECT, INSERT and DELETE."
            )

    def _stream(self, sql: str, values: Sequence[Any]) -> Iterator[pa.Table]:
        """The driver takes in the whole result of a query that has parameters, so the server holds it instead."""
        self.execute(f"DECLARE kinscore_parts NO SCROLL CURSOR FOR {sql}", values)
        link = replace(self.link, statement_options={"adbc.postgresql.use_copy": "false"})
        while part := link.query(f"FETCH {STREAM_ROWS} FROM kinscore_parts"):
            yield part
        self.execute("CLOSE kinscore_parts")

    def create(self, table: str, schema: pa.Schema) -> None:
        """The records and the schema are shared with the writers of other tables, one of whom may be first."""
        self.dialect.lock(self.link, "create")
        self._list()
        if self.describe(table) is None:
            super().create(table, schema)

    def portions(self, rows: Batched) -> Iterable[Batched]:
        return SqlTables.portions(self, rows)

    def insert(self, table: str, rows: Batched) -> None:
        stored, carried = self.stored(table), self._carried(table, rows.whole())
        columns = [self.dialect.for_copy(own, self._type(table, name)) for name, own in _named(carried)]
        names = [stored.spelling(name) for name in carried.column_names]
        self.link.append(self.spelling(table), pa.table(columns, names), db_schema_name=self.namespace[0])

    def stage(self, table: str, rows: Batched, values: list[Any]) -> str:
        arrays, texts = [], converted(self.link.key, rows.whole(), dict.fromkeys(rows.schema.names, "VARCHAR"))
        for name, text in _named(simplified(texts)):
            bound = self.dialect.parameter(values, pa.ListArray.from_arrays([0, len(text)], text.combine_chunks()))
            # A cast to a type with a length would cut longer text off.
            kind = re.sub(r"\(.*\)", "", self._type(table, name))
            arrays.append(f"unnest({bound}::text[])::{kind} AS {self.dialect.quote(name)}")
        return f"(SELECT {', '.join(arrays)})"


def _named(rows: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    return zip(rows.column_names, rows.columns, strict=True)
