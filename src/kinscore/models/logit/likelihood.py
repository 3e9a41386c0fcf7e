"""The penalised pseudo-likelihood: a multinomial logit on own features and the neighbours' votes.

Arrays over classes are held class by row, K × m, so that sums over the classes run along whole rows.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from kinscore.caching import cached_property
from kinscore.data.design import Design
from kinscore.data.imbalance import telling_labels
from kinscore.linalg.conjugate_gradients import solve_positive
from kinscore.models.logit.interaction import SINGLE, Interaction
from kinscore.seeds import generator

# Keeps intercepts and network effects finite where the labels are separable: a prior with sd 10.
WEAK_PENALTY = 0.01
# The factor on a learner's margins should be near 1: a prior with sd 2.
_FACTOR_PENALTY = 0.25
MANY_LABELS = 50_000
# With more, contrasts are applied to the parameters, as applying them to each row costs the square of the classes.
_FEW_CLASSES = 64


@cache
def contrasts(classes: int) -> np.ndarray:
    """K × (K − 1) orthogonal columns that sum to zero. With two classes the parameter is the log-odds."""
    return -helmert(classes).T / (np.sqrt(2) if classes == 2 else 1)


def softmax(logits: np.ndarray) -> np.ndarray:
    shares = logits - logits.max(axis=0)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=0)
    return shares


class Parts(NamedTuple):
    """Views of the parameters.

    :param own: θ, a row per column of the design and a column per contrast.
    :param factor: on a learner's margins; empty without one.
    """

    own: np.ndarray
    factor: np.ndarray
    effects: np.ndarray

    def own_logits(self, design: Design, margins: np.ndarray | None) -> np.ndarray:
        """Return the logits without the neighbours. They and the margins have a row for each node."""
        logits = design.dot(self.own @ contrasts(self.own.shape[1] + 1).T)
        return logits if margins is None else logits + self.factor * margins


def split(parameters: np.ndarray, width: int, classes: int, has_margins: bool) -> Parts:
    end = width * (classes - 1)
    own = parameters[:end].reshape(width, classes - 1)
    return Parts(own, parameters[end : end + has_margins], parameters[end + has_margins :])


@dataclass(frozen=True, eq=False)
class Likelihood:
    """:param observed: K × m indicators of the labels.
    :param votes: effects × K × m, each Σ_j J_ij [y_j = k].
    :param margins: K × m, from a learner. They enter the logits times one fitted factor.
    """

    design: Design
    observed: np.ndarray
    weight: np.ndarray
    votes: np.ndarray
    penalty: float
    interaction: Interaction = SINGLE
    margins: np.ndarray | None = None

    @property
    def classes(self) -> int:
        return len(self.observed)

    @cached_property
    def telling_labels(self) -> int:
        return telling_labels(self.observed.sum(axis=1))

    @cached_property
    def penalties(self) -> np.ndarray:
        own = np.full((self.design.width, self.classes - 1), max(self.penalty, 1e-8))
        own[0] = WEAK_PENALTY if self.penalty else 1e-8
        effects = self.interaction.penalties(len(self.votes), own[0, 0], bool(self.penalty))
        return np.concatenate([own.ravel(), np.full(len(self._margin_votes), _FACTOR_PENALTY), effects])

    @property
    def _margin_votes(self) -> np.ndarray:
        """The margins act as votes with a single effect do."""
        return self.votes[:0] if self.margins is None else self.margins[None]

    def split(self, parameters: np.ndarray) -> Parts:
        return split(parameters, self.design.width, self.classes, self.margins is not None)

    def take(self, rows: np.ndarray) -> "Likelihood":
        parts = {name: getattr(self, name).take(rows, axis=-1) for name in ("observed", "weight", "votes")}
        margins = None if self.margins is None else self.margins.take(rows, axis=-1)
        return replace(self, design=self.design.take(rows), margins=margins, **parts)

    def logits(self, parameters: np.ndarray) -> np.ndarray:
        own, factor, effects = self.split(parameters)
        if self.classes > _FEW_CLASSES:
            logits = np.ascontiguousarray(self.design.dot(own @ contrasts(self.classes).T).T)
        else:
            logits = np.dot(contrasts(self.classes), self.design.dot(own).T)
        if self.margins is not None:
            SINGLE.add_pull(logits, factor, self._margin_votes)
        self.interaction.add_pull(logits, effects, self.votes)
        return logits

    def pull_back(self, values: np.ndarray) -> np.ndarray:
        """The transpose of ``logits``."""
        if self.classes > _FEW_CLASSES:
            own = self.design.transposed_dot(values.T) @ contrasts(self.classes)
        else:
            own = self.design.transposed_dot(np.dot(contrasts(self.classes).T, values).T)
        return np.concatenate([own.ravel(), *(each.pull_back(votes, values) for each, votes in self.channels)])

    @property
    def channels(self) -> list[tuple[Interaction, np.ndarray]]:
        """What the parameters after θ act on, in their order."""
        return [(SINGLE, self._margin_votes), (self.interaction, self.votes)]

    def at(self, parameters: np.ndarray) -> "Point":
        return Point(self, parameters, softmax(self.logits(parameters)))

    def maximise(self, start: np.ndarray, tolerance: float) -> np.ndarray:
        """Take Newton steps until one gains less than the tolerance in log-likelihood.

        With many labels, a fit to a 17th of them is a cheap start, and a step that gains under one leaves the
        parameters within a small part of a standard error.
        """
        if self.telling_labels > MANY_LABELS:
            sample = self.take(np.flatnonzero(generator(0, "start").random(len(self.weight)) < 1 / 17))
            start, tolerance = sample.maximise(start, 1.0), max(tolerance, 1.0)
        point = self.at(start)
        for _ in range(100):
            previous, point = point, point.newton_step()
            if previous.objective - point.objective < tolerance:
                break
        return point.parameters


@dataclass(frozen=True, eq=False)
class Point:
    """The pseudo-likelihood at one value of the parameters."""

    likelihood: Likelihood
    parameters: np.ndarray
    probabilities: np.ndarray

    @cached_property
    def loss(self) -> float:
        likely = np.einsum("ki,ki->i", self.probabilities, self.likelihood.observed)
        return float(-self.likelihood.weight @ np.log(np.maximum(likely, 1e-300)))

    @property
    def objective(self) -> float:
        return self.loss + float(self.likelihood.penalties @ self.parameters**2) / 2

    @property
    def residual(self) -> np.ndarray:
        return (self.likelihood.observed - self.probabilities) * self.likelihood.weight

    @property
    def score(self) -> np.ndarray:
        return self.likelihood.pull_back(self.residual) - self.likelihood.penalties * self.parameters

    @cached_property
    def _weighted(self) -> np.ndarray:
        return self.probabilities * self.likelihood.weight

    def curvature(self, direction: np.ndarray) -> np.ndarray:
        """The objective's Hessian times a direction."""
        change = self.likelihood.logits(direction)
        change -= np.einsum("ki,ki->i", self.probabilities, change)
        change *= self._weighted
        return self.likelihood.pull_back(change) + self.likelihood.penalties * direction

    def covariance(self) -> np.ndarray:
        return np.linalg.inv([self.curvature(unit) for unit in np.eye(len(self.parameters))])

    @cached_property
    def curvature_diagonal(self) -> np.ndarray:
        likelihood, basis = self.likelihood, contrasts(self.likelihood.classes).T
        spread = (np.dot(basis**2, self.probabilities) - np.dot(basis, self.probabilities) ** 2) * likelihood.weight
        own = likelihood.design.gram_diagonal(np.maximum(spread, 0).T).ravel()
        rest = (each.diagonal(votes, self.probabilities, self._weighted) for each, votes in likelihood.channels)
        return np.concatenate([own, *rest]) + likelihood.penalties

    def solve(self, right_side: np.ndarray, tolerance: float, max_steps: int = 2000) -> np.ndarray:
        return solve_positive(self.curvature, self.curvature_diagonal, right_side, tolerance, max_steps)

    def newton_step(self) -> "Point":
        """Return a better point, halving an inexact Newton step until it is one."""
        step = self.solve(self.score, 0.03, 100)
        for _ in range(30):
            trial = self.likelihood.at(self.parameters + step)
            if trial.objective <= self.objective:
                return trial
            step /= 2
        return self
