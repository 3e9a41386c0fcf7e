"""The pieces of a sharded job, against the same job loaded whole."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kinscore.data.targets import each_target
from kinscore.errors import DataError, JobError
from kinscore.job import parse_job
from kinscore.loading import load_dataset
from kinscore.sharding.cut import cut_job
from tests import synthetic
from tests.support.warehouse import rewrite

SIZE, AS_OF = 1200, datetime(2025, 1, 1, tzinfo=UTC)
NODES = """
    SELECT 'n' || row AS id, east, north, sin(row) AS x, 'c' || row % 7 AS colour, row % 2 = 0 AS flag,
        if(east + north < 0.3, [row % 5, 1.5], NULL) AS vector, if(row % 50 = 0, 'NaN'::DOUBLE, row) AS gappy,
        CASE WHEN row % 3 = 0 THEN cos(row) END AS y, CASE WHEN row % 4 = 0 THEN row % 8 = 0 END AS z,
        floor(east * 14) * 14 + floor(north * 14) AS cell, row AS huge,
        TIMESTAMP '2024-12-01' + to_days(row % 35) AS known
    FROM source ORDER BY hash(row)
"""
EDGES = """
    SELECT 'n' || src AS src, if(hash(src, dst) % 60 = 0, 'stranger', 'n') || dst AS dst, (src + dst) % 4 AS minutes,
        CASE WHEN (src * dst) % 41 > 0 THEN TIMESTAMP '2024-11-01' + to_days((src + 3 * dst) % 70) END AS at
    FROM (FROM source UNION ALL SELECT src, src FROM source WHERE src % 99 = 0)
