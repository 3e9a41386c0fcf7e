"""Every kind of source as one thing: a clause to select from, on an open session."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import pyarrow as pa

from kinscore.caching import cached_property
from kinscore.errors import DataError, JobError
from kinscore.warehouse import user_sql
from kinscore.warehouse.catalog import Catalog
from kinscore.warehouse.column_types import Kind, kind_of
from kinscore.warehouse.database import Database
from kinscore.warehouse.faults import translated
from kinscore.warehouse.names import quote, suggest
from kinscore.warehouse.session import Session, scratch, statement


@dataclass(frozen=True)
class Column:
    """A source's column, spelt as the source spells it. ``key`` is the part of the job that names it."""

    key: str
    name: str
    type: str

    @property
    def sql(self) -> str:
        return quote(self.name)

    @property
    def kind(self) -> Kind:
        return kind_of(self.type)

    def __str__(self) -> str:
        return f'{self.key}: column "{self.name}"'


@dataclass(frozen=True)
class Reader:
    """An open source. ``is_query`` says that counting its rows would cost as much as reading them."""

    key: str
    session: Session
    clause: str
    values: dict[str, Any]
    is_query: bool = False
    # Columns that the source has but that were not fetched, for the sake of suggestions.
    unread: Sequence[str] = ()

    @cached_property
    def types(self) -> dict[str, str]:
        return self.session.describe(f"FROM {self.clause}", self.values)

    def column(self, key: str, name: str) -> Column:
        """Find a column, in any letter case."""
        found = name if name in self.types else next((own for own in self.types if own.lower() == name.lower()), None)
        if found is None:
            owner = f"the {self.key} have" if self.key in ("nodes", "edges") else "its source has"
            raise JobError(f'{key}: {owner} no column "{name}". {suggest(name, [*self.types, *self.unread])}')
        return Column(key, found, self.types[found])

    def condition(self, key: str, sql: str) -> str:
        """Check a job's condition on the rows, and return an expression that is false where it is NULL."""
        expression = user_sql.condition(self.session, key, sql)
        with translated(key):
            types = self.session.describe(f"SELECT {expression} FROM {self.clause}", self.values)
        if list(types.values()) != ["BOOLEAN"]:
            raise JobError(f"{key}: must be true or false for each row, but it is {', '.join(types.values())}.")
        return f"coalesce({expression}, false)"

    def bind(self, value: Any) -> str:
        """Return a parameter that stands for a value in this source's statements."""
        name = f"kinscore_{len(self.values)}"
        self.values[name] = value
        return f"${name}"

    def narrowed(self, condition: str, replacements: Mapping[str, str] | None = None) -> "Reader":
        """Return the rows that meet a condition. ``replacements`` gives new expressions for some quoted columns."""
        changes = ", ".join(f"{sql} AS {name}" for name, sql in (replacements or {}).items())
        columns = f"* REPLACE ({changes})" if changes else "*"
        return replace(self, clause=f"(SELECT {columns} FROM {self.clause} WHERE {condition})", is_query=True)

    def fetch(self, name: str, /, **clauses: str) -> pa.Table:
        """Run one of the loading statements on this source."""
        return self.session.arrow(statement(f"loading/{name}", source=self.clause, **clauses), self.values)

    def stream(self, name: str, sort: str | None = None, /, **clauses: str) -> Iterator[pa.Table]:
        """As ``fetch``, some rows at a time, and sorted by a column if one is named."""
        sql = statement(f"loading/{name}", source=self.clause, **clauses)
        return self.session.batches(f"FROM (\n{sql}\n) ORDER BY {sort}" if sort else sql, self.values)


@contextmanager
def read_table(database: Database, name: str, as_of: datetime) -> Iterator[Reader]:
    with database.open(read_only=True) as session:
        table = Catalog(session).find(database.key, name)
        yield Reader(database.key, session, table.sql, {"as_of": as_of}, table.is_view)


@contextmanager
def read_query(database: Database, sql: str, as_of: datetime) -> Iterator[Reader]:
    with database.open(read_only=True) as session:
        clause = user_sql.subquery(session, f"{database.key}.sql", sql)
        yield Reader(database.key, session, clause, {"as_of": as_of}, True)


def as_arrow(key: str, exporter: Any) -> pa.Table:
    """Return an exporter's rows as a table, since a stream can be read only once."""
    try:
        table = pa.table(exporter)
    except (pa.ArrowException, TypeError) as error:
        raise DataError(f"{key}: this {type(exporter).__name__} does not convert to an Arrow table: {error}") from None
    if len({name.lower() for name in table.column_names}) < table.num_columns:
        raise DataError(
            f"{key}: some columns have the same name, or names that differ only in letter case. Rename them."
        )
    return table


@contextmanager
def read_arrow(key: str, exporter: Any, as_of: datetime, unread: Sequence[str] = ()) -> Iterator[Reader]:
    table = as_arrow(key, exporter)
    with scratch(key, table.nbytes) as session:
        session.register("kinscore_source", table)
        yield Reader(key, session, "kinscore_source", {"as_of": as_of}, unread=unread)
