"""What a run changes in each table: the write modes, retention, and what gives way to a retry.

Each change removes whatever an interrupted attempt at it may have added, so repeating a list from its start is safe.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from kinscore.batched import Batched
from kinscore.caching import cached_property
from kinscore.errors import DataError
from kinscore.warehouse.layout import DETAILS, FORMAT_VERSION, SEGMENT, SIDE_TABLES, is_ours, table_name
from kinscore.warehouse.names import RUN_COLUMNS, quote
from kinscore.warehouse.policy import Policy, Withheld
from kinscore.warehouse.record import RunRecord
from kinscore.warehouse.session import scratch, sql_types, statement
from kinscore.warehouse.store import Change, Condition, Removal, Tables, Where

# An attempt with such an outcome gives way only to another with the same.
_LASTING = ("published", "promoted", "shadow")


@dataclass(frozen=True)
class Plan:
    """One run against the tables as they are now."""

    tables: Tables
    schemas: Mapping[str, pa.Schema]
    policy: Policy
    record: RunRecord
    withheld: Withheld | None = None

    def is_superseded(self) -> bool:
        """Say whether replacing would take the place of newer scores."""
        return self.policy.mode == "replace" and bool(self._newer("scores", ["as_of"]))

    def for_nodes(self, by_node: Mapping[str, Batched]) -> list[Change]:
        """Return the changes to the side tables and then the scores."""
        changes = {name: self._publish(name, by_node) for name in (*SIDE_TABLES, "scores") if name in by_node}
        if self.policy.retention and "scores" in changes:
            expired = Removal([self._job, Condition("as_of", "<", self._cutoff())])
            for name in (*SIDE_TABLES, "scores"):
                if change := changes.get(name):
                    changes[name] = Change(change.table, [*change.removals, expired], change.rows)
                elif (stored := self.tables.describe(self._name(name))) and is_ours(stored):
                    changes[name] = Change(self._name(name), [expired])
        return list(changes.values())

    def for_records(self, status: str, details: Mapping[str, pa.Table | None], nodes: Sequence[Change]) -> list[Change]:
        """Return the changes to the details and then the runs, so that the records describe the scores.

        :param nodes: what ``for_nodes`` returned.
        """
        run, spared = [*self._attempt, Condition("kind", "=", self.record.kind)], self._spared_models(nodes)
        gone, models = [], set()
        if self.tables.describe(self._name("runs")):
            for row in self.tables.read(self._name("runs"), ["output_table", "status", "model_id"], run).to_pylist():
                same_table = row["output_table"].lower() == self.tables.name.lower()
                gives_way = row["status"] == status and row["model_id"] not in spared
                if same_table and (gives_way or row["status"] not in _LASTING):
                    gone.append(Removal([*run, *(Condition(name, "=", value) for name, value in row.items())]))
                else:
                    models.add(row["model_id"])
        orphans = Removal([*run, Condition("model_id", "not in", sorted(models))])
        # A model that a remaining attempt has recorded is not recorded twice.
        details = {} if self.record.model_id in models else details
        changes = [Change(self._name(name), [orphans], self._details(name, details.get(name))) for name in DETAILS]
        return [*changes, Change(self._name("runs"), gone, self._run(status))]

    def _spared_models(self, changes: Sequence[Change]) -> set[str]:
        """Return the other models by which earlier attempts at this run wrote rows that stay for withheld segments."""
        models = set()
        for change in changes if self.withheld else ():
            # The first removal is that of ``_sparing``, which has keys only if it spares some rows.
            if (gone := change.removals[0].keys) is not None:
                held = self.tables.read(change.table, [*gone.schema.names, "model_id"], self._attempt)
                models |= set(without_keys(held, gone.whole())["model_id"].unique().to_pylist())
        return models - {self.record.model_id}

    def _publish(self, name: str, by_node: Mapping[str, Batched]) -> Change:
        rows, as_of, removals = by_node[name], self.record.as_of, [self._sparing(name, by_node)]
        if self.policy.mode == "merge":
            # Classes and reasons explain a score, so they come and go with it.
            owner = "scores" if name in ("classes", "reasons") and "scores" in by_node else name
            spelt = {column.lower(): column for column in rows.schema.names}
            key = [spelt[column.lower()] for column in self.policy.key if column.lower() in spelt]
            # The scores beside positions are of pairs, and positions are of the id, which comes first.
            key = rows.schema.names[:1] if name == "positions" else key
            older = Removal(
                [self._job, Condition("as_of", "<=", as_of)], by_node[owner].map(lambda each: each.select(key))
            )
            removals.append(older)
            if newer := self._newer(owner, key):
                rows = rows.keep(partial(without_keys, keys=newer))
        return Change(self._name(name), removals, rows.map(partial(self._stamped, name, {"scored_at": self._now})))

    def _sparing(self, name: str, by_node: Mapping[str, Batched]) -> Removal:
        """Keep today's rows of the withheld segments, and those that they had before."""
        if (withheld := self.withheld) and self.tables.describe(self._name(name)):
            key, earlier = withheld.keys.column_names, self._earlier(name, withheld)
            # An id that has moved to a segment that is published gets new rows.
            for batch in (batch for rows in by_node.values() for batch in rows) if earlier else ():
                earlier = without_keys(earlier, batch.select(key))
            held = self.tables.read(self._name(name), key, self._replaced)
            if held and len(others := without_keys(without_keys(held, withheld.keys), earlier)) < len(held):
                return Removal(self._replaced, Batched.of(others))
        return Removal(self._replaced)

    def _earlier(self, name: str, withheld: Withheld) -> pa.Table:
        """Return the keys of a table's rows that were written for the segments that are now withheld."""
        table, key = self._name(name), withheld.keys.column_names
        if name != "scores":
            return self.tables.read(table, key, [*self._replaced, Condition(SEGMENT, "in", list(withheld.names))])
        columns = list(dict.fromkeys([*key, *withheld.published.column_names]))
        rows = without_keys(self.tables.read(table, columns, self._replaced), withheld.published)
        if withheld.present:
            rows = without_keys(rows, without_keys(rows, withheld.present).select(key))
        return rows.select(key)

    def _newer(self, name: str, columns: Sequence[str]) -> pa.Table | None:
        if self.tables.describe(self._name(name)) is None:
            return None
        return self.tables.read(self._name(name), columns, [self._job, Condition("as_of", ">", self.record.as_of)])

    def _cutoff(self) -> datetime:
        """A run that is dated far ahead by mistake must not take the whole history with it."""
        values = {"moment": min(self.record.as_of, self._now), "retention": self.policy.retention}
        with scratch("output.retention", 0) as session:
            cutoff: datetime = session.arrow("SELECT $moment - $retention::INTERVAL", values)[0][0].as_py()
        return cutoff.astimezone(UTC)

    def _details(self, name: str, rows: pa.Table | None) -> Batched:
        return Batched.of(self._stamped(name, {"kind": self.record.kind}, pa.table({}) if rows is None else rows))

    def _run(self, status: str) -> Batched:
        fields = vars(self.record)
        as_json = {key: json.dumps(value, allow_nan=False) for key, value in fields.items() if isinstance(value, dict)}
        more = {"output_table": self.tables.name, "recorded_at": self._now, "format_version": FORMAT_VERSION}
        return Batched.of(pa.Table.from_pylist([fields | as_json | more | {"status": status}], self.schemas["runs"]))

    def _stamped(self, name: str, constants: Mapping[str, Any], rows: pa.Table) -> pa.Table:
        """Return rows in their table's schema, with the run's columns filled in."""
        schema = self.schemas[name]
        constants = {column: getattr(self.record, column) for column in RUN_COLUMNS} | dict(constants)
        try:
            if unknown := set(rows.column_names) - set(schema.names):
                raise pa.ArrowInvalid(f"it has no column {min(unknown)}")
            columns = [
                rows[field.name].cast(field.type)
                if field.name in rows.column_names
                else pa.repeat(pa.scalar(constants.get(field.name), field.type), len(rows))
                for field in schema
            ]
        except pa.ArrowException as error:
            raise DataError(f"output: the rows do not fit {self._name(name)}: {error}") from None
        return pa.table(columns, schema=schema)

    def _name(self, name: str) -> str:
        return table_name(self.tables.name, name)

    @property
    def _job(self) -> Condition:
        return Condition("job", "=", self.record.job)

    @property
    def _replaced(self) -> Where:
        """The rows that give way to this run's, whether or not it has their keys."""
        if self.policy.mode == "merge":
            return self._attempt
        return [self._job, Condition("as_of", "=" if self.policy.mode == "run" else "<=", self.record.as_of)]

    @property
    def _attempt(self) -> list[Condition]:
        return [self._job, Condition("as_of", "=", self.record.as_of), Condition("run_id", "=", self.record.run_id)]

    @cached_property
    def _now(self) -> datetime:
        return datetime.now(UTC)


def without_keys(rows: pa.Table, keys: pa.Table) -> pa.Table:
    """Leave out the rows that have one of these keys, which a store may have returned in wider types."""
    own = rows.select(keys.column_names)
    types = sql_types(own.schema)
    with scratch("output", own.nbytes + keys.nbytes) as session:
        session.register("kinscore_rows", own.append_column("kinscore_place", [np.arange(len(rows))]))
        session.register("kinscore_newer", keys)
        casts = ", ".join(f"TRY_CAST({quote(name)} AS {kind}) AS {quote(name)}" for name, kind in types.items())
        same = " AND ".join(f"kinscore_rows.{name} IS NOT DISTINCT FROM newer.{name}" for name in map(quote, types))
        places = session.arrow(statement("results/keys_without", casts=casts, same=same))
    return rows.take(places[0])
