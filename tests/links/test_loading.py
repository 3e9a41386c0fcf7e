from datetime import UTC, date, datetime

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import kinscore
from kinscore.errors import DataError
from kinscore.job import parse_job
from kinscore.loading.links import load_links


def table(names, *rows):
    return pa.table(dict(zip(names.split(), map(list, zip(*rows, strict=True)), strict=True)))


def pairs(data, holder=None):
    holder = holder or data
    return list(zip(data.ids.take(holder.src).to_pylist(), data.ids.take(holder.dst).to_pylist(), strict=True))


def test_a_pairs_rows_become_one_link_with_a_mean_value_a_first_time_and_a_count_of_rounds():
    rows = table(
        "src dst stars wave at",
        ("b", "a", -4.0, 1, date(2025, 1, 3)),
        ("a", "b", 1.0, 1, date(2025, 1, 2)),
        ("a", "b", None, 2, date(2025, 1, 5)),
        ("c", "b", None, 3, date(2025, 1, 1)),
        ("c", "c", 9.0, 1, date(2025, 1, 1)),
        ("a", "late", 9.0, 4, date(2025, 2, 1)),
        ("a", "undated", 9.0, 4, None),
    )
    edges = {"table": rows, "value": "stars", "round": "wave", "time": "at"}
    data = kinscore.load(task="links", edges=edges, as_of="2025-02-01")
    assert (data.ids.to_pylist(), pairs(data)) == (["a", "b", "c"], [("a", "b"), ("b", "c")])
    np.testing.assert_equal(data.value, [-1.5, np.nan])
    assert data.time.astype("datetime64[us]").astype("datetime64[D]").tolist() == [date(2025, 1, 2), date(2025, 1, 1)]
    assert (data.reports.tolist(), data.rounds) == ([2, 1], 3)
    assert [data.counts[key] for key in ("edge_rows", "self_loops", "merged_edges", "null_time_edges")] == [6, 1, 2, 1]
    directed = kinscore.load(task="links", edges=edges | {"directed": True}, as_of="2025-02-01")
    assert pairs(directed) == [("a", "b"), ("b", "a"), ("c", "b")]


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"value": "odd"}, "infinite .* 1 → 2"), ({"round": "gap"}, "NULL in 1 row"), ({"time": "at"}, "no row with two")],
)
def test_edges_that_cannot_be_read_are_named(keys, words):
    rows = table("src dst odd gap at", (1, 2, np.inf, None, date(2030, 1, 1)))
    with pytest.raises(DataError, match=words):
        kinscore.load(task="links", edges={"table": rows} | keys, as_of="2025-01-01")


def test_without_nodes_the_ids_are_those_of_the_edges_whatever_holds_them():
    mixed = pa.table({"src": pa.array([2**53 + 1, 7], pa.uint64()), "dst": [7.0, 8.0]})
    stream = pa.RecordBatchReader.from_batches(mixed.schema, mixed.to_batches())
    assert kinscore.load(task="links", edges=stream).counts["nodes"] == 3
    assert pairs(kinscore.load(task="links", edges=table("src dst", (7, "007")))) == [("007", "7")]
    graph = nx.DiGraph([("b", "a", {"weight": -2}), ("a", "b", {})])
    graph.add_node("alone")
    data = kinscore.load(task="links", edges={"table": graph, "value": "weight"})
    assert (len(data), data.directed) == (3, True)
    np.testing.assert_equal(data.value, [np.nan, -2])
    assert pairs(kinscore.load(task="links", edges=nx.to_scipy_sparse_array(nx.path_graph(3)))) == [(0, 1), (1, 2)]


def test_candidates_are_cleaned_as_edges_are_and_keep_their_columns(tmp_path):
    (tmp_path / "e.csv").write_text("src,dst\n1,2\n2,3\n3,4\n")
    (tmp_path / "c.csv").write_text("a,b,Why\n3,1,x\n1,4,z\n4,1,a\n1,4,y\n2,2,x\n2,9,x\n,1,x\n")
    job = {"name": "j", "task": "links", "edges": "e.csv", "output": {"database": "o", "table": "t", "keep": ["why"]}}

    def load(unknown_ids):
        candidates = {"path": "c.csv", "src": "a", "dst": "b", "unknown_ids": unknown_ids}
        return load_links(parse_job(job | {"candidates": candidates}, tmp_path), datetime.now(UTC))

    loaded = load("drop")
    assert (pairs(loaded.data, loaded.request), loaded.kept.to_pydict()) == ([(3, 1), (1, 4)], {"Why": ["x", "y"]})
    fates = "self_loops", "merged_edges", "unknown_id_edges", "null_id_edges"
    assert [loaded.data.counts[f"candidates.{fate}"] for fate in fates] == [1, 2, 1, 1]
    loaded = load("keep")
    assert (2, 9) in pairs(loaded.data, loaded.request)
    with pytest.raises(DataError, match=r"candidates\.unknown_ids to drop or keep"):
        load("error")


def test_dates_only_choose_the_rows_where_existing_links_are_judged(tmp_path):
    (tmp_path / "e.csv").write_text("src,dst,at\n1,2,2025-01-01\n2,3,2025-03-01\n")
    job = {"name": "j", "task": "links", "edges": {"path": "e.csv", "time": "at"}, "score": {"least_expected": 1}}
    job = parse_job(job | {"output": {"database": "o", "table": "t"}}, tmp_path)
    data = load_links(job, datetime(2025, 2, 1, tzinfo=UTC)).data
    assert (data.links, data.time) == (1, None)


def test_the_public_graphs_load_as_they_are(shared):
    def load(name, file="edges", more=None, **keys):
        folder = shared / "data" / name
        edges = {"path": folder / f"{file}.parquet"} | keys
        return kinscore.load(task="links", nodes=folder / "nodes.parquet", edges=edges, **more or {})

    trust = load("bitcoin_otc", directed=True, value="weight", time="rated_at")
    assert (len(trust), trust.links, trust.value.min(), trust.value.max()) == (5881, 35592, -10, 10)
    monks, waves = (
        load("sampson", directed=True, value="weight"),
        load("sampson", "edges_waves", directed=True, round="wave"),
    )
    assert (pairs(waves), waves.reports.tolist(), waves.rounds) == (pairs(monks), monks.value.tolist(), 3)
    business = {"business": shared / "data/florentine/edges_business.parquet"}
    families = load("florentine", more={"features": ["wealth"], "relations": business})
    assert (len(families), families.links, families.others["business"].links) == (16, 20, 15)
    assert load("polblogs", directed=True).links == 19090 - 65 - 3
