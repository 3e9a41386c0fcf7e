"""Postgres. Its transactions cover DDL and COPY, so rows go straight to their tables and need no staging."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

import pyarrow as pa
import pyarrow.compute as pc

from kinscore.errors import JobError
from kinscore.warehouse.adbc.backend import Backend, ColumnRow
from kinscore.warehouse.adbc.conversion import MOMENT_TYPE, converted
from kinscore.warehouse.adbc.link import Link
from kinscore.warehouse.connection import Connection
from kinscore.warehouse.locks import lock_wait
from kinscore.warehouse.session import statement

MAX_NAME_BYTES = 63
# Without these a server that does not answer, or a network that has gone, holds the task for hours.
_DEFAULTS: dict[str, Any] = {"connect_timeout": 10, "keepalives_idle": 30, "keepalives_interval": 10}
_DEFAULTS |= {"keepalives_count": 6, "fallback_application_name": "kinscore", "client_encoding": "UTF8"}
# The extras that are for Airflow's hooks, and not for libpq.
_NOT_LIBPQ = re.compile(r"iam|redshift.*|cursor|cluster-identifier|workgroup-name|\w+_conn_id|sqlalchemy_\w+")
_SAME_AS = {r"character varying(\(\d+\))?": "text", "json": "jsonb", "numeric": "numeric(39,0)"}
# The driver would send these as bytes, in cents, or with their padding.
_CASTS = {"bpchar": "text", "json": "text", "jsonb": "text", "money": "numeric", "_numeric": "float8[]"}


class Postgres(Backend):
    names: ClassVar[Mapping[str, str]] = {
        **{name: name.lower() for name in ("SMALLINT", "INTEGER", "BIGINT", "BOOLEAN", "DATE", "UUID", MOMENT_TYPE)},
        **{"FLOAT": "real", "DOUBLE": "double precision", "VARCHAR": "text", "BLOB": "bytea", "JSON": "jsonb"},
        **{"TIMESTAMP": "timestamp without time zone", "HUGEINT": "numeric(39,0)", "UHUGEINT": "numeric(40,0)"},
        **{"VARCHAR[]": "text[]", "BIGINT[]": "bigint[]", "INTEGER[]": "integer[]", "SMALLINT[]": "smallint[]"},
        **{"DOUBLE[]": "double precision[]", "FLOAT[]": "real[]"},
    }
    decimal = "numeric"
    locks = True
    not_code = r"""\b[eE]'(?:\\.|[^'\\]|'')*'|'[^']*'|"[^"]*"|(?P<tag>\$\w*\$).*?(?P=tag)|--[^\n]*|/\*.*?\*/"""

    def options(self, key: str, connection: Connection, given: dict[str, Any], write: bool) -> dict[str, Any]:
        """Return one URI. Of two settings with one name libpq takes the later."""
        host = connection.host or ""
        uri = given.get("uri") or (host if "://" in host else "")
        settings = {"user": connection.login, "password": connection.password}
        if not uri:
            settings |= {"host": host, "port": str(connection.port or ""), "dbname": connection.schema}
        if connection.conn_type == "postgres":
            settings |= {name: value for name, value in connection.extra.items() if not _NOT_LIBPQ.fullmatch(name)}
        settings = _DEFAULTS | {name: value for name, value in settings.items() if value not in (None, "")}
        if uri and "://" not in uri:
            escaped = {name: re.sub(r"['\\]", r"\\\g<0>", str(value)) for name, value in settings.items()}
            return given | {"uri": " ".join([*(f"{name}='{value}'" for name, value in escaped.items()), uri])}
        address, _, own = (uri or "postgresql://").partition("?")
        return given | {"uri": f"{address}?{'&'.join(filter(None, [urlencode(settings, quote_via=quote), own]))}"}

    def start(self, link: Link, write: bool, table: str) -> None:
        link.begin()
        # A writer must see what the one before it committed while it waited.
        link.execute(f"SET TRANSACTION ISOLATION LEVEL {'READ COMMITTED' if write else 'REPEATABLE READ READ ONLY'}")
        link.query(statement("postgres/session"), [f"{max(round(1000 * lock_wait()), 1)}ms"])
        if write:
            self.lock(link, f"table {table.lower()}")

    def lock(self, link: Link, name: str) -> None:
        link.query(statement("postgres/lock"), [name])

    def fold(self, name: str) -> str:
        if len(name.encode()) > MAX_NAME_BYTES:
            raise JobError(f'Postgres would cut the name "{name}" off at {MAX_NAME_BYTES} bytes. Choose a shorter one.')
        return name

    def placeholder(self, number: int) -> str:
        return f"${number}"

    def meaning(self, stored: str) -> str | None:
        return super().meaning(next((same for form, same in _SAME_AS.items() if re.fullmatch(form, stored)), stored))

    def carrier(self, kind: str) -> str:
        return "VARCHAR" if kind in ("HUGEINT", "UHUGEINT", "JSON") else kind

    def for_copy(self, column: pa.ChunkedArray, stored: str) -> pa.ChunkedArray:
        """Return carried values in the Arrow type whose bytes are those of a column's type."""
        if stored == "jsonb":
            return column.cast(pa.json_())
        is_wide = self.meaning(stored) in ("HUGEINT", "UHUGEINT")
        return column.cast(pa.decimal256(40, 0)) if is_wide else column

    def create_table(self, namespace: Sequence[str], table: str, schema: pa.Schema) -> list[str]:
        index = statement("postgres/create_index", table=self.quote(*namespace, table))
        return [*super().create_table(namespace, table, schema), index]

    def create_schema(self, namespace: Sequence[str]) -> list[str]:
        return super().create_schema(namespace[-1:])

    def namespace(self, link: Link, parts: Sequence[str]) -> tuple[str, ...]:
        ((database, schema, schemas),) = link.rows(statement("postgres/defaults"), [parts[-1]])
        if len(parts) == 3 and parts[0].lower() != database.lower():
            raise JobError(f'{link.key}.table: {link.connection} is to the database "{database}", not "{parts[0]}".')
        return (self.spelt(link.key, parts[-2], schemas) if len(parts) > 1 else schema,)

    def tables(self, link: Link, namespace: Sequence[str]) -> dict[str, bool] | None:
        found = link.rows(statement("postgres/tables"), namespace)
        return {name: is_view for name, is_view in found if name is not None} if found else None

    def columns(self, link: Link, namespace: Sequence[str], table: str) -> list[ColumnRow]:
        return link.rows(statement("postgres/columns"), [*namespace, table])

    def server(self, link: Link) -> Any:
        return link.rows("SELECT pg_postmaster_start_time(), current_database()::text")[0]

    def selected(self, field: pa.Field) -> str:
        column, own = self.quote(field.name), _metadata(field, "type")
        if own in ("date", "timestamp", "timestamptz"):
            # The driver would turn infinity into some day far in the past.
            return (
                f"CASE {column} WHEN 'infinity' THEN '9999-12-31' WHEN '-infinity' THEN '0001-01-01' ELSE {column} END"
            )
        is_unknown = isinstance(getattr(field.type, "value_type", field.type), pa.OpaqueType) and own != "numeric"
        cast = _CASTS.get(own) or (("text[]" if pa.types.is_list(field.type) else "text") if is_unknown else None)
        return f"{column}::{cast}" if cast else column

    def received(self, key: str, rows: pa.Table, schema: pa.Schema) -> pa.Table:
        rows, numbers = without_opaque_numbers(rows), {}
        for name in rows.column_names:
            if _metadata(field := schema.field(name), "type") in ("numeric", "money"):
                numbers[name] = _number_type(rows[name], int(_metadata(field, "typmod") or -1))
        return converted(key, rows, numbers)


def without_opaque_numbers(rows: pa.Table) -> pa.Table:
    """The driver sends NUMERIC as text under a type of its own."""
    kinds = [pa.string() if getattr(kind, "type_name", "") == "numeric" else kind for kind in rows.schema.types]
    return rows.cast(pa.schema(zip(rows.column_names, kinds, strict=True)))


def _metadata(field: pa.Field, name: str) -> str:
    return str((field.metadata or {}).get(f"POSTGRESQL:{name}".encode(), b"").decode())


def _number_type(text: pa.ChunkedArray, modifier: int) -> str:
    """Keep a declared precision, and whole numbers exact, since they may be ids. The rest, NaN too, are doubles."""

    def all_are(pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(text, pattern), min_count=0).as_py())

    precision, scale = divmod(modifier - 4, 2**16)
    if modifier >= 4 and scale <= precision <= 38 and all_are(r"\d"):
        return f"DECIMAL({precision},{scale})"
    if not all_are(r"^-?\d{1,39}$"):
        return "DOUBLE"
    return "DECIMAL(38,0)" if precision <= 38 and all_are(r"^-?\d{1,38}$") else "HUGEINT"
