"""The learners that predict from features alone, a node's own and its neighbours'."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import nnls

from kinscore.linalg.threads import together
from kinscore.models.auto.coding import Coding
from kinscore.models.auto.ridge import ridge_by_fold
from kinscore.models.auto.views import NEIGHBOURS_TREES, OWN_TREES, OWN_VIEWS, VIEWS, Views
from kinscore.models.learners import Average, BoostedTrees, Examples
from kinscore.stored import stored

# A row's values of the job's other targets count among its own features.
OWN_TARGETS = "own other targets"
OWN, FEATURES = (*OWN_VIEWS, OWN_TREES, OWN_TARGETS), (*VIEWS, OWN_TREES, NEIGHBOURS_TREES, OWN_TARGETS)


@dataclass(frozen=True, eq=False)
class Predicted:
    """Each learner's values for every node, their best mixtures, and the trees' margins."""

    values: dict[str, np.ndarray]
    own: np.ndarray | None
    best: np.ndarray
    margins: dict[str, np.ndarray]


@stored("first_layer")
@dataclass(frozen=True, eq=False)
class FirstLayer:
    """:param ridges: coefficients for each view.
    :param own_mixture: the weights of the learners on own features that predicted held-out labels best.
    :param mixture: the same for all the learners.
    """

    ridges: dict[str, np.ndarray]
    trees: dict[str, Average]
    own_mixture: dict[str, float]
    mixture: dict[str, float]

    def predict(self, views: Views, coding: Coding) -> Predicted:
        values = {name: views.matrices[name].dot(each) for name, each in self.ridges.items()}
        members = {name: [views.margins(name, member) for member in each.members] for name, each in self.trees.items()}
        margins = {name: np.mean(each, axis=0) if len(each) > 1 else each[0] for name, each in members.items()}
        values |= {name: coding.from_margins(each) for name, each in margins.items()}
        own, best = (
            sum(np.float32(weight) * values[name] for name, weight in each.items())
            for each in (self.own_mixture, self.mixture)
        )
        return Predicted(values, np.asarray(own) if self.own_mixture else None, np.asarray(best), margins)


def fit_first_layer(
    views: Views, coding: Coding, examples: Examples, rows: np.ndarray, target: np.ndarray, folds: np.ndarray, seed: int
) -> tuple[FirstLayer, Iterator[FirstLayer]]:
    """Return the mean of the folds' layers, and each fold's own, which has not seen it. Trees take two folds at a time.

    :param rows: the examples' nodes.
    :param target: their coded labels.
    """
    held, count = np.flatnonzero(folds >= 0), int(folds.max()) + 1

    def fit_ridge(name: str) -> tuple[np.ndarray, np.ndarray]:
        return ridge_by_fold(views.matrices[name].take(rows), target, examples.weight, folds)

    def fit_trees(name: str) -> tuple[Average, np.ndarray]:
        found = BoostedTrees().cross_fit(replace(examples, design=views.designs[name].take(rows)), folds // 2, seed)
        margins = np.array([views.margins(name, member)[rows[held]] for member in found.members])
        return found, coding.from_margins(margins[folds[held] // 2, np.arange(len(held))])

    # Each class needs trees of its own, which for many cost more than a second set adds.
    grown = [
        name for name, each in views.designs.items() if each.width > 1 and (name == OWN_TREES or coding.outputs == 1)
    ]
    # The last set of trees takes longest, and with many labels it is grown on one core.
    steps: dict[str, Callable[[], Any]] = {name: partial(fit_trees, name) for name in reversed(grown)}
    steps |= {name: partial(fit_ridge, name) for name in views.matrices}
    done = dict(zip(steps, together(*steps.values()), strict=True))
    fits, trees = {name: done[name] for name in views.matrices}, {name: done[name][0] for name in grown}
    held_out = {name: done[name][1] for name in (*fits, *trees)}
    mixture = partial(_mixture, target[held], examples.weight[held])
    whole = FirstLayer(
        {name: coefficients.mean(axis=0) for name, (coefficients, _) in fits.items()},
        trees,
        mixture({name: each for name, each in held_out.items() if name in OWN}),
        mixture(held_out),
    )

    def without(fold: int) -> FirstLayer:
        ridges = {name: np.ascontiguousarray(coefficients[fold]) for name, (coefficients, _) in fits.items()}
        members = {name: Average((each.members[fold // 2],)) for name, each in trees.items()}
        return replace(whole, ridges=ridges, trees=members)

    return whole, map(without, range(count))


def _mixture(target: np.ndarray, weight: np.ndarray, predicted: dict[str, np.ndarray]) -> dict[str, float]:
    """Non-negative least squares, with a penalty in proportion to the best learner's error."""
    if not predicted:
        return {}
    root = np.sqrt(weight)[:, None]
    columns = np.column_stack([(root * each).ravel() for each in predicted.values()])
    gram = columns.T @ columns
    truth = (root * target).ravel()
    penalty = 5 * np.min(np.sum((columns - truth[:, None]) ** 2, axis=0)) / len(target) + 1e-10 * np.trace(gram) + 1e-12
    factor = np.linalg.cholesky(gram + penalty * np.eye(len(gram)))
    weights = nnls(factor.T, np.linalg.solve(factor, columns.T @ truth))[0]
    return dict(zip(predicted, map(float, weights), strict=True))
