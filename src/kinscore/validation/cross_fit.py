"""Hide labels a fold at a time, fit without them, and predict them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from kinscore.data import Dataset
from kinscore.data.metrics import Metric
from kinscore.data.task import HeldOut
from kinscore.linalg.threads import parallel_map
from kinscore.models import Model
from kinscore.stored import stored
from kinscore.validation.folds import Fold, plan_folds

# Past this many nodes a single fit uses all the threads, and several at once would only take more memory.
_PARALLEL_NODES = 200_000


@stored("cross_fit")
@dataclass(frozen=True, eq=False)
class CrossFit:
    """The held-out rows, with the fold of each, its evidence at the time, and each model's prediction."""

    rows: np.ndarray
    folds: np.ndarray
    evidence: np.ndarray
    predictions: dict[str, np.ndarray]

    def held_out(self, data: Dataset, name: str) -> HeldOut:
        return HeldOut(data.target[self.rows], self.predictions[name], self.evidence)

    def as_published(self, data: Dataset, name: str) -> np.ndarray:
        """Return a model's predictions, each calibrated on other folds, or on the other half of a single fold."""
        held_out, published = self.held_out(data, name), self.predictions[name].copy()
        halves = self.folds % 2 if self.folds.any() else np.arange(len(self.rows)) % 2
        for half in (halves == 0, halves == 1):
            published[half] = data.task.as_published(held_out.take(half), held_out.take(~half))
        return published

    def loss(self, data: Dataset, predictions: np.ndarray) -> Metric:
        """The task's loss, weighted as the fit is, so that a model is judged on what it was asked to do."""
        return data.task.loss(data.target[self.rows], predictions).weighted(data.weight[self.rows])


def predict_fold(
    data: Dataset, models: Mapping[str, Model], seed: int, fold: Fold
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    seen, rows, others = fold.apply(data)
    predictions = {
        name: data.task.hold_out(partial(model.fit(seen, seed, final=False).predict, seen), rows, others)
        for name, model in models.items()
    }
    return seen.evidence[rows], predictions


def cross_fit(data: Dataset, models: Mapping[str, Model], folds: int | str, seed: int) -> CrossFit:
    plan = plan_folds(data, folds, seed)
    _ = data.features.encoded  # Made here, where it has all the threads, and shared by the folds.
    run = parallel_map if len(data) <= _PARALLEL_NODES else map
    evidence, predictions = zip(*run(partial(predict_fold, data, models, seed), plan), strict=True)
    rows = np.concatenate([fold.rows for fold in plan])
    order = np.argsort(rows)
    return CrossFit(
        rows[order],
        np.repeat(np.arange(len(plan)), [len(fold.rows) for fold in plan])[order],
        np.concatenate(evidence)[order],
        {name: np.concatenate([fold[name] for fold in predictions])[order] for name in models},
    )
