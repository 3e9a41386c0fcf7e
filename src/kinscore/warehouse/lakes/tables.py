"""What the stores without SQL share. Each change rewrites one unit of a table, in one step.

A unit is the rows of one job: of one ``as_of`` in a history of scores, of one month in the records, and otherwise all
of them. So a write touches no more rows after a year than after a month.
"""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import ClassVar

import pyarrow as pa

from kinscore.batched import Batched
from kinscore.warehouse.lakes.rows import columns_of, removed
from kinscore.warehouse.lakes.types import Format, converted, stored_schema
from kinscore.warehouse.names import RECORD_PREFIX
from kinscore.warehouse.session import sql_types
from kinscore.warehouse.store import Change, Condition, Removal, Stored, Tables, Where


@dataclass(frozen=True)
class Unit:
    """A job's rows from ``first`` to ``last``, both included; or, without them, of all time."""

    job: str
    first: datetime | None = None
    last: datetime | None = None

    @property
    def where(self) -> Where:
        span = [Condition("as_of", ">=", self.first), Condition("as_of", "<=", self.last)] if self.first else []
        return [Condition("job", "=", self.job), *span]


def month_of(moment: datetime) -> tuple[datetime, datetime]:
    first = datetime(moment.year, moment.month, 1, tzinfo=UTC)
    return first, (first + timedelta(days=31)).replace(day=1) - timedelta(microseconds=1)


def is_record(table: str) -> bool:
    return table.lower().startswith(RECORD_PREFIX)


def spelt(name: str, existing: Iterable[str]) -> str:
    """Return a name as it is already written, in whatever letter case."""
    known = sorted(existing)
    return name if name in known else next((own for own in known if own.lower() == name.lower()), name)


class LakeTables(Tables):
    """Subclasses are given columns as the table spells them, and rows in its schema.

    They see each table as it was when they first looked, and raise ``ConflictError`` rather than commit over a
    rival's change to the same rows.
    """

    form: ClassVar[Format]
    # Whether the scores of every as_of are kept.
    history: bool

    @abstractmethod
    def schema(self, table: str) -> pa.Schema | None: ...

    @abstractmethod
    def label(self, table: str) -> str: ...

    @abstractmethod
    def scan(self, table: str, columns: Sequence[str], scopes: Sequence[Where]) -> Iterator[pa.Table]:
        """Yield, in parts, the rows that are in any of the scopes."""

    @abstractmethod
    def commit(self, change: Change, unit: Unit | None) -> int:
        """Apply a change whose new rows, if there are any, lie in ``unit``. Return how many it removed."""

    def describe(self, table: str) -> Stored | None:
        if (schema := self.schema(table)) is None:
            return None
        return Stored(self.label(table), sql_types(schema), [field.name for field in schema if not field.nullable])

    def types(self, schema: pa.Schema) -> dict[str, str]:
        return sql_types(stored_schema(self.form, schema))

    def read(self, table: str, columns: Sequence[str], where: Where) -> pa.Table:
        schema = self.existing(table)
        own = [spelt(column, schema.names) for column in columns]
        return self.collect(table, list(dict.fromkeys(own)), [_in(schema, where)]).select(own).rename_columns(columns)

    def read_in_parts(self, table: str, columns: Sequence[str], where: Where) -> Iterator[pa.Table]:
        schema = self.existing(table)
        own = [spelt(column, schema.names) for column in columns]
        if scopes := possible([_in(schema, where)]):
            for part in self.scan(table, own, scopes):
                yield part.cast(pa.schema(map(schema.field, own))).rename_columns(columns)

    def apply(self, changes: Sequence[Change]) -> list[int]:
        # Whatever cannot be read, converted or placed is found before the first commit.
        ready = [(change, self.unit(change)) for change in map(self._conformed, changes)]
        for change, _ in ready:
            deque(change.rows or (), maxlen=0)
        return [self.commit(change, unit) for change, unit in ready]

    def unit(self, change: Change) -> Unit | None:
        if not change.rows:
            return None
        first = next(iter(change.rows))
        job, as_of = (first[spelt(name, first.column_names)][0].as_py() for name in ("job", "as_of"))
        if is_record(change.table):
            return Unit(job, *month_of(as_of))
        return Unit(job, as_of, as_of) if self.history else Unit(job)

    def existing(self, table: str) -> pa.Schema:
        schema = self.schema(table)
        assert schema is not None
        return schema

    def collect(self, table: str, columns: Sequence[str], scopes: Sequence[Where]) -> pa.Table:
        schema = pa.schema([self.existing(table).field(name) for name in columns])
        scopes = possible(scopes)
        parts = [part.cast(schema) for part in self.scan(table, columns, scopes)] if scopes else []
        return pa.concat_tables(parts) if parts else pa.Table.from_batches([], schema)

    def _conformed(self, change: Change) -> Change:
        schema = self.schema(change.table)
        if schema is None:
            assert change.rows is not None
            return Change(
                change.table, [], change.rows.map(partial(_filled, stored_schema(self.form, change.rows.schema)))
            )
        removals = [
            Removal(_in(schema, each.where), None if each.keys is None else each.keys.map(partial(_cast, schema)))
            for each in change.removals
        ]
        return Change(
            change.table, removals, None if change.rows is None else change.rows.map(partial(_filled, schema))
        )


