"""The scale on which the parts of a score add up."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import logit

from kinscore.data import Classification, Regression, Task
from kinscore.data.task import Calibration

# A probability of exactly 0 or 1 has no log-odds.
_LEAST_CHANCE = 1e-12


class Scale(ABC):
    """It has a column for each class, or one for a number."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def place(self, predictions: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Return predictions as they are published, on this scale."""

    @abstractmethod
    def explained(self, placed: np.ndarray) -> np.ndarray:
        """Return the column to explain in each row."""

    @abstractmethod
    def signals(self, target: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Return what each node's label could tell a neighbour, in columns that are zero for an average node."""

    @abstractmethod
    def labels(self, target: np.ndarray) -> pa.Array:
        """Return known target values as the user gave them."""

    def column_labels(self, columns: np.ndarray) -> pa.Array:
        return self.labels(columns)

    def tamed(self, changes: np.ndarray) -> np.ndarray:
        """Cap changes on this scale where the extreme ones say no more than the large ones."""
        return changes


def scale_of(task: Task, calibration: Calibration) -> Scale:
    if isinstance(task, Classification):
        return LogOdds(task, calibration)
    assert isinstance(task, Regression)
    return Values(task)


@dataclass(frozen=True)
class Values(Scale):
    task: Regression

    @property
    def name(self) -> str:
        return self.task.transform or "value"

    def place(self, predictions: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        return predictions[:, None]

    def explained(self, placed: np.ndarray) -> np.ndarray:
        return np.zeros(len(placed), int)

    def signals(self, target: np.ndarray, own: np.ndarray) -> np.ndarray:
        """A model may pass on a label, or only as much of it as the node's own features leave unexplained."""
        return np.column_stack([target - own.mean(), target - own])

    def labels(self, target: np.ndarray) -> pa.Array:
        return pa.array(self.task.restore(target))

    def column_labels(self, columns: np.ndarray) -> pa.Array:
        return pa.nulls(len(columns), pa.float64())


@dataclass(frozen=True)
class LogOdds(Scale):
    """Of a class against all the others: the positive one of two, else the predicted one."""

    task: Classification
    calibration: Calibration

    @property
    def name(self) -> str:
        return "log_odds"

    def place(self, predictions: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        published = self.task.probabilities(predictions, evidence, self.calibration)
        return logit(np.clip(predictions if published is None else published, _LEAST_CHANCE, 1 - _LEAST_CHANCE))

    def explained(self, placed: np.ndarray) -> np.ndarray:
        return np.ones(len(placed), int) if self.task.is_binary else placed.argmax(axis=1)

    def signals(self, target: np.ndarray, own: np.ndarray) -> np.ndarray:
        return self.task.as_columns(target) - own.mean(axis=0)

    def labels(self, target: np.ndarray) -> pa.Array:
        return self.task.classes.take(self.task.groups(target))

    def tamed(self, changes: np.ndarray) -> np.ndarray:
        return np.clip(changes, -10, 10)
