"""Dealing units out to a few tasks, and doing one task's share of them.

Tasks never wait for each other. What rests on other units is left to the next plan, or to the task that combines.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from kinscore.artifacts import fingerprint, remove
from kinscore.errors import DataError, JobError
from kinscore.linalg.threads import own_threads
from kinscore.stages.budget import check_worker
from kinscore.stages.run import Run
from kinscore.stages.units import SavedUnits, offered
from kinscore.units import PARALLEL_NODES, Unit, Units, drawing_on, gather, key_of

log = logging.getLogger(__name__)

_Path: TypeAlias = tuple[str, ...]
# A unit is split into its parts only if it is more than this much of a fair share, as each costs some requests.
_LARGEST_PIECE = 0.5
# The task that combines meets these again, where the code around the unit decides what they mean for the run.
_FAULTS = DataError, JobError


@dataclass(frozen=True)
class Work:
    """:param parallel: a task computes several units at once, on its threads.
    :param check: raises if this worker cannot compute a share.
    """

    units: Units[Any]
    saved: SavedUnits
    parallel: bool
    check: Callable[[], None] = lambda: None

    @classmethod
    def of_stage(cls, run: Run, stage: str) -> "Work":
        run.check_has(stage)
        is_small = run.get("summaries/load")["counts"]["nodes"] <= PARALLEL_NODES
        work = cls(offered(run, stage), SavedUnits(run, stage), is_small)
        return replace(work, check=partial(check_worker, run)) if stage == "fit" else work

    @own_threads()
    def plan(self, most: int, *, afresh: bool = True) -> list[dict[str, Any]]:
        """Deal the units that are still to do into at most so many shares, and return a small ticket for each.

        A lone unit makes no share, since the task that combines may as well compute it.
        """
        if afresh:
            remove(self.saved.folder)
        pieces = sorted(self._pieces(self.units, (), 1.0, _LARGEST_PIECE / most), key=lambda piece: -piece[1])
        if len(pieces) < 2:
            log.info("There is no work to share.")
            return []
        shares: list[list[_Path]] = [[] for _ in range(min(most, len(pieces)))]
        loads = [0.0] * len(shares)
        for path, weight in pieces:
            lightest = loads.index(min(loads))
            shares[lightest].append(path)
            loads[lightest] += weight
        self.saved.put(name := f"plan-{fingerprint(shares)}", shares)
        log.info("%d units go to %d tasks.", len(pieces), len(shares))
        return [{"plan": name, "number": number} for number in range(len(shares))]

    @own_threads()
    def compute(self, ticket: Mapping[str, Any]) -> int:
        """Compute and save those units of a share that an earlier try has not. Return how many were saved."""
        if ticket["plan"] not in self.saved or (shares := self.saved.get(ticket["plan"])) is None:
            log.warning("The plan is gone or outdated, so its work is left to the task that combines.")
            return 0
        self.check()
        share = shares[ticket["number"]]
        found = self._found(self.units, (), [path for path in share if key_of(path) not in self.saved])
        if not self.parallel:
            # One fold's data is held at a time.
            return sum(self._compute(path, unit) for path, unit in found)
        units = {key_of(path): partial(self._compute, path, unit) for path, unit in found}
        return sum(gather(units, "Units", parallel=True).values())

    def _compute(self, path: _Path, unit: Callable[[], Any]) -> bool:
        log.info("Computing %s.", " > ".join(path))
        try:
            with drawing_on(self.saved, path):
                result = unit()
        except _FAULTS as error:
            log.warning("%s is left to the task that combines: %s", " > ".join(path), error)
            return False
        self.saved.put(key_of(path), result)
        return True

    def _pieces(self, units: Units[Any], parent: _Path, weight: float, largest: float) -> Iterator[tuple[_Path, float]]:
        """Yield the units that can be computed now, each with its share of the work that is left."""
        costs = {
            name: unit.cost if isinstance(unit, Unit) else 1.0
            for name, unit in units.items()
            if key_of((*parent, name)) not in self.saved
        }
        total = sum(costs.values()) or 1.0
        for name, cost in costs.items():
            path, own = (*parent, name), weight * cost / total
            batches = self._parts(units[name], path) if own > largest else ()
            undone = (list(self._pieces(batch, path, own, largest)) for batch in batches)
            yield from next(filter(None, undone), [(path, own)])

    def _found(
        self, units: Units[Any], parent: _Path, wanted: Sequence[_Path]
    ) -> Iterator[tuple[_Path, Callable[[], Any]]]:
        """Yield the units that have these paths below the parent's."""
        below: dict[str, list[_Path]] = {}
        for name, *rest in (path for path in wanted if path[0] in units):
            below.setdefault(name, []).append(tuple(rest))
        for name, inner in below.items():
            path = *parent, name
            if inner == [()]:
                yield path, units[name]
            else:
                batches = (batch for batch in self._parts(units[name], path) if inner[0][0] in batch)
                yield from self._found(next(batches, {}), path, inner)

    def _parts(self, unit: Callable[[], Any], path: _Path) -> Iterator[Units[Any]]:
        def each_batch() -> Iterator[Units[Any]]:
            yield from unit.parts() if isinstance(unit, Unit) else ()

        batches = each_batch()
        while True:
            try:
                with drawing_on(self.saved, path):
                    batch = next(batches)
            except (StopIteration, *_FAULTS):
                return
            yield batch
