"""The scores that a user has today, as one more baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data import Classification, Dataset, PositiveOnly, Regression, Task
from kinscore.data.plain_tasks import TRANSFORMS
from kinscore.errors import DataError, JobError
from kinscore.validation.reserved import reserved_column

CURRENT = "current"
_KEY = "validation.current"
_NEED_PROBABILITIES = ("log_loss", "loss_reduction")


@dataclass(frozen=True, eq=False)
class Current:
    """:param predictions: of every row, shaped like a model's; NaN where the column is NULL.
    :param lacks: the metrics that this kind of column cannot have.
    """

    predictions: np.ndarray
    lacks: tuple[str, ...] = ()

    @property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self.predictions.reshape(len(self.predictions), -1)[:, -1])

    def hold_out(self, data: Dataset, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return what the task makes of some held-out rows' scores, with NaN for a row that has none."""
        is_known = self.is_known
        found = data.task.hold_out(self.predictions.__getitem__, rows, others[is_known[others]])
        if isinstance(data.task, PositiveOnly):
            found = data.task.among(found, len(others))
        found[~is_known[rows]] = np.nan
        return found


def read_current(data: Dataset, setting: Mapping[str, Any]) -> Current:
    """Check the column that a job's ``validation.current`` names, and put it on the task's scale."""
    data.task.check_takes(_KEY)
    name = setting["column"]
    column, subject = reserved_column(data, _KEY, name), f'{_KEY}: column "{name}"'
    if column.take(data.training_rows).null_count == len(data.training_rows):
        raise DataError(f"{subject} is NULL in every labelled row to fit on. Fill in the scores that those rows had.")
    return as_current(data.task, subject, column, setting.get("holds"))


def as_current(task: Task, subject: str, column: pa.Array, holds: str | None) -> Current:
    """Put any column of scores on a task's scale. ``holds`` is "probability", "score", "class", or None to infer it."""
    if isinstance(task, Regression):
        if holds:
            raise JobError(f"{_KEY}.holds: is for classes, and the target is a number. Remove it.")
        return Current(_transformed(subject, _numbers(subject, column), task.transform))
    assert isinstance(task, Classification)
    holds = holds or _what_it_holds(column, task)
    if holds == "class" and not isinstance(task, PositiveOnly):
        return Current(_classes(subject, column, task), _NEED_PROBABILITIES)
    if not task.is_binary:
        raise JobError(f"{_KEY}.holds: with more than two classes, one column can hold only the predicted class.")
    values = _numbers(subject, column)
    if holds == "probability":
        _refuse(subject, values, (values < 0) | (values > 1), "outside 0 to 1", "Set holds: score, or rescale them.")
    is_complete = holds == "probability" or isinstance(task, PositiveOnly)
    return Current(np.column_stack([1 - values, values]), () if is_complete else (*_NEED_PROBABILITIES, "accuracy"))


def _what_it_holds(column: pa.Array, task: Classification) -> str:
    if not task.is_binary or pa.types.is_string(column.type):
        return "class"
    values = column.drop_null().cast(pa.float64(), safe=False).to_numpy()
    if not pa.types.is_string(task.classes.type) and np.isin(values, task.classes.cast(pa.float64(), safe=False)).all():
        return "class"
    # Read as probabilities, bare zeros and ones would make any mistake infinitely bad.
    return "probability" if values.min() >= 0 and values.max() <= 1 and (values % 1).any() else "score"


def _numbers(subject: str, column: pa.Array) -> np.ndarray:
    if pa.types.is_string(column.type):
        raise DataError(f"{subject} must hold numbers for this target. Cast it in the source query.")
    values: np.ndarray = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    is_huge = np.abs(values) > np.finfo(np.float32).max
    _refuse(subject, values, is_huge, "infinite or beyond ±3.4e38", "Make them NULL in the source query.")
    return values


def _transformed(subject: str, values: np.ndarray, transform: str | None) -> np.ndarray:
    if transform is None:
        return values
    function, bound = TRANSFORMS[transform]
    remedy = "Give them in the target's own unit, or make them NULL in the source query."
    _refuse(subject, values, values <= bound, f"at or below {bound}, which has no {transform}", remedy)
    return np.asarray(function(values))


def _classes(subject: str, column: pa.Array, task: Classification) -> np.ndarray:
    """Return indicators of the predicted classes. One that no label has is a prediction that is always wrong."""
    shared = pa.string() if pa.string() in (column.type, task.classes.type) else pa.float64()
    codes = pc.index_in(column.cast(shared, safe=False), task.classes.cast(shared, safe=False))
    if codes.null_count == len(codes) or (task.is_binary and codes.null_count > column.null_count):
        stray = column.filter(pc.and_(codes.is_null(), column.is_valid()))[0].as_py()
        raise DataError(f'{subject} holds {stray!r:.80}, which is not a class of "{task.target}". Map it to one.')
    indicators = np.zeros((len(column), len(task.classes)), np.float32)
    matched = np.flatnonzero(codes.is_valid())
    indicators[matched, codes.drop_null().to_numpy()] = 1
    indicators[np.asarray(column.is_null())] = np.nan
    return indicators


def _refuse(subject: str, values: np.ndarray, is_bad: np.ndarray, fault: str, remedy: str) -> None:
    if is_bad.any():
        raise DataError(f"{subject} has values {fault} ({is_bad.sum():,}, first: {values[is_bad][0]:g}). {remedy}")
