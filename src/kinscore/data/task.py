"""All that differs between predicting numbers, classes and sets of labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kinscore.data.calibration import Tempering
from kinscore.data.forecast_intervals import ForecastProfile
from kinscore.data.intervals import ErrorProfile
from kinscore.data.label_calibration import LabelCurve
from kinscore.data.metrics import Metric
from kinscore.data.top_k import Pool
from kinscore.errors import JobError

Calibration: TypeAlias = ErrorProfile | ForecastProfile | Tempering | LabelCurve | float | None


class HeldOut(NamedTuple):
    truth: np.ndarray
    predictions: np.ndarray
    evidence: np.ndarray
    weight: np.ndarray

    def take(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(*(each[rows] for each in self))


class Lines(NamedTuple):
    """Lines of the scores: the position of each one's row among the predictions, and the values of the fields."""

    rows: np.ndarray
    columns: list[np.ndarray | pa.Array]


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """A target's kind. Predictions are a vector for numbers, and else a column of probabilities per class or label."""

    target: str
    kind: ClassVar[str]
    loss_name: ClassVar[str]
    # The lift over the constant that the gate requires.
    gate_metric: ClassVar[str] = "loss_reduction"
    holds_out_predictions: ClassVar[bool] = True
    # The keys of a job that do not apply, each with the reason.
    lacks: ClassVar[Mapping[str, str]] = {"output.min_probability": "is not a list of labels, so a row has one score"}

    def check_takes(self, key: str) -> None:
        if key in self.lacks:
            raise JobError(f'{key}: "{self.target}" {self.lacks[key]}. Remove the key.')

    def observed(self, target: np.ndarray, is_settled: np.ndarray) -> np.ndarray:
        """Return the target that a fit learns from. ``is_settled`` marks the rows whose outcome has passed."""
        return target

    def hold_out(self, predict: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return what ``loss`` and ``metrics`` take as the predictions of hidden rows, given the unlabelled others."""
        return predict(rows)

    @abstractmethod
    def as_columns(self, target: np.ndarray) -> np.ndarray:
        """Return known target values as a matrix in the shape of the predictions."""

    def as_sparse(self, target: np.ndarray) -> csr_array:
        """Return ``as_columns`` without its zeros."""
        return csr_array(self.as_columns(target))

    @property
    def importance(self) -> np.ndarray | float:
        """The weight of each of those columns in a distance between rows."""
        return 1.0

    @abstractmethod
    def constant(self, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Return the best prediction that ignores features and links."""

    @abstractmethod
    def loss(self, truth: np.ndarray, predictions: np.ndarray) -> Metric:
        """Return the loss by which models are chosen."""

    @abstractmethod
    def metrics(
        self, truth: np.ndarray, predictions: np.ndarray, folds: np.ndarray, k: int, pool: Pool | None = None
    ) -> dict[str, Metric]:
        """Return the metrics by name. The top ``k`` are those of the ``pool``, by default these rows themselves."""

    def groups(self, target: np.ndarray) -> np.ndarray | None:
        """Return known target values as group numbers, if they are categories."""
        return None

    def named_columns(self, target: np.ndarray, most: int) -> tuple[np.ndarray, list[str | None]]:
        """Return the columns of known target values that are worth a test, with their names.

        :param most: how many to return where each column is a target of its own.
        """
        return self.as_columns(target), [None]

    def outcomes(self, target: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Return each thing that a feature could give away, as rows × things × columns, and a phrase for each."""
        return self.as_columns(target)[:, None], [f'"{self.target}"']

    def variances(self, predictions: np.ndarray) -> np.ndarray | None:
        """Return each row's variance under its prediction, if that settles it."""
        return None

    def watched(self, predictions: np.ndarray) -> np.ndarray:
        """Return what is compared from day to day to find drift in the scores."""
        return predictions

    def as_published(self, held_out: HeldOut, others: HeldOut) -> np.ndarray:
        """Return held-out predictions as they would be written, if ``calibrate`` had learnt from the others."""
        return held_out.predictions

    def calibrate(self, held_out: HeldOut, labels: int, predict_unlabelled: Callable[[], np.ndarray]) -> Calibration:
        """Learn what ``columns`` needs to turn predictions into intervals or probabilities."""
        return None

    def calibrated(self, predictions: np.ndarray, evidence: np.ndarray, calibration: Calibration) -> np.ndarray:
        """Return held-out predictions as they would be written under a calibration that is known."""
        return calibration.apply(predictions, evidence) if isinstance(calibration, Tempering) else predictions

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Return target values in the unit that is published."""
        return values

    def is_like(self, other: "Task") -> bool:
        """Say whether predictions made under the other task mean the same under this one."""
        return type(self) is type(other) and vars(self) == vars(other)

    def without_rows(self) -> "Task":
        """Return this task as a model keeps it, with nothing that grows with the data."""
        return self

    def over(self, source: "Task") -> "Task":
        """Return the task under which the values that ``translate`` gives for the source's data are read."""
        return self

    @property
    def line_keys(self) -> list[pa.Field]:
        """The output columns that tell a row's lines apart, if it has several."""
        return []

    def lines(
        self,
        predictions: np.ndarray,
        evidence: np.ndarray,
        calibration: Calibration,
        interval: float,
        threshold: float,
        min_probability: float,
    ) -> Iterator[Lines]:
        """Yield the values of ``line_keys`` and ``fields``, for some rows at a time."""
        yield Lines(np.arange(len(predictions)), self.columns(predictions, evidence, calibration, interval, threshold))

    @property
    @abstractmethod
    def fields(self) -> list[pa.Field]:
        """The output columns, the prediction first."""

    @abstractmethod
    def columns(
        self, predictions: np.ndarray, evidence: np.ndarray, calibration: Calibration, interval: float, threshold: float
    ) -> list[np.ndarray | pa.Array]:
        """Return the values of ``fields``. ``evidence`` is as a dataset gives it."""

    def as_feature(self, target: np.ndarray) -> pa.Array:
        """Return target values as a feature's column."""
        return pa.array(target, mask=np.isnan(target))

    def from_feature(self, column: pa.Array) -> np.ndarray:
        """Undo ``as_feature``."""
        return np.asarray(column.to_numpy(zero_copy_only=False))

    @abstractmethod
    def translate(self, target: np.ndarray, source: "Task") -> np.ndarray:
        """Express the target of later data, loaded under its own task, in this one's terms."""
