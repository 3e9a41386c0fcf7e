"""SQLite, whose columns have no fixed types. A declared type says how to read the text and the integers back."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote, unquote

import pyarrow as pa

from kinscore.errors import JobError
from kinscore.warehouse.adbc.backend import Backend, ColumnRow, iso
from kinscore.warehouse.adbc.conversion import MOMENT_TYPE, converted
from kinscore.warehouse.adbc.link import Link
from kinscore.warehouse.connection import Connection
from kinscore.warehouse.locks import lock_wait
from kinscore.warehouse.session import statement
from kinscore.warehouse.store import MissingStoreError


class SQLite(Backend):
    # A type's name must hold TEXT and not INT, or SQLite turns digits that overflow 64 bits into a float.
    names: ClassVar[Mapping[str, str]] = {
        **{name: name for name in ("BOOLEAN", "DATE", "TIMESTAMP", "UUID", "BLOB")},
        **{"BIGINT": "INTEGER", "DOUBLE": "REAL", "VARCHAR": "TEXT", MOMENT_TYPE: "TIMESTAMPTZ"},
        **{"HUGEINT": "DECIMAL_TEXT(39,0)", "UHUGEINT": "DECIMAL_TEXT(40,0)"},
    }
    decimal = "DECIMAL_TEXT"
    locks = True
    # The driver takes a column's type from its first batch.
    statement_options: ClassVar[Mapping[str, str]] = {"adbc.sqlite.query.batch_rows": str(2**30)}

    def options(self, key: str, connection: Connection, given: dict[str, Any], write: bool) -> dict[str, Any]:
        uri = str(given.get("uri") or connection.host or ":memory:").removeprefix("sqlite://")
        path = unquote(uri.removeprefix("file:").partition("?")[0]) if uri.startswith("file:") else uri
        if path == ":memory:" or "mode=memory" in uri:
            raise JobError(f"{key}.conn_id: {connection} is in memory, and is gone when its task ends. Name a file.")
        if not write and not Path(path).exists():
            raise MissingStoreError(f"{key}.conn_id: {path} does not exist. Check the path.")
        return given | {"uri": uri if uri.startswith("file:") else f"file:{quote(path)}"}

    def start(self, link: Link, write: bool, table: str) -> None:
        link.query(f"PRAGMA busy_timeout = {round(1000 * lock_wait())}")
        # Otherwise the bytes of an erased row stay in the file.
        link.query("PRAGMA secure_delete = true" if write else "PRAGMA query_only = true")
        link.begin()
        if write:
            # The driver's own transaction would take the lock only at the first change.
            link.execute("COMMIT")
            link.execute("BEGIN IMMEDIATE")

    def moment(self, value: datetime) -> str:
        return self.text(iso(value))

    def meaning(self, stored: str) -> str | None:
        """Other names mean what SQLite's rules of affinity say."""
        by_affinity = {"INT": "BIGINT", "CHAR": "VARCHAR", "TEXT": "VARCHAR", "DOUB": "DOUBLE", "FLOA": "DOUBLE"}
        found = (kind for word, kind in (by_affinity | {"DATETIME": "TIMESTAMP"}).items() if word in stored)
        return super().meaning(stored) or next(found, None)

    def as_declared(self, key: str, rows: pa.Table, declared: Mapping[str, str]) -> pa.Table:
        """Return a source's rows in their declared types. Numbers stay as they came, as an INTEGER may be 1.5."""
        meanings = {name: self.meaning(declared.get(name, "")) or "" for name in rows.column_names}
        return converted(key, rows, {name: to for name, to in meanings.items() if to not in ("", "BIGINT", "DOUBLE")})

    def carrier(self, kind: str) -> str:
        return "BIGINT" if kind == "BOOLEAN" else kind if kind in ("BIGINT", "DOUBLE", "BLOB") else "VARCHAR"

    def create_schema(self, namespace: Sequence[str]) -> list[str]:
        return []

    def create_table(self, namespace: Sequence[str], table: str, schema: pa.Schema) -> list[str]:
        index = statement("sqlite/create_index", index=self.quote(f"{table}_by_as_of"), table=self.quote(table))
        return [*super().create_table(namespace, table, schema), index]

    def namespace(self, link: Link, parts: Sequence[str]) -> tuple[str, ...]:
        if [part.lower() for part in parts[:-1]] not in ([], ["main"]):
            raise JobError(f"{link.key}.table: SQLite has no schemas. Put a name that has dots in double quotes.")
        return ()

    def tables(self, link: Link, namespace: Sequence[str]) -> dict[str, bool]:
        return {name: bool(is_view) for name, is_view in link.rows(statement("sqlite/tables"))}

    def columns(self, link: Link, namespace: Sequence[str], table: str) -> list[ColumnRow]:
        return [
            (name, kind, bool(required)) for name, kind, required in link.rows(statement("sqlite/columns"), [table])
        ]

    def server(self, link: Link) -> Any:
        return os.path.realpath(link.rows("SELECT file FROM pragma_database_list WHERE name = 'main'")[0][0])
