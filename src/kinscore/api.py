"""The library: the same steps that a job runs, on a dataset in memory."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from typing import Any

import pyarrow as pa

from kinscore import artifacts
from kinscore.data import Dataset
from kinscore.errors import DataError, JobError
from kinscore.job import parse_model, parse_select, parse_validation
from kinscore.reason_limits import NEIGHBOURS
from kinscore.resampling import Bootstrap, make_bootstrap
from kinscore.validation import Assessment, Scorer, Settings, Trainer
from kinscore.validation.assessment import metric_table
from kinscore.validation.coefficients import coefficient_table
from kinscore.validation.scorer import Scoring


class Fit:
    """A fitted model. The cross-fit and the bootstrap run when something first needs them."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._fitted = trainer, trainer.fitted

    @property
    def model(self) -> str:
        """The model's name; for ``auto``, the one that it chose."""
        return self._trainer.chosen

    @property
    def estimates(self) -> dict[str, float]:
        """By term, or ``term:class`` and ``term:relation`` where there are several. NaN marks a redundant term."""
        return self._by_term("estimate")

    @property
    def classical_std_errors(self) -> dict[str, float]:
        """From the information matrix, so right only if the model is. Keys are as in ``estimates``."""
        return self._by_term("classical_std_error")

    def _by_term(self, field: str) -> dict[str, float]:
        terms = self._fitted.terms()
        labels, relations = ({getattr(term, key) for term in terms} - {None} for key in ("label", "relation"))
        found = {}
        for term in terms:
            qualifiers = term.label if len(labels) > 1 else None, term.relation if len(relations) > 1 else None
            found[":".join(part for part in (term.name, *qualifiers) if part is not None)] = float(getattr(term, field))
        return found

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        settings = self._trainer.settings
        return make_bootstrap(self._trainer.data, settings.bootstrap, settings.seed)

    @cached_property
    def coefficients(self) -> pa.Table:
        return coefficient_table(self._trainer.data, self._fitted, self._bootstrap, self._trainer.settings)

    @cached_property
    def metrics(self) -> pa.Table:
        return metric_table(self._trainer.data, self._trainer.training, self._bootstrap, self._trainer.settings)

    def score(self, data: Dataset, interval: float = 0.9, threshold: float = 0.5) -> pa.Table:
        """Score this or any other dataset with the same features."""
        return self._scoring(data).scores(interval, threshold)

    def classes(self, data: Dataset) -> pa.Table:
        """Return every class's probability for the rows that ``score`` scores."""
        return self._scoring(data).classes()

    def reasons(self, data: Dataset, neighbours: int = NEIGHBOURS) -> pa.Table:
        """Split each score into what own features and links add, and name the neighbours that weighed most."""
        return self._scoring(data).reasons(neighbours)

    def _scoring(self, data: Dataset) -> Scoring:
        training = self._trainer.training
        return training.scorer.scoring(data, training.cross_fit if data is self._trainer.data else None)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model for ``load_model``. It holds no ids."""
        artifacts.save(self._trainer.training.scorer, folder)


def fit(data: Dataset, model: str | Mapping[str, Any] = "auto", *, seed: int = 0, **validation: Any) -> Fit:
    """Fit a model, named as in a job. Further keywords are ``select`` and those of a job's ``validation``."""
    if not isinstance(data, Dataset):
        raise JobError(f"data: expected what kinscore.load returns, not {type(data).__name__}.")
    spec, selection = parse_model(model), parse_select(validation.pop("select", False))
    level = selection.level if selection else None
    settings = Settings(seed=seed, select=level, **parse_validation(validation).model_dump())
    return Fit(Trainer(data, spec.name, spec.options, settings))


def validate(data: Dataset, model: str | Mapping[str, Any] = "auto", *, seed: int = 0, **validation: Any) -> Assessment:
    """Measure a model on hidden labels, beside the baselines."""
    fitted = fit(data, model, seed=seed, **validation)
    return Assessment(fitted.metrics, fitted.coefficients)


def load_model(folder: str | PathLike[str]) -> Scorer:
    """Open a model that ``Fit.save`` or a job's fit stage wrote. Its ``score`` takes a dataset."""
    model = artifacts.restore(folder)
    if not isinstance(model, Scorer):
        raise DataError(f"{folder} holds a {type(model).__name__}, not a model. Give the folder of a saved model.")
    return model
