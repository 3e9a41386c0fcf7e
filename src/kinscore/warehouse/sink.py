"""Writing a run's scores and records into DuckDB, all or nothing."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from kinscore.errors import JobError
from kinscore.warehouse.catalog import Catalog, Table
from kinscore.warehouse.database import Database, MissingDatabaseError
from kinscore.warehouse.layout import DETAILS, FORMAT_VERSION, RECORDS, SIDE_TABLES, Layout, layouts
from kinscore.warehouse.names import RECORD_PREFIX, quote, split_table_name
from kinscore.warehouse.record import RunRecord
from kinscore.warehouse.session import Session, statement

log = logging.getLogger(__name__)

# A table's file, schema and name.
_Place = tuple[str, str, str]


@dataclass(frozen=True)
class DuckDBSink:
    """The scores' table, with the records beside it. ``sources`` are the job's input tables, which it may not be."""

    database: Database
    table: str
    sources: Sequence[tuple[Database, str]] = ()

    def check(self, scores_schema: pa.Schema, side_schemas: Mapping[str, pa.Schema] | None = None) -> None:
        """Raise what ``write`` would raise about the output, without writing or creating anything."""
        if self.database.path is not None:
            _check_writable(Path(self.database.path))
        wanted, inputs = layouts(scores_schema, side_schemas), self._inputs()
        with suppress(MissingDatabaseError), self.database.open(read_only=True) as session:
            self._tables(session, wanted, inputs)

    def last_published(self, job_name: str, as_of: datetime) -> dict[str, int] | None:
        """Return the counts of the job's latest run that published to this table, at or before ``as_of``."""
        found = self._ask_runs("last_published", {"job": job_name, "as_of": as_of})
        return None if found is None else dict(json.loads(found))

    def latest_as_of(self, job_name: str) -> datetime | None:
        """Return the latest time for which the job has published to this table."""
        found: datetime | None = self._ask_runs("latest_as_of", {"job": job_name})
        return found and found.astimezone(UTC)

    def write(
        self,
        record: RunRecord,
        scores: pa.Table | None,
        diagnostics: pa.Table | None,
        coefficients: pa.Table | None,
        metrics: pa.Table | None,
        side: Mapping[str, pa.Table] | None = None,
    ) -> None:
        """Record a run and, if it is published and has scores, replace those of its job and ``as_of``.

        Writing the same job, ``run_id`` and ``as_of`` again takes the place of the earlier attempt, so the
        records describe the scores that are there. An attempt that publishes nothing is recorded beside
        one that did. The ``side`` tables are replaced like the scores, also where there is nothing to score.
        """
        scores, side = (None, {}) if record.status == "refused" else (scores, side or {})
        status = "empty" if record.status == "published" and not scores else record.status
        schemas = {name: rows.schema for name, rows in side.items()}
        wanted, inputs = layouts(None if scores is None else scores.schema, schemas), self._inputs()
        details = dict(zip(DETAILS, (diagnostics, coefficients, metrics), strict=True))
        with self.database.open(read_only=False) as session:
            session.run("BEGIN")
            tables = self._tables(session, wanted, inputs)
            _create_missing(session, tables, wanted)
            values = _values(record) | {"status": status, "output_table": tables["scores"].name}
            if status == "published":
                _replace(session, "scores", tables["scores"], scores, values)
            for name, rows in side.items():
                _replace(session, "side", tables[name], rows, values)
            _record(session, tables, details, values)
            session.run("COMMIT")
        if scores and status == "published":
            log.info("Wrote %s scores to %s in %s.", f"{len(scores):,}", tables["scores"], self.database)
        else:
            log.info("Recorded the run as %s in %s. Earlier scores stay.", status, self.database)

    def _ask_runs(self, name: str, values: dict[str, Any]) -> Any:
        """Return the one value that a query finds in the record of runs, or None."""
        wanted = {"runs": layouts(None)["runs"]}
        with suppress(MissingDatabaseError), self.database.open(read_only=True) as session:
            tables = self._tables(session, wanted, {})
            if tables["runs"].exists:
                sql = statement(f"results/{name}", runs=tables["runs"].sql)
                found = session.arrow(sql, values | {"output_table": tables["scores"].name})[0]
                return found[0].as_py() if len(found) else None
        return None

    def _tables(self, session: Session, wanted: dict[str, Layout], inputs: dict[_Place, str]) -> dict[str, Table]:
        """Locate the result tables, and refuse any that cannot be written to."""
        catalog = Catalog(session)
        scores = catalog.locate("output", self.table)
        if catalog.file(scores) is None:
            raise self.database.refuse_memory()
        if key := inputs.get(_place(catalog, scores)):
            raise JobError(f'output.table: "{scores}" is the source of the {key}. Name another table for the scores.')
        tables = {"scores": scores} | {name: catalog.beside(scores, RECORD_PREFIX + name) for name in RECORDS}
        for name in (name for name in SIDE_TABLES if name in wanted):
            tables[name] = side = catalog.beside(scores, f"{scores.name}_{name}")
            if key := inputs.get(_place(catalog, side)):
                raise JobError(f'output.{name}: "{side}" is the source of the {key}. Name another output.table.')
        for name, layout in wanted.items():
            if tables[name].exists:
                layout.check(session, tables[name])
        if tables["runs"].exists:
            ((version,),) = session.run(statement("results/format_version", runs=tables["runs"].sql))
            if version > FORMAT_VERSION:
                raise JobError(
                    f"output: {tables['runs']} is in format {version}, and this kinscore writes format "
                    f"{FORMAT_VERSION}. Upgrade kinscore."
                )
        return tables

    def _inputs(self) -> dict[_Place, str]:
        """Locate the sources that might be the output. A connection's file is known only once it is open."""
        places = {}
        for database, name in self.sources:
            if split_table_name(self.table)[-1].lower() in name.replace('""', '"').lower():
                with suppress(MissingDatabaseError), database.open(read_only=True) as session:
                    catalog = Catalog(session)
                    places[_place(catalog, catalog.find(database.key, name))] = database.key
        return places


