"""The keys for time, relations and confirmed cases."""

import json
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from kinscore.data.timeline import past_feature
from kinscore.errors import JobError
from kinscore.job import check_unrendered, parse_job
from kinscore.loading import open_output

OUTPUT = {"database": "w.duckdb", "table": "scores"}
JOB = {"name": "j", "nodes": "n.parquet", "edges": "e.parquet", "target": "y", "features": ["x"], "output": OUTPUT}
PANEL = {"nodes": {"path": "n", "time": "month"}, "horizon": "1 month"}
THEN = {"through": "cards", "key": "card", "via": "shop"}
THROUGH = {"through": "uses", "node": "who", "via": "card"}
NEAR = {"nearest": 3, "coordinates": ["a", "b"]}


def parse(**changes):
    return parse_job(JOB | changes, Path("/jobs"))


def relation(spec):
    return {"relations": {"r": spec}}


@pytest.mark.filterwarnings("error")
def test_every_kind_of_relation_survives_json():
    relations = {
        "calls": {"path": "c", "time": "at", "window": "90 Days", "half_life": "1 month  2 weeks", "strength": 2},
        "bare": "more.parquet",
        "home": {"same": "address", "ignore": ["", 0, False]},
        "shop": THROUGH | {"then": THEN | {"then": THEN}},
        "near": NEAR | {"directed": False},
        "close": {"within": 2, "longitude": "a", "latitude": "b", "kernel": "gaussian", "bandwidth": 1},
    }
    job = parse(**PANEL, relations=relations, labels="positive_only", prior=0.1, tables={"orders": "o.parquet"})
    assert parse_job(json.loads(json.dumps(job.model_dump(mode="json"))), Path("/elsewhere")) == job
    assert parse_job(job.redacted(), Path("/elsewhere")) == job
    assert job.sources()["relations.shop.then.then"].path == "/jobs/cards"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edges": None}, "edges: is required, unless"),
        ({"relations": ["a"]}, "relations: must be a mapping"),
        ({"relations": {"edges": "e"}}, "is taken by the key edges"),
        ({"horizon": "1 month"}, "Name that column in nodes.time"),
        (PANEL | {"horizon": None}, "exactly one of horizon"),
        (PANEL | {"nodes": {"path": "n", "time": "month", "known_at": "k"}}, "exactly one of horizon"),
        (PANEL | {"horizon": 30}, 'horizon: "30" is not a duration'),
        (PANEL | {"horizon": "-1 month"}, "is not a duration"),
        (PANEL | {"horizon": "1.5 days"}, "is not a duration"),
        (PANEL | {"horizon": "0 days"}, "longer than zero"),
        (PANEL | {"horizon": "1001 years"}, "at most 1,000 years"),
        (PANEL | {"nodes": {"path": "n", "time": "Y"}}, '"Y" is named twice'),
        (PANEL | {"nodes": {"path": "n", "time": "as_of"}}, "nodes.time: the scores have their own column"),
        (PANEL | {"output": OUTPUT | {"keep": ["Month"]}}, "already have a column"),
        (PANEL | {"edges": {"path": "e", "unknown_ids": "keep"}}, "a kept id would add nothing"),
        ({"nodes": {"path": "n", "known_at": "x"}}, "known_at, so it cannot be a feature"),
        ({"edges": {"path": "e", "window": "1 day"}}, "edges: window needs time"),
        ({"edges": {"path": "e", "half_life": "1 day"}}, "edges: half_life needs time"),
        ({"prior": 0.1}, "goes with labels: positive_only"),
        ({"labels": "positive_only", "prior": 5}, "prior: must be less than 1"),
        ({"labels": "positive_only", "model": "lag"}, "positive_only is for classification; model: lag"),
        ({"labels": "positive_only", "model": "error"}, "do not go together"),
        ({"validation": {"k": 0}}, "validation.k: must be greater"),
        (relation({"smae": "a"}), 'relations.r: unknown key "smae". Did you mean "same"'),
        (relation({"path": "e", "wieght": "a"}), 'Did you mean "weight"'),
        (relation({"same": "Y"}), "would give the outcome away"),
        (relation({"through": "n", "node": "id", "via": "y"}) | {"nodes": "n"}, "would give the outcome away"),
        (relation({"same": "a", "ignore": [None]}), "NULL is always ignored"),
        (relation({"same": "a", "strength": 0}), "relations.r.strength: must be greater"),
        (relation({"through": "uses", "node": "who"}), "relations.r.via: is required"),
        (relation(THROUGH | {"then": THEN | {"window": "1 day"}}), "relations.r.then: window needs time"),
        (relation(THROUGH | {"through": pa.table({"who": [1]})}), "kinscore.load"),
        (relation({"nearest": 3}), "give either coordinates"),
        (relation(NEAR | {"latitude": "c"}), "give either coordinates"),
        (relation(NEAR | {"nearest": None}), "give nearest"),
        (relation(NEAR | {"coordinates": ["a", "A"]}), "different columns"),
        (relation(NEAR | {"bandwidth": 1}), "binary kernel has no bandwidth"),
        (relation(NEAR | {"nearest": None, "within": 1, "directed": True}), "directed is for nearest"),
    ],
)
def test_a_mistake_is_named_before_and_after_rendering(changes, message):
    with pytest.raises(JobError, match=message):
        parse(**changes)
    with pytest.raises(JobError, match=message):
        check_unrendered(JOB | changes)


