"""Share small fits among forks of this process. They are mostly Python, which threads can only take turns to run."""

import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from kinscore.linalg.threads import spare_cores

T = TypeVar("T")
R = TypeVar("R")

# Past this many nodes a fit spends its time in kernels, and threads do as well with less memory.
FORKED_NODES = 10_000
_MAX_PROCESSES = 5

_is_allowed = False


def allow_forks() -> None:
    """Declare that no thread of this process is busy but kinscore's. The system libraries of macOS forbid a fork."""
    global _is_allowed
    _is_allowed = sys.platform == "linux"


def forked_map(function: Callable[[T], R], items: Sequence[T], step: Callable[[], object]) -> list[R] | None:
    """Map in order, calling ``step`` here for each result, or return None if this process cannot fork now.

    The function must have no effect but its result. Whatever a fork does not deliver is computed here, so an error is
    raised as it would be without forks.
    """
    if not _is_allowed:
        return None
    # A core is spare only while no other thread is at work, and so none holds a lock that a fork would wait for.
    with spare_cores() as spare, ExitStack() as ending:
        if (count := min(spare + 1, _MAX_PROCESSES, len(items))) < 2:
            return None
        shares = [range(first, len(items), count) for first in range(count)]
        pipes = [_fork(function, [items[at] for at in share], ending) for share in shares[1:]]
        results: dict[int, R] = {}
        for share, pipe in zip(shares, [None, *pipes], strict=True):
            delivered = _received(pipe) if pipe else None
            for at, result in zip(share, delivered or (function(items[at]) for at in share), strict=True):
                results[at] = result
                step()
    return [results[at] for at in range(len(items))]


def _fork(function: Callable[[T], R], items: list[T], ending: ExitStack) -> Connection | None:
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
                    writer.send([function(item) for item in items])
            finally:
                os._exit(0)
    ending.callback(os.waitpid, child, 0)
    ending.callback(os.kill, child, signal.SIGKILL)
    return reader


def _received(pipe: Connection) -> list[Any] | None:
    """Wait in short spells, as a thread that is blocked cannot be stopped."""
    while not pipe.poll(0.05):
        pass
    with suppress(EOFError, OSError):
        return list(pipe.recv())
    return None
