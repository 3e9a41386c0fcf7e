"""Predict rows in batches, so that no row sees its own label."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kinscore.data import Dataset
from kinscore.models import Fitted, Model
from kinscore.screening import select_features
from kinscore.stored import stored
from kinscore.units import Unit, Units
from kinscore.validation.composite import cost_of, parts_of
from kinscore.validation.cross_fit import CrossFit, gather_folds
from kinscore.validation.folds import FOLDS, Plan
from kinscore.validation.folds.plan import deal_at_random


@stored("batch")
@dataclass(frozen=True, eq=False)
class Batch:
    """Rows that were predicted together.

    :param hidden: the rows whose labels were hidden meanwhile.
    :param own: the predictions from own features alone, where the batch comes from another fit than the final one.
    """

    rows: np.ndarray
    predictions: np.ndarray
    evidence: np.ndarray
    hidden: np.ndarray
    own: np.ndarray | None = None

    def visible(self, data: Dataset) -> np.ndarray:
        """Mark the labels that the batch was predicted from."""
        return data.hide(self.hidden).labelled


def hidden_together(data: Dataset, rows: np.ndarray) -> list[np.ndarray]:
    """Neighbouring ids are often linked, so labelled ones go to different groups."""
    labelled = rows[data.labelled[rows]]
    groups = [rows[~data.labelled[rows]], *(labelled[start::FOLDS] for start in range(FOLDS))]
    return [group for group in groups if len(group)]


def predict_batches(fitted: Fitted, data: Dataset, rows: np.ndarray) -> list[Batch]:
    batches = []
    for group in hidden_together(data, rows):
        seen = data.hide(group)
        batches.append(Batch(group, fitted.predict(seen, group), fitted.evidence(seen, group), group))
    return batches


def out_of_fold(data: Dataset, name: str, plan: Plan, cross_fit: CrossFit, refits: Units[Batch]) -> list[Batch]:
    """Predict the training rows that are to be scored: by validation's fits where they serve, else by further ones."""
    batches = []
    if _folds_serve(data, plan):
        is_scored = data.scored[cross_fit.rows]
        for fold in np.unique(cross_fit.folds[is_scored]):
            is_hidden = cross_fit.folds == fold
            part, hidden = cross_fit.take(is_scored & is_hidden), cross_fit.rows[is_hidden]
            batches.append(Batch(part.rows, part.predictions[name], part.evidence, hidden, part.own[name]))
    return batches + gather_folds(data, refits) if refits else batches


def refit_units(data: Dataset, model: Model, plan: Plan, seed: int, select: float | None) -> Units[Batch]:
    """Return the further fits, for the training rows that are to be scored and that no fold serves."""
    waiting, rows = data.scored.copy(), data.training_rows
    for fold in plan.folds if _folds_serve(data, plan) else ():
        waiting[fold.rows] = False
    if not waiting[rows].any():
        return {}
    dealt = deal_at_random(data, -(-FOLDS * int(waiting[rows].sum()) // len(rows)), seed)

    def without(group: np.ndarray) -> Dataset:
        return select_features(data.hide(group), select, seed)

    def refit(group: np.ndarray) -> Batch:
        seen = without(group)
        fitted = model.fit(seen, seed, final=False)
        seen = fitted.view(seen)
        predictions, evidence = fitted.predict(seen, group), fitted.evidence(seen, group)
        return Batch(group, predictions, evidence, group, fitted.predict_own(seen, group))

    def unit(group: np.ndarray) -> Unit[Batch]:
        parts = partial(parts_of, model, partial(without, group), seed, final=False)
        return Unit(partial(refit, group), parts, cost_of(model, data))

    groups = [rows[waiting[rows] & (dealt == number)] for number in np.unique(dealt[waiting[rows]])]
    return {f"refit {number}": unit(group) for number, group in enumerate(groups, 1)}


def _folds_serve(data: Dataset, plan: Plan) -> bool:
    return data.task.holds_out_predictions and plan.keeps_neighbours


def in_order(batches: list[Batch], parts: list[np.ndarray]) -> np.ndarray:
    """Join an array for each batch into one, sorted by row."""
    return np.concatenate(parts)[np.argsort(np.concatenate([batch.rows for batch in batches]), kind="stable")]
