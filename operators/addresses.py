"""What Airflow's assets and OpenLineage call a source or an output. No address holds a credential.

Where a provider has a form of URI, that is used. The other schemes start with ``x-``, which Airflow sets aside for
schemes of one's own, and for which it need not import every provider while a DAG is parsed.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from kinscore.job.fields import resolve_location
from kinscore.warehouse import is_url
from kinscore.warehouse.names import split_table_name

if TYPE_CHECKING:
    from kinscore.warehouse import Connection, Connections

# The keys of a source or an output that say where it is.
PLACE_KEYS = ("path", "database", "conn_id", "table")

_FROM_A_GLOB = re.compile(r"/[^/]*[*?\[].*")
# Airflow would cut a URI off at either.
_ESCAPES = str.maketrans({"#": "%23", "?": "%3F"})
_SCHEMES = {"s3a": "s3", "gcs": "gs"}


class Address(NamedTuple):
    """An asset's URI, and OpenLineage's namespace and name."""

    uri: str
    namespace: str
    name: str


def address(
    place: Mapping[str, Any], base: Path | None = None, connections: "Connections | None" = None
) -> Address | None:
    """Return None for a query. A table behind a connection goes by its conn_id unless that can be looked up."""
    table = split_table_name(str(place["table"])) if place.get("table") else ()
    if place.get("path"):
        return _of_files(resolve_location(str(place["path"]), base), table)
    if not table:
        return None
    if place.get("database"):
        return _in_duckdb(resolve_location(str(place["database"]), base), table)
    conn_id = str(place["conn_id"])
    found = _behind(connections(conn_id), table) if connections else None
    return found or _of_table(f"x-connection://{quote(conn_id, safe='')}", table)


def _of_files(location: str, table: tuple[str, ...]) -> Address:
    """An output's table is a folder under its path. A source's glob stands for the folder above it."""

    def whole(path: str) -> str:
        return "/".join([path.rstrip("/"), *table]) if table else _FROM_A_GLOB.sub("", path)

    location = location.removeprefix("file://")
    if not is_url(location):
        path = os.path.normpath(whole(location) or "/")
        return Address(f"file://{path.translate(_ESCAPES)}", "file", path)
    # A password may hold any character, so the login is cut off before the URL is split.
    url = urlsplit(re.sub(r"://(?:[^/@:]*:.*|[^/]*)@", "://", location))
    root, path = f"{_SCHEMES.get(url.scheme, url.scheme)}://{url.netloc}", whole(url.path).strip("/")
    return Address(f"{root}/{path.translate(_ESCAPES)}", root, path or "/")


def _in_duckdb(file: str, table: tuple[str, ...]) -> Address:
    file, parts = os.path.normpath(file), _qualified(table, Path(file).stem, "main")
    return Address(_of_table(f"x-duckdb://{file}", parts[1:]).uri, f"duckdb://{file}", ".".join(parts))


def _behind(connection: "Connection", table: tuple[str, ...]) -> Address | None:
    if connection.conn_type == "duckdb" and Path(connection.host or "").is_absolute():
        return _in_duckdb(str(connection.host), table)
    return _on_a_server(connection, table) if connection.conn_type in ("postgres", "adbc") else None


def _on_a_server(connection: "Connection", table: tuple[str, ...]) -> Address | None:
    """Return None unless the connection says in full where the table is, in a database whose provider has URIs."""
    from kinscore.warehouse.adbc.choice import backend_of

    kind = backend_of("conn_id", connection).name
    options = connection.setting("db_kwargs") or {}
    given = options.get("uri") or connection.host or ""
    # This also leaves out libpq's other forms, which may hold a password: a list of settings, of hosts, or a socket.
    url = re.fullmatch(r"(?:\w+://)?(?:[^=]*@)?([\w.-]+)(?::(\d+))?(/[^?]*)?(?:\?[^@]*)?", given)
    host, port, path = url.groups() if url else (None, None, None)
    first, _, second = unquote(path[1:] if path else connection.schema or "").partition("/")
    own = {name.removeprefix(f"adbc.{kind}.sql."): value for name, value in options.items()}
    if kind == "postgresql" and host:
        root, parts = f"postgres://{host}:{port or connection.port or 5432}", _qualified(table, first, "public")
    elif kind == "snowflake" and (account := own.get("account", host)):
        parts = _qualified(table, own.get("db", first), own.get("schema", second or "public"))
        root, parts = f"snowflake://{account}", tuple(part.upper() for part in parts)
    elif kind == "bigquery":
        parts = _qualified(table, own.get("project_id", first), own.get("dataset_id", ""))
        return (
            Address(_of_table(f"bigquery://{parts[0]}", parts[1:]).uri, "bigquery", ".".join(parts))
            if all(parts)
            else None
        )
    else:
        return None
    return _of_table(root, parts) if all(parts) else None


def _qualified(table: tuple[str, ...], *defaults: str) -> tuple[str, ...]:
    return (*defaults[: len(defaults) + 1 - len(table)], *table)


def _of_table(root: str, parts: tuple[str, ...]) -> Address:
    return Address("/".join([root, *(quote(part, safe="") for part in parts)]), root, ".".join(parts))
