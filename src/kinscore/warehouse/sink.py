"""A job's results in any store: checking, writing and reading them."""

import json
import logging
import random
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from kinscore.batched import Batched, Rows
from kinscore.errors import JobError
from kinscore.warehouse.changes import Plan, without_keys
from kinscore.warehouse.column_types import kind_of
from kinscore.warehouse.layout import (
    DETAILS,
    FORMAT_VERSION,
    RECORD_KEY,
    SEGMENT,
    SIDE_TABLES,
    as_stored,
    check_fit,
    is_ours,
    lacks_segment,
    layouts,
    table_name,
)
from kinscore.warehouse.names import PAIR, split_table_name
from kinscore.warehouse.policy import Policy, Withheld
from kinscore.warehouse.record import RunRecord
from kinscore.warehouse.session import scratch, sql_types
from kinscore.warehouse.store import (
    Change,
    Condition,
    ConflictError,
    Held,
    MissingStoreError,
    Removal,
    Store,
    Tables,
    Where,
)

log = logging.getLogger(__name__)

_CONFLICTS = 9
_Result = TypeVar("_Result")
_Sieve = Callable[[Iterable[pa.Table]], pa.Table | None]


class Written(NamedTuple):
    """The status that a run was recorded with, and how many of its scores went in."""

    status: str
    rows: int


