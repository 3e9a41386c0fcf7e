"""The columns of the nodes that only validation reads: folds, and the scores in use today."""

from collections.abc import Mapping

from kinscore.errors import DataError, JobError
from kinscore.job import DataSpec
from kinscore.warehouse.source import Column


def check_reserved(spec: DataSpec, reserved: Mapping[str, str]) -> None:
    for key, name in reserved.items():
        if reason := spec.why_not_reserved(name):
            raise JobError(f"{key}: {reason}.")


def select_reserved(column: Column) -> str:
    """Return SQL for a column as integers, booleans, doubles without NaN, or text."""
    if column.kind in ("list", "other"):
        raise DataError(f"{column} is {column.type}, not a number, boolean, date or text. Convert it in the source.")
    if column.kind in ("float", "decimal"):
        return f"(CASE WHEN NOT isnan({column.sql}::DOUBLE) THEN {column.sql}::DOUBLE END)"
    if column.kind == "integer":
        return f"{column.sql}::DOUBLE" if column.type.endswith("HUGEINT") else column.sql
    return column.sql if column.kind == "boolean" else f"{column.sql}::VARCHAR"
