from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from kinscore.errors import JobError
from kinscore.job import check_unrendered, parse_job
from kinscore.job.file import read_yaml
from kinscore.job.schema import job_schema

OUTPUT = {"database": "w.duckdb", "table": "t"}
BARE = {"name": "j", "edges": "e.csv", "output": OUTPUT}
LINKS = BARE | {"task": "links"}
NODES = BARE | {"nodes": "n.csv", "target": "y", "features": []}


def refusal(base, text):
    with pytest.raises(JobError) as error:
        parse_job(base | read_yaml(text.replace("OUT", "database: w.duckdb, table: t").encode(), "job"), Path())
    return str(error.value)


def test_links_need_only_edges_and_a_saved_job_is_the_same_job():
    schema = Draft7Validator(job_schema())
    for raw in LINKS, BARE | {"model": "block_model"}, BARE | {"model": {"name": "block_model"}, "candidates": "c.csv"}:
        job = parse_job(raw, Path())
        assert job.is_links and schema.is_valid(raw)
        assert parse_job(job.model_dump(mode="json"), Path()) == job
    assert job.undated_sources() == ["edges", "candidates"]
    assert not schema.is_valid(BARE)
    assert "target: is required. To predict the edges themselves, set task: links" in refusal(BARE, "seed: 1")
    for key in "task", "model":
        check_unrendered(BARE | {key: "{{ params.choice }}"})


def test_keys_that_links_have_no_use_for_are_refused_by_name():
    for text, words in {
        "target: y": "target: is not for a job with task: links",
        "transform: log": "transform: is not for",
        "train: {where: x}": "train: is not for",
        "nodes: {path: n.csv, time: t}": "nodes.time: is not for",
        "edges: null": "edges: is required",
        "edges: {path: e.csv, weight: w}": "of either sign, write value",
        "edges: {path: e.csv, hops: 2}": "under relations",
        "edges: {path: e.csv, directed: reversed}": "swap src and dst",
        "edges: {path: e.csv, value: src}": "must be different columns",
        "features: [age]": "features: reads columns of the nodes",
        "relations: {r: {same: zip}}": "relations.r: reads columns of the nodes",
        "relations: {r: {path: r.csv, hops: [1, 2]}}": "does not choose among options",
        "relations: {r: {path: r.csv, value: v}}": "relations.r.value: is for the edges",
        "relations: {r: {path: e.csv, hops: 2}}": "would carry hidden links",
        "tables: {t: {path: e.csv, node: src}}": "would carry hidden links",
        "score: all": "{top: 10}",
        "score: least_expected": "{least_expected: 100}",
        "score: {least_expected: 3}\nedges: {path: e.csv, time: t}\nvalidation: {folds: forward}": "of every age",
        "score: {top: 3, least_expected: 3}": "neither top nor where",
        "score: {top: 3}\ncandidates: c.csv": "Remove one of the two",
        "model: linear": "For links choose from: auto",
        "model: {name: auto, bagging: iid}": "model.bagging: is not for",
        "validation: {folds: blocked}": "at random or forward",
        "validation: {folds: forward}": "edges.time",
        "gate: {require: [{metric: auc, over: linear, at_least: 0}]}": "adamic_adar",
        "output: {OUT, reasons: true}": "output.reasons: is not for",
        "output: {OUT, keep: [a]}": "columns of the candidates",
        "output: {OUT, keep: [SRC]}\ncandidates: c.csv": 'already have a column "SRC"',
    }.items():
        assert words in refusal(LINKS, text), text


def test_the_keys_of_links_are_refused_in_other_jobs():
    for text in (
        "candidates: c.csv",
        "score: {top: 3}",
        "score: {least_expected: 3}",
        "edges: {path: e.csv, value: v}",
        "edges: {path: e.csv, round: r}",
        "output: {OUT, positions: true}",
        "gate: {require: [{metric: auc, over: adamic_adar, at_least: 0}]}",
    ):
        assert "job with task: links" in refusal(NODES, text), text
    assert "do not go together" in refusal(NODES, "task: regression\nmodel: block_model")
    assert "nodes: give exactly one of path" in refusal(NODES, "nodes: {id: a}")
