"""A job that predicts links, from the command line to its tables."""

import shlex
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from kinscore.cli import main
from tests.links.jobs import FEBRUARY, JANUARY, MEMBERS, NEWCOMERS, circle_of, follows_job
from tests.support.stores import STORES, rows, write
from tests.support.warehouse import query, rewrite
from tests.test_guides import blocks


@pytest.fixture
def job(tmp_path):
    return follows_job(tmp_path)


@pytest.fixture
def command(job, tmp_path, capsys):
    def command(name, *arguments, code=0, **changes):
        (tmp_path / "job.yaml").write_text(yaml.safe_dump(job | changes))
        returned = main([*name.split(), str(tmp_path / "job.yaml"), *arguments])
        said = "".join(capsys.readouterr())
        assert returned == code, said
        return said

    return command


def test_a_model_is_trained_and_scores_a_later_graph_whose_new_links_judge_its_earlier_scores(job, command):
    assert "is promoted" in command("run", "--mode", "train", "--as-of", JANUARY)
    assert "No drift" in command("run", "--mode", "score", "--as-of", JANUARY)
    said = command("run", "--mode", "score", "--as-of", FEBRUARY)
    assert "The graph's degree" in said
    scores = query(job, f"SELECT src, dst, is_linked FROM scores WHERE as_of = '{FEBRUARY} 00:00Z'")
    assert len(set(scores)) == len(scores) == 3 * (MEMBERS + NEWCOMERS)
    assert sum(circle_of(src) == circle_of(dst) and not is_linked for src, dst, is_linked in scores) > 0.95 * len(
        scores
    )
    assert len(query(job, "SELECT DISTINCT model_id FROM scores")) == 1
    links = {frozenset(row.values()) for row in pq.read_table(job["edges"]["path"], columns=["src", "dst"]).to_pylist()}
    earlier = set(map(frozenset, query(job, f"SELECT src, dst FROM scores WHERE as_of = '{JANUARY} 00:00Z'")))
    share = len(earlier & links) / len(earlier)
    assert query(job, "SELECT value FROM kinscore_metrics WHERE metric = 'became_links'") == [(share,)]
    assert f"{share:.1%} are links now" in said
    assert "promoted" in command("models list")
    assert "only a tree has rules" in command("models rules", code=2)
    assert "edges.directed" in command("check", "--mode", "score", code=2, edges=job["edges"] | {"directed": True})
    command("erase", "m4")
    assert query(job, "SELECT count(*) FROM scores WHERE 'm4' IN (src, dst)") == [(0,)]
    rewrite(job["edges"], "SELECT * FROM source WHERE length(src) = 2")
    assert "links, under half of the last published run's" in command("run", "--mode", "score", code=3)


def test_a_new_model_that_did_worse_on_hidden_links_is_not_promoted(job, command):
    command("run", "--mode", "train", "--as-of", FEBRUARY)
    strangers = "SELECT src, if(hash(src, dst) % 4 = 0, 'm' || (hash(dst, src) % 90), dst) AS dst, since FROM source"
    rewrite(job["edges"], strangers)
    assert "worse than the promoted one" in command("run", "--mode", "train")


def test_the_gate_refuses_links_that_cannot_be_predicted_and_a_limit_that_is_missed(job, command):
    require = [{"metric": "auc", "over": "adamic_adar", "at_least": 0.9}]
    assert "lift in auc over adamic_adar" in command("run", code=3, gate={"require": require})
    assert "has no r2" in command("check", code=2, gate={"require": [{"metric": "r2", "at_least": 0}]})
    rewrite(
        job["edges"], "SELECT 'm' || (hash(src, dst) % 90) AS src, 'm' || (hash(dst, src, 1) % 90) AS dst FROM source"
    )
    assert "does not beat the constant" in command("run", code=3, edges=job["edges"]["path"])
    assert query(job, "SELECT DISTINCT status FROM kinscore_runs") == [("refused",)]


def test_the_guides_jobs_run_as_they_are_written(job, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    whole, *changes = map(yaml.safe_load, blocks("links.md", "yaml")[:4])
    quick = {key: job[key] for key in ("model", "validation")}
    ids = [f"m{at}" for at in range(MEMBERS + NEWCOMERS)]
    members = {"member": ids, "age": range(len(ids)), "city": ["a", "b"] * 51, "is_active": [True, False] * 51}
    pq.write_table(pa.table(members), "members.parquet")
    pq.write_table(pa.table({"src": ids[:9], "dst": ids[9:18]}), "messages.parquet")
    pq.write_table(pa.table({"member": ["m3", "m1"], "other": ["m0", "m0"], "campaign": ["x", "y"]}), "pairs.parquet")

    def run(change):
        Path("follows.yaml").write_text(yaml.safe_dump(whole | quick | change))
        Path("out.duckdb").unlink(missing_ok=True)
        for line in blocks("links.md", "sh")[0].splitlines():
            assert main(shlex.split(line, comments=True)[1:]) == 0

    covariates, candidates, suspicious = changes
    run(covariates)
    assert query(job, "SELECT count(*), count(DISTINCT src) FROM suggestions") == [(5 * 51, 51)]
    assert [rank for *_, rank in query(job, *blocks("links.md", "sql"))] == [1, 2, 3, 4, 5]
    Path("follows.yaml").write_text(yaml.safe_dump(whole | covariates | {"features": [{"age": "category"}, "city"]}))
    assert main(["check", "follows.yaml", "--mode", "score"]) == 2
    assert '"age" is a category, and was a number' in capsys.readouterr().err
    run(candidates)
    assert query(job, "SELECT src, dst, campaign FROM suggestions ORDER BY rank") == [
        ("m3", "m0", "x"),
        ("m1", "m0", "y"),
    ]
    run(suspicious)
    least = query(job, "SELECT src, dst FROM suggestions WHERE is_linked AND rank <= 10")
    assert sum(circle_of(src) != circle_of(dst) for src, dst in least) == 10


@pytest.mark.parametrize("store", STORES)
def test_pairs_are_merged_by_both_ids_and_erased_by_either(store, request):
    def scores(*pairs):
        src, dst = zip(*pairs, strict=True)
        return pa.table({"src": src, "dst": dst, "is_linked": [False] * len(src)})

    links = {"task": "links", "nodes": None, "target": None, "edges": "edges.parquet"}
    sink = STORES[store](request.getfixturevalue).sink(links, mode="merge")
    write(sink, "old", 1, scores((1, 2), (1, 3), (3, 4), (2, 1)))
    write(sink, "new", 2, scores((1, 2)))
    assert sum(sink.erase("j", "id", "3").values()) == 2
    assert rows(sink, ("src", "dst", "model_id")) == [(1, 2, "new"), (2, 1, "old")]
