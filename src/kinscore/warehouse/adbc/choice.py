"""Which database a connection is to."""

import re

from kinscore.errors import JobError
from kinscore.warehouse.adbc.backend import Backend
from kinscore.warehouse.adbc.cloud import BigQuery, Snowflake
from kinscore.warehouse.adbc.postgres import Postgres
from kinscore.warehouse.adbc.sqlite import SQLite
from kinscore.warehouse.connection import Connection

_BACKENDS = {"postgresql": Postgres, "sqlite": SQLite, "snowflake": Snowflake, "bigquery": BigQuery}


def backend_of(key: str, connection: Connection) -> Backend:
    """Go by the extra ``dialect``, else by the driver's name, else by the address."""
    address = (connection.setting("db_kwargs") or {}).get("uri") or connection.host or ""
    dialect = "postgres" if connection.conn_type == "postgres" else connection.setting("dialect")
    driver, scheme = (
        re.split(r"[/\\]", connection.setting("driver") or "")[-1],
        "".join(re.findall(r"^(\w+)://", address)),
    )
    hint = str(dialect if dialect not in (None, "default") else driver or scheme).lower()
    if not hint:
        raise JobError(f'{key}.conn_id: {connection} names no database. Give it an extra such as "dialect": "sqlite".')
    name = next((name for name in _BACKENDS if name.removesuffix("ql") in hint), hint)
    return _BACKENDS.get(name, Backend)(name)
