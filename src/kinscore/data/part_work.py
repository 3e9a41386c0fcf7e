"""Doing the same work for every part: small segments side by side, with errors and warnings that name the segment."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

import pyarrow as pa

from kinscore.data.dataset import Dataset
from kinscore.data.parts import Part, outside, stacked
from kinscore.data.segments import NAMED
from kinscore.data.targets import Targets, each_target
from kinscore.errors import DataError, JobError
from kinscore.linalg.forks import FORKED_NODES
from kinscore.linalg.threads import own_threads
from kinscore.units import Units, gather

T = TypeVar("T")

# A segment with more rows keeps all the threads busy by itself.
_SMALL_ROWS = 20_000

# The segment in hand, and how often each warning has been given for those beside it.
_in_hand: ContextVar[tuple[str, Counter[object]] | None] = ContextVar("in_hand", default=None)


def over_parts(datasets: Mapping[str, Dataset], work: Callable[[str], T], *, pure: bool = False) -> dict[str, T]:
    """Return the result for each part's name."""
    return gather_parts(datasets, {name: partial(work, name) for name in datasets}, pure=pure)


def per_target(data: Dataset | Targets, make: Callable[[Dataset], pa.Table]) -> pa.Table:
    datasets = each_target(data)
    return stacked(over_parts(datasets, lambda name: make(datasets[name])))


def gather_parts(datasets: Mapping[str, Dataset], units: Units[T], *, pure: bool = False) -> dict[str, T]:
    """As ``gather``, for a unit by each part's name.

    :param pure: the units have no effect but their results, so forks may compute them.
    """
    if all(Part.named(name).segment is None for name in units):
        return gather(units)
    said = Counter[object]()

    def done(name: str) -> T:
        with about(str(Part.named(name).segment), said):
            return units[name]()

    large = {name: partial(done, name) for name in units if len(datasets[name]) > _SMALL_ROWS}
    small = {name: partial(done, name) for name in units if name not in large}
    # The limit on BLAS is the whole process's, so one thread must not lift it while another works.
    with own_threads() if small else nullcontext():
        can_fork = pure and all(len(datasets[name]) <= FORKED_NODES for name in small)
        found = gather(small, "Segments", parallel=True, small=can_fork)
    found |= gather(large)
    return {name: found[name] for name in units}


def spared(name: str, work: Callable[[], T]) -> T | str:
    """Return the result or, where a segment's own data cannot support the work, the reason."""
    try:
        return work()
    except (DataError, JobError) as error:
        if Part.named(name).segment is None:
            raise
        return str(error)


def sifted(results: Mapping[str, T | str]) -> tuple[dict[str, T], dict[str, str]]:
    """Sort what ``spared`` gave into the results of whole segments, and a reason for each of the other segments."""
    reasons: dict[str, str] = {}
    for name, result in results.items():
        if isinstance(result, str):
            reasons.setdefault(str(Part.named(name).segment), result)
    return {name: each for name, each in outside(results, reasons).items() if not isinstance(each, str)}, reasons


@contextmanager
def about(segment: str, said: Counter[object]) -> Iterator[None]:
    """Name a segment in errors and warnings. Its lesser lines are left out of the log, as are many warnings alike."""
    if not said:
        said[None] = 1
        # A logger's filter does not see its children's records.
        for name in [name for name in list(logging.root.manager.loggerDict) if name.startswith("kinscore.")]:
            logging.getLogger(name).addFilter(_is_heard)
    token = _in_hand.set((segment, said))
    try:
        yield
    except (DataError, JobError) as error:
        raise type(error)(Part(segment, "").titled(str(error), False)) from None
    finally:
        _in_hand.reset(token)


def _is_heard(record: logging.LogRecord) -> bool:
    if (in_hand := _in_hand.get()) is None or record.name == "kinscore.progress":
        return True
    if record.levelno < logging.WARNING:
        return False
    (segment, said), kind = in_hand, (record.pathname, record.lineno)
    said[kind] += 1
    last = " Any more segments with this warning are not logged." * (said[kind] == NAMED)
    record.msg, record.args = "Segment %s: %s%s", (segment, record.getMessage(), last)
    return said[kind] <= NAMED
