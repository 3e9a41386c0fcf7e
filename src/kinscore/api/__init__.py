"""The library: the same steps that a job runs, on a dataset in memory."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from typing import Any, overload

from kinscore import artifacts
from kinscore.api.links import FitOfLinks, SavedLinkModel
from kinscore.api.nodes import ByTarget, Fit, Fits, SavedModel, SavedModels
from kinscore.data import Dataset, LinkData, Segments
from kinscore.data.part_work import over_parts, sifted, spared
from kinscore.data.targets import Targets, check_labels, one_target
from kinscore.errors import DataError, JobError
from kinscore.job import ModelSpec, parse_model, parse_select, parse_validation
from kinscore.validation import Assessment, Scorer, Settings, Trainer
from kinscore.validation.links import LinkAssessment, LinkScorer, LinkTrainer
from kinscore.validation.scorers import Scorers, check_current
from kinscore.validation.segments import check_folds, fit_for


@overload
def fit(data: Dataset, model: str | Mapping[str, Any] = ..., **settings: Any) -> Fit: ...
@overload
def fit(data: Targets, model: str | Mapping[str, Any] = ..., **settings: Any) -> Fits: ...
@overload
def fit(data: LinkData, model: str | Mapping[str, Any] = ..., **settings: Any) -> FitOfLinks: ...
def fit(
    data: Dataset | Targets | LinkData, model: str | Mapping[str, Any] = "auto", *, seed: int = 0, **validation: Any
) -> Fit | Fits | FitOfLinks:
    """Fit a model, named as in a job. Further keywords are ``select`` and those of a job's ``validation``."""
    if option := min(validation.keys() & ModelSpec.model_fields.keys(), default=None):
        raise JobError(f'{option}: is an option of the model. Write the model as {{"name": …, "{option}": …}}.')
    spec, selection = parse_model(model), parse_select(validation.pop("select", False))
    level = selection.level if selection else None
    settings = Settings(seed=seed, select=level, **parse_validation(validation).model_dump())
    if isinstance(data, LinkData):
        return FitOfLinks(LinkTrainer(data, spec.name, spec.options, settings))
    data = data if isinstance(data, Targets) else one_target(data)
    if spec.task == "links":
        raise JobError(f'model: {spec.name} predicts links. Load the data with task="links", and no target.')
    if isinstance(data, Segments):
        data = fit_for(data, partial(check_folds, settings=settings))
    check_labels(data)
    check_current(data, settings)

    def fitted(each: Dataset) -> Fit:
        return Fit(Trainer(each, spec.name, spec.options, settings))

    if not isinstance(data, Targets):
        return fitted(data)
    datasets = data.datasets
    fits, failed = sifted(over_parts(datasets, lambda name: spared(name, partial(fitted, datasets[name]))))
    return Fits(fits, data.without(failed).withheld if isinstance(data, Segments) else {})


@overload
def validate(data: Dataset, model: str | Mapping[str, Any] = ..., **settings: Any) -> Assessment: ...
@overload
def validate(data: Targets, model: str | Mapping[str, Any] = ..., **settings: Any) -> ByTarget[Assessment]: ...
@overload
def validate(data: LinkData, model: str | Mapping[str, Any] = ..., **settings: Any) -> LinkAssessment: ...
def validate(
    data: Dataset | Targets | LinkData, model: str | Mapping[str, Any] = "auto", *, seed: int = 0, **validation: Any
) -> Assessment | ByTarget[Assessment]:
    """Measure a model on hidden labels or links, beside the baselines."""
    fitted = fit(data, model, seed=seed, **validation)
    if isinstance(fitted, FitOfLinks):
        return fitted._assessment
    if isinstance(fitted, Fits):
        return ByTarget(fitted._each(lambda each: Assessment(each.metrics, each.coefficients)), fitted.withheld)
    return Assessment(fitted.metrics, fitted.coefficients)


def load_model(folder: str | PathLike[str]) -> SavedModel | SavedModels | SavedLinkModel:
    """Open a model that ``Fit.save`` or a job's fit stage wrote. Its ``score`` takes a dataset."""
    model = artifacts.restore(folder)
    if isinstance(model, LinkScorer):
        return SavedLinkModel(model)
    if not isinstance(model, Scorer | Scorers):
        raise DataError(f"{folder} holds a {type(model).__name__}, not a model. Give the folder of a saved model.")
    return SavedModel(**vars(model)) if isinstance(model, Scorer) else SavedModels(model.scorers)
