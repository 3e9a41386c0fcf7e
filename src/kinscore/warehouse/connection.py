"""What a ``conn_id`` stands for: from Airflow in a task, and elsewhere from the variables that Airflow reads."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from kinscore.errors import JobError
from kinscore.warehouse.locations import redact

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FIELDS = ("host", "login", "password", "schema", "port")
_SECRET_WORDS = ("password", "passphrase", "secret", "token", "key", "credential")


@dataclass(frozen=True)
class Connection:
    """The fields of an Airflow connection. Those that may hold a secret are left out of its ``repr``.

    :param open_duckdb: opens a ``duckdb`` connection as Airflow's hook does, given whether it is to be read-only.
    """

    conn_id: str
    conn_type: str
    host: str | None = field(default=None, repr=False)
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    schema: str | None = None
    port: int | None = None
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False)
    open_duckdb: Callable[[bool], "DuckDBPyConnection"] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f'connection "{self.conn_id}"'

    def setting(self, name: str) -> Any:
        """Return the extra whose name is this in lower case, or None."""
        return {key.lower(): value for key, value in self.extra.items()}.get(name)

    def masked(self, text: str) -> str:
        """Return a client's message without this connection's secrets."""
        secrets = set(_secrets({"password": self.password, "host": self.host, "extra": self.extra}))
        forms = {form(secret) for secret in secrets for form in (str, unquote, quote_plus, _in_url)}
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, "***")
        return redact(text)


Connections: TypeAlias = Callable[[str], Connection]


def resolve(key: str, conn_id: str, connections: Connections | None) -> Connection:
    """Look up the ``conn_id`` under a job's key. Without ``connections`` it comes from the environment."""
    if connections is not None:
        return connections(conn_id)
    variable = f"AIRFLOW_CONN_{conn_id.upper()}"
    if not (text := os.environ.get(variable, "").strip()):
        raise JobError(
            f'{key}.conn_id: there is no connection "{conn_id}". This is not an Airflow task, so set {variable} '
            "to it, as JSON or as a URI."
        )
    try:
        return _from_json(conn_id, text) if text.startswith("{") else _from_uri(conn_id, text)
    except (ValueError, TypeError, KeyError, AttributeError):
        # The parsers' own messages quote the text.
        raise JobError(
            f"{key}.conn_id: {variable} is not a connection. Write JSON with a conn_type, or a URI such as "
            "postgres://login:…@host:5432/database, with special characters percent-encoded."
        ) from None


def refuse_memory(conn_id: str, database: str) -> None:
    """Refuse the cases in which a DuckDB connection falls back to an empty database in memory."""
    if database.startswith(":memory:"):
        raise JobError(
            f'conn_id: "{conn_id}" opens an in-memory database, which is gone when its task ends. A URI such as '
            'duckdb:///path does that too. Give the file as the host: {"conn_type": "duckdb", "host": "/file.duckdb"}.'
        )


def _from_json(conn_id: str, text: str) -> Connection:
    given = json.loads(text)
    fields = {name: given.get(name) or None for name in _FIELDS}
    fields["port"] = fields["port"] and int(fields["port"])
    extra = given.get("extra") or {}
    extra = dict(json.loads(extra) if isinstance(extra, str) else extra)
    return Connection(conn_id, _type(given["conn_type"]), extra=extra, **fields)


def _from_uri(conn_id: str, text: str) -> Connection:
    """Read ``type://[protocol://]login:password@host:port/schema?extra``."""
    conn_type, *protocol, rest = text.split("://", 2)
    if any(character in "".join(protocol) for character in "@:/?"):
        protocol, rest = [], f"{protocol[0]}://{rest}"
    parts = urlsplit(f"//{rest}")
    host = unquote(parts.netloc.rpartition("@")[2].partition(":")[0])
    # A host that is a path keeps its letter case.
    host = host if "/" in host else unquote(parts.hostname or "")
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    login, password, schema = (unquote(part or "") or None for part in (parts.username, parts.password, parts.path[1:]))
    extra = dict(json.loads(query["__extra__"])) if "__extra__" in query else query
    address = "://".join([*protocol, host]) if host else None
    return Connection(conn_id, _type(conn_type), address, login, password, schema, parts.port, extra)


def _type(name: str) -> str:
    return "postgres" if name == "postgresql" else name.replace("-", "_")


def _in_url(secret: str) -> str:
    return quote(secret, safe="")


def _secrets(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and value:
            if any(word in name.lower() for word in _SECRET_WORDS):
                yield value
            elif password := value.rpartition("@")[0].split("://", 1)[-1].partition(":")[2]:
                yield password
