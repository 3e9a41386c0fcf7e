"""Least squares for a number and the multinomial logit for classes, each with the penalty that the labels call for."""

from dataclasses import dataclass, replace

import numpy as np

from kinscore.data.design import Design
from kinscore.models.learners.contract import Average, Examples, Learner, Rule
from kinscore.models.least_squares import fit_mean
from kinscore.models.logit.likelihood import Likelihood, contrasts
from kinscore.models.logit.penalty import choose_penalty
from kinscore.stored import stored


@stored("linear_rule")
@dataclass(frozen=True, eq=False)
class LinearRule(Rule):
    """:param coefficients: a row for each column of the design, and a column for each of the margin."""

    coefficients: np.ndarray

    def margins(self, design: Design) -> np.ndarray:
        return design.dot(self.coefficients)


def merged(average: Average) -> Rule:
    """Return the same rule, as a single one if its members are linear."""
    linear = [each.coefficients for each in average.members if isinstance(each, LinearRule)]
    return LinearRule(np.mean(linear, axis=0)) if len(linear) == len(average.members) else average


@dataclass(frozen=True)
class LinearLearner(Learner):
    def fit(self, examples: Examples, seed: int) -> Rule:
        if examples.classes:
            return _logits(examples, [np.arange(len(examples))], seed)[0]
        return LinearRule(fit_mean(examples.design, examples.target, examples.weight, None).coefficients)

    def cross_fit(self, examples: Examples, folds: np.ndarray, seed: int) -> Average:
        if not examples.classes:
            return super().cross_fit(examples, folds, seed)
        return Average(_logits(examples, [np.flatnonzero(folds != fold) for fold in range(folds.max() + 1)], seed))


def _logits(examples: Examples, subsets: list[np.ndarray], seed: int) -> tuple[Rule, ...]:
    """Fit each subset of the examples, with one penalty for all."""
    observed = (np.arange(examples.classes)[:, None] == examples.codes).astype(float)
    likelihood = Likelihood(examples.design, observed, examples.weight, np.empty((0, *observed.shape)), 0.0)
    penalty, parameters = choose_penalty(likelihood, examples.origin, seed)
    rules = []
    for rows in subsets:
        parameters = replace(likelihood, penalty=penalty).take(rows).maximise(parameters, 1e-3)
        rules.append(LinearRule(parameters.reshape(examples.design.width, -1) @ contrasts(examples.classes).T))
    return tuple(rules)
