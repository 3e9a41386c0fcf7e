import json
import re
import shlex

import pytest

from kinscore.errors import JobError
from kinscore.warehouse import Connection
from kinscore.warehouse.adbc.choice import backend_of
from kinscore.warehouse.connection import resolve
from tests.support.stores import behind
from tests.test_guides import blocks

FIELDS = ("conn_type", "host", "login", "password", "schema", "port")


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://us%40er:p%2Fw%3A%2541@DB.example.com:5433/My%20db?sslmode=require&options=",
        "postgres://%2FVar%2Frun%2Fpostgresql/db",
        "postgres://user@[::1]:5432/db",
        "google-cloud-platform://?__extra__=%7B%22a%22%3A%7B%22b%22%3A1%7D%7D",
        "iceberg://https://id:secret@catalog.example.com:8181/ws",
        "duckdb:///file.duckdb",
        json.dumps({"conn_type": "postgresql", "host": "h", "port": "5432", "password": "p", "extra": '{"a": 1}'}),
        json.dumps({"conn_type": "adbc", "description": "d", "extra": {"db_kwargs": {"uri": "u"}}}),
    ],
)
def test_the_environment_is_read_as_airflow_reads_it(monkeypatch, tmp_path, text):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    from airflow.sdk.definitions.connection import Connection as Airflows

    monkeypatch.setenv("AIRFLOW_CONN_MY_DB", text)
    ours, theirs = (
        resolve("nodes", "my_db", None),
        (Airflows.from_json if text[0] == "{" else Airflows.from_uri)(text, ""),
    )
    assert [getattr(ours, name) for name in FIELDS] == [getattr(theirs, name) or None for name in FIELDS]
    assert ours.extra == json.loads(theirs.extra or "{}")


@pytest.mark.parametrize("text", ["hunter2", "postgres://u:hunter2/x@h/db", '{"password": "hunter2"}', '{"hunter2'])
def test_a_malformed_variable_is_named_but_not_quoted(monkeypatch, text):
    monkeypatch.setenv("AIRFLOW_CONN_DB", text)
    with pytest.raises(JobError, match="AIRFLOW_CONN_DB is not a connection") as refusal:
        resolve("nodes", "db", None)
    assert "hunter2" not in str(refusal.value)


def test_secrets_are_masked_wherever_the_connection_holds_them():
    extra = {"db_kwargs": {"uri": "me:h%40nter3@account/db", "auth_token": "hunter4"}}
    connection = Connection("c", "adbc", password="hunter 2", extra=extra)
    assert connection.masked("hunter 2, hunter%202, h@nter3, h%40nter3, hunter4.") == "***, ***, ***, ***, ***."
    assert "nter" not in repr(connection)


def test_the_manuals_connections_find_their_dialects(monkeypatch):
    found = []
    for name, _, value in (
        shlex.split(line)[1].partition("=") for line in blocks("sources.md#connections", "sh")[0].splitlines()
    ):
        monkeypatch.setenv(name, value)
        connection = resolve("output", re.sub("^AIRFLOW_CONN_", "", name), None)
        found.append("duckdb" if connection.conn_type == "duckdb" else backend_of("output", connection).name)
    assert found == ["postgresql", "duckdb", "sqlite", "snowflake", "bigquery"]


@pytest.mark.parametrize(
    ("connection", "message"),
    [
        (Connection("c", "snowflake"), "of type snowflake.*adbc for any other"),
        (Connection("c", "adbc"), "names no database"),
        (Connection("c", "adbc", extra={"dialect": "sqlite"}), "is in memory"),
        (Connection("c", "adbc", extra={"dialect": "unheard_of"}), "adbc_driver_unheard_of"),
    ],
)
def test_a_connection_that_cannot_serve_is_explained(connection, message):
    with pytest.raises(JobError, match=message):
        behind(connection).sink().latest_as_of("j")
