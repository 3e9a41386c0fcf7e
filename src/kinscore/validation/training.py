"""From a dataset and a model's name to a scorer and its cross-fit."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kinscore.caching import cached_property
from kinscore.data import Dataset
from kinscore.linalg.forks import FORKED_NODES
from kinscore.linalg.threads import own_threads, together
from kinscore.models import Fitted, Model, build_model
from kinscore.screening import select_features
from kinscore.stored import stored
from kinscore.units import PARALLEL_NODES, Unit, Units, gather
from kinscore.validation.batches import Batch, out_of_fold, refit_units
from kinscore.validation.choice import model_for
from kinscore.validation.composite import cost_of, parts_of
from kinscore.validation.cross_fit import CrossFit, cross_fit, fold_units
from kinscore.validation.current import Current, read_current
from kinscore.validation.folds import Plan, Scheme, plan_folds
from kinscore.validation.gaps import warn_of_gaps
from kinscore.validation.ranking import find_tree
from kinscore.validation.scorer import Scorer
from kinscore.validation.settings import BASELINES, Settings

log = logging.getLogger(__name__)


@stored("training")
@dataclass(frozen=True, eq=False)
class Training:
    """:param out_of_fold: the training rows that are to be scored, each predicted by a fit that never saw it."""

    scorer: Scorer
    cross_fit: CrossFit
    out_of_fold: tuple[Batch, ...]


def check_settings(data: Dataset, settings: Settings) -> None:
    """Refuse, without a fit, the settings that this dataset cannot support."""
    if settings.current:
        read_current(data, settings.current)
    if settings.bootstrap in ("hac", "time_blocks"):
        settings.bootstrap_of(data)
    is_panel = data.timeline is not None
    if Scheme.of(settings.folds, is_panel).scheme not in ("auto", "forward" if is_panel else "random"):
        plan_folds(data, settings.folds, settings.seed)


@own_threads()
def published(data: Dataset, cross_fit: CrossFit) -> CrossFit:
    """Return the cross-fit with each model's held-out predictions as they would be written."""
    # Calibration reads the links, which a baseline may not.
    blind = replace(cross_fit, evidence=np.ones_like(cross_fit.evidence))
    predictions = {
        name: (blind if name in BASELINES else cross_fit).as_published(data, name) for name in cross_fit.predictions
    }
    return replace(cross_fit, predictions=predictions)


class Trainer:
    """Does each step when it is first needed, so that asking for the estimates alone runs no folds."""

    def __init__(self, data: Dataset, name: str, options: Mapping[str, Any], settings: Settings) -> None:
        self.data, self.name, self.settings = data, name, settings
        self._current = read_current(data, settings.current) if settings.current else None
        self._model = model_for(data, name, options, settings)
        self._model.check(data)
        # Which baselines it makes on its way is known only once it is fitted.
        self._makes_baselines = name == "auto" and "bagging" not in options

    @cached_property
    @own_threads()
    def _plan(self) -> Plan:
        plan = plan_folds(self.data, self.settings.folds, self.settings.seed)
        log.info("Validating on %s.", plan.description)
        if self.data.timeline is not None and plan.scheme != "forward":
            log.warning("These folds let a fit see later periods than it predicts, so the metrics may flatter.")
        return plan

    @own_threads()
    def _run_folds(self, models: dict[str, Model], current: Current | None) -> CrossFit:
        return cross_fit(self.data, models, self._plan, self.settings.seed, current, self.settings.select)

    @cached_property
    def held_out(self) -> CrossFit:
        """The cross-fit of the model, which is all that scoring needs."""
        return self._run_folds({self.name: self._model}, self._current)

    @cached_property
    def cross_fit(self) -> CrossFit:
        """The cross-fit of the model and of its baselines."""
        found = self.held_out.predictions
        found = found | self._run_folds(self._baselines(found), None).predictions
        return replace(self.held_out, predictions={name: found[name] for name in (self.name, *BASELINES)})

    def _baselines(self, found: Collection[str]) -> dict[str, Model]:
        return {name: build_model(name, self.data.task) for name in BASELINES if name not in found}

    @cached_property
    def fitted(self) -> Fitted:
        (fitted,) = gather(self._final).values()
        return fitted

    @property
    def _final(self) -> Units[Fitted]:
        def fit() -> Fitted:
            data = self._screened()
            with own_threads():
                return self._model.fit(data, self.settings.seed)

        parts = partial(parts_of, self._model, self._screened, self.settings.seed, final=True)
        return {"final fit": Unit(fit, parts, cost_of(self._model, self.data))}

    def _screened(self) -> Dataset:
        data = select_features(self.data, self.settings.select, self.settings.seed)
        if dropped := [name for name in self.data.features.columns if name not in data.features.columns]:
            log.info("Screening finds no relation to the target in %s, so the model leaves them out.", dropped)
        return data

    @cached_property
    @own_threads()
    def scorer(self) -> Scorer:
        data, held_out = self.data, self.held_out.held_out(self.data, self.name)
        warn_of_gaps(data)
        unlabelled = partial(self.fitted.predict, data, np.flatnonzero(~data.labelled & (data.weight > 0)))
        calibration = data.task.calibrate(held_out, len(data.training_rows), unlabelled)
        scorer = Scorer(self.name, data.task.without_rows(), self.fitted, calibration)
        return (
            replace(scorer, sources=data.sources, complete=data.features.complete) if find_tree(self.fitted) else scorer
        )

    @cached_property
    @own_threads()
    def out_of_fold(self) -> tuple[Batch, ...]:
        return tuple(out_of_fold(self.data, self.name, self._plan, self.held_out, self._refits))

    @property
    def _refits(self) -> Units[Batch]:
        return refit_units(self.data, self._model, self._plan, self.settings.seed, self.settings.select)

    def parts(self) -> Iterator[Units[Any]]:
        """Yield the units that ``training`` gathers."""
        folds = partial(fold_units, self.data, plan=self._plan, seed=self.settings.seed, select=self.settings.select)
        baselines = {} if self._makes_baselines else folds(self._baselines([self.name]))
        yield {**self._final, **folds({self.name: self._model}, current=self._current), **self._refits, **baselines}

    @property
    @own_threads()
    def training(self) -> Training:
        # The folds of a small graph may run in forks, which no other thread must be at work for.
        if len(self.data) > FORKED_NODES and (len(self.data) <= PARALLEL_NODES or self._model.is_lean):
            _ = self.data.features.encoded, self._plan
            together(lambda: self.cross_fit, lambda: self.fitted)
        return Training(self.scorer, self.cross_fit, self.out_of_fold)


def train(data: Dataset, name: str, options: Mapping[str, Any], settings: Settings) -> Training:
    return Trainer(data, name, options, settings).training


def training_unit(data: Dataset, name: str, options: Mapping[str, Any], settings: Settings) -> Unit[Training]:
    job = data, name, options, settings
    return Unit(partial(train, *job), lambda: Trainer(*job).parts(), len(data))
