"""The baseline that uses neither features nor links."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import Dataset
from kinscore.models.contract import Fitted, Model
from kinscore.stored import stored


@dataclass(frozen=True)
class Constant(Model):
    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedConstant":
        data = data.observed
        rows = data.training_rows
        return FittedConstant(np.array([data.task.constant(data.target[rows], data.weight[rows])]))


@stored("constant")
@dataclass(frozen=True, eq=False)
class FittedConstant(Fitted):
    one_row: np.ndarray

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return np.repeat(self.one_row, len(rows), axis=0)