@dataclass(frozen=True)
class Sink:
    """The scores' table, with the records beside it. It holds its store only during each call.

    :param sources: the job's input tables, by their keys, which the output may not be.
    """

    store: Store
    sources: Mapping[str, Store] = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)

    def check(self, scores_schema: pa.Schema, side_schemas: Mapping[str, pa.Schema] | None = None) -> None:
        """Raise what ``write`` would raise about the output, without writing or creating anything."""
        schemas, inputs = self._layouts(scores_schema, side_schemas), self._inputs()
        self.store.check(schemas)
        with suppress(MissingStoreError), self.store.open(write=False) as tables:
            _refuse_misfits(tables, self._needed(tables, schemas), inputs)
            for name in schemas:
                tables.check_rights(table_name(tables.name, name))

    def definitions(self, scores_schema: pa.Schema, side_schemas: Mapping[str, pa.Schema] | None = None) -> list[str]:
        """Return the statements that create the tables and the views, where the store takes SQL."""
        return self.store.definitions(self._layouts(scores_schema, side_schemas), self.policy)

    def write(
        self,
        record: RunRecord,
        scores: Rows | None,
        diagnostics: pa.Table | None,
        coefficients: pa.Table | None,
        metrics: pa.Table | None,
        side: Mapping[str, Rows] | None = None,
        revise: "Callable[[Sink], Mapping[str, pa.Table]] | None" = None,
        withheld: Withheld | None = None,
    ) -> Written:
        """Record a run and, if it is published and has scores, write them as the policy says.

        Writing the same job, ``run_id``, ``as_of`` and ``kind`` again takes the place of the earlier attempt, so the
        records describe the scores that are there. An attempt that publishes nothing is recorded beside
        one that did. The ``side`` tables are written like the scores, also where there is nothing to score.
        ``revise`` gives their final rows, from what it reads of the output in the same transaction.
        The rows of ``withheld`` segments are not written, and what the tables have for those segments stays.
        """
        if withheld and withheld.keys:
            published = partial(without_keys, keys=withheld.keys)
            scores = scores and Batched.of(scores).keep(published)
            side = {name: Batched.of(rows).keep(published) for name, rows in (side or {}).items()}
        status = "empty" if record.status == "published" and not scores else record.status
        status = "shadow" if status == "published" and self.policy.mode == "none" else status
        by_node = dict(side or {}) if status in ("published", "empty") and self.policy.mode != "none" else {}
        side_schemas = {name: rows.schema for name, rows in by_node.items()}
        by_node |= {"scores": scores} if status == "published" else {}
        schemas = layouts(by_node["scores"].schema if "scores" in by_node else None, side_schemas)
        details, inputs = dict(zip(DETAILS, (diagnostics, coefficients, metrics), strict=True)), self._inputs()

        def attempt(tables: Tables) -> Written:
            _refuse_misfits(tables, needed := self._needed(tables, schemas), inputs)
            for name in DETAILS if self.policy.segments else ():
                if lacks_segment(tables, name):
                    tables.add_text_column(table_name(tables.name, name), SEGMENT)
            plan = Plan(tables, schemas if self.policy.segments else needed, self.policy, record, withheld)
            is_late = bool(by_node) and plan.is_superseded()
            outcome = "superseded" if is_late and status == "published" else status
            rows = {} if is_late else by_node
            revised = revise(Sink(Held(self.store.table, tables))) if revise and rows else {}
            changes = plan.for_nodes({name: Batched.of(each) for name, each in {**rows, **revised}.items()})
            changes += plan.for_records(outcome, details, changes)
            tables.apply(changes)
            return Written(outcome, sum(len(change.rows or ()) for change in changes if change.table == tables.name))

        written = self._commit(attempt)
        if written.status == "published":
            log.info("Wrote %s scores to %s in %s.", f"{written.rows:,}", self.store.table, self.store)
        else:
            log.info("Recorded the run as %s in %s. Earlier scores stay.", written.status, self.store)
        return written

    def last_published(self, job_name: str, as_of: datetime) -> dict[str, int] | None:
        """Return the counts of the job's latest run that published to this table, at or before ``as_of``.

        A backfill is compared with its own past, not with later runs.
        """
        runs = self._published(job_name, ["counts"], [Condition("as_of", "<=", as_of)])
        return dict(json.loads(runs["counts"][-1].as_py())) if runs else None

    def latest_as_of(self, job_name: str) -> datetime | None:
        """Return the latest time for which the job has published to this table."""
        return max(self.published_times(job_name), default=None)

    def published_times(self, job_name: str) -> list[datetime]:
        """Return all such times, oldest first."""
        runs = self._published(job_name, [], [])
        return [each.astimezone(UTC) for each in runs["as_of"].unique().to_pylist()] if runs else []

    def records(
        self, name: str, job_name: str, *, until: datetime, since: datetime | None = None, segments: Sequence[str] = ()
    ) -> pa.Table:
        """Return a record's rows for this table's committed runs, oldest first. Both bounds on ``as_of`` are included.

        JSON comes as text. With ``segments``, only their rows are read.
        """
        where = [Condition("job", "=", job_name), Condition("as_of", "<=", until)]
        where += [] if since is None else [Condition("as_of", ">=", since)]
        with suppress(MissingStoreError), self.store.open(write=False) as tables:
            if name == "runs":
                return _runs(tables, None, where)
            if segments and lacks_segment(tables, name):
                return _plain(name, None).empty_table()
            among = [Condition(SEGMENT, "in", list(segments))] if segments else []
            runs, rows = _runs(tables, RECORD_KEY, where), _read_record(tables, name, None, [*where, *among])
            committed = set(_tuples(runs, RECORD_KEY))
            kept = pa.array([key in committed for key in _tuples(rows, RECORD_KEY)], pa.bool_())
            return rows.filter(kept).sort_by("as_of")
        return _plain(name, None).empty_table()

    def scores(
        self,
        job_name: str,
        as_ofs: Sequence[datetime],
        columns: Sequence[str],
        key: pa.Schema | None = None,
        sieve: _Sieve | None = None,
    ) -> pa.Table | None:
        """Return some columns of the job's scores for these times."""
        return self.read("scores", job_name, columns, [Condition("as_of", "in", list(as_ofs))], key, sieve)

    def read(
        self,
        name: str,
        job_name: str,
        columns: Sequence[str],
        where: Where,
        types: pa.Schema | None = None,
        sieve: _Sieve | None = None,
    ) -> pa.Table | None:
        """Return some of the job's rows of the scores or a side table, or None if there is no table yet.

        The columns in ``types`` come in those, where the store keeps them in others, such as a UUID as text.

        :param sieve: is given the rows in parts, and returns those that are wanted.
        """
        with suppress(MissingStoreError), self.store.open(write=False) as tables:
            if stored := tables.describe(table := table_name(tables.name, name)):
                if missing := [column for column in columns if not stored.spelling(column)]:
                    raise JobError(f'output: the table "{stored.label}" has no column {", ".join(missing)}.')
                where, types = [Condition("job", "=", job_name), *where], types or pa.schema([])
                if sieve:
                    return sieve(_retyped(part, types) for part in tables.read_in_parts(table, columns, where))
                return _retyped(tables.read(table, columns, where), types)
        return None

    def erase(self, job_name: str, id_column: str, id: Any) -> dict[str, int]:
        """Remove an id's rows from the job's scores and side tables, and the pairs and reasons that name it."""
        with suppress(MissingStoreError):
            with self.store.open(write=False) as tables:
                changes = _erasures(tables, job_name, id_column, id, of_pairs=tuple(self.policy.key) == PAIR)
            if changes:
                counts = self._commit(lambda tables: tables.apply(changes))
                return dict(zip((change.table for change in changes), counts, strict=True))
        return {}

    def _commit(self, attempt: Callable[[Tables], _Result]) -> _Result:
        """Where writers do not take turns, the one that loses starts again from what the other left."""
        for number in range(_CONFLICTS):
            with suppress(ConflictError), self.store.open(write=True) as tables:
                return attempt(tables)
            log.info("output: another writer changed %s at the same time. Writing again.", self.store)
            time.sleep(random.SystemRandom().uniform(0, 0.1 * 2**number))
        with self.store.open(write=True) as tables:
            return attempt(tables)

    def _layouts(self, scores: pa.Schema, side: Mapping[str, pa.Schema] | None) -> dict[str, pa.Schema]:
        return layouts(None) if self.policy.mode == "none" else layouts(scores, side)

    def _needed(self, tables: Tables, schemas: Mapping[str, pa.Schema]) -> Mapping[str, pa.Schema]:
        """Return the columns that existing tables must have already."""
        if self.policy.segments and not tables.can_add_columns:
            return schemas
        return {name: as_stored(tables, name, schema) for name, schema in schemas.items()}

    def _published(self, job_name: str, columns: Sequence[str], where: Where) -> pa.Table | None:
        where = [Condition("job", "=", job_name), Condition("status", "=", "published"), *where]
        with suppress(MissingStoreError), self.store.open(write=False) as tables:
            return _runs(tables, columns, where)
        return None

    def _inputs(self) -> dict[Hashable, str]:
        """Locate the sources that might be the output. A connection's place is known only once it is open."""
        places = {}
        for key, source in self.sources.items():
            if split_table_name(self.store.table)[-1].lower() in source.table.replace('""', '"').lower():
                with suppress(MissingStoreError), source.open(write=False) as tables:
                    places[tables.place(tables.name)] = key
        return places


