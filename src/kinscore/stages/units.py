"""How a stage lets other tasks do part of its work: plan, units, combine.

A stage offers a function from the run to named units, and hands the same units to ``kinscore.units.gather``:

    @offers("score")
    def shard_units(run: Run) -> Units[pa.Table]:
        return {f"shard {number}": partial(score_shard, run, number) for number in range(count)}

    tables = gather(shard_units(run), "Shards")  # in the stage; by name, in order

Where the run fans out, mapped tasks have saved the results and ``gather`` reads them. It computes any that is missing,
so a single task runs the very same code. The rules:

- The offering function is quick and writes nothing, as every task calls it. It returns {} if the job has no such work.
  A stage may have several, whose names must differ. Their modules must be imported by ``stages/steps.py``.
- A unit is a function of no arguments. It depends on the run's artifacts alone, never on another unit or on the order,
  and sets ``own_threads`` itself if it uses BLAS. It returns something that ``artifacts.save`` can store.
- A unit may ``run.put`` artifacts of its own, named under ``BULKY``, before it returns. It may be run twice.
- A DataError or JobError in a mapped task saves nothing, so the stage meets it again as a single task would.
- A name is any text. ``kinscore.units.Unit`` adds a relative cost, and the units that a unit gathers in its turn.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from typing import Any, TypeAlias, TypeVar

from kinscore.artifacts import ArtifactError, Location, restore, save
from kinscore.caching import cached_property
from kinscore.stages.run import Run
from kinscore.units import Units, key_of

log = logging.getLogger(__name__)

Offer: TypeAlias = Callable[[Run], Units[Any]]
F = TypeVar("F", bound=Offer)

_OFFERS: dict[str, list[Offer]] = defaultdict(list)


def offers(stage: str) -> Callable[[F], F]:
    def register(offer: F) -> F:
        _OFFERS[stage].append(offer)
        return offer

    return register


def offered(run: Run, stage: str) -> Units[Any]:
    return {name: unit for offer in _OFFERS[stage] for name, unit in offer(run).items()}


class SavedUnits(Mapping[str, Any]):
    """The results of a stage's units that were whole when it was first asked.

    :param inputs: stands for whatever the units depend on besides the run's data and model.
    """

    def __init__(self, run: Run, stage: str, inputs: str = "") -> None:
        self._run, self._stage, self._inputs = run, stage, inputs

    @cached_property
    def folder(self) -> Location:
        """Each load has a folder of its own. Within it, only an upgrade or another fit can outdate a result."""
        fit = self._run.summary("fit") if self._stage in ("validate", "score") else None
        key = key_of([version("kinscore"), fit["model_id"] if fit else "", self._inputs])
        return self._run.folder / "units" / f"{self._stage}-{key}"

    @cached_property
    def _keys(self) -> set[str]:
        if self._run.in_process or not (self._run.folder / "units").exists():
            return set()
        # An object store lists a whole tree at once, but one level of it only folder by folder.
        return {path.parent.name for path in self.folder.glob("**/manifest.json")}

    def put(self, key: str, result: Any) -> None:
        save(result, self.folder / key)

    def __getitem__(self, key: str) -> Any:
        try:
            return restore(self.folder / key)
        except ArtifactError as error:
            log.warning("A unit is computed again: %s", error)
            raise KeyError(key) from error

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
