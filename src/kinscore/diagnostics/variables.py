"""The variables that a diagnosis covers, each as a matrix over the nodes where it is known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.data.columns import as_matrix, category_codes, commonest_levels, indicators, is_known, kind_of
from kinscore.models import Fitted

# A variable with more columns than this is measured on those that vary most.
_MAX_COLUMNS = 16


@dataclass(frozen=True, eq=False)
class Variable:
    """:param groups: each known node's category, if the variable has one.
    :param variances: of a residual: each node's variance under the model, up to a factor.
    """

    name: str
    is_known: np.ndarray
    values: np.ndarray
    groups: np.ndarray | None = None
    note: str | None = None
    variances: np.ndarray | None = None

    @property
    def units(self) -> np.ndarray | None:
        """Residuals of unequal variances are independent under the null, but not exchangeable."""
        return None if self.variances is None else np.arange(len(self.values))

    def among(self, rows: np.ndarray) -> "Variable":
        is_known = self.is_known[rows]
        kept = (np.cumsum(self.is_known) - 1)[rows[is_known]]
        groups, variances = (None if each is None else each[kept] for each in (self.groups, self.variances))
        return Variable(self.name, is_known, self.values[kept], groups, self.note, variances)


def outcomes(data: Dataset, fitted: Fitted) -> tuple[Variable, Variable]:
    """Return the target and the graph-blind model's residuals."""
    rows = np.flatnonzero(data.labelled)
    target = data.task.as_columns(data.target[rows])
    predictions, groups = fitted.predict(data, rows).reshape(target.shape), data.task.groups(data.target[rows])
    residual, variances = target - predictions, data.task.variances(predictions)
    # What a perfect fit leaves is rounding, which has no autocorrelation to speak of.
    is_exact = not np.ptp(target) or np.abs(residual).max() <= 1e-10 * np.ptp(target)
    return (
        _pooled(data.task.target, data.labelled, target, groups),
        replace(_pooled("residual", data.labelled, residual * (not is_exact)), variances=variances),
    )


def labels(data: Dataset) -> Iterator[Variable]:
    """Yield the labels that vary most, if a row can have several."""
    if data.task.line_keys:
        columns, names = data.task.named_columns(data.target[data.labelled], _MAX_COLUMNS)
        for name, column in zip(names, columns.T, strict=True):
            yield _pooled(f"{data.task.target}={name}", data.labelled, column[:, None])


def feature(name: str, column: pa.Array) -> Variable:
    kind = kind_of(column)
    if kind in ("number", "vector"):
        values = as_matrix(column)
        known = ~np.isnan(values).any(axis=1)
        return _pooled(name, known, values if known.all() else values[known])
    present = column.drop_null()
    levels = commonest_levels(present, _MAX_COLUMNS + 1)
    values = indicators(present, levels).astype(np.float32).toarray()
    return _pooled(name, is_known(column), values, category_codes(present) if kind == "category" else None)


def _pooled(name: str, known: np.ndarray, values: np.ndarray, groups: np.ndarray | None = None) -> Variable:
    note = None
    if values.shape[1] == 2 and len(values) and np.ptp(values.sum(axis=1)) < 1e-9:
        # Of two classes, one says it all.
        values = values[:, 1:]
    if values.shape[1] > _MAX_COLUMNS and len(values):
        values = values[:, np.argsort(-values.var(axis=0), kind="stable")[:_MAX_COLUMNS]]
        note = f"pooled over the {_MAX_COLUMNS} columns that vary most"
    elif values.shape[1] > 1:
        note = f"pooled over {values.shape[1]} columns"
    return Variable(name, known, np.ascontiguousarray(values, float), groups, note)
