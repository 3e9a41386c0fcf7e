"""Own effects from a flexible learner.

It memorises the labels that it is fitted on, and beside those margins the neighbours would seem to add little. So the
network effect is fitted beside margins from folds that have not seen the row.
"""

from dataclasses import dataclass

import numpy as np

from kinscore.data import Dataset
from kinscore.data.design import Design
from kinscore.models.learners import Average, Examples, Learner
from kinscore.stored import stored

_FOLDS = 5


@stored("ising_learnt")
@dataclass(frozen=True, eq=False)
class Learnt:
    """:param rule: has a member for each fold.
    :param centre: the margin that ignores the features.
    :param seed: deals the folds.
    """

    rule: Average
    centre: np.ndarray
    seed: int

    @classmethod
    def fit(cls, learner: Learner, data: Dataset, seed: int) -> "Learnt":
        examples = Examples.of(data, data.features.encoded[1])
        return cls(learner.cross_fit(examples, examples.deal(_FOLDS, seed), seed), examples.constant, seed)

    def margins(self, design: Design) -> np.ndarray:
        return self.rule.margins(design) - self.centre

    def out_of_fold(self, data: Dataset, design: Design) -> np.ndarray:
        """Return every row's margins in the dataset that was fitted, each from members that have not seen its label."""
        margins, folds = np.empty((len(data), len(self.centre))), np.full(len(data), -1)
        folds[data.training_rows] = Examples.of(data, design).deal(_FOLDS, self.seed)
        for fold, rule in enumerate((self.rule, *self.rule.members), -1):
            rows = np.flatnonzero(folds == fold)
            margins[rows] = rule.margins(design.take(rows)) - self.centre
        return margins
