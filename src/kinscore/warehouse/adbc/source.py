"""A table or a query in another database, fetched as Arrow for DuckDB to load from."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import accumulate

from kinscore.errors import DataError, JobError
from kinscore.warehouse.adbc.backend import Backend
from kinscore.warehouse.adbc.choice import backend_of
from kinscore.warehouse.adbc.link import Link
from kinscore.warehouse.adbc.sqlite import SQLite
from kinscore.warehouse.connection import Connection
from kinscore.warehouse.names import suggest, table_parts
from kinscore.warehouse.session import statement
from kinscore.warehouse.source import Reader, read_arrow


@contextmanager
def read_remote(
    key: str,
    connection: Connection,
    table: str | None,
    sql: str | None,
    as_of: datetime,
    wants: Callable[[str], bool],
    *,
    spills: bool = False,
) -> Iterator[Reader]:
    """Fetch the columns that the job ``wants``, and let the database go before loading starts."""
    backend = backend_of(key, connection)
    with backend.open(key, connection, write=False) as link:
        declared: dict[str, str] = {}
        if table is None:
            clause = subquery(backend, key, str(sql), as_of)
        else:
            clause, declared = _find(backend, link, table, wants)
        schema = backend.no_rows(link, clause).schema
        fields = [field for field in schema if wants(field.name)] or [schema.field(0)]
        if len({field.name.lower() for field in fields}) < len(fields):
            raise DataError(f"{key}: some columns have the same name, or differ only in letter case. Rename them.")
        columns = ", ".join(backend.selected(field) for field in fields)
        query = statement("results/read", columns=columns, table=f"{clause} AS source", condition="1 = 1")
        rows = link.spill(query) if spills else link.query(query)
    rows = backend.received(key, rows.rename_columns([field.name for field in fields]), schema)
    if isinstance(backend, SQLite):
        rows = backend.as_declared(key, rows, declared)
    with read_arrow(key, rows, as_of, unread=[*schema.names, *declared]) as reader:
        yield reader


def subquery(backend: Backend, key: str, sql: str, as_of: datetime) -> str:
    """Return a query in brackets, with the time in the place of ``$as_of``."""
    pattern = rf"{backend.not_code}|(?P<token>[;()]|(?<![\w$])\$[A-Za-z_]\w*|\w+)"
    tokens = [match["token"] for match in re.finditer(pattern, sql, re.DOTALL) if match["token"]]
    depths = accumulate((token == "(") - (token == ")") for token in tokens)
    if min(depths, default=0) < 0 or ";" in "".join(tokens).rstrip(";"):
        raise JobError(f"{key}.sql: must be a single SELECT, as a source is only read.")
    if unknown := [token for token in tokens if token.startswith("$") and token.lower() != "$as_of"]:
        raise JobError(f"{key}.sql: the only parameter is $as_of, not {unknown[0]}.")
    replacements = {"$as_of": backend.moment(as_of), ";": ""}
    text = re.sub(
        pattern, lambda match: replacements.get((match["token"] or "").lower(), match[0]), sql, flags=re.DOTALL
    )
    return f"(\n{text}\n)"


def _find(backend: Backend, link: Link, name: str, wants: Callable[[str], bool]) -> tuple[str, dict[str, str]]:
    """Return a query for a table's wanted columns, since a role may be denied the rest, and the types of all."""
    parts = table_parts(link.key, name)
    namespace = backend.namespace(link, parts)
    tables = backend.tables(link, namespace) or {}
    if (own := backend.spelt(link.key, parts[-1], tables)) not in tables:
        raise JobError(f'{link.key}.table: there is no table "{name}". {suggest(parts[-1], tables)}')
    declared = {column: kind for column, kind, _ in backend.columns(link, namespace, own)}
    columns = ", ".join(backend.quote(column) for column in declared if wants(column)) or "*"
    return f"(SELECT {columns} FROM {backend.quote(*namespace, own)})", declared
