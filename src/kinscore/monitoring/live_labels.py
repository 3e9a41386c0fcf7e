"""Published scores that have a line for each label, measured against the labels that have arrived since."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data import MultiLabel, label_metrics
from kinscore.data.metrics import Metric
from kinscore.errors import DataError


def label_lines(task: MultiLabel, truth: np.ndarray, lines: pa.Table, places: np.ndarray) -> dict[str, Metric]:
    """``places`` says which row of the truth each line is for.

    A label that has no line counts as not predicted, and as the least likely. Log loss needs them all.
    """
    labels = pc.index_in(lines["label"].cast(pa.string()), task.labels.cast(pa.string()))
    if labels.null_count == len(lines):
        raise DataError("They have none of its labels.")
    lines, cells = (
        lines.filter(labels.is_valid()),
        (places[np.asarray(labels.is_valid())], np.asarray(labels.drop_null())),
    )
    probabilities, is_chosen = (np.zeros((len(truth), len(task.labels)), kind) for kind in (float, bool))
    probabilities[cells], is_chosen[cells] = lines["probability"].to_numpy(), lines["prediction"].to_numpy()
    found = task.metrics(truth, probabilities, np.zeros(len(truth)), 0)
    # The job's threshold decided what was published.
    found |= label_metrics.of_choices(task.as_sparse(truth), is_chosen)
    if len(lines) < probabilities.size:
        del found["log_loss"]
    return {name: each for name, each in found.items() if not np.isnan(each.value)}
