"""Named pieces of work, whose results another process may have computed already.

Code that has such pieces hands them to ``gather``, which alone is a plain loop. Inside ``drawing_on`` a shelf it takes
the results that are there. A unit is known by its path: its name, after those of the units that it is gathered in.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeAlias, TypeVar

from kinscore.linalg.forks import forked_map
from kinscore.linalg.threads import parallel_map
from kinscore.progress import counting, listening

T = TypeVar("T")

Units: TypeAlias = Mapping[str, Callable[[], T]]
# Results by the key of their path. One that turns out to be unreadable raises a KeyError.
Shelf: TypeAlias = Mapping[str, Any]

# Past this many nodes a single fit uses all the threads, and several at once would only take more memory.
PARALLEL_NODES = 200_000


@dataclass(frozen=True)
class Unit(Generic[T]):
    """A unit that says more about itself than a plain function can.

    :param parts: yields the units that ``compute`` gathers, in batches. A batch is asked for only once the earlier
        ones are done, so it may gather them.
    :param cost: its work, relative to that of the units beside it.
    """

    compute: Callable[[], T]
    parts: Callable[[], Iterable[Units[Any]]] = tuple
    cost: float = 1.0

    def __call__(self) -> T:
        return self.compute()


def key_of(path: Iterable[str]) -> str:
    """Names may come from a user's data, so they stay out of file names."""
    return hashlib.sha256(json.dumps(list(path)).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class _Place:
    shelf: Shelf
    path: tuple[str, ...]
    taken: set[str] = field(default_factory=set)

    def holds_any(self, names: Iterable[str]) -> bool:
        return any(key_of((*self.path, name)) in self.shelf for name in names)


_place: ContextVar[_Place | None] = ContextVar("place", default=None)


@contextmanager
def _at(place: _Place | None) -> Iterator[None]:
    token = _place.set(place)
    try:
        yield
    finally:
        _place.reset(token)


@contextmanager
def drawing_on(shelf: Shelf, path: tuple[str, ...] = ()) -> Iterator[None]:
    """Let ``gather`` take results from a shelf, as it would inside the unit that has this path.

    An empty shelf changes nothing.
    """
    with _at(_Place(shelf, path) if shelf else _place.get()):
        yield


def gather(units: Units[T], label: str | None = None, *, parallel: bool = False, small: bool = False) -> dict[str, T]:
    """Return each unit's result, in order. With a ``label``, progress is counted under it.

    :param small: the units are mostly Python, so they run in forks where the process allows that.
    """
    outer = _place.get()
    with counting(label, len(units)) if label else nullcontext(lambda: None) as step:
        can_fork = small and not (outer and outer.holds_any(units))
        if can_fork and (forked := forked_map([apart(unit) for unit in units.values()], step)):
            return dict(zip(units, forked, strict=True))

        def result(name: str) -> T:
            found = _result(units[name], outer and replace(outer, path=(*outer.path, name)))
            step()
            return found

        return dict(zip(units, parallel_map(result, units) if parallel else map(result, units), strict=True))


def apart(unit: Callable[[], T]) -> Callable[[], T]:
    """Return a unit that can be computed anywhere. It counts no progress, and takes nothing from another's shelf."""

    def compute() -> T:
        with _at(None), listening(None):
            return unit()

    return compute


def _result(unit: Callable[[], T], place: _Place | None) -> T:
    if place and (key := key_of(place.path)) in place.shelf:
        if key in place.taken:
            raise RuntimeError(f"Two units have the path {place.path}, so one would get the other's result.")
        place.taken.add(key)
        with suppress(KeyError):
            return place.shelf[key]
    with _at(place):
        return unit()
