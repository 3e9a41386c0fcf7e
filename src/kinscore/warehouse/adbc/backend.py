"""What differs between databases. This class serves any that has an ADBC driver and takes standard SQL."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, ClassVar
from urllib.parse import quote

import pyarrow as pa

from kinscore.errors import JobError
from kinscore.warehouse.adbc.conversion import MOMENT_TYPE
from kinscore.warehouse.adbc.link import Link, connect
from kinscore.warehouse.column_types import decimal_digits
from kinscore.warehouse.connection import Connection
from kinscore.warehouse.dialect import Dialect
from kinscore.warehouse.session import sql_types, statement

# The next type that holds every value, for a database that lacks one. What has no way there is stored as text.
_WIDER = {"TINYINT": "SMALLINT", "SMALLINT": "INTEGER", "INTEGER": "BIGINT", "FLOAT": "DOUBLE", '"NULL"': "INTEGER"}
_WIDER |= {"UTINYINT": "SMALLINT", "USMALLINT": "INTEGER", "UINTEGER": "BIGINT", "UBIGINT": "DECIMAL(20,0)"}
_WIDER |= {f"TIMESTAMP_{unit}": "TIMESTAMP" for unit in ("S", "MS", "NS")} | {"TIMESTAMPTZ_NS": MOMENT_TYPE}

# A column's name, its type, and whether it is NOT NULL without a default.
ColumnRow = tuple[str, str, bool]


class Backend(Dialect):
    # The database's own names for DuckDB's types, and its name for a decimal.
    names: ClassVar[Mapping[str, str]] = {
        **{name: name for name in ("SMALLINT", "INTEGER", "BIGINT", "BOOLEAN", "VARCHAR", "DATE", "TIMESTAMP")},
        **{"DOUBLE": "DOUBLE PRECISION", MOMENT_TYPE: MOMENT_TYPE},
    }
    decimal = "DECIMAL"
    # Whether tables can be created and filled inside a transaction that has shut out other writers.
    locks = False
    statement_options: ClassVar[Mapping[str, str]] = {}
    # Strings, quoted names and comments.
    not_code = r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/"""

    def __init__(self, name: str) -> None:
        self.name = name

    @contextmanager
    def open(self, key: str, connection: Connection, *, write: bool, table: str = "") -> Iterator[Link]:
        """Connect, to read or to write the results for a table."""
        options = self.options(key, connection, dict(connection.setting("db_kwargs") or {}), write)
        with connect(key, connection, connection.setting("driver") or f"adbc_driver_{self.name}", options) as client:
            link = Link(key, connection, client, self.statement_options)
            self.start(link, write, table)
            yield link

    def options(self, key: str, connection: Connection, given: dict[str, Any], write: bool) -> dict[str, Any]:
        """Return the driver's options: those given, over an address made of the connection's fields."""
        host = connection.host
        if host and "://" not in host and "::" not in host:
            login = ":".join(quote(part, safe="") for part in (connection.login, connection.password) if part)
            port = f":{connection.port}" if connection.port else ""
            schema = f"/{connection.schema}" if connection.schema else ""
            return {"uri": f"{self.name}://{login}{'@' if login else ''}{host}{port}{schema}"} | given
        fields = {"uri": host, "username": connection.login, "password": connection.password}
        return {name: value for name, value in fields.items() if value} | given

    def start(self, link: Link, write: bool, table: str) -> None:
        """Set a new connection up."""

    def parameter(self, values: list[Any], value: Any) -> str:
        """Times are written out, since drivers differ in how they bind them."""
        if isinstance(value, datetime):
            return self.moment(value)
        values.append(value)
        return self.placeholder(len(values))

    def placeholder(self, number: int) -> str:
        return "?"

    def moment(self, value: datetime) -> str:
        return f"CAST({self.text(iso(value))} AS {self.names[MOMENT_TYPE]})"

    def types(self, schema: pa.Schema) -> dict[str, str]:
        return dict(zip(schema.names, map(self.column_type, sql_types(schema).values()), strict=True))

    def column_type(self, kind: str) -> str:
        """Return the type in which one of DuckDB's is stored."""
        if kind in self.names:
            return self.names[kind]
        if digits := decimal_digits(kind):
            return f"{self.decimal}({digits[0]},{digits[1]})"
        return self.column_type(_WIDER.get(kind, "VARCHAR"))

    def meaning(self, stored: str) -> str | None:
        """Return DuckDB's name for one of the database's types, if it has one."""
        if kind := next((kind for kind, name in self.names.items() if name == stored), None):
            return kind
        found = re.fullmatch(rf"{self.decimal}\((\d+), ?(\d+)\)", stored)
        return f"DECIMAL({found[1]},{found[2]})" if found and int(found[1]) <= 38 else None

    def carrier(self, kind: str) -> str:
        """Return the type in which the driver is handed the values of a column that means ``kind``."""
        return kind

    def namespace(self, link: Link, parts: Sequence[str]) -> tuple[str, ...]:
        """Return what qualifies a table's name, spelt as the database does."""
        catalog = self.fold(parts[0]) if len(parts) == 3 else _current(link, "catalog")
        schema = parts[-2] if len(parts) > 1 else _current(link, "db_schema")
        if not schema:
            return ()
        schemas = [each["db_schema_name"] or "" for each in _objects(link, "db_schemas", catalog)]
        return *([catalog] if catalog else []), self.spelt(link.key, schema, schemas)

    def tables(self, link: Link, namespace: Sequence[str]) -> dict[str, bool] | None:
        """Say of each table whether it is a view. Return None if the schema is missing."""
        catalog, schema = (None, None, *namespace)[-2:] if namespace else (_current(link, "catalog"), None)
        found = [each for each in _objects(link, "tables", catalog, schema) if schema in (None, each["db_schema_name"])]
        tables = [table for each in found for table in each["db_schema_tables"] or ()]
        return {table["table_name"]: "VIEW" in table["table_type"].upper() for table in tables} if found else None

    def columns(self, link: Link, namespace: Sequence[str], table: str) -> list[ColumnRow]:
        schema = self.no_rows(link, self.quote(*namespace, table)).schema
        return [(name, kind, False) for name, kind in self.types(schema).items()]

    def server(self, link: Link) -> Any:
        """Return what tells this database from others."""
        return link.connection.conn_id

    def create_stage(self, link: Link, namespace: Sequence[str], name: str, columns: str) -> tuple[str, dict[str, Any]]:
        """Make a table for rows on their way in. Return its identifier, and the options that load it."""
        link.execute(statement("results/create_stage", table=self.quote(name), columns=columns))
        return self.quote(name), {"temporary": True}

    def drop_stages(self, link: Link, stages: Sequence[str]) -> None:
        """Temporary tables go with their connection."""

    def no_rows(self, link: Link, clause: str) -> pa.Table:
        return link.query(statement("results/read", columns="*", table=f"{clause} AS source", condition="1 = 0"))

    def selected(self, field: pa.Field) -> str:
        """Return the expression by which a source's column is read."""
        return self.quote(field.name)

    def received(self, key: str, rows: pa.Table, schema: pa.Schema) -> pa.Table:
        """Return a source's rows in types that DuckDB reads. ``schema`` is the source's own."""
        kinds = [pa.float64() if pa.types.is_decimal256(kind) else kind for kind in rows.schema.types]
        return rows.cast(pa.schema(zip(rows.column_names, kinds, strict=True)))

    def spelt(self, key: str, name: str, known: Iterable[str]) -> str:
        """Return the known name that is meant, in any letter case, or else the spelling of a new one."""
        matches = [each for each in known if each.lower() == name.lower()]
        if exact := [each for each in (name, self.fold(name)) if each in matches]:
            return exact[0]
        if len(matches) > 1:
            raise JobError(f'{key}.table: "{name}" could be any of {", ".join(sorted(matches))}. Spell it exactly.')
        return matches[0] if matches else self.fold(name)


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(" ", "microseconds")


def _current(link: Link, level: str) -> str | None:
    """Not every database has catalogs and schemas, nor every driver a way to ask for the current one."""
    with link.errors(), suppress(link.client.NotSupportedError, link.client.ProgrammingError):
        return str(getattr(link.client, f"adbc_current_{level}"))
    return None


def _objects(link: Link, depth: str, catalog: str | None, schema: str | None = None) -> list[dict[str, Any]]:
    """List a catalog's schemas. The filters are patterns, so they may let others through."""
    with link.errors():
        found = link.client.adbc_get_objects(depth=depth, catalog_filter=catalog or None, db_schema_filter=schema)
        catalogs = found.read_all().to_pylist()
    own = [each for each in catalogs if not catalog or str(each["catalog_name"]).lower() == catalog.lower()]
    return [schema for each in own for schema in each["catalog_db_schemas"] or ()]
