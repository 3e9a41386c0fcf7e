"""The fitted models of a job's several targets, as one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from kinscore.data import Classification, Dataset, Task
from kinscore.data.targets import Targets, stacked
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
        return stacked(
            {name: each.scores(interval, threshold, min_probability) for name, each in self.scorings.items()}
        )

    def classes(self) -> pa.Table:
        among = targets_with_classes({name: each.scorer.task for name, each in self.scorings.items()})
        return stacked({name: self.scorings[name].classes() for name in among}, len(self.scorings))

    def reasons(self, neighbours: int) -> pa.Table:
        return stacked({name: each.reasons(neighbours) for name, each in self.scorings.items()})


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
        check_targets(data, list(self.scorers))
        return Scorings({name: each.scoring(data[name]) for name, each in self.scorers.items()})


def check_targets(data: object, names: list[str]) -> None:
    if not isinstance(data, Targets):
        raise DataError(f"target: the model predicts {', '.join(names)}. Load this data with the same targets.")


def check_current(data: Dataset | Targets, settings: Settings) -> None:
    if isinstance(data, Targets) and settings.current:
        raise JobError("validation.current: one column cannot score several targets. Remove it, or name one target.")


def model_of(trainings: Mapping[str, Training]) -> Scorer | Scorers:
    """Return what is stored as a job's model."""
    scorers = {name: each.scorer for name, each in trainings.items()}
    return Scorers(scorers) if len(scorers) > 1 else next(iter(scorers.values()))


def each_scorer(model: Scorer | Scorers) -> dict[str, Scorer]:
    return model.scorers if isinstance(model, Scorers) else {model.task.target: model}
