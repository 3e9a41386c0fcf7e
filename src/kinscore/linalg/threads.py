"""One thread pool, sized to the CPU quota, for kernels that release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import TypeVar

import scipy.linalg  # noqa: F401 (its BLAS must be loaded before the controller looks for libraries)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

# Below this many elements of work, handing over to a thread costs more than it saves.
_WORK_PER_CHUNK = 1 << 16
_MAX_CHUNKS = 64
_this_thread = threading.local()


@cache
def _pool() -> tuple[ThreadPoolExecutor, int]:
    size = max(1, int(os.environ.get("KINSCORE_THREADS") or cpu_count()))
    return ThreadPoolExecutor(size, "kinscore"), size


# Airflow forks its tasks, and threads do not survive a fork.
os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map in order, on this thread and the pool. A nested call runs in place, so it cannot deadlock."""
    waiting = deque(enumerate(items))
    if len(waiting) < 2 or getattr(_this_thread, "is_mapping", False):
        return [function(item) for _, item in waiting]
    results: dict[int, R] = {}
    lock = threading.Lock()

    def take() -> tuple[int, T] | None:
        with lock:
            return waiting.popleft() if waiting else None

    def work() -> None:
        _this_thread.is_mapping = True
        try:
            for position, item in iter(take, None):
                results[position] = function(item)
        finally:
            _this_thread.is_mapping = False
            # After a failure or a signal, the other threads start nothing new.
            with lock:
                waiting.clear()

    pool, size = _pool()
    helpers = [pool.submit(work) for _ in range(min(size, len(waiting)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[position] for position in range(len(results))]


def over_rows(function: Callable[[int, int], R], rows: int, work: int) -> list[R]:
    """Call ``function(start, stop)`` on ranges that cover the rows.

    The ranges depend on the sizes alone, so sums over them do not change with the number of threads.
    """
    chunks = min(_MAX_CHUNKS, work // _WORK_PER_CHUNK)
    if chunks < 2:
        return [function(0, rows)]
    bounds = [rows * chunk // chunks for chunk in range(chunks + 1)]
    return parallel_map(lambda span: function(*span), pairwise(bounds))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def own_threads() -> Iterator[None]:
    """Hold BLAS to one thread. Its idle threads spin, taking the cores from the pool, and its sums vary with them."""
    with _blas().limit(limits=1, user_api="blas"):
        yield
