"""What a learner is given, and what it returns.

A *margin* has a column of logits for each class, or one column that is the predicted number.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.special import log_softmax, softmax

from kinscore.caching import cached_property
from kinscore.data import Classification, Dataset
from kinscore.data.design import Design
from kinscore.data.imbalance import telling_labels, thinning
from kinscore.seeds import generator
from kinscore.stored import stored

# Rows of a dominant class that are kept in any case.
_ALWAYS_KEPT = 2000


@dataclass(frozen=True, eq=False)
class Examples:
    """:param classes: how many there are, or 0 for a number.
    :param origin: rows with the same one are copies, and stay in one fold.
    """

    design: Design
    target: np.ndarray
    weight: np.ndarray
    classes: int
    origin: np.ndarray

    @classmethod
    def of(cls, data: Dataset, design: Design) -> "Examples":
        """The training rows of a dataset, given a design of all its rows."""
        rows, classes = data.training_rows, len(data.task.classes) if isinstance(data.task, Classification) else 0
        return cls(design.take(rows), data.target[rows], data.training_weight, classes, data.origin[rows])

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: np.ndarray) -> "Examples":
        parts = {name: getattr(self, name)[rows] for name in ("target", "weight", "origin")}
        return replace(self, design=self.design.take(rows), **parts)

    @cached_property
    def codes(self) -> np.ndarray:
        return self.target.astype(np.int64)

    @cached_property
    def telling(self) -> int:
        return telling_labels(np.bincount(self.codes)) if self.classes else len(self)

    @cached_property
    def constant(self) -> np.ndarray:
        """The best margin that ignores the design."""
        if not self.classes:
            return np.array([np.average(self.target, weights=self.weight)])
        counts = np.bincount(self.codes, self.weight, self.classes) + 0.5
        return np.log(counts / counts.sum())

    @cached_property
    def scale(self) -> float:
        """What a number is divided by to standardise it. Classes have 1."""
        return 1.0 if self.classes else float(self.target.std()) or 1.0

    def thinned(self, seed: int) -> tuple[np.ndarray, "Examples"]:
        """Keep a sample of a class that swamps the others, weighted to stand for all of it. Return its rows too."""
        factor = thinning(self.codes, generator(seed, "thinning"), _ALWAYS_KEPT) if self.classes else np.ones(len(self))
        if factor.all():
            return np.arange(len(self)), self
        rows = np.flatnonzero(factor)
        return rows, replace(self, weight=self.weight * factor).take(rows)

    def deal(self, count: int, seed: int) -> np.ndarray:
        """Return each row's fold, with every class, or every range of a number, spread evenly over them."""
        _, first, inverse = np.unique(self.origin, return_index=True, return_inverse=True)
        random = generator(seed, "inner folds")
        order = np.lexsort((random.random(len(first)), self.target[first]))
        return (np.argsort(order) % count)[inverse]

    def losses(self, margins: np.ndarray) -> np.ndarray:
        """Return each row's log loss or squared error, times its weight."""
        if not self.classes:
            return self.weight * (self.target - margins[:, 0]) ** 2
        return -self.weight * log_softmax(margins, axis=1)[np.arange(len(self)), self.codes]


def as_predictions(margins: np.ndarray) -> np.ndarray:
    """Turn margins into what a fitted model predicts."""
    return margins[:, 0].astype(float) if margins.shape[1] == 1 else softmax(margins.astype(float), axis=1)


class Rule(ABC):
    """A stored dataclass of what was learnt."""

    @abstractmethod
    def margins(self, design: Design) -> np.ndarray: ...


@stored("average")
@dataclass(frozen=True, eq=False)
class Average(Rule):
    members: tuple[Rule, ...]

    def margins(self, design: Design) -> np.ndarray:
        return reduce(np.add, (member.margins(design) for member in self.members)) / len(self.members)


class Learner(ABC):
    """A frozen dataclass of options."""

    @abstractmethod
    def fit(self, examples: Examples, seed: int) -> Rule: ...

    def cross_fit(self, examples: Examples, folds: np.ndarray, seed: int) -> Average:
        """Return a member for each fold, in order, that has not seen it. A row with −1 is in no fold."""
        rests = (np.flatnonzero(folds != fold) for fold in range(folds.max() + 1))
        return Average(tuple(self.fit(examples.take(rest), seed) for rest in rests))
