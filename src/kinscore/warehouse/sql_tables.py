"""Reading and changing result tables by SQL, in one transaction."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from kinscore.batched import Batched
from kinscore.warehouse.dialect import Dialect
from kinscore.warehouse.session import statement
from kinscore.warehouse.store import Change, Removal, Stored, Tables, Where


class SqlTables(Tables):
    """``namespace`` is what qualifies the names of the scores and of the tables beside them."""

    dialect: Dialect
    namespace: Sequence[str]
    _described: dict[str, Stored]

    @abstractmethod
    def spelling(self, table: str) -> str:
        """Return a table's name as the database spells it, or will."""

    @abstractmethod
    def query(self, sql: str, values: Sequence[Any]) -> pa.Table: ...

    @abstractmethod
    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Return the number of rows that a statement changed."""

    @abstractmethod
    def create(self, table: str, schema: pa.Schema) -> None:
        """Create a table, which ``describe`` then finds, and its schema if that is missing."""

    @abstractmethod
    def stage(self, table: str, rows: Batched, values: list[Any]) -> str:
        """Return a clause to select rows from, which are meant for a table. It may add to its statement's values."""

    @abstractmethod
    def commit(self) -> None: ...

    def types(self, schema: pa.Schema) -> dict[str, str]:
        return self.dialect.types(schema)

    def read(self, table: str, columns: Sequence[str], where: Where) -> pa.Table:
        return self.query(*self.selection(table, columns, where)).rename_columns(list(columns))

    def selection(self, table: str, columns: Sequence[str], where: Where) -> tuple[str, list[Any]]:
        values: list[Any] = []
        selected = ", ".join(self.column(table, column) for column in columns)
        condition = self._condition(table, where, values)
        return statement("results/read", columns=selected, table=self.sql(table), condition=condition), values

    def apply(self, changes: Sequence[Change]) -> list[int]:
        for change in changes:
            if change.rows is not None and self.describe(change.table) is None:
                self.create(change.table, change.rows.schema)
        self.begin(changes)
        removed = [self.change(change) for change in changes]
        self.commit()
        return removed

    def add_text_column(self, table: str, name: str) -> None:
        kind, column = self.types(pa.schema({name: pa.string()}))[name], self.dialect.quote(self.dialect.fold(name))
        self.execute(statement("results/add_column", table=self.sql(table), column=column, type=kind))
        self._described.pop(table, None)

    def begin(self, changes: Sequence[Change]) -> None:
        """Start the transaction, unless opening the store did."""

    def change(self, change: Change) -> int:
        removed = sum(self._remove(change.table, removal) for removal in change.removals)
        for rows in self.portions(change.rows) if change.rows else ():
            self.insert(change.table, rows)
        return removed

    def portions(self, rows: Batched) -> Iterable[Batched]:
        """Split rows into what one statement takes."""
        return map(Batched.of, rows)

    def insert(self, table: str, rows: Batched) -> None:
        columns = ", ".join(self.column(table, name) for name in rows.schema.names)
        values, staged = ", ".join(map(self.dialect.quote, rows.schema.names)), self.stage(table, rows, [])
        self.execute(statement("results/insert", table=self.sql(table), columns=columns, values=values, rows=staged))

    def sql(self, table: str) -> str:
        return self.dialect.quote(*self.namespace, self.spelling(table))

    def stored(self, table: str) -> Stored:
        stored = self.describe(table)
        assert stored is not None
        return stored

    def column(self, table: str, name: str) -> str:
        return self.dialect.quote(self.stored(table).spelling(name) or name)

    def _remove(self, table: str, removal: Removal) -> int:
        if removal.keys is None:
            return self._delete(table, removal.where, None)
        return sum(self._delete(table, removal.where, keys) for keys in self.portions(removal.keys) if keys)

    def _delete(self, table: str, where: Where, keys: Batched | None) -> int:
        values: list[Any] = []
        condition = self._condition(table, where, values)
        if keys is not None:
            quote = self.dialect.quote
            same = (f"incoming.{quote(name)} = held.{self.column(table, name)}" for name in keys.schema.names)
            condition += (
                f" AND EXISTS (SELECT 1 FROM {self.stage(table, keys, values)} AS incoming WHERE {' AND '.join(same)})"
            )
        return self.execute(statement("results/delete", table=self.sql(table), condition=condition), values)

    def _condition(self, table: str, where: Where, values: list[Any]) -> str:
        terms = []
        for column, operator, value in where:
            if operator not in ("in", "not in"):
                terms.append(f"{self.column(table, column)} {operator} {self.dialect.parameter(values, value)}")
            elif value:
                listed = ", ".join(self.dialect.parameter(values, each) for each in value)
                terms.append(f"{self.column(table, column)} {operator.upper()} ({listed})")
            elif operator == "in":
                terms.append("1 = 0")
        return " AND ".join(terms) or "1 = 1"
