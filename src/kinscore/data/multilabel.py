"""The task in which a row has any number of labels."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy import sparse

from kinscore.data import metrics
from kinscore.data.hierarchy import Hierarchy
from kinscore.data.metrics import Metric
from kinscore.data.task import Calibration, Task
from kinscore.data.top_k import Pool
from kinscore.stored import stored


@stored("multilabel")
@dataclass(frozen=True, eq=False)
class MultiLabel(Task):
    """A target value is the number of a row of ``sets``. Predictions are probabilities, rows × labels.

    :param labels: in the target's own type, sorted.
    :param sets: a 0/1 matrix with a row for each distinct set of labels, closed under ancestors. They belong to one
        dataset, so a fit reads them from the data that it is given and never keeps them.
    """

    labels: pa.Array
    hierarchy: Hierarchy
    sets: sparse.csr_array
    kind = "multilabel"
    loss_name = "log loss"

    @classmethod
    def of(
        cls, name: str, labels: pa.Array, hierarchy: Hierarchy, marks: sparse.csr_array, is_known: np.ndarray
    ) -> tuple["MultiLabel", np.ndarray]:
        """Return the task and the target of a 0/1 matrix, rows × labels."""
        known = hierarchy.closed(marks[is_known])
        members, bounds = known.indices.astype(">i4").tobytes(), (4 * known.indptr.astype(np.int64)).tolist()
        spelt = np.array([members[start:end] for start, end in pairwise(bounds)], object)
        _, first, numbers = np.unique(spelt, return_index=True, return_inverse=True)
        target = np.full(len(is_known), np.nan)
        target[is_known] = numbers
        return cls(name, labels, hierarchy, known[first]), target

    @property
    def importance(self) -> np.ndarray:
        """Each label's weight: 1 for a root, and otherwise 0.75 times the mean of its parents'."""
        return self.hierarchy.importance

    def consistent(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the probabilities with each lowered to the least of its ancestors'."""
        return self.hierarchy.capped(probabilities)

    def as_sparse(self, target: np.ndarray) -> sparse.csr_array:
        """Return known target values as a 0/1 matrix, rows × labels."""
        return self.sets[target.astype(np.int64)]

    def as_columns(self, target: np.ndarray) -> np.ndarray:
        return np.asarray(self.as_sparse(target).toarray())

    def constant(self, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        # Half a row either way keeps a label that a fold happens to lack from being impossible.
        return np.asarray(((weight / weight.mean()) @ self.as_sparse(target) + 0.5) / (len(target) + 1))

    def loss(self, truth: np.ndarray, predictions: np.ndarray) -> Metric:
        of_truth = np.where(self.as_columns(truth) > 0, predictions, 1 - predictions)
        return metrics.mean_of(-np.log(np.maximum(of_truth, 1e-12)).mean(axis=1))

    def metrics(
        self, truth: np.ndarray, predictions: np.ndarray, folds: np.ndarray, k: int, pool: Pool | None = None
    ) -> dict[str, Metric]:
        return {"log_loss": self.loss(truth, predictions)}

    @property
    def fields(self) -> list[pa.Field]:
        return [pa.field("probability", pa.list_(pa.float64(), len(self.labels)))]

    def columns(
        self, predictions: np.ndarray, evidence: np.ndarray, calibration: Calibration, interval: float, threshold: float
    ) -> list[np.ndarray | pa.Array]:
        return [pa.FixedSizeListArray.from_arrays(self.consistent(predictions).ravel(), len(self.labels))]

    def translate(self, target: np.ndarray, source: Task) -> np.ndarray:
        return target
