"""Hide labels a fold at a time, fit without them, and predict them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from kinscore.data import Dataset
from kinscore.data.metrics import Metric
from kinscore.data.task import HeldOut
from kinscore.linalg.forks import FORKED_NODES
from kinscore.models import Model
from kinscore.screening import select_features
from kinscore.stored import stored
from kinscore.units import PARALLEL_NODES, Unit, Units, gather
from kinscore.validation.composite import cost_of, parts_of
from kinscore.validation.current import CURRENT, Current
from kinscore.validation.folds import Fold, Plan

T = TypeVar("T")

# A fold's evidence, and by model its predictions and those from own features alone.
FoldResult: TypeAlias = tuple[np.ndarray, dict[str, np.ndarray], dict[str, np.ndarray]]


@stored("cross_fit")
@dataclass(frozen=True, eq=False)
class CrossFit:
    """The held-out rows, with the fold of each, its evidence at the time, and each model's prediction.

    :param scheme: the name of the one that made the folds, which ``description`` puts in a phrase.
    :param current: the user's current scores of these rows, in the form of a model's; NaN where there is none.
    :param own: each model's prediction from own features alone, for reasons. It is kept if labelled rows are scored.
    """

    rows: np.ndarray
    folds: np.ndarray
    evidence: np.ndarray
    predictions: dict[str, np.ndarray]
    scheme: str
    description: str
    current: np.ndarray | None = None
    own: dict[str, np.ndarray] = field(default_factory=dict)

    def held_out(self, data: Dataset, name: str) -> HeldOut:
        return HeldOut(data.target[self.rows], self.predictions[name], self.evidence, data.weight[self.rows])

    @property
    def halves(self) -> tuple[np.ndarray, np.ndarray]:
        """Two masks of the rows: by fold, or within each fold if there is only one or they are random.

        A fit to the other random folds errs one way on this one, and a fit to this one errs the opposite way on
        them. A correction learnt on whole folds would so double the error that it is applied to.
        """
        is_odd = self.folds % 2 == 1
        if self.scheme == "random" or not self.folds.any():
            is_odd[np.argsort(self.folds, kind="stable")] = np.arange(len(self.rows)) % 2 == 1
        return ~is_odd, is_odd

    def as_published(self, data: Dataset, name: str) -> np.ndarray:
        """Return a model's predictions, each calibrated on the other half of the rows."""
        held_out, published = self.held_out(data, name), self.predictions[name].copy()
        for half in self.halves:
            published[half] = data.task.as_published(held_out.take(half), held_out.take(~half))
        return published

    def take(self, chosen: np.ndarray) -> "CrossFit":
        return replace(
            self,
            rows=self.rows[chosen],
            folds=self.folds[chosen],
            evidence=self.evidence[chosen],
            predictions={name: each[chosen] for name, each in self.predictions.items()},
            current=None if self.current is None else self.current[chosen],
            own={name: each[chosen] for name, each in self.own.items()},
        )

    def loss(self, data: Dataset, predictions: np.ndarray) -> Metric:
        """The task's loss, weighted as the fit is, so that a model is judged on what it was asked to do."""
        return data.task.loss(data.target[self.rows], predictions).weighted(data.weight[self.rows])


def gather_folds(data: Dataset, folds: Units[T]) -> list[T]:
    found = gather(folds, "Folds", parallel=len(data) <= PARALLEL_NODES, small=len(data) <= FORKED_NODES)
    return list(found.values())


def fold_units(
    data: Dataset,
    models: Mapping[str, Model],
    plan: Plan,
    seed: int,
    current: Current | None = None,
    select: float | None = None,
) -> Units[FoldResult]:
    def parts(fold: Fold) -> Iterator[Units[Any]]:
        for model in models.values():
            yield from parts_of(model, lambda: select_features(fold.apply(data)[0], select, seed), seed, final=False)

    predict = partial(predict_fold, data, models, current, select, seed)
    cost = max((cost_of(model, data) for model in models.values()), default=1)
    return {
        f"fold {number} of {', '.join(models)}": Unit(partial(predict, fold), partial(parts, fold), cost)
        for number, fold in enumerate(plan.folds, 1)
    }


def predict_fold(
    data: Dataset, models: Mapping[str, Model], current: Current | None, select: float | None, seed: int, fold: Fold
) -> FoldResult:
    seen, rows, others = fold.apply(data)
    seen = select_features(seen, select, seed)
    fits = {name: model.fit(seen, seed, final=False) for name, model in models.items()}
    for fitted in list(fits.values()):
        fits = fitted.baselines() | fits
    shown = {name: fold.as_it_unfolds(data, seen) if each.looks_back else seen for name, each in fits.items()}
    predictions = {
        name: data.task.hold_out(partial(each.predict, shown[name]), rows, others) for name, each in fits.items()
    }
    is_explained = data.task.holds_out_predictions and data.scored[data.labelled].any()
    own = {name: fits[name].predict_own(shown[name], rows) for name in models if is_explained}
    first = next(iter(models))
    evidence = fits[first].evidence(shown[first], rows)
    if current is not None:
        # A forward fold numbers its rows afresh.
        kept = np.arange(len(data)) if len(seen) == len(data) else np.flatnonzero(np.isin(data.origin, seen.origin))
        predictions[CURRENT] = current.hold_out(data, fold.rows, kept[others])
    return evidence, predictions, own


def cross_fit(
    data: Dataset,
    models: Mapping[str, Model],
    plan: Plan,
    seed: int,
    current: Current | None = None,
    select: float | None = None,
) -> CrossFit:
    _ = data.features.encoded  # Made here, where it has all the threads, and shared by the folds.
    evidence, predictions, own = zip(
        *gather_folds(data, fold_units(data, models, plan, seed, current, select)), strict=True
    )
    rows = np.concatenate([fold.rows for fold in plan.folds])
    order = np.argsort(rows)
    names = [name for name in predictions[0] if all(name in fold for fold in predictions)]
    joined = {name: np.concatenate([fold[name] for fold in predictions])[order] for name in names}
    return CrossFit(
        rows[order],
        np.repeat(np.arange(len(plan.folds)), [len(fold.rows) for fold in plan.folds])[order],
        np.concatenate(evidence)[order],
        {name: joined[name] for name in joined if name != CURRENT},
        plan.scheme,
        plan.description,
        joined.get(CURRENT),
        {name: np.concatenate([fold[name] for fold in own])[order] for name in own[0]},
    )
