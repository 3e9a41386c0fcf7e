"""The graph-blind baselines of a set of labels."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import Dataset
from kinscore.data.encoding import Encoding
from kinscore.linalg.logistic import logistic
from kinscore.models.contract import Fitted, Model
from kinscore.models.multilabel.marks import LabelRule, Marks, task_of
from kinscore.models.multilabel.ridge import fit_ridge
from kinscore.models.multilabel.trees import fit_trees
from kinscore.stored import stored


@dataclass(frozen=True)
class LabelLinear(Model):
    penalty: float | None = None

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedLabels":
        (encoding, design), marks = data.features.encoded, Marks.of(data)
        return FittedLabels(encoding, fit_ridge(design.take(marks.rows), marks, self.penalty))


@dataclass(frozen=True)
class LabelBoosting(Model):
    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedLabels":
        (encoding, design), marks = data.features.encoded, Marks.of(data)
        return FittedLabels(encoding, fit_trees(design.take(marks.rows), marks, seed))


@stored("label_baseline")
@dataclass(frozen=True, eq=False)
class FittedLabels(Fitted):
    encoding: Encoding
    rule: LabelRule

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        inputs = self.rule.inputs(data.features.design(self.encoding).take(rows))
        return task_of(data).consistent(logistic(inputs.dot(self.rule.coefficients).astype(float)))