def _place(catalog: Catalog, table: Table) -> _Place:
    return os.path.realpath(catalog.file(table) or ""), table.schema.lower(), table.name.lower()


def _check_writable(path: Path) -> None:
    """DuckDB keeps its write-ahead log beside the file, so the folder must be writable too."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise JobError(f"output.database: {folder} is a file, not a folder. Check the path.")
    for place in folder, path:
        if place.exists() and not os.access(place, os.W_OK):
            raise JobError(f"output.database: this user may not write to {place}. Allow it, or name another file.")


def _values(record: RunRecord) -> dict[str, Any]:
    fields = vars(record)
    as_json = {name: json.dumps(value, allow_nan=False) for name, value in fields.items() if isinstance(value, dict)}
    return fields | as_json | {"now": datetime.now(UTC), "format_version": FORMAT_VERSION}


def _create_missing(session: Session, tables: dict[str, Table], wanted: dict[str, Layout]) -> None:
    for name, layout in wanted.items():
        if not (table := tables[name]).exists:
            session.run(statement("results/create_schema", schema=quote(table.catalog, table.schema)))
            layout.create(session, table)


def _replace(session: Session, kind: str, table: Table, rows: pa.Table, values: dict[str, Any]) -> None:
    session.register("kinscore_rows", rows)
    session.run(statement("results/delete_replaced", table=table.sql), values)
    session.run(statement(f"results/insert_{kind}", table=table.sql), values)


def _record(
    session: Session, tables: dict[str, Table], details: dict[str, pa.Table | None], values: dict[str, Any]
) -> None:
    runs = tables["runs"].sql
    session.run(statement("results/delete_attempt", runs=runs), values)
    for name, rows in details.items():
        session.run(statement("results/delete_details", table=tables[name].sql, runs=runs), values)
        if rows:
            session.register("kinscore_rows", rows)
            session.run(statement("results/insert_details", table=tables[name].sql), values)
    session.run(statement("results/insert_run", runs=runs), values)
