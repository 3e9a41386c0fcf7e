import os
import signal
import time

import pytest

from kinscore.linalg import forks, threads
from kinscore.linalg.forks import forked_map
from kinscore.linalg.threads import parallel_map

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@pytest.fixture(autouse=True)
def _three_cores(monkeypatch):
    pool = threads._Pool(3)
    monkeypatch.setattr(threads, "_pool", lambda: pool)
    monkeypatch.setattr(forks, "_is_allowed", True)


def mapped(function, count=7):
    return forked_map(function, range(count), lambda: None)


def test_results_come_in_order_from_a_process_for_each_core_and_each_is_counted():
    steps = []
    items, processes = zip(*forked_map(lambda at: (at, os.getpid()), range(7), lambda: steps.append(1)), strict=True)
    assert (items, len(set(processes)), len(steps)) == (tuple(range(7)), 3, 7)


def test_the_share_of_a_fork_that_dies_is_computed_here():
    here = os.getpid()
    assert mapped(lambda at: at if os.getpid() == here else os.kill(os.getpid(), signal.SIGKILL)) == list(range(7))


def test_an_error_in_a_forks_share_is_raised_here():
    with pytest.raises(ZeroDivisionError):
        mapped(lambda at: 1 / (at - 1))


def test_a_failure_here_ends_the_forks(monkeypatch):
    children, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: children.append(fork()) or children[-1])
    with pytest.raises(ZeroDivisionError):
        mapped(lambda at: time.sleep(600) if at else 1 / at)
    assert len(children) == 2
    for child in children:
        with pytest.raises(ChildProcessError):
            os.waitpid(child, os.WNOHANG)


def test_nothing_forks_beside_busy_threads_or_in_another_programs_process(monkeypatch):
    assert parallel_map(lambda _: mapped(abs), range(2)) == [None, None]
    monkeypatch.setattr(forks, "_is_allowed", False)
    assert mapped(abs) is None
