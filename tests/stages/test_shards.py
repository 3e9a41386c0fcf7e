"""Sharded runs, from their files to their tables."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from sklearn.metrics import log_loss

from kinscore.cli import main
from kinscore.diagnostics.overlap import Predicted, disagreement
from kinscore.job import parse_as_of, parse_job
from kinscore.job.check import DiagnosticCheck
from kinscore.stages import STAGES, Run
from kinscore.stages.checking import check
from kinscore.stages.folders import job_folder
from kinscore.stages.limits import check_diagnostic
from kinscore.stages.recording import scored_tables
from kinscore.stages.shares import Work
from tests.stages.test_schedules import Schedule
from tests.support.known_truth import job_on, true_loss, write_graph
from tests.support.warehouse import query, rewrite
from tests.test_guides import blocks

SHARDS = {"count": 4, "sample": 1000}

pytestmark = pytest.mark.usefixtures("few_trees", "quick_diagnostics", "no_screening")


def scheduled(folder, target, model, shape="nearest", size=2000, **keys):
    write_graph(folder, shape, size)
    return Schedule(job_on(folder, "job", target, model, shards=SHARDS) | keys)


def column(schedule, name, day, table="scores"):
    sql = f"SELECT {name} FROM {table} WHERE as_of = '2025-01-{day:02} 00:00:00Z' ORDER BY ALL"
    return np.array(query(schedule.job, sql))


def test_a_model_loses_under_a_hundredth_by_scoring_in_shards(tmp_path):
    """This is the model and the graph that a cut harms most. The benchmark has the others."""
    schedule = scheduled(tmp_path, "amount", "lag", "communities", 3000, gate=False)
    schedule.job["output"]["mode"] = "replace"
    assert schedule.run("both", 2) == 0
    sharded, exact = true_loss(tmp_path, schedule.job), column(schedule, "id, is_labelled, labelled_neighbours", 2)
    assert schedule.run("score", 3, shards=None) == 0
    assert sharded < 1.01 * true_loss(tmp_path, schedule.job)
    assert np.array_equal(column(schedule, "id, is_labelled, labelled_neighbours", 3), exact)


def test_a_model_without_links_gives_the_same_tables_in_shards(tmp_path):
    schedule = scheduled(tmp_path, ["churned", "amount"], "linear", size=1200, gate=False)
    schedule.job["output"] |= {"classes": True, "reasons": True, "keep": ["x0"]}
    # Ties, which go by id whichever shard has them.
    rewrite(schedule.job["nodes"], "SELECT * REPLACE (round(x0) AS x0, round(x1) AS x1) FROM source")
    schedule.train(1)
    assert schedule.run("score", 2, shards=None) == schedule.run("score", 3) == 0
    assert len(column(schedule, "DISTINCT base", 3, "(FROM scores_reasons WHERE target = 'amount')")) == 1
    for table, others in {
        "scores": "scored_at",
        "scores_classes": "job",
        "scores_reasons": "base, from_features",
    }.items():
        columns = f"* EXCLUDE (run_id, as_of, {others})"
        assert column(schedule, columns, 3, table).tolist() == column(schedule, columns, 2, table).tolist() != []


def test_one_shard_is_the_whole_graph(tmp_path):
    schedule = scheduled(tmp_path, "amount", "neighbour_vote", size=300, gate=False)
    assert schedule.run("both", 1, shards=None) == schedule.run("both", 2, shards={"nodes": 300}) == 0
    assert np.array_equal(*(column(schedule, "id, prediction, lower", day) for day in (1, 2)))


def test_confirmed_cases_are_ranked_across_shards(tmp_path):
    schedule = scheduled(tmp_path, "churned", "linear", labels="positive_only")
    assert schedule.run("both", 2) == schedule.run("score", 3, shards=None) == 0
    assert np.array_equal(column(schedule, "id, rank", 3), column(schedule, "id, rank", 2))


def test_shards_may_have_nothing_to_score(tmp_path):
    schedule = scheduled(tmp_path, "churned", "linear", size=600, gate=False, score={"where": "id = 7"})
    rewrite(schedule.job["nodes"], "SELECT * REPLACE (if(id = 7, NULL, churned) AS churned) FROM source")
    assert schedule.run("both", 1) == 0
    assert column(schedule, "id, rank", 1).tolist() == [[7, 1]]


def test_live_metrics_are_those_of_the_samples_rows_with_the_top_k_of_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("kinscore.warehouse.session.STREAM_ROWS", 200)
    schedule = scheduled(tmp_path, "churned", "linear", size=1200, gate=False, shards={"count": 4, "sample": 200})
    assert schedule.run("both", 1) == 0
    truth = tmp_path / "truth.parquet"
    rewrite(schedule.job["nodes"], f"SELECT id, x0, x1, t.churned FROM source JOIN '{truth}' t USING (id)")
    schedule.job["validation"]["k"] = 170
    assert schedule.run("both", 2) == 0
    live = dict(query(schedule.job, "SELECT metric, value FROM kinscore_metrics WHERE model = 'live'"))
    sample = check(Run.start(parse_job(schedule.job, Path()), "again", parse_as_of("2025-01-02")))
    ids, chances = column(schedule, "id, probability", 1).T
    is_in = np.isin(ids, sample.ids)
    happened = pq.read_table(truth)["churned"].to_numpy()[ids[is_in].astype(int)]
    assert is_in.mean() < 0.7
    assert live["log_loss"] == pytest.approx(log_loss(happened, chances[is_in]))
    top = np.argsort(-chances[is_in])[: round(170 * is_in.mean())]
    assert live["recall_at_170"] == pytest.approx(happened[top].sum() / happened.sum(), abs=0.01)


@pytest.mark.parametrize(("model", "is_sampled"), [("linear", True), ("neighbour_vote", False)])
def test_no_labelled_row_is_scored_by_what_has_seen_its_label(tmp_path, model, is_sampled):
    shards = {"count": 2, "sample": 200}
    schedule = scheduled(tmp_path, "amount", model, size=400, score="all", gate=False, shards=shards)
    sample = check(Run.start(parse_job(schedule.job, Path()), "first", parse_as_of("2025-01-01")))
    fitted_on = sample.ids.take(sample.training_rows).to_pylist()
    labelled = pq.read_table(tmp_path / "nodes.parquet").drop_null()["id"].to_pylist()
    id = next(each for each in labelled if (each in fitted_on) == is_sampled)
    assert schedule.run("both", 2) == 0
    rewrite(schedule.job["nodes"], f"SELECT * REPLACE (amount + 30 * (id = {id})::INT AS amount) FROM source")
    assert schedule.run("both", 3) == 0
    before, after = (column(schedule, "id, prediction", day)[:, 1] for day in (2, 3))
    assert abs(after[id] - before[id]) < 1e-6 < 0.1 < np.abs(after - before).max()


def test_tasks_that_share_only_the_artifacts_give_the_results_of_one_process(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    schedule = scheduled(tmp_path, "churned", "neighbour_vote", size=1200, gate=False)
    assert schedule.run("both", 1) == 0
    job = parse_job(schedule.job | {"artifacts": str(tmp_path / "artifacts")}, Path())
    run = Run.start(job, "tasks", parse_as_of("2025-01-02"))
    STAGES["load"](run)
    for source in "nodes", "edges":
        Path(schedule.job[source]["path"]).unlink()
    for name in "diagnose", "fit", "validate":
        STAGES[name](Run.resume(str(run.folder)))
    tickets = Work.of_stage(Run.resume(str(run.folder)), "score").plan(2)
    assert [Work.of_stage(Run.resume(str(run.folder)), "score").compute(each) for each in tickets] == [2, 2]
    monkeypatch.delattr("kinscore.stages.shard_scores._scorings")
    for name in "score", "write", "write":
        STAGES[name](Run.resume(str(run.folder)))
    assert np.array_equal(column(schedule, "id, probability, rank", 2), column(schedule, "id, probability, rank", 1))
    # Lineage asks once the write has ended.
    assert scored_tables(Run.resume(str(run.folder)))["scores"].num_rows == len(column(schedule, "id", 2))
    limits = [DiagnosticCheck(statistic="shard_difference_max", at_most=limit) for limit in (1, 1e-9)]
    assert [check_diagnostic(Run.resume(str(run.folder)), each)[0] for each in limits] == [True, False]
    assert not (run.folder / "shards").exists()
    assert not list(scratch.iterdir())


def test_the_guides_job_records_the_whole_the_sample_and_the_disagreement(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_graph(tmp_path, "communities", 2000)
    job = yaml.safe_load(blocks("shards.md", "yaml")[0]) | {
        "shards": {"nodes": 500, "sample": 1000},
        "model": "neighbour_vote",
        "gate": False,
        "validation": {"folds": 2},
    }
    Path("job.yaml").write_text(yaml.safe_dump(job))
    assert main(["check", "job.yaml"]) == 0
    assert not Path(".kinscore").exists()
    assert main(["run", "job.yaml"]) == 0
    ((counts, report),) = query(job, "SELECT counts, report FROM kinscore_runs")
    counts, page, printed = json.loads(counts), Path(report).read_text(), capsys.readouterr().out
    assert (counts["nodes"], counts["shards"]) == (2000, 4)
    assert 1000 <= counts["sample.nodes"] < 1100
    found = dict(query(job, blocks("shards.md", "sql")[0]))
    assert 0 < found["shard_difference"] < found["shard_difference_max"]
    assert 0 < found["shard_difference_ratio"] < 1
    for text in page, printed:
        assert f"{found['shard_difference_ratio']:.1%}" in text
        assert f"{counts['sample.nodes']:,} of the 2,000" in text


def test_the_gate_watches_the_counts_of_the_whole(tmp_path):
    schedule = scheduled(tmp_path, "amount", "linear")
    assert schedule.run("both", 1, shards=None) == schedule.run("score", 2, shards={"count": 4, "sample": 200}) == 0
    rewrite(schedule.job["edges"], "FROM source WHERE src % 3 = 0")
    assert schedule.run("score", 3) == 3
    assert not list(job_folder(parse_job(schedule.job, Path())).glob("*/shard*"))


def test_the_top_k_are_those_of_the_whole(tmp_path):
    """The top fifth of the rows to score cannot hold most positives, as the sample's own top 280 would."""
    schedule = scheduled(tmp_path, "churned", "linear", gate=False, shards={"count": 4, "sample": 500})
    schedule.train(1, validation={"folds": 2, "bootstrap": "iid", "k": 280})
    ((recall,),) = query(
        schedule.job,
        "SELECT value FROM kinscore_metrics WHERE metric = 'recall_at_280' AND model = 'linear' AND baseline IS NULL",
    )
    assert 0.1 < recall < 0.45


def test_a_graph_without_communities_is_refused_and_nothing_is_written(tmp_path, capsys):
    schedule = scheduled(tmp_path, "amount", "lag")
    rewrite(schedule.job["edges"], "SELECT src, hash(src, dst) % 2000 AS dst FROM source")
    assert schedule.run("both", 1) == 2
    assert "the halo is most of the graph" in capsys.readouterr().err
    assert {path.suffix for path in tmp_path.iterdir()} == {".parquet", ".yaml"}


def test_disagreement_is_that_of_the_same_rows():
    own = Predicted(np.array([9, 2, 5]), np.array([[0.1, 0.9], [0.5, 0.5], [0.7, 0.3]]))
    guests = Predicted(np.array([2, 9]), np.array([[0.2, 0.8], [0.5, 0.5]]))
    typical = np.sqrt((0.3**2 + 0.4**2) / 2)
    found = disagreement("y", own, guests, own.predictions)["value"].to_pylist()
    assert found == pytest.approx([typical, 0.4, typical / np.std([0.9, 0.5, 0.3])])
