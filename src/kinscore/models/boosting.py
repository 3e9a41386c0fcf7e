"""Boosted trees on a node's own features: the graph-blind baseline that is not linear."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import Dataset
from kinscore.data.encoding import Encoding
from kinscore.models.contract import Fitted, Model
from kinscore.models.learners import BoostedTrees, Examples, Rule
from kinscore.models.learners.contract import as_predictions
from kinscore.stored import stored


@dataclass(frozen=True)
class Boosting(Model):
    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedBoosting":
        encoding, design = data.features.encoded
        return FittedBoosting(encoding, BoostedTrees().fit(Examples.of(data.observed, design), seed))


@stored("boosting")
@dataclass(frozen=True, eq=False)
class FittedBoosting(Fitted):
    encoding: Encoding
    rule: Rule

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return as_predictions(self.rule.margins(data.features.design(self.encoding).take(rows)))
