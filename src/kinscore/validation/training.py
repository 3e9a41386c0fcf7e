"""From a dataset and a model's name to a scorer and its cross-fit."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from kinscore.data import Dataset
from kinscore.linalg.threads import own_threads
from kinscore.models import MODELS, Fitted, Model, build_model
from kinscore.screening import select_features
from kinscore.stored import stored
from kinscore.validation.cross_fit import CrossFit, cross_fit
from kinscore.validation.current import read_current
from kinscore.validation.folds import FoldsSetting, Scheme, plan_folds
from kinscore.validation.gaps import warn_of_gaps
from kinscore.validation.scorer import Scorer

log = logging.getLogger(__name__)

GRAPH_BLIND = "linear"
CONSTANT = "constant"
BASELINES = (GRAPH_BLIND, CONSTANT)


@dataclass(frozen=True)
class Settings:
    """A job's ``validation`` and ``seed``, as plain values.

    :param select: the level at which features are screened inside each fold, if they are.
    """

    folds: FoldsSetting = "auto"
    bootstrap: str = "community"
    level: float = 0.95
    k: int = 100
    seed: int = 0
    current: Mapping[str, Any] | None = None
    select: float | None = None


@stored("training")
@dataclass(frozen=True, eq=False)
class Training:
    """:param name: the model as the job names it; the scorer's name is what ``auto`` chose."""

    name: str
    scorer: Scorer
    cross_fit: CrossFit


def check_settings(data: Dataset, settings: Settings) -> None:
    """Refuse, without a fit, the settings that this dataset cannot support."""
    if settings.current:
        read_current(data, settings.current)
    is_panel = data.timeline is not None
    if Scheme.of(settings.folds, is_panel).scheme not in ("auto", "forward" if is_panel else "random"):
        plan_folds(data, settings.folds, settings.seed)


def published(data: Dataset, cross_fit: CrossFit) -> dict[str, np.ndarray]:
    """Return each model's held-out predictions as they would be written."""
    # Calibration reads the links, which a baseline may not.
    blind = replace(cross_fit, evidence=np.ones_like(cross_fit.evidence))
    return {
        name: (blind if name in BASELINES else cross_fit).as_published(data, name) for name in cross_fit.predictions
    }


class Trainer:
    """Does each step when it is first needed, so that asking for the estimates alone runs no folds."""

    def __init__(self, data: Dataset, name: str, options: Mapping[str, Any], settings: Settings) -> None:
        self.data, self.name, self.settings = data, name, settings
        self._current = read_current(data, settings.current) if settings.current else None
        self._models: dict[str, Model] = {each: build_model(each, data.task) for each in BASELINES}
        if name == "auto":
            suited = (each for each in ("boosting", "lag", "error", "ising") if data.task.kind in MODELS[each])
            self._models |= {each: build_model(each, data.task) for each in suited}
        else:
            self._models[name] = build_model(name, data.task, options)
            self._models[name].check(data)

    @cached_property
    def cross_fit(self) -> CrossFit:
        with own_threads():
            plan = plan_folds(self.data, self.settings.folds, self.settings.seed)
            log.info("Validating on %s.", plan.description)
            if self.data.timeline is not None and plan.scheme != "forward":
                log.warning("These folds let a fit see later periods than it predicts, so the metrics may flatter.")
            return cross_fit(self.data, self._models, plan, self.settings.seed, self._current, self.settings.select)

    @cached_property
    def chosen(self) -> str:
        """The model to fit. For ``auto`` it has the least held-out loss, and the graph-blind one wins a tie."""
        if self.name != "auto":
            return self.name
        candidates = {name: each for name, each in published(self.data, self.cross_fit).items() if name != CONSTANT}
        losses = {name: self.cross_fit.loss(self.data, each).value for name, each in candidates.items()}
        return next(name for name, loss in losses.items() if loss <= min(losses.values()) * (1 + 1e-6))

    @cached_property
    def fitted(self) -> Fitted:
        model = self._models[self.chosen]
        data = select_features(self.data, self.settings.select, self.settings.seed)
        if dropped := [name for name in self.data.features.columns if name not in data.features.columns]:
            log.info("Screening finds no relation to the target in %s, so the model leaves them out.", dropped)
        with own_threads():
            return model.fit(data, self.settings.seed)

    @cached_property
    def training(self) -> Training:
        data, cross_fit = self.data, self.cross_fit
        warn_of_gaps(data)
        held_out = cross_fit.held_out(data, self.chosen)
        unlabelled = partial(self.fitted.predict, data, np.flatnonzero(~data.labelled & (data.weight > 0)))
        with own_threads():
            calibration = data.task.calibrate(held_out, len(data.training_rows), unlabelled)
        return Training(self.name, Scorer(self.chosen, data.task, self.fitted, calibration), cross_fit)


def train(data: Dataset, name: str, options: Mapping[str, Any], settings: Settings) -> Training:
    return Trainer(data, name, options, settings).training
