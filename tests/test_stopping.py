"""A signal ends work promptly, whatever the work is busy with. Each kind here would otherwise take far longer."""

import hashlib
import signal
import subprocess
import sys
import threading
import time

import duckdb
import numpy as np
import pytest
import yaml

from benchmarks.stopping import delay_of
from kinscore.linalg import threads
from kinscore.linalg.threads import over_rows, parallel_map
from kinscore.stopping import GRACE, is_lingering, stoppable
from kinscore.warehouse.adbc.choice import backend_of
from kinscore.warehouse.database import Database
from tests.support.servers import wait_for
from tests.support.warehouse import ENDLESS_QUERY, endless_nodes


@pytest.fixture
def two_threads(monkeypatch):
    pool = threads._Pool(2)
    monkeypatch.setattr(threads, "_pool", lambda: pool)


def test_a_result_and_an_error_pass_through():
    assert stoppable(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        stoppable(lambda: 1 / 0)


def test_a_query_is_cancelled_its_transaction_rolled_back_and_its_file_freed(tmp_path):
    def work(ready):
        with Database("output", str(tmp_path / "out.duckdb")).open(read_only=False) as session:
            session.run("BEGIN")
            session.run("CREATE TABLE half AS SELECT 1")
            ready()
            session.run(ENDLESS_QUERY)

    assert delay_of(work) < GRACE
    # DuckDB refuses this while the process has the file open for writing.
    with duckdb.connect(tmp_path / "out.duckdb", read_only=True) as connection:
        assert connection.sql("SHOW TABLES").fetchall() == []


def test_a_query_is_cancelled_on_the_postgres_server(postgres):
    def work(ready):
        connection = postgres.connection()
        with backend_of("output", connection).open("output", connection, write=True, table="scores") as link:
            link.execute("CREATE TABLE half AS SELECT 1")
            ready()
            link.query("SELECT 1 FROM pg_sleep(600)")

    assert delay_of(work) < GRACE
    wait_for(lambda: not postgres.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"), seconds=10)
    assert postgres.sql("SELECT to_regclass('half')") == [(None,)]


def test_boosting_stops_between_its_rounds():
    import lightgbm

    random = np.random.default_rng(0)
    rows = lightgbm.Dataset(random.random((2000, 5)), random.random(2000))
    booster = lightgbm.Booster({"num_threads": 1, "verbose": -1}, rows)

    def work(ready):
        ready()
        for _ in range(10**6):
            booster.update()

    assert delay_of(work) < GRACE
    assert booster.current_iteration() > 0


@pytest.mark.parametrize("caller_is_idle", [False, True])
def test_every_thread_of_the_pool_stops_within_its_item(two_threads, caller_is_idle):
    steps, both = [], threading.Barrier(2)

    def work(ready):
        caller = threading.current_thread()

        def fold(_):
            both.wait()
            if threading.current_thread() is not caller:
                ready()
            elif caller_is_idle:
                return
            for _ in range(3000):
                steps.append(over_rows(lambda *_: time.sleep(0.01), 1, 1))

        parallel_map(fold, range(2))

    assert delay_of(work) < GRACE
    taken = len(steps)
    time.sleep(0.1)
    assert len(steps) == taken
    assert parallel_map(abs, [-1, -2]) == [1, 2]


def test_a_failure_in_the_pool_is_raised_as_itself(two_threads):
    caller, both = threading.current_thread(), threading.Barrier(2)

    def fold(_):
        both.wait()
        if threading.current_thread() is not caller:
            raise ZeroDivisionError
        for _ in range(3000):
            parallel_map(time.sleep, [0.01])

    with pytest.raises(ZeroDivisionError):
        parallel_map(fold, range(2))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_work_stops_even_if_the_first_try_lands_in_a_finaliser():
    def idle():
        for _ in range(1000):
            time.sleep(0.01)

    class Slow:
        def __del__(self):
            idle()

    def work(ready):
        ready()
        Slow()
        idle()

    assert GRACE / 4 < delay_of(work) < GRACE


def test_one_long_compiled_call_is_not_waited_for_and_nothing_runs_after_it(monkeypatch):
    monkeypatch.setattr("kinscore.stopping.GRACE", 0.01)
    after = []

    def work(ready):
        ready()
        after.append(hashlib.pbkdf2_hmac("sha256", b"", b"", 3_000_000))

    delay_of(work, pause=0.02)
    assert is_lingering()
    wait_for(lambda: not is_lingering())
    assert after == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_ends_on_a_signal_with_nothing_written(job, tmp_path, number):
    job["nodes"], started = endless_nodes(job)
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    before = set(tmp_path.iterdir())
    command = [sys.executable, "-m", "kinscore", "run", tmp_path / "job.yaml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(started)
            process.send_signal(number)
            assert (process.wait(5 * GRACE), process.stderr.read()) == (128 + number, "")
        finally:
            process.kill()
    assert set(tmp_path.iterdir()) == before
