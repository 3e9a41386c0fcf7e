"""A run that cannot fit is refused early, by the task that would not fit."""

import json
from pathlib import Path
from unittest.mock import Mock

import duckdb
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
from kinscore.stages import budget, check, footprint
from kinscore.warehouse.session import scratch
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


def test_a_cut_is_refused_unread_if_too_few_addresses_are_left(job, monkeypatch):
    monkeypatch.setattr("kinscore.stages.budget.free_addresses", lambda: 60_000_000)
    monkeypatch.delattr(Reader, "stream")
    with pytest.raises(TooLargeError, match=r"needs at least 100 MB more, .*ulimit -v.* leaves 60 MB. Ways out: raise"):
        check(start(job | {"shards": 2}))


def test_a_sample_that_cannot_be_fitted_is_refused_before_the_cut(job, worker):
    worker(2000)
    guard = budget.loading_guard(start(job | {"shards": {"count": 50, "sample": 5_000_000}}, in_process=True))
    with pytest.raises(TooLargeError, match=r"5,000,000 of 10,000,000 nodes at a time .* a smaller shards.sample"):
        guard("nodes", 10_000_000)
    budget.loading_guard(start(job | {"shards": 50}, in_process=True))("nodes", 10_000_000)


@pytest.mark.parametrize("fault", [MemoryError(), duckdb.OutOfMemoryException("Failed to allocate (bad allocation)")])
def test_running_out_all_the_same_gives_the_limit_and_the_ways_out(fault, job, worker, monkeypatch):
    worker(900)
    monkeypatch.setattr(Reader, "fetch", Mock(side_effect=fault))
    with pytest.raises(TooLargeError, match=r"ran out .* this worker has 900 MB. Ways out: .*set shards"):
        load(job)


@pytest.mark.parametrize(("memory", "is_held"), [(None, True), (False, False)])
def test_memory_false_lifts_the_limit_on_duckdb(memory, is_held, job, monkeypatch):
    monkeypatch.setattr("kinscore.warehouse.spilling.free_memory", lambda: 600 << 20)
    with budget.within(start(job | {"memory": memory})), scratch("nodes") as session:
        assert (session.run("SELECT current_setting('memory_limit')") == [("300.0 MiB",)]) == is_held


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
