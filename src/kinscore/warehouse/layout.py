"""The columns of the result tables, and whether a table that is already there can take them."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from kinscore.errors import JobError
from kinscore.warehouse.catalog import Table
from kinscore.warehouse.column_types import holds
from kinscore.warehouse.names import RUN_COLUMNS, quote
from kinscore.warehouse.session import Session, scratch, statement

# Rises only with a change that an older kinscore must not write over. Adding a column is not such a change.
FORMAT_VERSION = 1
DETAILS = ("diagnostics", "coefficients", "metrics")
RECORDS = (*DETAILS, "runs")
# Each is written to <table>_<name> where the job's output.<name> asks for it, and replaced like the scores.
SIDE_TABLES = ("local", "classes", "reasons")


@dataclass(frozen=True)
class Layout:
    """One result table. ``own_columns`` declares those that depend on the job."""

    name: str
    own_columns: str
    types: dict[str, str]

    def create(self, session: Session, table: Table) -> None:
        session.run(statement(_creation(self.name), table=table.sql, columns=self.own_columns))

    def check(self, session: Session, table: Table) -> None:
        """Refuse an existing table unless every value would go in unchanged."""
        if table.is_view:
            raise self._refusal(table, "it is a view")
        rows = session.run(statement("catalog/columns"), vars(table))
        stored = {name.lower(): kind for name, kind, _ in rows}
        missing = [f"{name} {kind}" for name, kind in self.types.items() if name.lower() not in stored]
        problems = [f"it lacks the columns {', '.join(missing)}"] if missing else []
        if not stored.keys() >= set(RUN_COLUMNS):
            problems.insert(0, "kinscore did not create it")
        problems += [
            f"{name} is {stored[name.lower()]} where {kind} is needed"
            for name, kind in self.types.items()
            if not holds(stored.get(name.lower(), kind), kind)
        ]
        written = {name.lower() for name in self.types}
        problems += [
            f"{name} is NOT NULL and has no default"
            for name, _, required in rows
            if required and name.lower() not in written
        ]
        if problems:
            raise self._refusal(table, "; ".join(problems))

    def _refusal(self, table: Table, problem: str) -> JobError:
        elsewhere = "put output.table in another schema" if self.name in RECORDS else "name another output.table"
        return JobError(
            f'output: the existing table "{table}" does not fit: {problem}. '
            f"It was left as it is. Change it yourself, or {elsewhere}."
        )


def layouts(scores: pa.Schema | None, side: Mapping[str, pa.Schema] | None = None) -> dict[str, Layout]:
    """Return the layouts of the records, and of the scores and the side tables if there are any.

    The types are read back from trial tables in memory, so that the .sql files alone define them.
    """
    with scratch("output") as session:
        by_node = {"scores": scores, **(side or {})}
        own = {name: _declare(session, schema) for name, schema in by_node.items() if schema is not None}
        own |= dict.fromkeys(RECORDS, "")
        for name, columns in own.items():
            session.run(statement(_creation(name), table=name, columns=columns))
        return {name: Layout(name, columns, session.describe(name)) for name, columns in own.items()}


def _creation(name: str) -> str:
    return f"results/create_{'side' if name in SIDE_TABLES else name}"


def _declare(session: Session, schema: pa.Schema) -> str:
    session.register("kinscore_rows", pa.Table.from_batches([], schema))
    return ", ".join(f"{quote(name)} {kind}" for name, kind in session.describe("kinscore_rows").items())
