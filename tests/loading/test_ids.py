from datetime import UTC, datetime

import duckdb
import pyarrow as pa
import pytest

from kinscore.artifacts import restore, save
from kinscore.errors import DataError
from kinscore.job import parse_job
from kinscore.loading import load, load_dataset, open_output
from kinscore.warehouse import RunRecord

AS_OF = datetime(2025, 1, 1, tzinfo=UTC)
UUIDS = [f"{digit * 8}-0000-4000-8000-000000000000" for digit in "07f"]


def nodes(ids, kind):
    return f"select unnest({[str(value) for value in ids]})::{kind} id, unnest([1.0, 2.0, 4.0]) y"


@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        ("SMALLINT", [-5, 0, 7]),
        ("BIGINT", [2**53, 2**53 + 1, 2**63 - 1]),
        ("UBIGINT", [0, 2**64 - 2, 2**64 - 1]),
        ("HUGEINT", [-(2**127) + 1, 2**53 + 1, 2**127 - 1]),
        ("UHUGEINT", [1, 2**128 - 2, 2**128 - 1]),
        ("DECIMAL(38,0)", [1, 10**38 - 2, 10**38 - 1]),
        ("VARCHAR", ["007", "7", "é "]),
        ("UUID", UUIDS),
    ],
)
def test_ids_come_back_exactly_and_in_their_own_type(tmp_path, kind, ids):
    with duckdb.connect(tmp_path / "w.duckdb") as db:
        db.execute(f"create table n as select id as Key, y, id as copy from ({nodes(ids, kind)}) order by y desc")
        db.execute(f"create table e as select '{ids[1]}'::{kind} src, '{ids[2]}'::{kind} dst")
    place = {"database": "w.duckdb"}
    raw = {"nodes": place | {"table": "n", "id": "key"}, "edges": place | {"table": "e"}, "target": "y", "features": []}
    job = parse_job(raw | {"name": "j", "output": place | {"table": "s", "keep": ["COPY"]}}, tmp_path)
    save(load_dataset(job, AS_OF), tmp_path / "artifact")
    data = restore(tmp_path / "artifact")
    assert data.graph.degrees.tolist() == [0, 1, 1]
    scores = data.keys.append_column("prediction", [data.target]).append_column("copy", data.kept["copy"])
    record = RunRecord(job="j", run_id="r", as_of=AS_OF, model_id="m", status="published")
    open_output(job).write(record, scores.take([2, 0, 1]), None, None, None)
    with duckdb.connect(tmp_path / "w.duckdb") as db:
        written = db.sql("select Key, copy, Key::varchar from s order by prediction")
        assert (written.columns[0], str(written.types[0]), str(written.types[1])) == ("Key", kind, kind)
        assert [row[2] for row in written.fetchall()] == [str(value) for value in ids]


@pytest.mark.parametrize(
    ("kind", "ids", "src", "dst", "degrees"),
    [
        ("INT", [1, 7, 9], "'7'", "'9'", [0, 1, 1]),
        ("INT", [1, 7, 9], "'007'", "'9'", [0, 0, 0]),
        ("INT", [1, 7, 9], "'7.2'", "'9'", [0, 0, 0]),
        ("INT", [1, 7, 9], "7::double", "9::ubigint", [0, 1, 1]),
        ("INT", [1, 7, 9], "7.2::double", "9", [0, 0, 0]),
        ("INT", [1, 7, 9], "'nan'::double", "4294967297", [0, 0, 0]),
        ("BIGINT", [1, 2**53, 2**53 + 1], "1", f"{2**53 + 1}::uhugeint", [1, 0, 1]),
        ("BIGINT", [1, 2**53, 2**53 + 1], "1", f"{2**53 + 1}::double", [0, 0, 0]),
        ("VARCHAR", ["007", "7", "9"], "7", "9", [0, 1, 1]),
        ("VARCHAR COLLATE NOCASE", ["A", "a", "b"], "'a' collate nocase", "'b'::enum('b')", [0, 1, 1]),
        ("UUID", UUIDS, f"'{UUIDS[0]}'", f"'{UUIDS[2].upper()}'", [1, 0, 1]),
        ("VARCHAR", UUIDS, f"'{UUIDS[0]}'::uuid", f"'{UUIDS[2]}'::uuid", [1, 0, 1]),
    ],
)
def test_ids_of_different_types_match_where_that_is_exact(load_sql, kind, ids, src, dst, degrees):
    data = load_sql(nodes(ids, kind), f"select {src} src, {dst} dst", {"unknown_ids": "drop"})
    assert data.graph.degrees.tolist() == degrees


def test_large_ids_beside_a_null_keep_their_digits():
    table = pa.table({"id": [2**53, 2**53 + 1, 1], "y": [1.0, 2.0, 3.0]})
    edges = pa.table({"src": [2**53 + 1, None], "dst": [1, 1]})
    data = load(nodes=table, edges={"table": edges, "unknown_ids": "drop"}, target="y", features=[])
    assert (data.ids.to_pylist(), data.graph.degrees.tolist()) == ([1, 2**53, 2**53 + 1], [1, 0, 1])


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (nodes(["a", "b", "a"], "VARCHAR"), "seen before .first: id 'a'"),
        (nodes([-(2**100), 1, -(2**100)], "HUGEINT"), f"first: id {-(2**100)}"),
        (nodes([UUIDS[0], *UUIDS[:2]], "UUID"), f"first: id {UUIDS[0]}"),
        ("select unnest([1, null, 2]) id, 1.0 y", "NULL in 1 row"),
        (nodes([1, 2, 3], "DOUBLE"), "is DOUBLE, but an id"),
        ("select 1 id, 1.0 y where false", "no rows"),
    ],
)
def test_bad_ids_are_refused(load_sql, query, message):
    with pytest.raises(DataError, match=message):
        load_sql(query)


def test_too_many_nodes_are_refused(monkeypatch):
    monkeypatch.setattr("kinscore.loading.nodes.MAX_ROWS", 2)
    with pytest.raises(DataError, match="3 rows are over the limit of 2"):
        load(nodes=pa.table({"id": [1, 2, 3], "y": [1.0, 2.0, 3.0]}), target="y", features=[])