def test_templates_pass_until_rendered():
    value = "{{ params.x }}"
    check_unrendered(JOB | PANEL | {"horizon": value, "allow_undated": value} | relation(NEAR | {"nearest": value}))
    check_unrendered(JOB | {"relations": value, "labels": value, "prior": 0.1})


def test_links_may_be_left_out_on_purpose():
    assert list(parse(edges=None, relations={}).sources()) == ["nodes"]
    assert list(parse(edges=None, tables={"orders": "o.parquet"}).sources()) == ["nodes", "tables.orders"]


def test_the_gate_may_trust_the_features_that_kinscore_makes():
    trusted = ("orders.amount.mean", past_feature("y"))
    tables = {"orders": {"path": "o", "features": ["amount"]}}
    assert parse(**PANEL, tables=tables, gate={"trusted": trusted}).gate.trusted == trusted


def test_undated_sources_are_those_without_a_time_or_as_of():
    def query(sql):
        return {"database": "w.duckdb", "sql": sql}

    relations = {
        "bound": query("from calls where at < $AS_OF"),
        "comment": query("from calls -- where at < $as_of\n where note <> '$as_of' /* $as_of */"),
        "home": {"same": "address"},
        "shop": THROUGH | {"time": "at", "then": THEN},
    }
    tables = {"items": {"path": "i", "time": "at", "through": {"path": "o", "via": "order"}}}
    undated = ["edges", "relations.comment", "relations.shop.then", "tables.items.through"]
    assert parse(relations=relations, tables=tables).undated_sources() == ["nodes", *undated]
    assert parse(**PANEL, relations=relations, tables=tables).undated_sources() == undated
    assert parse(nodes={"path": "n", "known_at": "k"}, edges={"path": "e", "time": "at"}).undated_sources() == []


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        (relation(THROUGH | {"then": THEN | {"through": OUTPUT}}), "relations.r.then"),
        ({"tables": {"t": OUTPUT}}, "tables.t"),
    ],
)
def test_no_source_may_be_the_output(tmp_path, changes, key):
    with duckdb.connect(tmp_path / "w.duckdb") as db:
        db.execute("create table scores (id int)")
    with pytest.raises(JobError, match=f"is the source of the {key}"):
        open_output(parse_job(JOB | changes, tmp_path)).check(pa.schema({"id": pa.int32()}))
