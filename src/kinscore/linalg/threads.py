"""One thread pool, sized to the CPU quota, for kernels that release the GIL."""

import os
import threading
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
_WORK_PER_CHUNK = 1 << 18
_MAX_CHUNKS = 64
_worker = threading.local()


@cache
def _pool() -> ThreadPoolExecutor:
    size = int(os.environ.get("KINSCORE_THREADS") or cpu_count())
    return ThreadPoolExecutor(size, "kinscore", initializer=lambda: setattr(_worker, "inside", True))


# Airflow forks its tasks, and threads do not survive a fork.
os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map in order on the pool. A call from inside the pool runs in place, so nesting cannot deadlock."""
    items = list(items)
    if len(items) < 2 or getattr(_worker, "inside", False):
        return [function(item) for item in items]
    return list(_pool().map(function, items))


def over_rows(function: Callable[[int, int], R], rows: int, work: int) -> list[R]:
    """Call ``function(start, stop)`` on ranges that cover the rows.

    The ranges depend on the sizes alone, so sums over them do not change with the number of threads.
    """
    chunks = min(_MAX_CHUNKS, max(1, round((work / _WORK_PER_CHUNK) ** 0.5)))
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
