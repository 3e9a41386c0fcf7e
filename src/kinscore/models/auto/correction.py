"""The third layer: boosted trees over the blend, its sources and the features, for what no sum of them can say."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax, logit, softmax

from kinscore.data.design import Design
from kinscore.linalg.threads import parallel_map
from kinscore.models.auto.linear_blend import credence
from kinscore.models.learners import Average, BoostedTrees, Examples
from kinscore.stored import stored

# Of many classes, only a row's likeliest few are reconsidered.
_CONTENDERS = 3
# With fewer labels the trees find nothing that the blend has not.
_FEWEST_LABELS = 100


@dataclass(frozen=True, eq=False)
class Questions:
    """What the trees are asked: a row's number, or whether it is of one class.

    All classes share the trees, which see a class's sources less its rival's. So a rare class learns from the common
    ones, and the cost does not grow with their number.

    :param margins: the linear blend's, a row per node.
    :param rows: of each question, as are the next three.
    :param first: the linear blend's answer, as a number or in log-odds.
    """

    margins: np.ndarray
    rows: np.ndarray
    classes: np.ndarray
    first: np.ndarray
    design: Design

    @classmethod
    def of(cls, margins: np.ndarray, sources: np.ndarray, amounts: np.ndarray, summary: np.ndarray) -> "Questions":
        if margins.shape[1] <= 2:
            rows, classes = np.arange(len(margins)), np.ones(len(margins), int)
            first, columns = _answer(margins), [sources[:, 0], amounts, summary]
        else:
            top = np.argsort(-margins, axis=1, kind="stable")[:, :_CONTENDERS]
            rows, classes = np.arange(len(margins)).repeat(_CONTENDERS), top.ravel()
            rivals = np.where(classes == top[rows, 0], top[rows, 1], top[rows, 0])
            first = logit(np.clip(softmax(margins, axis=1)[rows, classes], 1e-6, 1 - 1e-6))
            columns = [classes, rivals, sources[rows, classes] - sources[rows, rivals], amounts[rows], summary[rows]]
        dense = np.hstack([np.reshape(each, (len(rows), -1)) for each in (first, *columns)], dtype=np.float32)
        return cls(margins, rows, classes, first, Design(dense, csr_array((len(rows), 0))))

    def answered(self, answers: np.ndarray) -> np.ndarray:
        """Return the margins that these answers make."""
        if self.margins.shape[1] <= 2:
            return _as_margins(answers, self.margins.shape[1])
        margins = log_softmax(self.margins, axis=1)
        margins[self.rows, self.classes] = -np.logaddexp(0, -answers)
        return margins


@stored("correction")
@dataclass(frozen=True, eq=False)
class Correction:
    """:param trees: those that add to the blend's answer, and those that start afresh. None where they have no share.
    :param shares: of the blend's answer, and of each kind of trees'.
    """

    trees: tuple[Average | None, ...]
    shares: np.ndarray

    @classmethod
    def fit(cls, asked: Questions, examples: Examples, folds: np.ndarray, seed: int) -> tuple["Correction", np.ndarray]:
        """Return the correction, and the held-out margins after it."""
        rows, width = asked.rows, min(2, asked.margins.shape[1])
        target = (examples.codes[rows] == asked.classes).astype(float) if examples.classes else examples.target
        posed = Examples(asked.design, target, examples.weight[rows], 2 * bool(examples.classes), rows)

        def fit_one(adds: bool) -> tuple[Average, np.ndarray]:
            trees = BoostedTrees(_FEWEST_LABELS).cross_fit(
                posed, folds[rows], seed, _as_margins(asked.first, width) if adds else None
            )
            answers = asked.first * adds
            for fold, member in enumerate(trees.members):
                own = np.flatnonzero(folds[rows] == fold)
                answers[own] += _answer(member.margins(asked.design.take(own)))
            return trees, answers

        trees, answers = zip(*parallel_map(fit_one, (True, False)), strict=True)
        answers = (asked.first, *answers)
        shares = credence([examples.losses(asked.answered(each)) for each in answers])
        shares = np.where(shares < 0.05, 0, shares)
        shares /= shares.sum()
        kept = tuple(each if share else None for each, share in zip(trees, shares[1:], strict=True))
        return cls(kept, shares), asked.answered(shares @ answers)

    def apply(self, asked: Questions) -> np.ndarray:
        answers = self.shares[:2].sum() * asked.first
        for share, trees in zip(self.shares[1:], self.trees, strict=True):
            if trees is not None:
                answers += share * _answer(trees.margins(asked.design))
        return asked.answered(answers)


def _answer(margins: np.ndarray) -> np.ndarray:
    return margins[:, 0] if margins.shape[1] == 1 else margins[:, 1] - margins[:, 0]


def _as_margins(answers: np.ndarray, width: int) -> np.ndarray:
    return np.column_stack([np.zeros((len(answers), width - 1)), answers])
