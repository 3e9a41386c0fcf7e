"""Values that nodes may have in common: reading them, numbering them and spotting placeholders."""

import json
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from kinscore.errors import DataError
from kinscore.graph import Relation
from kinscore.loading.ids import as_text
from kinscore.loading.wording import shown
from kinscore.warehouse.column_types import EXACT_BELOW
from kinscore.warehouse.source import Column, Reader

log = logging.getLogger(__name__)

# A value looks like a placeholder if it has this many holders, this share of them all, and this many times as
# many as the median other value.
_PLACEHOLDER_HOLDERS = 20
_PLACEHOLDER_SHARE = 0.1
_PLACEHOLDER_RATIO = 10
PLACEHOLDER_WORDS = ("", "-", "?", "missing", "n/a", "nan", "none", "null", "undefined", "unknown")
_MAX_NAMED = 5


class Linked(NamedTuple):
    """A relation in each of the forms that were wanted, counts of what was read, and sentences on placeholders."""

    forms: Sequence[Relation]
    counts: dict[str, int]
    notes: Sequence[str] = ()


def select_value(reader: Reader, column: Column, ignore: Sequence[str] = ()) -> str:
    """Return SQL for a column as integers or text. NaN and the ignored values become NULL."""
    value = column.sql
    if column.kind == "list":
        raise DataError(
            f"{column} is {column.type}, but a shared value is not a list. Unnest it in a source to go through."
        )
    if column.kind == "float":
        # Data frames make floats of integers that have NULLs among them.
        is_whole = f"{value} = trunc({value}) AND abs({value}) < {EXACT_BELOW[column.type]}"
        value = (
            f"(CASE WHEN {is_whole} THEN {value}::BIGINT::VARCHAR WHEN NOT isnan({value}) THEN {value}::VARCHAR END)"
        )
    elif column.kind != "integer" or not column.type.endswith(("LLINT", "NYINT", "INTEGER", "BIGINT")):
        value = as_text(value)
    if not ignore:
        return value
    words = f"{reader.bind(list(ignore))}::VARCHAR[]"
    if column.kind in ("float", "decimal"):
        is_ignored = (
            f"list_contains(TRY_CAST({words} AS {'FLOAT' if column.type == 'FLOAT' else 'DOUBLE'}[]), {column.sql})"
        )
    elif column.kind in ("boolean", "date", "uuid"):
        is_ignored = f"list_contains(TRY_CAST({words} AS {column.type}[]), {column.sql})"
    else:
        is_ignored = f"list_contains({words}, {as_text(value)})"
    return f"(CASE WHEN {is_ignored} THEN NULL ELSE {value} END)"


def numbered(values: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct values of a column without NULLs, sorted and as text, and each row's place among them."""
    distinct = pc.unique(values).sort()
    return distinct.cast(pa.string()), np.asarray(pc.index_in(values, distinct))


def warn_of_placeholders(key: str, column: Column, values: pa.Array, holders: csr_array, what: str) -> list[str]:
    """Return a sentence on each value that is unlikely to stand for one thing, and log the first few.

    ``holders`` has a column for each value.
    """
    sizes, total = np.bincount(holders.indices, minlength=len(values)), np.count_nonzero(np.diff(holders.indptr))
    typical = np.median(np.delete(sizes, sizes.argmax())) if len(sizes) > 1 else 0
    is_large = sizes >= max(_PLACEHOLDER_HOLDERS, _PLACEHOLDER_SHARE * total, _PLACEHOLDER_RATIO * typical)
    shared = np.flatnonzero(sizes > 1)
    words = pc.utf8_lower(pc.utf8_trim_whitespace(values.take(shared)))
    suspects = shared[is_large[shared] | np.asarray(pc.is_in(words, pa.array(PLACEHOLDER_WORDS)))]
    notes = []
    for suspect in suspects[np.argsort(-sizes[suspects], kind="stable")]:
        value, size = values[int(suspect)].as_py(), sizes[suspect]
        notes.append(
            f"{column} has the value {shown(value)} for {size:,} of {total:,} {what} ({size / total:.0%}). "
            f"If it is a placeholder, add ignore: [{json.dumps(value[:80], ensure_ascii=False)}] to {key}."
        )
    for note in notes[:_MAX_NAMED]:
        log.warning("%s", note)
    return notes
