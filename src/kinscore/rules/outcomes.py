"""What a run would write for the rows that end in each node."""

import numpy as np
import pyarrow as pa

from kinscore.data import Classification, PositiveOnly
from kinscore.data.multilabel import MultiLabel
from kinscore.data.task import Calibration
from kinscore.errors import JobError
from kinscore.models.trees import Tree
from kinscore.validation import Scorer


def outcomes(scorer: Scorer, tree: Tree, interval: float, threshold: float) -> dict[str, pa.Array]:
    """Return the scores' columns that hold one value for a node. Confirmed cases are ranked by ``score``."""
    task = scorer.task
    if isinstance(task, MultiLabel):
        return {}
    columns = {
        field.name: pa.array(values, field.type)
        for field, values in zip(task.fields, task.columns(*_of_nodes(scorer, tree), interval, threshold), strict=True)
    }
    found = {name: each for name, each in columns.items() if name != "rank" and each.null_count < len(each)}
    return found | ({"score": pa.array(tree.predictions[:, 1], pa.float64())} if isinstance(task, PositiveOnly) else {})


def label_probabilities(scorer: Scorer, tree: Tree) -> tuple[pa.Array, np.ndarray]:
    """Return the classes or labels, and a row of their published probabilities for each node."""
    task = scorer.task
    if isinstance(task, MultiLabel):
        return task.labels, task.calibrated(*_of_nodes(scorer, tree))
    if not isinstance(task, Classification):
        raise JobError(f'"{task.target}" is a number, so its leaves have no probabilities. Read its rules.')
    found = task.probabilities(*_of_nodes(scorer, tree))
    if found is None:
        raise JobError("prior: confirmed cases alone give a ranking, and no probabilities. State a prior.")
    return task.classes, found


def _of_nodes(scorer: Scorer, tree: Tree) -> tuple[np.ndarray, np.ndarray, Calibration]:
    """Return the predictions, the evidence as ``FittedTree.evidence`` gives it, and the calibration."""
    return np.asarray(tree.predictions, float), np.ones(len(tree), np.int64), scorer.calibration
