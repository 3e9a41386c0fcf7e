"""The Ising model and its graph-blind special case."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from kinscore.data import Classification, Dataset
from kinscore.errors import JobError
from kinscore.models.contract import Model
from kinscore.models.ising.couplings import couplings
from kinscore.models.ising.fitted import MAX_WITH_ERRORS, FittedIsing
from kinscore.models.ising.learnt import Learnt
from kinscore.models.learners import LEARNERS
from kinscore.models.logit.penalty import choose_penalty

MAX_MATRIX_CLASSES = 50


@dataclass(frozen=True)
class Ising(Model):
    penalty: float | None = None
    learner: str = "linear"
    effect: str = "single"
    inference: str = "mean_field"
    uses_links: ClassVar[bool] = True

    @property
    def is_lean(self) -> bool:
        return self.learner == "linear"

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> FittedIsing:
        fitted = self._unfitted(data, seed)
        imputation = fitted.imputation(data.observed)
        penalty, parameters = fitted.penalty, np.zeros(len(imputation.likelihood.penalties))
        if self.penalty is None:
            penalty, parameters = choose_penalty(imputation.likelihood, data.origin[imputation.rows], seed)
            imputation = replace(imputation, likelihood=replace(imputation.likelihood, penalty=penalty))
        if imputation.is_needed:
            parameters = imputation.maximise(parameters, seed, final)
        else:
            parameters = imputation.likelihood.maximise(parameters, 1e-9 if final else 1e-3)
        typical = imputation.typical_pull(parameters) if fitted.shares is None else None
        fitted = replace(fitted, penalty=penalty, parameters=parameters, typical=typical)
        if not final or len(parameters) > MAX_WITH_ERRORS:
            return fitted
        point = imputation.points(parameters, seed, 1)[0]
        fitted = replace(fitted, covariance=point.covariance())
        return replace(fitted, unshrunk=fitted.errors(imputation).without_ridge(point))

    def _unfitted(self, data: Dataset, seed: int) -> FittedIsing:
        assert isinstance(data.task, Classification)
        labels = tuple(data.task.classes.cast("string").to_pylist())
        # A missing label is an observation only with confirmed cases alone. Those are so few that most nodes
        # have none as a neighbour, so they also vote at two hops.
        two_hops, data = data.observed is not data, data.observed
        is_direct, rows = two_hops or data.timeline is not None or not self.uses_links, data.training_rows
        effects = tuple(couplings(data, two_hops)) if self.uses_links else ()
        return FittedIsing(
            encoding=data.features.encoded[0],
            labels=labels,
            effects=effects,
            shares=data.task.constant(data.target[rows], data.weight[rows]) if is_direct else None,
            penalty=self.penalty or 0.0,
            parameters=np.empty(0),
            covariance=None,
            symmetric=self._symmetries(data, effects, len(labels)),
            learnt=None if self.learner == "linear" else Learnt.fit(LEARNERS[self.learner](), data, seed),
            gibbs_seed=seed if self.inference == "gibbs" else None,
        )

    def _symmetries(self, data: Dataset, effects: tuple[tuple[str, str], ...], classes: int) -> tuple[bool, ...]:
        """With two classes a matrix has one free parameter, which is the single effect."""
        if self.effect == "single" or classes == 2:
            return ()
        if classes > MAX_MATRIX_CLASSES:
            raise JobError(
                f'model.effect: a matrix takes at most {MAX_MATRIX_CLASSES} classes, and "{data.task.target}" has '
                f"{classes}. Use effect: single, or merge the rare classes."
            )
        return tuple(data.timeline is None and not data.relations[name].directed for _, name in effects)


class Logistic(Ising):
    """The multinomial logit with a ridge penalty."""

    uses_links = False
