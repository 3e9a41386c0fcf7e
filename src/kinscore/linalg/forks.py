"""Share small fits among forks of this process. They are mostly Python, which threads can only take turns to run."""

import gc
import io
import mmap
import multiprocessing
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from functools import partial
from itertools import chain
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from kinscore.linalg.threads import spare_cores
from kinscore.stored import STORED_TYPES

R = TypeVar("R")

# Past this many nodes a fit spends its time in kernels, and threads do as well with less memory.
FORKED_NODES = 10_000
_MAX_PROCESSES = 5

_is_allowed = False


def allow_forks() -> None:
    """Declare that no thread of this process is busy but kinscore's. The system libraries of macOS forbid a fork."""
    global _is_allowed
    _is_allowed = sys.platform == "linux"


def can_fork() -> bool:
    return _is_allowed


class Forks(Generic[R]):
    """Pieces of work that forks take from the last backwards, and this process from the first, until they meet.

    A piece must have no effect but its result. Two processes may take the same one, which only wastes time.

    :param ending: closed once every fork has delivered.
    """

    def __init__(self, pieces: Sequence[Callable[[], R]], count: int, ending: ExitStack) -> None:
        self._pieces, self._ending = pieces, ending
        self._results: dict[int, R] = {}
        self._is_taken = mmap.mmap(-1, len(pieces))
        self._is_taken[-count:] = b"\1" * count
        forked = (_fork(partial(self._work_from, len(pieces) - 1 - number), ending) for number in range(count))
        self._pipes = [pipe for pipe in forked if pipe]

    def result(self, at: int) -> R:
        """Raise a KeyError if the piece is left to the caller, as no fork has begun it or as it failed.

        So an error is raised as it would be without forks.
        """
        if at not in self._results and self._is_taken[at]:
            self._results |= self._computed(self._free(range(len(self._pieces))))
            while self._pipes and at not in self._results:
                self._results |= _received(self._pipes.pop())
            if not self._pipes:
                self._ending.close()
        self._is_taken[at] = True
        return self._results.pop(at)

    def _work_from(self, first: int) -> dict[int, R]:
        return self._computed(chain([first], self._free(reversed(range(first)))))

    def _free(self, order: Iterable[int]) -> Iterator[int]:
        for at in order:
            if not self._is_taken[at]:
                self._is_taken[at] = True
                yield at

    def _computed(self, order: Iterable[int]) -> dict[int, R]:
        results = {}
        with suppress(Exception):
            for at in order:
                results[at] = self._pieces[at]()
        return results


@contextmanager
def forking(pieces: Sequence[Callable[[], R]]) -> Iterator[Forks[R] | None]:
    """Begin the pieces in forks, which end with the block. Yield None if this process cannot fork now."""
    if _is_allowed and len(pieces) > 1:
        # A core is spare only while no other thread is at work, and so none holds a lock that a fork would wait for.
        with ExitStack() as ending:
            if (spare := ending.enter_context(spare_cores())) > 0:
                yield Forks(pieces, min(spare + 1, _MAX_PROCESSES, len(pieces)) - 1, ending)
                return
    yield None


def forked_map(pieces: Sequence[Callable[[], R]], step: Callable[[], object]) -> list[R] | None:
    """Return the results in order, calling ``step`` here for each, or None if this process cannot fork now."""
    with forking(pieces) as forks:
        if forks is None:
            return None
        results: dict[int, R] = {}
        for at, piece in enumerate(pieces):
            with suppress(KeyError):
                results[at] = forks.result(at)
            if at not in results:
                results[at] = piece()
            step()
    return list(results.values())


class _Pickler(pickle.Pickler):
    """Sends a stored dataclass as an artifact holds it: its fields, without what it has cached."""

    def reducer_override(self, value: Any) -> Any:
        kind: Callable[..., Any] = type(value)
        if kind not in STORED_TYPES.values():
            return NotImplemented
        return partial(kind, **{each.name: getattr(value, each.name) for each in fields(value) if each.init}), ()


def _fork(work: Callable[[], dict[int, R]], ending: ExitStack) -> Connection | None:
    """Return the pipe on which a fork will send its results, or None if the system has no room for one."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    ending.enter_context(reader)
    with writer:
        try:
            child = os.fork()
        except OSError:
            return None
        if not child:
            try:
                reader.close()
                # Inherited garbage may be a connection, whose threads are not here to be joined.
                gc.freeze()
                with spare_cores():
                    _Pickler(message := io.BytesIO()).dump(work())
                writer.send_bytes(message.getbuffer())
            finally:
                os._exit(0)
    ending.callback(os.waitpid, child, 0)
    ending.callback(os.kill, child, signal.SIGKILL)
    return reader


def _received(pipe: Connection) -> dict[int, Any]:
    """Wait in short spells, as a thread that is blocked cannot be stopped."""
    while not pipe.poll(0.05):
        pass
    with suppress(EOFError, OSError):
        return dict(pipe.recv())
    return {}
