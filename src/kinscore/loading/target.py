"""The target: which task it poses, and its values on that task's scale."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data import Classification, PositiveOnly, Regression, Task
from kinscore.data.plain_tasks import TRANSFORMS
from kinscore.errors import DataError, JobError
from kinscore.job import DataSpec
from kinscore.loading.features import FLOAT32
from kinscore.loading.ids import Ids
from kinscore.loading.labels import encode_labels
from kinscore.loading.objections import Objections
from kinscore.loading.wording import count, shown
from kinscore.warehouse.column_types import NUMBERS
from kinscore.warehouse.source import Column

log = logging.getLogger(__name__)

MIN_LABELS = 3
MAX_CLASSES = 1000
_MAKE_NULL = "Make them NULL in the source query"

# A YAML reader may have made a boolean of any of these words.
_TRUTH = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(("false", "no", "n", "off", "0"), False)


def _is_regression(column: Column, spec: DataSpec) -> bool:
    return spec.settled_task == "regression" if spec.settled_task else column.kind in ("float", "decimal")


def select_target(column: Column, spec: DataSpec) -> str:
    if _is_regression(column, spec):
        if column.kind not in (*NUMBERS, "null"):
            raise JobError(
                f"{column} is {column.type}, but {next(iter(spec.task_claims()))} is for numbers. "
                "Change that key, or cast the column in the source query."
            )
        return f"{column.sql}::DOUBLE"
    if column.kind in ("text", "uuid", "null"):
        return f"{column.sql}::VARCHAR"
    if column.kind in (*NUMBERS, "boolean"):
        # A sum of integers is a HUGEINT, which Arrow cannot compute with.
        return f"{column.sql}::BIGINT" if column.type.endswith("HUGEINT") else column.sql
    raise DataError(
        f"{column} is {column.type}, but a target is a number, a boolean, text or a list. Convert it in the source."
    )


def encode_sets(
    column: Column,
    values: pa.Array,
    training: np.ndarray,
    ids: Ids,
    links: pa.Table | None,
    spec: DataSpec,
    objections: Objections,
) -> tuple[Task, np.ndarray]:
    """As ``encode_target``, for lists of labels. ``links`` is their hierarchy."""
    task, target = encode_labels(column, values, links, ids, objections)
    with objections.noted():
        _check_enough(column, len(values) - values.null_count, int(training.sum()), spec)
        if np.ptp(target[training]) == 0:
            raise DataError(f"{column} has the same labels in every row to fit on, so there is nothing to learn.")
    return replace(task, target=spec.target_names[0]), target


def known_values(values: pa.Array) -> pa.Array:
    """Return the target with NULL in place of NaN."""
    return pc.if_else(pc.is_nan(values), None, values) if pa.types.is_floating(values.type) else values


def encode_target(
    column: Column,
    values: pa.Array,
    training: np.ndarray,
    ids: Ids,
    spec: DataSpec,
    objections: Objections,
    whole: Task | None = None,
) -> tuple[Task, np.ndarray]:
    """Return the task and the target as float64, NaN where unknown. ``training`` marks the rows to fit on.

    :param whole: for a segment, the task over all the segments.
    """
    with objections.noted():
        _check_enough(column, len(values) - values.null_count, int(training.sum()), spec)
    if not _is_regression(column, spec):
        classes = pc.unique(values).drop_null().sort()
        if isinstance(whole, Classification) and len(classes) <= 2 < len(whole.classes):
            # Two classes would need a positive one, and would give this segment's scores other columns than the rest.
            classes = whole.classes
        with objections.noted():
            classes = _in_order(column, classes, values.filter(training), spec)
        if not _is_ambiguous(column, classes, spec):
            codes = pc.index_in(values, classes).cast(pa.float64()).to_numpy(zero_copy_only=False)
            return Classification(spec.target_names[0], classes), codes
    numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    ids.refuse(column, np.abs(numbers) > FLOAT32.max, "infinite or beyond ±3.4e38", f"{_MAKE_NULL}.", numbers)
    if not objections.first:
        with objections.noted():
            _check_numbers(column, numbers[training], spec.transform)
    return Regression(spec.target_names[0], spec.transform), _transformed(column, numbers, ids, spec.transform)


def confirmed_cases(column: Column, values: pa.Array, spec: DataSpec, objections: Objections) -> np.ndarray:
    """Mark the rows that have the positive class. Every other value means as little as NULL."""
    distinct = pc.unique(values).drop_null().sort()
    with objections.noted():
        _check_classes(column, distinct)
    classes, cases = distinct.to_pylist(), []
    if spec.positive is not None and classes:
        with objections.noted():
            cases = [classes[_position(classes, spec.positive)]]
    elif all(value in (0, 1) for value in classes):
        cases = [value for value in classes if value == 1]
    elif len(classes) == 1 and _truth(classes[0]) is not False:
        cases = classes
    else:
        # Any of several values could be the cases, which scoring must know as well.
        with objections.noted() if len(classes) == 1 else nullcontext():
            raise JobError(f"{column} has the values {_listed(classes)}. Add positive: with that of a confirmed case.")
    return np.asarray(pc.is_in(values, pa.array(cases, values.type)).to_numpy(zero_copy_only=False))


def encode_cases(
    column: Column, cases: np.ndarray, chosen: np.ndarray, spec: DataSpec, objections: Objections
) -> tuple[Task, np.ndarray]:
    """Return the task and a target of 1 for a confirmed case, else NaN. ``chosen`` marks the rows to fit on."""
    with objections.noted():
        _check_cases(column, cases, chosen, spec)
    return PositiveOnly(spec.target_names[0], pa.array([False, True]), spec.prior), np.where(cases, 1.0, np.nan)


def _check_cases(column: Column, cases: np.ndarray, chosen: np.ndarray, spec: DataSpec) -> None:
    if cases.sum() < MIN_LABELS:
        raise DataError(
            f"{column} has {count(cases.sum(), 'confirmed case')}{_known_by(spec)}, and a fit needs {MIN_LABELS}. "
            "Confirm more, or check positive."
        )
    _check_enough(column, int(cases.sum()), int((cases & chosen).sum()), spec)
    if not (chosen & ~cases).any():
        in_panel = " In a panel, give the other rows a known_at too, or use horizon." if spec.nodes.time else ""
        raise DataError(
            f"{column} marks every row to fit on as a confirmed case, so there are none to compare them with. "
            f"Include the unlabelled rows, in the source and in train.{in_panel if spec.nodes.known_at else ''}"
        )


def _known_by(spec: DataSpec) -> str:
    rule = f"horizon: {spec.horizon}" if spec.horizon else "nodes.known_at" if spec.nodes.known_at else None
    return f" known before as_of (by {rule})" if rule else ""


def _check_enough(column: Column, labels: int, training: int, spec: DataSpec) -> None:
    if labels < MIN_LABELS and (known_by := _known_by(spec)):
        raise DataError(
            f"{column} has {count(labels, 'label')}{known_by}, and a fit needs {MIN_LABELS}. "
            "Include earlier rows, or run with a later as_of."
        )
    if not labels:
        raise DataError(f"{column} has no labels: it is NULL or NaN in every row. Fill in the outcomes that are known.")
    if labels < MIN_LABELS:
        raise DataError(f"{column} has {count(labels, 'label')}, and a fit needs {MIN_LABELS}. Label more rows.")
    if training < MIN_LABELS:
        raise DataError(
            f"train: leaves {training} of the {labels:,} labels, and a fit needs {MIN_LABELS}. "
            "Check its where and its weight."
        )


def _check_numbers(column: Column, fitted: np.ndarray, transform: str | None) -> None:
    if fitted.min() == fitted.max():
        raise DataError(f"{column} is {fitted[0]} in every row to fit on, so there is nothing to learn. Check it.")
    if transform is None and np.isin(fitted, (0, 1)).all():
        log.warning("%s holds only 0 and 1 but is fitted as a number. Did you mean task: classification?", column)


def _transformed(column: Column, values: np.ndarray, ids: Ids, transform: str | None) -> np.ndarray:
    if transform is None or np.isnan(values).all():
        return values
    function, bound = TRANSFORMS[transform]
    other = "use log1p, which allows zeros" if np.nanmin(values) == 0 else "remove the transform"
    what = f"of {bound} or less, which transform: {transform} cannot take"
    ids.refuse(column, values <= bound, what, f"{_MAKE_NULL}, or {other}.", values)
    return np.asarray(function(values))


def _is_ambiguous(column: Column, classes: pa.Array, spec: DataSpec) -> bool:
    """Such integers are held as numbers, which a model of either task can read."""
    return column.kind == "integer" and len(classes) > 2 and spec.settled_task is None


def _in_order(column: Column, classes: pa.Array, training: pa.Array, spec: DataSpec) -> pa.Array:
    """Return the classes as a fit needs them."""
    if _is_ambiguous(column, classes, spec):
        raise JobError(
            f"{column} holds {len(classes):,} different integers, which could be amounts or codes. "
            "Add task: regression or task: classification."
        )
    _check_classes(column, classes)
    if len(fitted := pc.unique(training)) == 1:
        raise DataError(
            f"{column} has one class, {shown(fitted[0].as_py())}, in the rows to fit on. Label some rows of another "
            "class or, if only confirmed cases are known, set labels: positive_only."
        )
    if "" in classes.to_pylist():
        log.warning("%s has empty text, which is taken as a class. If it means unknown, make it NULL.", column)
    if len(classes) == 2:
        return classes if _positive(column, classes.to_pylist(), spec.positive) == 1 else classes.take([1, 0])
    if spec.positive is not None:
        raise JobError(f"positive: is for two classes, but the target has {len(classes)}. Remove it.")
    return classes


def _check_classes(column: Column, classes: pa.Array) -> None:
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"{column} has {len(classes):,} classes, over the limit of {MAX_CLASSES:,}. "
            "Merge the rare ones; if they are amounts, cast the column to DOUBLE and fit a regression."
        )


def _positive(column: Column, classes: list[Any], positive: Any) -> int:
    """Return the position of the positive class among two."""
    if positive is not None:
        return _position(classes, positive)
    if classes == [0, 1]:
        return 1
    raise JobError(
        f"{column} has the classes {_listed(classes)}. Add positive: with the one whose probability is wanted."
    )


def _position(classes: list[Any], positive: Any) -> int:
    for reading in str, _folded, _number, _truth:
        matches = [index for index, value in enumerate(classes) if reading(value) == reading(positive)]
        if len(matches) == 1 and reading(positive) is not None:
            return matches[0]
    raise JobError(
        f"positive: {shown(positive)} is not one of the target's classes, {_listed(classes)}. Name one of them."
    )


def _listed(classes: list[Any]) -> str:
    if len(classes) <= 2:
        return " and ".join(map(shown, classes))
    return ", ".join(map(shown, classes[:10])) + ", …" * (len(classes) > 10)


def _folded(value: Any) -> str:
    return str(value).lower()


def _number(value: Any) -> Decimal | None:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _truth(value: Any) -> bool | None:
    return _TRUTH.get(_folded(value))
