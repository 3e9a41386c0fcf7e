"""Predict rows in batches, so that no row sees its own label."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import Dataset
from kinscore.models import Fitted
from kinscore.validation.folds import FOLDS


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


def predict_batches(fitted: Fitted, data: Dataset, rows: np.ndarray) -> list[Batch]:
    labelled, batches = rows[data.labelled[rows]], []
    # Neighbouring ids are often linked, so they go to different groups.
    for group in [rows[~data.labelled[rows]], *(labelled[start::FOLDS] for start in range(FOLDS))]:
        if len(group):
            seen = data.hide(group)
            batches.append(Batch(group, fitted.predict(seen, group), seen.evidence[group], group))
    return batches


def in_order(batches: list[Batch], parts: list[np.ndarray]) -> np.ndarray:
    """Join an array for each batch into one, sorted by row."""
    return np.concatenate(parts)[np.argsort(np.concatenate([batch.rows for batch in batches]), kind="stable")]
