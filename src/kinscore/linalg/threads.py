"""One thread pool, sized to the CPU quota, for kernels that release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import copy_context
from functools import cache, partial
from itertools import pairwise
from operator import call
from typing import Any, Generic, TypeVar

import scipy.linalg  # noqa: F401 (its BLAS must be loaded before the controller looks for libraries)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from kinscore.stopping import Stopped

T = TypeVar("T")
R = TypeVar("R")

# Below this many elements of work, handing over to a thread costs more than it saves.
_WORK_PER_CHUNK = 1 << 16
_MAX_CHUNKS = 64
_THREADS_PER_CORE = 4
_this_thread = threading.local()
# A limit on BLAS is the whole process's. All threads share one stack, so only the last to leave lifts it.
_blas_limits: list[Any] = []
_blas_lock = threading.Lock()


class _Pool:
    """Threads, and a count of the cores that no thread is using. The caller of a map has one already."""

    def __init__(self, cores: int) -> None:
        # A thread that waits for its helpers holds no core, so there can be more threads than cores.
        self._threads = ThreadPoolExecutor(_THREADS_PER_CORE * cores, "kinscore")
        self._free, self._lock = cores - 1, threading.Lock()

    def start(self, work: Callable[[], None]) -> Future[None] | None:
        """Run the work on another thread, if a core is free."""
        with self._lock:
            if self._free < 1:
                return None
            started = self._threads.submit(work)
            self._free -= 1
        started.add_done_callback(lambda _: self._add(1))
        return started

    @contextmanager
    def reserved(self) -> Iterator[int]:
        """Keep the free cores from the threads, and yield their number."""
        with self._lock:
            free, self._free = self._free, 0
        try:
            yield free
        finally:
            self._add(free)

    @contextmanager
    def idling(self) -> Iterator[None]:
        """Lend this thread's core."""
        try:
            self._add(1)
            yield
        finally:
            self._add(-1)

    def _add(self, cores: int) -> None:
        with self._lock:
            self._free += cores


@cache
def _pool() -> _Pool:
    return _Pool(max(1, int(os.environ.get("KINSCORE_THREADS") or cpu_count())))


# Airflow forks its tasks, and threads do not survive a fork.
os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map in order, on this thread and on every core that is free or falls free. A map may have maps inside it.

    After a failure or a signal the other threads give up at their next item, nested ones included.
    """
    items = list(items)
    return _Map(function, items).run() if len(items) > 1 else [_unless_abandoned(function, item) for item in items]


class _Map(Generic[T, R]):
    def __init__(self, function: Callable[[T], R], items: list[T]) -> None:
        self._function, self._waiting = function, deque(enumerate(items))
        self._pool, self._lock = _pool(), threading.Lock()
        self._results: dict[int, R] = {}
        self._helpers: list[Future[None]] = []
        self._errors: list[BaseException] = []
        # The errors of every map that this one is inside, and its own.
        self._failures = (*getattr(_this_thread, "failures", ()), self._errors)

    def run(self) -> list[R]:
        errors = self._errors
        try:
            self._work()
            self._wait()
        except BaseException as signalled:
            errors.insert(0, signalled)
            self._wait(Stopped)
        if errors:
            # A signal outranks a failure, which the caller might handle.
            raise next((error for error in errors if not isinstance(error, Exception)), errors[0])
        return [self._results[position] for position in range(len(self._results))]

    def _take(self) -> tuple[int, T] | None:
        with self._lock:
            if len(self._waiting) > 1 and not self._errors and (helper := self._pool.start(self._work)):
                self._helpers.append(helper)
            return self._waiting.popleft() if self._waiting else None

    def _work(self) -> None:
        before = getattr(_this_thread, "failures", ())
        try:
            _this_thread.failures = self._failures
            for position, item in iter(self._take, None):
                self._results[position] = _unless_abandoned(self._function, item)
        except BaseException as error:
            self._errors.append(error)
        finally:
            _this_thread.failures = before

    def _wait(self, *ignored: type[BaseException]) -> None:
        """Wait in short spells, as a thread that is blocked cannot be stopped."""
        for helper in self._helpers:
            while not helper.cancel() and not helper.done():
                with self._pool.idling(), suppress(TimeoutError, *ignored):
                    helper.result(0.05)


def spare_cores() -> AbstractContextManager[int]:
    """Take the other cores for other processes. Inside a map there are none, as its threads may be at work."""
    return nullcontext(0) if getattr(_this_thread, "failures", ()) else _pool().reserved()


def together(*steps: Callable[[], Any]) -> list[Any]:
    """Run independent steps side by side, so that one fills the cores that another leaves idle."""
    return parallel_map(call, [partial(copy_context().run, step) for step in steps])


def _unless_abandoned(function: Callable[..., R], *arguments: object) -> R:
    if any(getattr(_this_thread, "failures", ())):
        raise CancelledError
    return function(*arguments)


def over_rows(function: Callable[[int, int], R], rows: int, work: int) -> list[R]:
    """Call ``function(start, stop)`` on ranges that cover the rows.

    The ranges depend on the sizes alone, so sums over them do not change with the number of threads.
    """
    chunks = min(_MAX_CHUNKS, work // _WORK_PER_CHUNK)
    if chunks < 2:
        return [_unless_abandoned(function, 0, rows)]
    bounds = [rows * chunk // chunks for chunk in range(chunks + 1)]
    return parallel_map(lambda span: function(*span), pairwise(bounds))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def own_threads() -> Iterator[None]:
    """Hold BLAS to one thread. Its idle threads spin, taking the cores from the pool, and its sums vary with them."""
    with _blas_lock:
        _blas_limits.append(_blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()
