"""Conditions and removals, applied to rows in memory."""

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.extension_types import bare
from kinscore.warehouse.store import Condition, Removal, Where

_COMPARISONS = {"=": pc.equal, "<": pc.less, "<=": pc.less_equal, ">": pc.greater, ">=": pc.greater_equal}


def meets(rows: pa.Table, where: Where) -> np.ndarray:
    return reduce(operator.and_, (_holds(rows, each) for each in where), np.ones(len(rows), bool))


def removed(rows: pa.Table, removals: Sequence[Removal]) -> np.ndarray:
    """Mark the rows that any of the removals takes."""
    marks = np.zeros(len(rows), bool)
    for removal in removals:
        found = meets(rows, removal.where)
        marks |= found & _has_key(rows, removal.keys.whole()) if removal.keys is not None and found.any() else found
    return marks


def columns_of(removals: Sequence[Removal]) -> list[str]:
    names = [each.column for removal in removals for each in removal.where]
    names += [name for removal in removals if removal.keys is not None for name in removal.keys.schema.names]
    return list(dict.fromkeys(names))


def _holds(rows: pa.Table, condition: Condition) -> np.ndarray:
    values = rows[condition.column]
    if condition.operator in _COMPARISONS:
        found = _COMPARISONS[condition.operator](values, pa.scalar(condition.value, values.type))
    else:
        found = pc.is_in(values, pa.array(condition.value, values.type))
        found = found if condition.operator == "in" else pc.invert(found)
    return np.asarray(found.fill_null(False).to_numpy(), bool)


def _has_key(rows: pa.Table, keys: pa.Table) -> np.ndarray:
    names = [str(number) for number in range(keys.num_columns)]
    held, wanted = (pa.table([bare(each[name]) for name in keys.column_names], names) for each in (rows, keys))
    found = held.append_column("place", [np.arange(len(rows))]).join(wanted, names, join_type="left semi")
    marks = np.zeros(len(rows), bool)
    marks[found["place"].to_numpy()] = True
    return marks
