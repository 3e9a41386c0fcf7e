"""A run that cannot fit is refused early, by the task that would not fit."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from kinscore.cli import main
from kinscore.errors import JobError, TooLargeError
from kinscore.job import parse_job
from kinscore.job.memory import size_in_bytes
from kinscore.memory import Allowance
from kinscore.stages import check, footprint
from kinscore.warehouse.source import Reader
from tests.stages.test_steps import carry_on, load, start
from tests.support.warehouse import query, rewrite


@pytest.fixture
def worker(monkeypatch):
    """Set the megabytes of the worker that runs the next stage."""

    def resize(size):
        monkeypatch.setattr("kinscore.stages.budget.allowance", lambda: Allowance(size * 10**6, "this worker has"))

    return resize


@pytest.mark.parametrize("command", ["check", "run"])
def test_too_many_edges_are_refused_unread(command, job, tmp_path, capsys, monkeypatch):
    pq.write_table(pa.table(dict.fromkeys(["src", "dst"], np.zeros(1_000_000, int))), tmp_path / "part")
    (edges := tmp_path / "edges").mkdir()
    for number in range(100):
        (edges / f"{number}.parquet").symlink_to(tmp_path / "part")
    (file := tmp_path / "job.yaml").write_text(yaml.safe_dump(job | {"edges": str(edges), "memory": "2 GB"}))
    before, fetch, fetched = {*tmp_path.iterdir()}, Reader.fetch, []
    monkeypatch.setattr(Reader, "fetch", lambda self, name, **more: fetched.append(name) or fetch(self, name, **more))
    assert main([command, str(file)]) == 2
    said = capsys.readouterr().err
    assert "100,000,000 rows of edges needs at least 4.8 GB, and the job's memory is 2.0 GB" in said
    assert all(way in said for way in ("features", "lighter model", "shards", "partition_by", "memory: false"))
    assert (fetched, {*tmp_path.iterdir()}) == (["count", "nodes", "count"], before)


def test_a_small_worker_may_load_for_a_large_one_but_not_fit(job, worker, caplog):
    worker(140)
    folder = load(job)
    assert "this worker has 140 MB" in caplog.text
    with pytest.raises(TooLargeError, match=r"error on this data needs about 4\d\d MB, and this worker has 140 MB"):
        carry_on(folder, "fit")
    worker(1000)
    carry_on(folder)
    ((counts,),) = query(job, "SELECT counts FROM kinscore_runs")
    assert 400 <= json.loads(counts)["estimated_mb"] < 500


def test_the_job_may_state_the_memory_or_turn_the_refusal_off(job, worker):
    worker(140)
    with pytest.raises(TooLargeError, match="this worker has"):
        check(start(job, in_process=True))
    for memory in "1Gi", False, "False":
        check(start(job | {"memory": memory}, in_process=True))
    worker(1000)
    with pytest.raises(TooLargeError, match="the job's memory is 140 MB"):
        load(job | {"memory": "140 MB"})


def test_a_small_job_is_not_refused_in_a_container_of_256_mib(job, worker, caplog):
    worker(268)
    check(start(job, in_process=True))
    assert "this worker has 268 MB" in caplog.text


def test_pairs_that_share_a_value_and_unused_levels_cost_nothing(job):
    rewrite(job["nodes"], "SELECT *, 'all' AS town, parcel::VARCHAR AS street FROM source")
    del job["edges"]
    data = check(start(job | {"relations": {"town": {"same": "town"}}, "features": ["area", "street"]}))
    shape = footprint.shape_of(data)
    assert (data.counts["links"], shape.columns) == (400 * 399 // 2, 2)
    assert shape.links < 1000


def test_amounts_of_memory(job):
    assert [*map(size_in_bytes, ["16 GB", "1.5gb", "512Mi", "2 GiB"])] == [16e9, 1.5e9, 2**29, 2**31]
    for bad in 16, True, "lots", "-1 GB", "9" * 400 + " GB":
        with pytest.raises(JobError, match="memory"):
            parse_job(job | {"memory": bad}, Path())
