"""The variables that a diagnosis covers, each as a matrix over the nodes where it is known."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset, Features
from kinscore.data.columns import as_matrix, category_codes, commonest_levels, indicators, is_known, kind_of
from kinscore.models import build_model
from kinscore.validation.training import GRAPH_BLIND

# A variable with more columns than this is measured on those that vary most.
_MAX_COLUMNS = 16


@dataclass(frozen=True, eq=False)
class Variable:
    """:param groups: each known node's category, if the variable has one."""

    name: str
    is_known: np.ndarray
    values: np.ndarray
    groups: np.ndarray | None = None
    note: str | None = None

    def among(self, rows: np.ndarray) -> "Variable":
        is_known = self.is_known[rows]
        kept = (np.cumsum(self.is_known) - 1)[rows[is_known]]
        return Variable(
            self.name, is_known, self.values[kept], None if self.groups is None else self.groups[kept], self.note
        )


def outcomes(data: Dataset, seed: int) -> list[Variable]:
    """Return the target and the graph-blind model's residuals."""
    rows = np.flatnonzero(data.labelled)
    target = data.task.as_columns(data.target[rows])
    fitted = build_model(GRAPH_BLIND, data.task).fit(data, seed, final=False)
    residual = target - fitted.predict(data, rows).reshape(target.shape)
    # What a perfect fit leaves is rounding, which has no autocorrelation to speak of.
    is_exact = np.abs(residual).max() <= 1e-10 * np.ptp(target)
    return [
        _pooled(data.task.target, data.labelled, target, data.task.groups(data.target[rows])),
        _pooled("residual", data.labelled, residual * (not is_exact)),
    ]


def features(columns: Features) -> Iterator[Variable]:
    return (_feature(name, column) for name, column in columns.columns.items())


def _feature(name: str, column: pa.Array) -> Variable:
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
