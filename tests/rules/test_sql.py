"""The SQL against the tree's own descent, on real databases and their own types."""

import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import sqlglot

import kinscore
from kinscore.errors import JobError
from kinscore.models.trees.columns import columns_of, read_columns
from tests.rules.trees import built
from tests.support.stores import sqlite_connection

TEXTS = ["a", "A", "a ", "", "it's", "'); DROP TABLE nodes; --", "back\\", "%s {x} $1 ?", "two\nlines", "é"]
MOMENTS = ["1969-12-31 23:59:59.5", "2024-03-01 00:00:00", "2024-03-01 23:30:00.001", "2024-03-01 23:30:00.002"]
KEYS = [f"ABCDEF00-0000-4000-8000-00000000000{n}" for n in range(3)]
# A type and its values. Each column is also NULL in some row, and a name that ends in "code" is read as a category.
PLAIN = {
    'odd "name"; --': ("FLOAT8", ["0.1", "0.30000000000000004", "-1e-7", "1e30", "0"]),
    "Whole": ("BIGINT", ["-3", "0", "7", "9007199254740993"]),
    "money": ("DECIMAL(10,2)", ["0.10", "-12.35", "0.30", "1234.57"]),
    "flag": ("BOOLEAN", ["true", "false"]),
    "day": ("DATE", ["1969-12-31", "2024-02-29", "2024-03-01"]),
    "moment": ("TIMESTAMP", MOMENTS),
    "instant": ("TIMESTAMPTZ", [f"{each}+02:00" for each in MOMENTS]),
    "word": ("TEXT", TEXTS),
    "key": ("UUID", KEYS),
}
PLAIN |= {f"{name} code": PLAIN[name] for name in ("Whole", "money", "flag", "day", "moment", "instant")}
RICH = PLAIN | {
    "single": ("REAL", ["0.1", "0.7", "NaN", "16777216"]),
    "double": ("FLOAT8", ["NaN", "1", "2"]),
    "single code": ("REAL", ["0.1", "0.7", "NaN", "1e20"]),
    "fine": ("TIMESTAMPTZ", [f"2024-03-01 12:00:07.12345{n}+00" for n in range(8)]),
    "vector": ("FLOAT8[]", ["[0.1, 1]", "[0.10000000001, NaN]", "[0.7, NULL]", "[1e-60, 3]"]),
    "flags": ("BOOLEAN[]", ["[true]", "[false]", "[NULL]"]),
    "tags": ("VARCHAR(9)[]", ["[]", "[a, b]", "[b, NULL]", "[A]"]),
    "keys": ("UUID[]", [f"[{KEYS[0]}]", f"[{KEYS[1]}, {KEYS[0]}]", "[]"]),
    "list code": ("INTEGER[]", ["[1, 2]", "[2]", "[]"]),
}
ROWS = 12


def fill(execute, types, mark="?", spell=lambda kind, text: text):
    """Create the nodes, and return their features."""
    columns = ", ".join('"{}" {}'.format(name.replace('"', '""'), kind) for name, (kind, _) in types.items())
    execute(f"CREATE TABLE nodes (id INTEGER, y FLOAT8, {columns})")
    for row in range(ROWS):
        own = [(kind, [*values, None][row % (len(values) + 1)]) for kind, values in types.values()]
        values = [None if text is None else spell(kind, text) for kind, text in own]
        execute(f"INSERT INTO nodes VALUES ({row}, {row}, {', '.join([mark] * len(own))})", values)
    return [{name: "category"} if name.endswith("code") else name for name in types]


def stumps(data):
    """Yield a column's splits at each of its values, beside it, and between NULL and the rest."""
    rows = np.arange(len(data))
    # The first row's categories are left unseen where it alone has them.
    for column in columns_of(data.features.columns, rows[1:-1]):
        (values,) = read_columns([column], data.features.columns, rows)
        known = np.unique(values[~np.isnan(values)])
        if column.is_category:
            codes = list(range(len(column.levels)))
            questions = [[], codes, *([code] for code in codes)]
        else:
            questions = [np.inf, *known, *np.nextafter(known, -np.inf), *(known[1:] + known[:-1]) / 2]
        for at, question in enumerate(questions):
            # A stump spells its first side. With a second split below that side, it spells the second.
            yield built(data, [column], {0: (0, question, at % 2 == 0)})
            yield built(data, [column], {0: (0, question, at % 2 == 0), 1: (0, question, at % 2 == 1)})


def assert_same_leaves(data, dialect, query):
    trees = list(stumps(data))
    expressions = [each.sql(dialect, "leaf") for each in trees]
    found = np.array(query(f"SELECT {', '.join(expressions)} FROM nodes ORDER BY id")).T
    for each, sql, leaves in zip(trees, expressions, found, strict=True):
        assert leaves.tolist() == each.tree.leaves(data.features.columns, np.arange(ROWS)).tolist(), sql


