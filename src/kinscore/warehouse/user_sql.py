"""A job's own SQL, checked so that it can only read.

A read-only connection protects the database but not other files, which COPY and a few table functions can
write. So the SQL must be one query, it runs as a subquery (where DuckDB allows no COPY, not even in a WITH
clause), and it may not call those functions.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb

from kinscore.errors import JobError
from kinscore.warehouse.faults import translated
from kinscore.warehouse.session import Session

# Table functions that change something, or that run SQL which cannot be checked here.
_SIDE_EFFECTS = re.compile(
    r"(enable|disable|truncate|create|destroy|register|deregister|add|remove)_.*|.*checkpoint|.*_execute.*|query"
)


def subquery(session: Session, key: str, sql: str) -> str:
    """Return a query in brackets."""
    with translated(key):
        statements = session.connection.extract_statements(sql)
        if [parsed.type for parsed in statements] != [duckdb.StatementType.SELECT]:
            raise JobError(f"{key}: must be a single SELECT, as a source is only read. A PIVOT must list its values.")
        if unknown := sorted(name for name in statements[0].named_parameters if name.lower() != "as_of"):
            raise JobError(f"{key}: the only parameter is $as_of, not ${unknown[0]}.")
        _refuse_side_effects(session, key, sql)
    return f"(\n{_without_semicolons(sql)}\n)"


def condition(session: Session, key: str, sql: str) -> str:
    """Return a single expression in brackets."""
    try:
        duckdb.SQLExpression(sql)
    except duckdb.Error:
        raise JobError(f"{key}: must be one SQL condition, such as status = 'open', without the word WHERE.") from None
    bracketed = f"(\n{_without_semicolons(sql)}\n)"
    subquery(session, key, f"SELECT {bracketed}")
    return bracketed


def _without_semicolons(sql: str) -> str:
    # The tokens' positions count bytes.
    text = bytearray(sql.encode())
    for position, kind in duckdb.tokenize(sql):
        if kind == duckdb.token_type.operator and text[position : position + 1] == b";":
            text[position : position + 1] = b" "
    return text.decode()


def _refuse_side_effects(session: Session, key: str, sql: str) -> None:
    ((serialised,),) = session.run("SELECT json_serialize_sql($sql)", {"sql": sql})
    tree = json.loads(serialised)
    if tree["error"]:
        raise JobError(f"{key}: must be a plain SELECT, as a source is only read.")
    for name in _table_functions(tree):
        if _SIDE_EFFECTS.fullmatch(name.lower()):
            raise JobError(f"{key}: may not call {name}(), as a source is only read.")


def _table_functions(tree: Any) -> Iterator[str]:
    nodes = [tree]
    for node in nodes:
        if isinstance(node, dict):
            if node.get("type") == "TABLE_FUNCTION":
                yield node["function"]["function_name"]
            nodes.extend(node.values())
        elif isinstance(node, list):
            nodes.extend(node)
