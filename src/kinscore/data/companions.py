"""The other targets of a job, as the dataset of one of them carries them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinscore.data.task import Task
from kinscore.errors import DataError
from kinscore.stored import stored


@stored("companion")
@dataclass(frozen=True, eq=False)
class Companion:
    """Another target, with its ``task``, ``target`` and ``weight`` as in its own dataset.

    :param goes_with: marks the rows where it is hidden whenever the dataset's own label is, so that a held-out row
        knows no more about itself than a row to score does.
    """

    task: Task
    target: np.ndarray
    weight: np.ndarray
    goes_with: np.ndarray

    @property
    def training_rows(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.target) & (self.weight > 0))

    def hide(self, rows: np.ndarray) -> "Companion":
        target = self.target.copy()
        target[rows] = np.where(self.goes_with[rows], np.nan, target[rows])
        return replace(self, target=target)

    def take(self, rows: np.ndarray) -> "Companion":
        return Companion(self.task, self.target[rows], self.weight[rows], self.goes_with[rows])


def targets_under(tasks: Sequence[Task], companions: Sequence[Companion]) -> list[np.ndarray]:
    """Return the values of the other targets that a model reads, in the terms of its tasks."""
    found = {each.task.target: each for each in companions}
    if missing := [task.target for task in tasks if task.target not in found]:
        raise DataError(f'target: the model also reads "{missing[0]}". Load this data with the same targets.')
    return [task.translate(found[task.target].target, found[task.target].task) for task in tasks]
