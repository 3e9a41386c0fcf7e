"""Hide labels a fold at a time, fit without them, and predict them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kinscore.data import Dataset
from kinscore.errors import DataError
from kinscore.linalg.threads import parallel_map
from kinscore.models import Model
from kinscore.seeds import generator
from kinscore.stored import stored

# Hiding more than a tenth of the labels at a time overstates the loss, as the rest then have fewer labelled neighbours.
FOLDS = 10
# With more labels than this, one fold is enough.
HOLDOUT_LABELS = 50_000
# Past this many nodes a single fit uses all the threads, and several at once would only take more memory.
_PARALLEL_NODES = 200_000


@stored("cross_fit")
@dataclass(frozen=True, eq=False)
class CrossFit:
    """The held-out rows, with the fold of each, its labelled neighbours at the time, and each model's prediction."""

    rows: np.ndarray
    folds: np.ndarray
    evidence: np.ndarray
    predictions: dict[str, np.ndarray]


def plan_folds(data: Dataset, folds: int | str, seed: int) -> list[np.ndarray]:
    """Split the training rows at random. The labels' values play no part, so they cannot leak through the split."""
    rows = data.training_rows
    if len(rows) < 2:
        raise DataError(f"target: validation needs at least 2 labelled rows to train on, and there are {len(rows)}.")
    count = min(len(rows), FOLDS if folds == "auto" else int(folds))
    origins, inverse = np.unique(data.origin[rows], return_inverse=True)
    assigned = (generator(seed, "folds").permutation(len(origins)) % count)[inverse]
    return [rows[assigned == fold] for fold in range(1 if folds == "auto" and len(rows) > HOLDOUT_LABELS else count)]


def predict_fold(
    data: Dataset, rows: np.ndarray, models: Mapping[str, Model], seed: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    hidden = data.hide(rows)
    predictions = {name: model.fit(hidden, seed, final=False).predict(hidden, rows) for name, model in models.items()}
    return hidden.labelled_neighbours[rows], predictions


def cross_fit(data: Dataset, models: Mapping[str, Model], folds: int | str, seed: int) -> CrossFit:
    plan = plan_folds(data, folds, seed)
    _ = data.features.encoded  # Made here, where it has all the threads, and shared by the folds.
    run = parallel_map if len(data) <= _PARALLEL_NODES else map
    evidence, predictions = zip(*run(lambda rows: predict_fold(data, rows, models, seed), plan), strict=True)
    rows = np.concatenate(plan)
    order = np.argsort(rows)
    return CrossFit(
        rows[order],
        np.repeat(np.arange(len(plan)), [len(fold) for fold in plan])[order],
        np.concatenate(evidence)[order],
        {name: np.concatenate([fold[name] for fold in predictions])[order] for name in models},
    )
