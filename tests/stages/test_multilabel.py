"""A job whose target is a list of labels, from its files to its tables."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from sklearn.metrics import average_precision_score

import kinscore
from kinscore.cli import main
from kinscore.errors import JobError
from kinscore.job import parse_as_of, parse_job
from kinscore.stages import Run
from kinscore.stages.checking import check
from tests import synthetic
from tests.stages.test_schedules import Schedule
from tests.support.articles import DRAWS, LABELS, LINKS, TOPICS, articles_job, write_articles
from tests.support.stores import STORES, rows, scores_of, write
from tests.support.warehouse import query
from tests.test_guides import blocks


@pytest.fixture
def job(tmp_path, monkeypatch, few_trees):
    monkeypatch.chdir(tmp_path)
    return articles_job(tmp_path)


def closed(topics):
    found = set(topics)
    for child, parent in LINKS:
        found |= {parent} if child in found else set()
    return [label in found for label in LABELS]


def test_a_stored_model_scores_later_data_is_measured_live_and_is_challenged(job, tmp_path):
    del job["output"]["min_probability"]
    schedule = Schedule(job | {"score": "all"})
    first = schedule.train(1)
    assert schedule.run("score", 2) == 0
    published = query(
        job,
        "SELECT id, list(probability ORDER BY label) FROM article_topics WHERE NOT is_labelled GROUP BY id ORDER BY id",
    )
    assert [id for id, _ in published] == np.flatnonzero(DRAWS >= 0.5).tolist()

    write_articles(tmp_path, 0.8)
    assert schedule.train(3) != first
    assert "new labels its loss is" in schedule.store.version(schedule.store.promoted().model_id).reasons[0]
    write_articles(tmp_path, 0.8, [[*own, "poetry"] if own == ["music"] else own for own in TOPICS])
    assert schedule.run("score", 4, output=job["output"] | {"min_probability": 0.3}) == 0
    truth, chances = zip(*((closed(TOPICS[id]), own) for id, own in published if DRAWS[id] < 0.8), strict=True)
    live = dict(query(job, "SELECT metric, value FROM kinscore_metrics WHERE model = 'live'"))
    assert live["average_precision"] == pytest.approx(average_precision_score(truth, chances, average="micro"))
    assert "log_loss" in live

    write_articles(tmp_path, 0.95)
    assert schedule.run("score", 5) == 0
    cut = dict(query(job, "SELECT metric, value FROM kinscore_metrics WHERE scored_as_of = '2025-01-04 00:00:00Z'"))
    assert cut["f1"] > 0.7
    assert "log_loss" not in cut


def test_the_librarys_example_writes_every_id_and_no_child_above_its_parent(job):
    names = {}
    exec(
        blocks("targets.md#lists-of-labels", "python")[0].replace('"neighbour_vote"', '"neighbour_vote", folds=2'),
        names,
    )
    fitted, data = names["fitted"], names["data"]
    assert names["known"].toarray().tolist() == [closed(TOPICS[row]) for row in np.flatnonzero(DRAWS < 0.5)]
    everything = fitted.score(data, threshold=0.3)
    chances = everything["probability"].to_numpy().reshape(-1, len(LABELS))
    assert everything["label"].to_pylist() == LABELS * len(chances)
    assert everything["prediction"].to_pylist() == (chances >= 0.3).ravel().tolist()
    assert all((chances[:, LABELS.index(child)] <= chances[:, LABELS.index(parent)]).all() for child, parent in LINKS)
    assert names["scores"] == everything.filter(((chances >= 0.05) | (chances == chances.max(1)[:, None])).ravel())
    assert fitted.score(data, min_probability=1)["id"].unique() == everything["id"].unique()


def test_a_stored_model_does_not_grow_with_the_rows(tmp_path):
    sizes, random = [], np.random.default_rng(0)
    for size in 100, 2000:
        data = synthetic.multilabel(synthetic.graph("nearest", size, random), random.random((size, 20)) < 0.3)
        kinscore.fit(data, "neighbour_vote", folds=2).save(tmp_path / str(size))
        sizes.append(sum(file.stat().st_size for file in (tmp_path / str(size)).rglob("*") if file.is_file()))
    assert sizes[1] < sizes[0] + 200


@pytest.mark.parametrize(
    ("output", "keys", "message"),
    [
        *(({key: True}, {}, f'output.{key}: "topics" is a list') for key in ("reasons", "classes", "local")),
        ({}, {"features": [], "validation": {"current": "length"}}, 'validation.current: "topics" is a list'),
        ({}, {"hierarchy": None, "model": "ising"}, "model: ising is for classification"),
        ({}, {"hierarchy": None, "features": [], "target": "length", "gate": False}, "output.min_probability"),
    ],
)
def test_what_does_not_apply_is_refused_before_any_fit(job, output, keys, message):
    job = parse_job(job | keys | {"output": job["output"] | output}, Path())
    with pytest.raises(JobError, match=message):
        check(Run.start(job, "run", parse_as_of("2025-01-01")))


def test_a_draft_takes_a_list_as_its_target(job):
    assert main(["init", "articles.parquet", "citations.parquet", "--target", "topics"]) == 0
    (draft,) = Path().glob("*.yaml")
    assert yaml.safe_load(draft.read_text())["task"] == "multilabel"


@pytest.mark.parametrize("store", STORES)
def test_a_merge_replaces_all_the_lines_of_an_id(store, request, monkeypatch):
    monkeypatch.setattr("kinscore.batched.BATCH_ROWS", 3)
    sink = STORES[store](request.getfixturevalue).sink(mode="merge")
    write(sink, "old", 1, scores_of(1, 1, 2, 2, label=list("abab"), prediction=[True, False] * 2))
    write(sink, "new", 2, scores_of(1, 1, label=list("bc"), prediction=[True, True]))
    found = rows(sink, ("id", "label", "prediction"))
    assert found == [(1, "b", True), (1, "c", True), (2, "a", True), (2, "b", False)]
