from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest

from kinscore.errors import JobError
from kinscore.job import parse_job
from kinscore.stages import STAGES, Run, check


def start(job, day, **options):
    return Run.start(
        parse_job(job, Path()), f"run {day}", datetime(2025, 1, day, tzinfo=UTC), in_process=True, **options
    )


@pytest.fixture
def published(job):
    job |= {"model": "linear", "validation": {"folds": 2}}
    run = start(job, 10)
    for stage in STAGES.values():
        stage(run)
    return job


def test_a_backfill_is_refused_before_anything_is_read(job, tmp_path):
    Path(job["nodes"]["path"]).unlink()
    with pytest.raises(JobError, match=r"is a backfill.*\$as_of: nodes, edges\..*time column.*allow_undated: true"):
        STAGES["load"](start(job, 1, backfill="a backfill"))
    assert not (tmp_path / ".kinscore").exists()


def test_only_a_run_behind_a_published_one_of_the_same_job_and_table_is_refused(published):
    with pytest.raises(JobError, match=r"2025-01-09.* is behind the one published for 2025-01-10"):
        check(start(published, 9))
    elsewhere = {"output": published["output"] | {"table": "others"}}
    for changes, day in ({}, 10), ({}, 11), ({"allow_undated": True}, 9), ({"name": "other"}, 9), (elsewhere, 9):
        assert len(check(start(published | changes, day))) == 400


def test_a_later_run_that_published_nothing_does_not_count(published):
    with duckdb.connect(published["output"]["database"]) as connection:
        connection.execute("UPDATE kinscore_runs SET status = 'refused'")
    assert len(check(start(published, 9))) == 400


def test_sources_that_use_as_of_may_be_backfilled(published):
    def dated(key):
        source = dict(published[key])
        sql = f"FROM '{source.pop('path')}' WHERE $as_of > DATE '2020-01-01'"
        return {key: source | {"database": published["output"]["database"], "sql": sql}}

    with pytest.raises(JobError, match=r"\$as_of: edges\."):
        check(start(published | dated("nodes"), 9))
    assert len(check(start(published | dated("nodes") | dated("edges"), 9, backfill="a backfill"))) == 400