def _refuse_misfits(tables: Tables, schemas: Mapping[str, pa.Schema], inputs: Mapping[Hashable, str]) -> None:
    for name in (name for name in ("scores", *SIDE_TABLES) if name in schemas):
        if key := inputs.get(tables.place(table := table_name(tables.name, name))):
            option = "table" if name == "scores" else name
            raise JobError(f'output.{option}: "{table}" is the source of the {key}. Name another output.table.')
    for name, schema in schemas.items():
        check_fit(tables, name, schema)
    if newer := _read_record(tables, "runs", ["format_version"], [Condition("format_version", ">", FORMAT_VERSION)]):
        raise JobError(
            f"output: {table_name(tables.name, 'runs')} is in format {pc.max(newer[0])}, and this kinscore writes "
            f"format {FORMAT_VERSION}. Upgrade kinscore."
        )


def _plain(name: str, columns: Sequence[str] | None) -> pa.Schema:
    """Return some or all of a record's columns, with text for JSON."""
    types = {each.name: getattr(each.type, "storage_type", each.type) for each in layouts(None)[name]}
    return pa.schema([(column, types[column]) for column in dict.fromkeys(types if columns is None else columns)])


def _read_record(tables: Tables, name: str, columns: Sequence[str] | None, where: Where) -> pa.Table:
    schema, table = _plain(name, columns), table_name(tables.name, name)
    if tables.describe(table) is None:
        return schema.empty_table()
    check_fit(tables, name, as_stored(tables, name, layouts(None)[name]))
    schema = as_stored(tables, name, schema)
    return tables.read(table, schema.names, where).cast(schema)


def _runs(tables: Tables, columns: Sequence[str] | None, where: Where) -> pa.Table:
    """Return the runs for this table, oldest first."""
    columns = None if columns is None else [*columns, "output_table", "as_of", "recorded_at"]
    runs = _read_record(tables, "runs", columns, where)
    own = [str(name).lower() == tables.name.lower() for name in runs["output_table"].to_pylist()]
    return runs.filter(pa.array(own, pa.bool_())).sort_by([("as_of", "ascending"), ("recorded_at", "ascending")])


def _retyped(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    for each in (each for each in schema if rows[each.name].type != each.type):
        with scratch("output", rows.nbytes) as session:
            session.register("kinscore_rows", pa.table({"id": rows[each.name]}))
            values = session.arrow(f"SELECT TRY_CAST(id AS {sql_types(schema)[each.name]}) FROM kinscore_rows")[0]
        rows = rows.set_column(rows.column_names.index(each.name), each.name, values)
    return rows


def _tuples(rows: pa.Table, columns: Sequence[str]) -> list[tuple[Any, ...]]:
    return list(zip(*(rows[column].to_pylist() for column in columns), strict=True))


def _erasures(tables: Tables, job_name: str, id_column: str, id: Any, *, of_pairs: bool) -> list[Change]:
    changes = []
    for name in ("scores", *SIDE_TABLES):
        table = table_name(tables.name, name)
        if (stored := tables.describe(table)) is None or not is_ours(stored):
            continue
        columns = list(PAIR) if of_pairs and name == "scores" else [id_column]
        if missing := [column for column in columns if not stored.spelling(column)]:
            raise JobError(f'nodes.id: the table "{stored.label}" has no column "{missing[0]}". Nothing was erased.')
        columns += ["neighbour_id"] if name == "reasons" and stored.spelling("neighbour_id") else []
        types = sql_types(tables.read(table, columns, [Condition("job", "in", [])]).schema)
        job = [Condition("job", "=", job_name)]
        changes.append(Change(table, [Removal(job, _as_key(column, kind, id)) for column, kind in types.items()]))
    return changes


def _as_key(column: str, kind: str, id: Any) -> Batched:
    """Return an id in a column's type. A cast alone would round 7.5, and read 007 as 7."""
    with scratch("output", 0) as session:
        found = session.arrow(f"SELECT id, id::VARCHAR FROM (SELECT TRY_CAST($id AS {kind}) AS id)", {"id": str(id)})
    if not found[0][0].is_valid or (kind_of(kind) != "uuid" and found[1][0].as_py() != str(id)):
        raise JobError(f'The column "{column}" is {kind}, so it holds no id {str(id)!r}. Nothing was erased.')
    return Batched.of(pa.table({column: found[0]}))
