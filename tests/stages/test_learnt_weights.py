"""A job with candidate weights, trained on one day and scored on the next."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml

from kinscore.errors import GateRefusedError, JobError
from kinscore.job import parse_job
from kinscore.stages.reporting import report_file
from tests.series import draw, open_ended, table
from tests.stages.test_schedules import Schedule
from tests.support.warehouse import query, rewrite
from tests.test_guides import blocks

pytestmark = pytest.mark.usefixtures("few_trees")


def test_the_guides_examples_run(tmp_path):
    names = {}
    exec("".join(blocks("relations.md#weights", "python")), names)
    assert names["fitted"].ranking["weights"][0].as_py() == "edges (hops: 1)"
    assert names["graph"].links == names["data"].graph.links
    rest = {"name": "j", "nodes": "n", "target": "t", "features": [], "output": {"database": "w", "table": "s"}}
    jobs = [parse_job(yaml.safe_load(text) | rest, tmp_path) for text in blocks("relations.md#weights", "yaml")]
    assert [[len(each.candidates()) for each in job.relations.values()] for job in jobs] == [[1, 1], [8]]


def test_a_score_run_builds_the_winner_alone_and_sees_no_drift(job):
    job["edges"] |= {"hops": [6, 1], "exactly": True}
    schedule = Schedule(job | {"gate": {"drift": True}})
    run, summaries = schedule.in_tasks("train", 5)
    assert summaries["fit"]["remarks"][0] == "Of 2 candidates, edges (hops: 1) did best. Every other is worse."
    assert query(
        job, "SELECT label, value > 0, lower > 0, note FROM kinscore_metrics WHERE metric = 'excess_loss'"
    ) == [
        ("edges (hops: 1)", False, None, "chosen"),
        ("edges (hops: 6)", True, True, "worse than the best"),
    ]
    assert "Of 2 candidates, edges (hops: 1) did best" in report_file(run).read_text()

    # The winner holds even where the job no longer lists it.
    schedule.job["edges"] = job["edges"] | {"hops": [4, 5]}
    _, summaries = schedule.in_tasks("score", 6)
    assert (summaries["validate"]["drift"], summaries["write"]["status"]) == ([], "published")
    trained, scored = (json.loads(row[0]) for row in query(job, "SELECT counts FROM kinscore_runs ORDER BY as_of"))
    assert [key for key in scored if key.startswith("candidates.")] == ["candidates.edges (hops: 1)"]
    assert scored["links"] == trained["candidates.edges (hops: 1)"] < trained["links"] / 2

    rewrite(job["edges"], "FROM source WHERE hash(least(parcel, neighbour)) % 4 = 0")
    with pytest.raises(GateRefusedError, match='links in "edges" with hops: 1, under half'):
        schedule.in_tasks("score", 7)

    schedule.job |= {"relations": {"own": {"previous": [1, 2], "order": "age"}}}
    with pytest.raises(JobError, match=r"relations.own: the promoted model was trained .* no candidates"):
        schedule.in_tasks("score", 8)


def test_a_temporal_model_chooses_nothing_and_still_scores_later(job, tmp_path):
    x, y = draw("error", np.random.default_rng(0), 20, 6)
    pq.write_table(table(x, open_ended(y, 1)), nodes := tmp_path / "series.parquet")
    series = {"name": "j", "nodes": {"path": str(nodes), "time": "t"}, "horizon": "1 day", "target": "y"}
    series |= {"features": ["x"], "model": "ar_error", "relations": {"own": {"previous": [2, 3]}}, "gate": False}
    schedule = Schedule(series | {"output": job["output"]})
    assert schedule.train(5) == schedule.scored_by(6)
