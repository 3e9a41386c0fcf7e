"""The fitted models of a job's several targets or segments, as one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import pyarrow as pa

from kinscore.data import Classification, Dataset, Segments, Task
from kinscore.data.part_work import over_parts
from kinscore.data.parts import segments_of, stacked, targets_of
from kinscore.data.targets import Targets
from kinscore.errors import DataError, JobError
from kinscore.reason_limits import NEIGHBOURS
from kinscore.stored import stored
from kinscore.validation.scorer import Scorer, Scoring
from kinscore.validation.settings import Settings
from kinscore.validation.training import Training


@dataclass(frozen=True, eq=False)
class Scorings:
    """The predictions for each target, as single tables."""

    scorings: dict[str, Scoring]

    def scores(self, interval: float, threshold: float, min_probability: float = 0) -> pa.Table:
        return stacked(self._each(lambda each: each.scores(interval, threshold, min_probability)), segment=False)

    def classes(self) -> pa.Table:
        among = targets_with_classes({name: each.scorer.task for name, each in self.scorings.items()})
        return stacked({name: self.scorings[name].classes() for name in among}, len(targets_of(self.scorings)))

    def reasons(self, neighbours: int) -> pa.Table:
        return stacked(self._each(lambda each: each.reasons(neighbours)))

    def _each(self, make: Callable[[Scoring], pa.Table]) -> dict[str, pa.Table]:
        datasets = {name: each.data for name, each in self.scorings.items()}
        return over_parts(datasets, lambda name: make(self.scorings[name]))


def targets_with_classes(tasks: Mapping[str, Task]) -> list[str]:
    """Return all of them if none has classes, so that asking for classes is refused."""
    return [name for name, task in tasks.items() if isinstance(task, Classification)] or list(tasks)


class ScoresTargets(ABC):
    """What a ``Scorer`` offers, with a row for each target."""

    @abstractmethod
    def scoring(self, data: Targets) -> Scorings: ...

    def score(self, data: Targets, interval: float = 0.9, threshold: float = 0.5) -> pa.Table:
        return self.scoring(data).scores(interval, threshold)

    def classes(self, data: Targets) -> pa.Table:
        return self.scoring(data).classes()

    def reasons(self, data: Targets, neighbours: int = NEIGHBOURS) -> pa.Table:
        return self.scoring(data).reasons(neighbours)


@stored("scorers")
@dataclass(frozen=True, eq=False)
class Scorers(ScoresTargets):
    scorers: dict[str, Scorer]

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(each.name for each in self.scorers.values()))

    def scoring(self, data: Targets) -> Scorings:
        return Scorings({name: self.scorers[name].scoring(each) for name, each in to_score(data, self.scorers).items()})


def to_score(data: object, names: Collection[str]) -> dict[str, Dataset]:
    """Return the dataset for each part that a model has, of those segments that the data has."""
    segments, targets = set(segments_of(names)), targets_of(names)
    if bool(segments) != isinstance(data, Segments):
        how = "with the same partition_by" if segments else "without partition_by"
        raise DataError(f"partition_by: the model has {len(segments) or 'no'} segments. Load this data {how}.")
    if not isinstance(data, Targets) or (segments and not set(targets) <= set(targets_of(data.datasets))):
        raise DataError(f"target: the model predicts {', '.join(targets)}. Load this data with the same targets.")
    if not isinstance(data, Segments):
        return {name: data[name] for name in names}
    new = {name: "The model has no fit for it." for name in segments_of(data.datasets) if name not in segments}
    return {name: each for name, each in data.without(new).datasets.items() if name in names}


def check_current(data: Dataset | Targets, settings: Settings) -> None:
    if isinstance(data, Targets) and len(targets_of(data.datasets)) > 1 and settings.current:
        raise JobError("validation.current: one column cannot score several targets. Remove it, or name one target.")


def model_of(trainings: Mapping[str, Training]) -> Scorer | Scorers:
    """Return what is stored as a job's model."""
    scorers = {name: each.scorer for name, each in trainings.items()}
    return Scorers(scorers) if len(scorers) > 1 or segments_of(scorers) else next(iter(scorers.values()))


def each_scorer(model: Scorer | Scorers) -> dict[str, Scorer]:
    return model.scorers if isinstance(model, Scorers) else {model.task.target: model}
