"""The task in which a row has any number of labels."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from kinscore.data import label_metrics
from kinscore.data.hierarchy import Hierarchy, marks_at
from kinscore.data.label_calibration import LabelCurve
from kinscore.data.metrics import Metric
from kinscore.data.task import Calibration, HeldOut, Lines, Task
from kinscore.data.top_k import Pool
from kinscore.errors import DataError
from kinscore.stored import stored

log = logging.getLogger(__name__)

_LINES_AT_ONCE = 1 << 20
# A feature can match a label by chance where fewer rows than this have it, or lack it.
_LEAST_ROWS = 10
_MOST_OUTCOMES = 128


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
    lacks: ClassVar[Mapping[str, str]] = {
        "output.classes": "is a list of labels, so the scores have every label's probability already",
        "output.reasons": "is a list of labels, and reasons explain one score of a row",
        "output.local": "is a list of labels, and local statistics are of one value of a row",
        "validation.current": "is a list of labels, which one column of scores cannot rank",
    }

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
        return label_metrics.log_loss(self.as_sparse(truth), predictions)

    def metrics(
        self, truth: np.ndarray, predictions: np.ndarray, folds: np.ndarray, k: int, pool: Pool | None = None
    ) -> dict[str, Metric]:
        marks = self.as_sparse(truth)
        return {
            "log_loss": label_metrics.log_loss(marks, predictions),
            "average_precision": label_metrics.pooled_average_precision(marks, predictions),
            "macro_average_precision": label_metrics.macro_average_precision(marks, predictions),
        } | label_metrics.of_choices(marks, predictions >= 0.5)

    def named_columns(self, target: np.ndarray, most: int) -> tuple[np.ndarray, list[str | None]]:
        """The labels that divide the rows most evenly come first."""
        marks = self.as_sparse(target)
        chosen = np.argsort(np.abs(2 * marks.sum(axis=0) - len(target)), kind="stable")[:most]
        return marks[:, chosen].toarray(), self.labels.take(chosen).cast(pa.string()).to_pylist()

    def outcomes(self, target: np.ndarray) -> tuple[np.ndarray, list[str]]:
        columns, names = self.named_columns(target, _MOST_OUTCOMES)
        holders = columns.sum(axis=0)
        count = np.count_nonzero(np.minimum(holders, len(target) - holders) >= _LEAST_ROWS)
        phrases = [f'the label "{name}" of "{self.target}"' for name in names[:count]]
        return columns[:, :count, None], phrases

    def variances(self, predictions: np.ndarray) -> np.ndarray:
        return np.asarray(np.sum(predictions * (1 - predictions), axis=1))

    def watched(self, predictions: np.ndarray) -> np.ndarray:
        """Each row's expected number of labels."""
        return np.asarray(predictions.sum(axis=1))

    def as_published(self, held_out: HeldOut, others: HeldOut) -> np.ndarray:
        return self.calibrated(held_out.predictions, held_out.evidence, self._curve(others))

    def calibrate(self, held_out: HeldOut, labels: int, predict_unlabelled: Callable[[], np.ndarray]) -> Calibration:
        return self._curve(held_out)

    def _curve(self, held_out: HeldOut) -> LabelCurve:
        return LabelCurve.fit(self.as_sparse(held_out.truth), held_out.predictions, held_out.weight)

    def calibrated(self, predictions: np.ndarray, evidence: np.ndarray, calibration: Calibration) -> np.ndarray:
        assert isinstance(calibration, LabelCurve)
        return self.consistent(calibration.apply(predictions))

    def is_like(self, other: Task) -> bool:
        return isinstance(other, MultiLabel) and self.labels.equals(other.labels)

    @property
    def line_keys(self) -> list[pa.Field]:
        return [pa.field("label", self.labels.type)]

    @property
    def fields(self) -> list[pa.Field]:
        return [pa.field("prediction", pa.bool_()), pa.field("probability", pa.float64())]

    def columns(
        self, predictions: np.ndarray, evidence: np.ndarray, calibration: Calibration, interval: float, threshold: float
    ) -> list[np.ndarray | pa.Array]:
        """Each is a matrix, rows × labels."""
        published = self.calibrated(predictions.astype(float, copy=False), evidence, calibration)
        return [published >= threshold, published]

    def lines(
        self,
        predictions: np.ndarray,
        evidence: np.ndarray,
        calibration: Calibration,
        interval: float,
        threshold: float,
        min_probability: float,
    ) -> Iterator[Lines]:
        """A row keeps its likeliest label whatever ``min_probability`` is, so that it is seen to have been scored."""
        step = max(1, _LINES_AT_ONCE // len(self.labels))
        for start in range(0, len(predictions), step):
            part = slice(start, start + step)
            chosen, published = self.columns(predictions[part], evidence[part], calibration, interval, threshold)
            rows, labels = np.nonzero(published >= np.minimum(min_probability, published.max(axis=1, keepdims=True)))
            yield Lines(start + rows, [self.labels.take(labels), chosen[rows, labels], published[rows, labels]])

    def without_rows(self) -> "MultiLabel":
        return replace(self, sets=sparse.csr_array((0, len(self.labels))))

    def translate(self, target: np.ndarray, source: Task) -> np.ndarray:
        """A row keeps the number of its set, and ``over`` puts the sets in this task's terms."""
        if isinstance(source, MultiLabel) or np.isnan(target).all():
            return target
        raise DataError(f'target: the model predicts the list "{self.target}". Load this data with task: multilabel.')

    def over(self, source: Task) -> "MultiLabel":
        """Labels are matched by value. One that this task lacks is left out, and the row keeps its others."""
        if not isinstance(source, MultiLabel):
            return self.without_rows()
        places = pc.index_in(source.labels.cast(pa.string()), self.labels.cast(pa.string())).fill_null(-1).to_numpy()
        used, shared = np.unique(source.sets.indices), np.flatnonzero(places >= 0)
        new = used[places[used] < 0]
        # A lone label may be a new one. Several, and all of them strange, are another column.
        if len(new) == len(used) > 1:
            raise DataError(f'target: this data has none of the labels of "{self.target}" that the model predicts.')
        if len(new):
            log.warning(
                'The stored model does not know %s of the labels of "%s", such as %.80r. Only a new fit predicts them.',
                *(f"{len(new):,}", self.target, source.labels[new[0]].as_py()),
            )
        renamed = marks_at(shared, places[shared], (len(source.labels), len(self.labels)))
        return replace(self, sets=self.hierarchy.closed(source.sets @ renamed))
