"""Which changes to a job retire its stored models."""

from pathlib import Path

import pytest

from kinscore.job import parse_job
from kinscore.model_store import Version
from kinscore.stages.meaning import changed_keys, meaning_of

PRICE, STATE = {"name": "price", "transform": "log"}, {"name": "state", "positive": "sold"}


def job_with(target, **keys):
    sources = {"nodes": "nodes.parquet", "edges": "edges.parquet", "output": {"database": "out.duckdb", "table": "t"}}
    return parse_job({"name": "job", "target": target, "features": []} | sources | keys, Path())


def stored_with(meaning):
    return Version("id", "linear", "run", "2025-01-01", "2025-01-01", "passed", [], meaning, {})


@pytest.mark.parametrize(
    ("target", "changed"),
    [
        ([STATE, PRICE], []),
        ([PRICE, STATE | {"positive": "unsold"}], ["positive"]),
        (["price", STATE], ["transform"]),
        ([PRICE], ["target"]),
    ],
)
def test_a_targets_own_keys_count_as_the_jobs_do(target, changed):
    assert changed_keys(stored_with(meaning_of(job_with([PRICE, STATE]))), job_with(target)) == changed


def test_a_key_may_move_between_the_job_and_its_target():
    assert changed_keys(stored_with(meaning_of(job_with("price", transform="log"))), job_with([PRICE])) == []


def test_a_model_that_recorded_only_the_jobs_keys_is_held_to_those():
    older = stored_with({"target": ["price", "state"], "positive": None, "transform": None})
    assert changed_keys(older, job_with([PRICE, STATE])) == []
    assert changed_keys(older, job_with(["price", "state"], transform="log")) == ["transform"]