class LoggedTables(LakeTables):
    """A format with a log of its own, which replaces the rows that meet a condition in one commit."""

    @abstractmethod
    def create(self, table: str, rows: Batched) -> None: ...

    @abstractmethod
    def overwrite(self, table: str, scopes: Sequence[Where], rows: Batched) -> None:
        """Put the rows in place of all that are in any of the scopes."""

    def commit(self, change: Change, unit: Unit | None) -> int:
        if self.schema(change.table) is None:
            assert change.rows is not None
            self.create(change.table, change.rows)
            return 0
        is_erasure = change.rows is None and any(each.keys is not None for each in change.removals)
        return sum(self._rewrite(step, unit) for step in (self._by_time(change) if is_erasure else [change]))

    def _by_time(self, change: Change) -> Iterator[Change]:
        """Erase from one ``as_of`` at a time. A condition on the id would do it at once, but Delta logs conditions."""
        as_of = spelt("as_of", self.existing(change.table).names)
        columns = list(dict.fromkeys([as_of, *columns_of(change.removals)]))
        times = set()
        for part in self.scan(change.table, columns, [each.where for each in change.removals]):
            times.update(part[as_of].filter(removed(part, change.removals)).to_pylist())
        for time in sorted(times):
            then = Condition(as_of, "=", time)
            yield Change(change.table, [Removal([*each.where, then], each.keys) for each in change.removals])

    def _rewrite(self, change: Change, unit: Unit | None) -> int:
        table, removals, schema = change.table, change.removals, self.existing(change.table)
        scopes = possible([*([_in(schema, unit.where)] if unit else []), *(each.where for each in removals)])
        gone, stay = self._count(table, scopes, removals) if removals and scopes else (0, True)
        if not gone and not change.rows:
            return 0
        held = self.collect(table, schema.names, scopes if stay else [])
        kept = held.filter(~removed(held, removals))
        self.overwrite(table, scopes, Batched.chain([kept, change.rows] if change.rows else [kept]))
        return gone

    def _count(self, table: str, scopes: Sequence[Where], removals: Sequence[Removal]) -> tuple[int, bool]:
        """Return how many rows in the scopes go and whether any stay, from the columns that decide it."""
        columns = columns_of(removals)
        # Many keys are looked up once, and a long history is never held whole.
        at_once = any(each.keys is not None and len(each.keys) > 1 for each in removals)
        gone, total = 0, 0
        for part in [self.collect(table, columns, scopes)] if at_once else self.scan(table, columns, scopes):
            gone, total = gone + int(removed(part, removals).sum()), total + len(part)
        return gone, gone < total


def possible(scopes: Iterable[Where]) -> list[Where]:
    """Leave out the conditions that always hold, and the scopes that never do."""
    return [
        [each for each in where if each.operator != "not in" or each.value]
        for where in scopes
        if all(each.operator != "in" or each.value for each in where)
    ]


def _in(schema: pa.Schema, where: Where) -> Where:
    return [each._replace(column=spelt(each.column, schema.names)) for each in where]


def _cast(schema: pa.Schema, rows: pa.Table) -> pa.Table:
    fields = {name: schema.field(spelt(name, schema.names)) for name in rows.column_names}
    return pa.table({field.name: converted(name, rows[name], field.type) for name, field in fields.items()})


def _filled(schema: pa.Schema, rows: pa.Table) -> pa.Table:
    """Columns that were added to the table stay NULL."""
    given = _cast(schema, rows)
    columns = [
        given[each.name] if each.name in given.column_names else pa.nulls(len(rows), each.type) for each in schema
    ]
    return pa.table(columns, schema=schema)
