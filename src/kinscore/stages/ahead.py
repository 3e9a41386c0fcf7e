"""Every stage in one process, where forks begin a small graph's fits while it is still being diagnosed."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from kinscore.errors import DataError, JobError
from kinscore.linalg.forks import FORKED_NODES, Forks, can_fork, forking
from kinscore.linalg.threads import own_threads
from kinscore.modes import MODES
from kinscore.stages.links import graph_of
from kinscore.stages.run import Run, Summary
from kinscore.stages.steps import STAGES
from kinscore.stages.units import offered
from kinscore.units import Shelf, Unit, Units, apart, drawing_on, key_of

# Past this many links a model of them spends its time in kernels, on every thread.
_FORKED_LINKS = 20_000


def in_turn(run: Run) -> Iterator[tuple[str, Summary]]:
    """Run the stages of the run's mode, and yield each one's name and summary as it ends."""
    waiting = list(MODES[run.mode])
    yield waiting.pop(0), STAGES["load"](run)
    if "fit" in waiting:
        with _begun(run) as shelf:
            while "fit" in waiting:
                name = waiting.pop(0)
                with drawing_on(shelf if name == "fit" else {}):
                    summary = STAGES[name](run)
                yield name, summary
    for name in waiting:
        yield name, STAGES[name](run)


@contextmanager
def _begun(run: Run) -> Iterator[Shelf]:
    """Segments go to forks whole, in their stage."""
    is_small = run.get("summaries/load")["counts"]["nodes"] <= FORKED_NODES
    is_small &= not run.job.is_links or graph_of(run).links <= _FORKED_LINKS
    if not (can_fork() and is_small) or run.job.partition_by:
        yield {}
        return
    with own_threads():
        units = _fits(run)
        # Forks begin at the end, and a final fit, which comes first, may take as long as all the folds.
        keys = [*units][1:] + [*units][:1]
        with forking([apart(units[key]) for key in keys]) as forks:
            yield _Forked(keys, forks) if forks else {}


def _fits(run: Run) -> Units[Any]:
    """Return the final fits and the folds by their keys. The fit stage plans them again, and reports what it meets."""
    logging.disable()
    try:
        with suppress(DataError, JobError):
            return {key_of(path): unit for path, unit in _opened(offered(run, "fit"))}
        return {}
    finally:
        logging.disable(logging.NOTSET)


def _opened(units: Units[Any]) -> Iterator[tuple[tuple[str, ...], Callable[[], Any]]]:
    """Yield the units with their paths, or in place of one that has parts, those that can begin at once."""
    for name, unit in units.items():
        parts = next(iter(unit.parts()), {}) if isinstance(unit, Unit) else {}
        yield from (((name, part), each) for part, each in parts.items())
        if not parts:
            yield (name,), unit


class _Forked(Mapping[str, Any]):
    def __init__(self, keys: Sequence[str], forks: Forks[Any]) -> None:
        self._keys, self._forks = keys, forks

    def __getitem__(self, key: str) -> Any:
        return self._forks.result(self._keys.index(key))

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
