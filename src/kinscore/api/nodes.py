"""The library's fits and saved models of a target on the nodes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, Generic, TypeVar

import pyarrow as pa

from kinscore import artifacts
from kinscore.api.estimates import HasEstimates
from kinscore.caching import cached_property
from kinscore.data import Dataset
from kinscore.data.part_work import over_parts
from kinscore.data.parts import segments_of, stacked
from kinscore.data.segments import nested, pick
from kinscore.data.targets import Targets, one_target
from kinscore.models.contract import Term
from kinscore.reason_limits import NEIGHBOURS
from kinscore.resampling import Bootstrap
from kinscore.rules import ReadsTree, one_tree
from kinscore.validation import Assessment, Scorer, Trainer
from kinscore.validation.assessment import metric_table
from kinscore.validation.coefficients import coefficient_table
from kinscore.validation.ranking import ranking_table
from kinscore.validation.scorer import Scoring
from kinscore.validation.scorers import Scorers, ScoresTargets, Scorings, model_of, to_score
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
T = TypeVar("T")


class ByTarget(Generic[_Result]):
    """The results for several targets or segments. ``result["price"]`` is one of them, and the tables hold them all.

    :param withheld: by segment, why it could not be fitted.
    """

    def __init__(self, results: dict[str, _Result], withheld: Mapping[str, str]) -> None:
        self._results: dict[str, _Result] = results
        self.withheld = dict(withheld)

    def __getitem__(self, name: Any) -> Any:
        if not segments_of(self._results):
            return self._results[name]
        own = pick(self._results, name)
        return type(self)(own, {}) if len(own) > 1 else next(iter(own.values()))

    def _each(self, make: Callable[[_Result], T]) -> dict[str, T]:
        return {name: make(each) for name, each in self._results.items()}

    @property
    def coefficients(self) -> pa.Table:
        return stacked(self._each(lambda each: each.coefficients))

    @property
    def metrics(self) -> pa.Table:
        return stacked(self._each(lambda each: each.metrics))


class ReadsTrees(ABC):
    """The trees of several targets. Each target's own model has all that ``ReadsTree`` offers."""

    @abstractmethod
    def _by_target(self) -> Mapping[str, ReadsTree]: ...

    @property
    def rules(self) -> pa.Table:
        return stacked({name: each.rules for name, each in self._by_target().items()})

    def sql(self, dialect: str = "duckdb", column: str | None = None, **options: Any) -> dict[str, Any]:
        """Return an expression for each target or segment."""
        return nested({name: each.sql(dialect, column, **options) for name, each in self._by_target().items()})


class Fits(ByTarget[Fit], ScoresTargets, ReadsTrees):
    def _by_target(self) -> Mapping[str, ReadsTree]:
        return self._results

    def scoring(self, data: Targets) -> Scorings:
        datasets = to_score(data, self._results)
        return Scorings(over_parts(datasets, lambda name: self._results[name]._scoring(datasets[name])))

    def _each(self, make: Callable[[Fit], T]) -> dict[str, T]:
        datasets = {name: each._trainer.data for name, each in self._results.items()}
        return over_parts(datasets, lambda name: make(self._results[name]))

    def save(self, folder: str | PathLike[str]) -> None:
        artifacts.save(model_of(self._each(lambda each: each._trainer.training)), folder)


class SavedModel(Scorer, ReadsTree):
    def _tree_scorer(self) -> Scorer:
        return self


class SavedModels(Scorers, ReadsTrees):
    """``model["price"]`` is the model of one target, and ``model["DE"]`` that of one segment."""

    def __getitem__(self, name: Any) -> Any:
        own = pick(self.scorers, name) if segments_of(self.scorers) else {name: self.scorers[name]}
        return SavedModels(own) if len(own) > 1 else SavedModel(**vars(next(iter(own.values()))))

    def _by_target(self) -> Mapping[str, ReadsTree]:
        return {name: SavedModel(**vars(each)) for name, each in self.scorers.items()}
