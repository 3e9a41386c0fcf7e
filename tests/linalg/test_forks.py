import multiprocessing
import os
import signal
import time
from functools import partial

import pytest

from kinscore.linalg import forks, threads
from kinscore.linalg.forks import forked_map, forking
from kinscore.linalg.threads import parallel_map

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@pytest.fixture(autouse=True)
def _three_cores(monkeypatch):
    pool = threads._Pool(3)
    monkeypatch.setattr(threads, "_pool", lambda: pool)
    monkeypatch.setattr(forks, "_is_allowed", True)


def mapped(function, count=7, step=lambda: None):
    return forked_map([partial(function, at) for at in range(count)], step)


def test_results_come_in_order_from_a_process_for_each_core_and_each_is_counted():
    steps, all_at_work = [], multiprocessing.Barrier(3)

    def where(at):
        if at in (0, 5, 6):
            all_at_work.wait(60)
        return at, os.getpid()

    items, processes = zip(*mapped(where, step=lambda: steps.append(1)), strict=True)
    assert (items, len(set(processes)), len(steps)) == (tuple(range(7)), 3, 7)


def test_work_that_no_fork_has_begun_is_done_here_while_a_result_is_awaited():
    first_is_done = multiprocessing.Event()
    waiting = partial(first_is_done.wait, 60)
    with forking([lambda: first_is_done.set() or os.getpid(), waiting, waiting]) as begun:
        assert [begun.result(at) for at in (2, 1, 0)] == [True, True, os.getpid()]
        # The forks have delivered, so their cores are free for others.
        assert mapped(abs) == list(range(7))


def test_the_share_of_a_fork_that_dies_is_computed_here():
    here = os.getpid()
    assert mapped(lambda at: at if os.getpid() == here else os.kill(os.getpid(), signal.SIGKILL)) == list(range(7))


def test_an_error_in_a_forks_share_is_raised_here():
    with pytest.raises(ZeroDivisionError):
        mapped(lambda at: 1 / (at - 6))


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