def assert_deep_tree_runs(data, dialect, query):
    """A chain of 1,200 splits, which turns to either side, is beyond every parser's depth if it is nested."""
    column = next(each for each in columns_of(data.features.columns, np.arange(ROWS)) if each.feature == "money")
    splits = [(0, 1800.0 - n if n % 2 else n - 1000.0, n % 2 == 1) for n in range(1200)]
    nodes = [0, *(2 * n + 1 + (n % 2 == 0) for n in range(1199))]
    deep = built(data, [column], dict(zip(nodes, splits, strict=True)))
    leaves = deep.tree.leaves(data.features.columns, np.arange(ROWS))
    assert leaves.max() > 2000
    found = query(f"SELECT {deep.sql(dialect)} FROM nodes ORDER BY id")
    assert [value for (value,) in found] == deep.tree.predictions[leaves].tolist()


def test_duckdb_sends_every_type_to_the_same_leaf(tmp_path):
    own = {"blind": ("VARCHAR COLLATE NOCASE", TEXTS), "nanos": ("TIMESTAMP_NS", [f"{MOMENTS[2]}000999", MOMENTS[2]])}
    own |= {"zoned nanos": ("TIMESTAMPTZ_NS", own["nanos"][1]), "seconds": ("TIMESTAMP_S", MOMENTS)}
    own |= {"level": ("ENUM('x', 'y')", ["x", "y"]), "span code": ("INTERVAL", ["1 month", "30 days"])}
    with duckdb.connect(tmp_path / "nodes.duckdb") as connection:
        connection.begin()
        features = fill(connection.execute, RICH | own)
        connection.commit()
    source = {"database": str(tmp_path / "nodes.duckdb"), "table": "nodes"}
    data = kinscore.load(nodes=source, target="y", features=features)
    with duckdb.connect(source["database"]) as connection:
        connection.execute("SET TimeZone = 'America/New_York'")
        for check in assert_same_leaves, assert_deep_tree_runs:
            check(data, "duckdb", lambda sql: connection.execute(sql).fetchall())


def test_postgres_sends_every_type_to_the_same_leaf(postgres, monkeypatch):
    own = {"padded": ("CHAR(4)", ["a", "b c"]), "free": ("NUMERIC", ["NaN", "0.33333333333333333333", "1e-20"])}
    with postgres.connect() as connection:
        braces = str.maketrans("[]", "{}")
        features = fill(connection.execute, RICH | own, "%s", lambda _, text: text.translate(braces))
    monkeypatch.setenv("AIRFLOW_CONN_PG", postgres.as_json())
    data = kinscore.load(nodes={"conn_id": "pg", "table": "nodes"}, target="y", features=features)
    for check in assert_same_leaves, assert_deep_tree_runs:
        check(data, "postgres", postgres.sql)


def test_sqlite_sends_its_types_to_the_same_leaf(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "out.sqlite")) as connection:
        types = PLAIN | {"blind": ("TEXT COLLATE NOCASE", TEXTS), "iso": ("DATETIME", ["2024-03-01T10:00", MOMENTS[1]])}
        features = fill(
            connection.execute, types, spell=lambda kind, text: text == "true" if kind == "BOOLEAN" else text
        )
        connection.commit()
        fields = {"conn_type": "adbc", "extra": sqlite_connection(tmp_path).extra}
        monkeypatch.setenv("AIRFLOW_CONN_LITE", json.dumps(fields))
        data = kinscore.load(nodes={"conn_id": "lite", "table": "nodes"}, target="y", features=features)
        for check in assert_same_leaves, assert_deep_tree_runs:
            check(data, "sqlite", lambda sql: connection.execute(sql).fetchall())


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery"])
def test_a_cloud_dialect_gives_the_same_leaves_in_translation(dialect):
    with duckdb.connect() as connection:
        types = {name: RICH[name] for name in ('odd "name"; --', "double", "flag", "day", "instant", "word", "tags")}
        features = fill(connection.execute, types)
        nodes = pa.table(connection.sql("FROM nodes"))

        def query(sql):
            return connection.execute(sqlglot.parse_one(sql, read=dialect).sql("duckdb")).fetchall()

        assert_same_leaves(kinscore.load(nodes=nodes, target="y", features=features[:-1]), dialect, query)
    with pytest.raises(JobError, match='"tags", a list, which cannot be read'):
        next(stumps(kinscore.load(nodes=nodes, target="y", features=["tags"]))).sql(dialect)
