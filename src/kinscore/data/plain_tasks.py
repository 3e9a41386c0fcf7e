"""The tasks in which a row has one number, or one class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data import metrics
from kinscore.data.calibration import Tempering
from kinscore.data.forecast_intervals import ForecastProfile
from kinscore.data.intervals import ErrorProfile, fit_profile
from kinscore.data.metrics import Metric
from kinscore.data.task import Calibration, HeldOut, Task
from kinscore.data.top_k import Pool, precision_and_recall
from kinscore.errors import DataError
from kinscore.stored import stored

# Each transform, and the bound that its argument must be above.
TRANSFORMS = {"log": (np.log, 0), "log1p": (np.log1p, -1)}
_INVERSES: dict[str | None, np.ufunc] = {None: np.positive, "log": np.exp, "log1p": np.expm1}


@stored("regression")
@dataclass(frozen=True, eq=False)
class Regression(Task):
    """``transform`` is None, "log" or "log1p". A dataset's target, and so every metric, is on the transformed scale."""

    transform: str | None = None
    kind = "regression"
    loss_name = "squared error"

    def as_columns(self, target: np.ndarray) -> np.ndarray:
        return target[:, None]

    def constant(self, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.average(target, weights=weight)

    def loss(self, truth: np.ndarray, predictions: np.ndarray) -> Metric:
        return metrics.mean_of((truth - predictions) ** 2)

    def metrics(
        self, truth: np.ndarray, predictions: np.ndarray, folds: np.ndarray, k: int, pool: Pool | None = None
    ) -> dict[str, Metric]:
        loss = self.loss(truth, predictions)
        return {
            "rmse": metrics.root_of(loss),
            "mae": metrics.mean_of(np.abs(truth - predictions)),
            "r2": metrics.share_removed(loss, self.loss(truth, truth.mean())),
        }

    def calibrate(self, held_out: HeldOut, labels: int, predict_unlabelled: Callable[[], np.ndarray]) -> Calibration:
        return fit_profile(held_out.truth, held_out.predictions, held_out.evidence)

    @property
    def fields(self) -> list[pa.Field]:
        return [pa.field(name, pa.float64()) for name in ("prediction", "lower", "upper")]

    def columns(
        self, predictions: np.ndarray, evidence: np.ndarray, calibration: Calibration, interval: float, threshold: float
    ) -> list[np.ndarray | pa.Array]:
        assert isinstance(calibration, ErrorProfile | ForecastProfile)
        return [self.restore(values) for values in (predictions, *calibration.bounds(predictions, evidence, interval))]

    def restore(self, values: np.ndarray) -> np.ndarray:
        return _INVERSES[self.transform](values)

    def translate(self, target: np.ndarray, source: Task) -> np.ndarray:
        """Integers that were taken for classes become numbers again."""
        if np.isnan(target).all() or (isinstance(source, Regression) and source.transform == self.transform):
            return target
        if isinstance(source, Classification) and self.transform is None:
            kind = source.classes.type
            if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
                return _looked_up(source.classes.to_pylist(), target)
        raise DataError(
            f'target: the model predicts the number "{self.target}" with transform {self.transform}. '
            "Load this data with the same task and transform."
        )


@stored("classification")
@dataclass(frozen=True, eq=False)
class Classification(Task):
    """``classes`` holds the values in the target's own type, sorted; of two classes the positive one is last."""

    classes: pa.Array
    kind = "classification"
    loss_name = "log loss"

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    def as_columns(self, target: np.ndarray) -> np.ndarray:
        return (target[:, None] == np.arange(len(self.classes))).astype(float)

    def constant(self, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        # Half a label each keeps a class that a fold happens to lack from being impossible.
        counts = np.bincount(self.groups(target), weight / weight.mean(), len(self.classes)) + 0.5
        return counts / counts.sum()

    def loss(self, truth: np.ndarray, predictions: np.ndarray) -> Metric:
        return metrics.log_loss(self.groups(truth), predictions)

    def metrics(
        self, truth: np.ndarray, predictions: np.ndarray, folds: np.ndarray, k: int, pool: Pool | None = None
    ) -> dict[str, Metric]:
        is_right = (predictions.argmax(axis=1) == truth) & predictions.any(axis=1)
        found = {
            "log_loss": self.loss(truth, predictions),
            "accuracy": metrics.mean_of(is_right.astype(float), 1, (0, 1)),
        }
        if self.is_binary:
            found["auc"] = metrics.auc(truth == 1, predictions[:, 1], folds)
            found[f"precision_at_{k}"], found[f"recall_at_{k}"] = precision_and_recall(
                truth == 1, predictions[:, 1], folds, k, pool.size if pool else len(truth)
            )
        return found

    def groups(self, target: np.ndarray) -> np.ndarray:
        return target.astype(np.int64)

    def named_columns(self, target: np.ndarray, most: int) -> tuple[np.ndarray, list[str | None]]:
        """Of two classes, the second says it all."""
        first = int(self.is_binary)
        return self.as_columns(target)[:, first:], self.classes.cast(pa.string()).to_pylist()[first:]

    def variances(self, predictions: np.ndarray) -> np.ndarray:
        return np.asarray(1 - np.sum(predictions**2, axis=1))

    def as_published(self, held_out: HeldOut, others: HeldOut) -> np.ndarray:
        return Tempering.fit(self.groups(others.truth), *others[1:]).apply(held_out.predictions, held_out.evidence)

    def calibrate(self, held_out: HeldOut, labels: int, predict_unlabelled: Callable[[], np.ndarray]) -> Calibration:
        return Tempering.fit(self.groups(held_out.truth), *held_out[1:])

    @property
    def fields(self) -> list[pa.Field]:
        binary = [pa.field("probability", pa.float64()), pa.field("rank", pa.int64())] if self.is_binary else []
        return [pa.field("prediction", self.classes.type), pa.field("confidence", pa.float64()), *binary]

    def columns(
        self, predictions: np.ndarray, evidence: np.ndarray, calibration: Calibration, interval: float, threshold: float
    ) -> list[np.ndarray | pa.Array]:
        published = self.probabilities(predictions, evidence, calibration)
        if published is None:
            return [pa.nulls(len(predictions), field.type) for field in self.fields]
        chosen = (published[:, 1] >= threshold).astype(int) if self.is_binary else published.argmax(axis=1)
        columns = [self.classes.take(chosen), published[np.arange(len(chosen)), chosen]]
        if self.is_binary:
            columns += [np.ascontiguousarray(published[:, 1]), metrics.ranks(published[:, 1])]
        return columns

    def probabilities(
        self, predictions: np.ndarray, evidence: np.ndarray, calibration: Calibration
    ) -> np.ndarray | None:
        """Return every class's probability as it is published, or None where rows are only ranked."""
        return self.calibrated(predictions, evidence, calibration)

    def as_feature(self, target: np.ndarray) -> pa.Array:
        codes = pa.array(np.nan_to_num(target).astype(np.int32), mask=np.isnan(target))
        return self.classes.cast(pa.string()).take(codes)

    def from_feature(self, column: pa.Array) -> np.ndarray:
        return super().from_feature(pc.index_in(column, self.classes.cast(pa.string())).cast(pa.float64()))

    def translate(self, target: np.ndarray, source: Task) -> np.ndarray:
        """Labels are matched by value. One of a class that the model never saw becomes unknown."""
        is_known = ~np.isnan(target)
        if not is_known.any():
            return target
        if isinstance(source, Classification):
            theirs = source.classes.to_pylist()
        elif isinstance(source, Regression) and source.transform is None:
            numbers = np.unique(target[is_known])
            theirs, target = numbers.tolist(), np.where(is_known, np.searchsorted(numbers, target), np.nan)
        else:
            theirs = []
        codes = {value: code for code, value in enumerate(self.classes.to_pylist())}
        # A lone value may be a new class. Several, and all of them strange, are another column.
        if len(theirs) != 1 and not codes.keys() & theirs:
            raise DataError(f'target: this data has none of the classes of "{self.target}" that the model predicts.')
        return _looked_up([codes.get(value, np.nan) for value in theirs], target)


def _looked_up(values: list[float], codes: np.ndarray) -> np.ndarray:
    return np.array([*values, np.nan], float)[np.nan_to_num(codes, nan=-1).astype(np.int64)]