"""


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr("kinscore.sharding.strips.STRIP_ENTRIES", 4000)
    monkeypatch.setattr("kinscore.warehouse.session.STREAM_ROWS", 500)


@pytest.fixture
def job(tmp_path):
    (east, north), pairs = (
        np.random.default_rng(0).random((SIZE, 2)).T,
        synthetic.nearest_pairs(SIZE, np.random.default_rng(0)),
    )
    tables = {
        "nodes": (pa.table({"row": np.arange(SIZE), "east": east, "north": north}), NODES),
        "edges": (pa.table(pairs, ["src", "dst"]), EDGES),
    }
    job = {
        "name": "cut",
        "target": "y",
        "features": ["x", "colour", "flag", "vector", "gappy"],
        "shards": {"count": 4, "sample": 300},
    }
    for name, (table, sql) in tables.items():
        job[name] = {"path": str(tmp_path / f"{name}.parquet")}
        pq.write_table(table, job[name]["path"])
        rewrite(job[name], sql)
    return job | {"output": {"database": str(tmp_path / "out.duckdb"), "table": "scores", "keep": ["huge", "flag"]}}


def cut(job, folder):
    return cut_job(folder, parse_job(job, folder), AS_OF, None, to_fit=True)


def variants(job):
    nodes, edges = job["nodes"], job["edges"]
    return {
        "plain": {},
        "weighted": {"edges": edges | {"weight": "minutes", "directed": True}},
        "dated": {
            "edges": edges | {"time": "at", "window": "50 days", "half_life": "20 days", "directed": "reversed"},
            "nodes": nodes | {"known_at": "known"},
        },
        "kept ids": {"edges": edges | {"unknown_ids": "keep"}},
        "relations": {
            "relations": {
                "cell": {"same": "cell"},
                "visited": {"through": nodes["path"], "node": "id", "via": "cell", "ignore": [3]},
                "near": {"nearest": 3, "coordinates": ["east", "north"], "kernel": "linear", "directed": False},
            }
        },
        "several targets": {"target": ["y", "z"], "train": {"where": "x > -0.5"}, "score": "all"},
        "tables": {
            "tables": {
                "calls": edges | {"node": "dst", "time": "at", "window": "1 month", "features": ["minutes", "src"]}
            }
        },
        "no links": {"edges": None, "relations": {}},
    }


@pytest.mark.parametrize("variant", variants({"nodes": {"path": ""}, "edges": {}}))
def test_each_core_has_the_rows_and_links_that_it_has_in_the_whole(job, tmp_path, variant):
    job |= variants(job)[variant]
    found, loaded = cut(job, tmp_path), load_dataset(parse_job(job, tmp_path), AS_OF)
    cores = np.concatenate([each.core for each in found.pieces[:-1]])
    assert np.array_equal(np.sort(cores), np.arange(loaded.counts["nodes"]))
    for number, (rows, core, guests) in enumerate(found.pieces):
        piece = found.take(number)
        counts = {key: count for key, count in loaded.counts.items() if key != "relations.visited.placeholders"}
        assert {key: piece.counts[key] for key in counts} == counts
        is_core = np.isin(rows, core)
        for data, whole in zip(each_target(piece).values(), each_target(loaded).values(), strict=True):
            own, same = data.take(np.arange(len(rows))), whole.take(rows)
            assert (own.keys, own.kept, own.features.columns) == (same.keys, same.kept, same.features.columns)
            assert np.array_equal(own.target, same.target, equal_nan=True)
            assert np.array_equal(own.weight, same.weight * is_core)
            assert np.array_equal(own.scored, same.scored & (is_core | np.isin(rows, guests)))
            assert not (data.labelled[-1] or data.scored[-1] or data.weight[-1])
        if variant == "relations":
            assert piece.graph.weights == pytest.approx(loaded.graph.weights)
        for name, relation in loaded.relations.items():
            matrix, own = relation.to_scipy().toarray(), piece.relations[name].to_scipy().toarray()
            np.testing.assert_allclose(own[:-1, :-1], matrix[np.ix_(rows, rows)], rtol=1e-6)
            np.testing.assert_allclose(own[:-1, :-1].sum(axis=1)[is_core], matrix.sum(axis=1)[core], rtol=1e-5)
            for axis in (0, 1) if name in ("edges", "near") else ():
                np.testing.assert_allclose(own.sum(axis=axis)[:-1], matrix.sum(axis=axis)[rows], rtol=1e-5)


def test_the_plan_depends_on_the_seed_and_not_on_row_order_or_batches(job, tmp_path, monkeypatch):
    first = cut(job, tmp_path).pieces
    for source in "nodes", "edges":
        rewrite(job[source], "FROM source ORDER BY hash(source)")
    monkeypatch.setattr("kinscore.sharding.strips.STRIP_ENTRIES", 1500)
    monkeypatch.setattr("kinscore.warehouse.session.STREAM_ROWS", 10_000)
    np.testing.assert_equal(cut(job, tmp_path).pieces, first)
    assert not np.array_equal(cut(job | {"seed": 1}, tmp_path).pieces[-1].core, first[-1].core)


def test_a_map_is_cut_into_compact_shards_with_the_halo_that_is_asked_for(job, tmp_path):
    matrix = load_dataset(parse_job(job, tmp_path), AS_OF).graph.to_scipy()
    for rows, core, guests in cut(job | {"shards": {"nodes": 300, "halo": 2}}, tmp_path).pieces[:-1]:
        reached = np.isin(np.arange(SIZE), np.append(core, guests))
        for _ in range(2):
            reached |= matrix @ reached > 0
        assert np.array_equal(rows, np.flatnonzero(reached))
        assert len(core) == 300
        assert len(rows) < 650


def test_the_sample_has_every_class_and_goes_where_the_labels_are(job, tmp_path):
    label = "CASE WHEN id = 'n7' THEN 'rare' WHEN east < 0.1 THEN 'c' || huge % 2 END"
    rewrite(job["nodes"], f"SELECT * REPLACE ({label} AS y) FROM source")
    sample = cut(job, tmp_path).take(4)
    assert np.bincount(sample.target[sample.training_rows].astype(int))[2] == 1
    assert len(sample.training_rows) > 0.6 * sample.counts["labels"]


@pytest.mark.parametrize(
    ("source", "select", "message"),
    [
        ("nodes", "FROM source UNION ALL FROM source WHERE id = 'n999'", "seen before"),
        ("nodes", "SELECT * REPLACE (if(id = 'n999', 'inf'::DOUBLE, x) AS x) FROM source", "infinite.*n999"),
        (
            "nodes",
            "SELECT * REPLACE (if(row_number() OVER (ORDER BY id) > 500, [1], [1, 2]) AS vector) FROM source",
            "different lengths",
        ),
        ("nodes", "FROM source LIMIT 0", "no rows"),
        (
            "edges",
            "SELECT src, if(minutes = 0, 'nobody', dst) AS dst FROM source",
            r"'nobody' \(1,... times\).*over 5%",
        ),
        (
            "edges",
            "SELECT src, 'n' || hash(src, dst) % 1200 AS dst FROM source",
            r"most of the graph.*\(\d+%\).*larger worker",
        ),
        ("edges", "FROM source UNION ALL BY NAME SELECT src, 'n1' AS dst FROM source", "most of the graph"),
    ],
)
def test_faults_of_the_whole_are_refused(job, tmp_path, source, select, message):
    rewrite(job[source], select)
    with pytest.raises(DataError, match=message):
        cut(job, tmp_path)


def test_halos_that_hold_each_node_many_times_are_refused(job, tmp_path):
    rewrite(job["edges"], "SELECT src, 'n' || hash(src, dst) % 1200 AS dst FROM source")
    with pytest.raises(DataError, match=r"each node 1\d\.\d times"):
        cut(job | {"shards": 100}, tmp_path)


def test_an_empty_edge_list_and_ids_that_parquet_cannot_hold(job, tmp_path):
    with duckdb.connect(file := tmp_path / "source.duckdb") as connection:
        connection.execute(
            "CREATE TABLE nodes AS SELECT * REPLACE ((huge::HUGEINT << 70) + 1 AS id) FROM read_parquet(?)",
            [job["nodes"]["path"]],
        )
        connection.execute("CREATE TABLE edges (src HUGEINT, dst HUGEINT)")
    job |= {name: {"database": str(file), "table": name} for name in ("nodes", "edges")}
    found, whole = cut(job, tmp_path), load_dataset(parse_job(job, tmp_path), AS_OF)
    piece = found.take(1)
    assert piece.keys[:-1] == whole.keys.take(found.pieces[1].rows)
    assert piece.counts.items() >= whole.counts.items()


def test_a_query_that_fails_in_mid_stream_is_a_fault_of_the_data(job, tmp_path):
    duckdb.connect(file := tmp_path / "source.duckdb").close()
    sql = "SELECT 'n1' AS src, 'n' || if(range < 400000, '2', 'x')::INT AS dst FROM range(400001)"
    with pytest.raises(DataError, match=r"^edges: Conversion Error[^\n]*$"):
        cut(job | {"edges": {"database": str(file), "sql": sql}}, tmp_path)


def test_edges_from_another_database_wait_on_the_disk(job, tmp_path, monkeypatch):
    monkeypatch.setattr("kinscore.batched._IN_MEMORY", 0)
    with closing(sqlite3.connect(file := tmp_path / "edges.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE edges (src TEXT, dst TEXT)")
        connection.executemany("INSERT INTO edges VALUES (:src, :dst)", pq.read_table(job["edges"]["path"]).to_pylist())
    uri = {"conn_type": "adbc", "host": str(file), "extra": {"dialect": "sqlite"}}
    monkeypatch.setenv("AIRFLOW_CONN_OTHER", json.dumps(uri))
    remote = cut(job | {"edges": {"conn_id": "other", "table": "edges"}}, tmp_path)
    np.testing.assert_equal(remote.pieces, cut(job, tmp_path).pieces)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"shards": 0}, "shards.count"),
        ({"shards": True}, "expected a number"),
        ({"shards": {"count": 2, "nodes": 500}}, "exactly one"),
        ({"shards": {"count": 2, "halo": "wide"}}, "shards.halo"),
        ({"partition_by": "colour"}, "partition_by"),
        (
            {"task": "links", "target": None, "features": [], "output": {"database": "o.duckdb", "table": "t"}},
            "task: links",
        ),
        ({"nodes": {"path": "n.parquet", "time": "known"}, "horizon": "1 day"}, "a panel"),
        ({"model": "bayesian_network"}, "close a cycle"),
        ({"task": "multilabel"}, "list of labels"),
        ({"output": {"database": "o.duckdb", "table": "t", "local": True}}, "output.local"),
        ({"model": {"name": "lag", "normalisation": "none"}}, "normalisation"),
        ({"edges": {"path": "e.parquet", "hops": 2}}, "hops"),
        ({"edges": {"path": "e.parquet", "directed": [True, False]}}, "candidates"),
        ({"relations": {"before": {"previous": 1, "order": "known"}}}, "previous"),
    ],
)
def test_what_cannot_be_sharded_is_refused_when_the_job_is_parsed(tmp_path, keys, message):
    job = {"name": "cut", "nodes": "n.parquet", "edges": "e.parquet", "target": "y", "features": [], "shards": 2}
    with pytest.raises(JobError, match=message):
        parse_job(job | {"output": {"database": "o.duckdb", "table": "t"}} | keys, tmp_path)
