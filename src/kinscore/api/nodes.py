"""The library's fits and saved models of a target on the nodes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from typing import Any, Generic, TypeVar

import pyarrow as pa

from kinscore import artifacts
from kinscore.api.estimates import HasEstimates
from kinscore.data import Dataset
from kinscore.data.targets import Targets, one_target, stacked
from kinscore.models.contract import Term
from kinscore.reason_limits import NEIGHBOURS
from kinscore.resampling import Bootstrap
from kinscore.rules import ReadsTree, one_tree
from kinscore.validation import Assessment, Scorer, Trainer
from kinscore.validation.assessment import metric_table
from kinscore.validation.coefficients import coefficient_table
from kinscore.validation.ranking import ranking_table
from kinscore.validation.scorer import Scoring
from kinscore.validation.scorers import Scorers, ScoresTargets, Scorings, check_targets, model_of
from kinscore.validation.training import published


class Fit(HasEstimates, ReadsTree):
    """A fitted model. The cross-fit and the bootstrap run when something first needs them."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._fitted = trainer, trainer.fitted

    @property
    def model(self) -> str:
        return self._trainer.name

    @cached_property
    def statistics(self) -> dict[str, float]:
        """Those of ``sigma2``, ``log_likelihood``, ``aic`` and ``bic`` that the model has."""
        return self._fitted.statistics(self._trainer.data, self._trainer.settings.seed)

    @property
    def ranking(self) -> pa.Table:
        """The candidate weights or options, the chosen one first. It is empty if there were none."""
        return ranking_table(self._fitted)

    @property
    def remarks(self) -> list[str]:
        """What a run's log would say of this fit."""
        return self._fitted.remarks()

    def chosen(self, data: Dataset) -> Dataset:
        """Return a dataset with the chosen weights in place of its candidates."""
        return self._fitted.view(one_target(data))

    def _terms(self) -> list[Term]:
        return self._fitted.terms()

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        return self._trainer.settings.bootstrap_of(self._fitted.view(self._trainer.data))

    @cached_property
    def coefficients(self) -> pa.Table:
        return coefficient_table(self._trainer.data, self._fitted, self._bootstrap, self._trainer.settings)

    @cached_property
    def metrics(self) -> pa.Table:
        trainer = self._trainer
        held_out = published(trainer.data, trainer.cross_fit)
        return metric_table(trainer.data, held_out, trainer.name, self._fitted, self._bootstrap, trainer.settings)

    def score(
        self, data: Dataset, interval: float = 0.9, threshold: float = 0.5, min_probability: float = 0
    ) -> pa.Table:
        """Score this or any other dataset with the same features."""
        return self._scoring(data).scores(interval, threshold, min_probability)

    def classes(self, data: Dataset) -> pa.Table:
        """Return every class's probability for the rows that ``score`` scores."""
        return self._scoring(data).classes()

    def reasons(self, data: Dataset, neighbours: int = NEIGHBOURS) -> pa.Table:
        """Split each score into what own features and links add, and name the neighbours that weighed most."""
        return self._scoring(data).reasons(neighbours)

    def _tree_scorer(self) -> Scorer:
        # Any other model is refused before its folds run.
        one_tree(self.model, self._fitted)
        return self._trainer.scorer

    def _scoring(self, data: Dataset) -> Scoring:
        return self._trainer.scorer.scoring(data, self._trainer.out_of_fold if data is self._trainer.data else ())

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model for ``load_model``. It holds no ids."""
        artifacts.save(self._trainer.scorer, folder)


_Result = TypeVar("_Result", Fit, Assessment)


class ByTarget(Generic[_Result]):
    """The results for several targets. ``result["price"]`` is one of them, and the tables hold them all."""

    def __init__(self, results: dict[str, _Result]) -> None:
        self._results: dict[str, _Result] = results

    def __getitem__(self, target: str) -> _Result:
        return self._results[target]

    @property
    def coefficients(self) -> pa.Table:
        return stacked({name: each.coefficients for name, each in self._results.items()})

    @property
    def metrics(self) -> pa.Table:
        return stacked({name: each.metrics for name, each in self._results.items()})


class ReadsTrees(ABC):
    """The trees of several targets. Each target's own model has all that ``ReadsTree`` offers."""

    @abstractmethod
    def _by_target(self) -> Mapping[str, ReadsTree]: ...

    @property
    def rules(self) -> pa.Table:
        return stacked({name: each.rules for name, each in self._by_target().items()})

    def sql(self, dialect: str = "duckdb", column: str | None = None, **options: Any) -> dict[str, str]:
        """Return an expression for each target."""
        return {name: each.sql(dialect, column, **options) for name, each in self._by_target().items()}


class Fits(ByTarget[Fit], ScoresTargets, ReadsTrees):
    def _by_target(self) -> Mapping[str, ReadsTree]:
        return self._results

    def scoring(self, data: Targets) -> Scorings:
        check_targets(data, list(self._results))
        return Scorings({name: each._scoring(data[name]) for name, each in self._results.items()})

    def save(self, folder: str | PathLike[str]) -> None:
        artifacts.save(model_of({name: each._trainer.training for name, each in self._results.items()}), folder)


class SavedModel(Scorer, ReadsTree):
    def _tree_scorer(self) -> Scorer:
        return self


class SavedModels(Scorers, ReadsTrees):
    """``model["price"]`` is the model of one target."""

    def __getitem__(self, target: str) -> SavedModel:
        return SavedModel(**vars(self.scorers[target]))

    def _by_target(self) -> Mapping[str, ReadsTree]:
        return {name: self[name] for name in self.scorers}
