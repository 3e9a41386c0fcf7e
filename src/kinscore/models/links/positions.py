"""Where a fit puts the nodes, as a table, and in the terms of an earlier such table."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy
from scipy.linalg import orthogonal_procrustes

from kinscore.data import LinkData
from kinscore.errors import DataError, JobError
from kinscore.extension_types import bare
from kinscore.models.links.contract import Layout

log = logging.getLogger(__name__)

EFFECTS = ("position_error", "block_confidence", "sender", "receiver")
# The same for every model, so that the table still fits when the model or its dimensions change.
_FIELDS = pa.schema(
    [("position", pa.list_(pa.float64())), ("block", pa.int32()), *((name, pa.float64()) for name in EFFECTS)]
)


def positions_schema(data: LinkData) -> pa.Schema:
    if (key := data.keys.column_names[0]).lower() in _FIELDS.names:
        raise JobError(f'output.positions: that table has its own column "{key}". Rename the id in the source.')
    return pa.schema([*data.keys.schema, *_FIELDS])


def positions_table(data: LinkData, layout: Layout) -> pa.Table:
    """Return a row for each node. What the model does not have is NULL."""
    columns = {"block": layout.blocks, **(layout.effects or {})}
    if layout.positions is not None and layout.positions.size:
        columns["position"] = _lists(layout.positions)
    arrays = [
        pa.nulls(len(data), each.type) if (own := columns.get(each.name)) is None else pa.array(own).cast(each.type)
        for each in _FIELDS
    ]
    return pa.Table.from_arrays([*data.keys.columns, *arrays], schema=positions_schema(data))


def aligned(table: pa.Table, earlier: pa.Table, is_by_distance: bool = False, taken: int = -1) -> pa.Table:
    """Turn the positions, and number the blocks, to agree with whichever of those columns an earlier table has.

    :param taken: the highest number that a block has had, if that is not in ``earlier``.
    """
    if (key := table.column_names[0]) not in earlier.column_names:
        raise DataError(f'The earlier positions have no column "{key}". Give a table like fit.positions.')
    if has(table, "position") and has(earlier, "position"):
        rows, before = _shared(table, earlier, "position")
        if len(rows):
            turned = _turned(_matrix(table["position"]), rows, _matrix(before), is_by_distance)
            table = _with(table, "position", _lists(turned))
    if has(table, "block") and has(earlier, "block"):
        (rows, before), blocks = _shared(table, earlier, "block"), table["block"].to_numpy()
        taken = max(taken, pc.max(earlier["block"]).as_py())
        table = _with(
            table, "block", pa.array(_numbers(blocks.max() + 1, blocks[rows], before.to_numpy(), taken)[blocks])
        )
    return table


def has(table: pa.Table, column: str) -> bool:
    return column in table.column_names and table[column].null_count < len(table)


def _with(table: pa.Table, column: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index(column), column, values.cast(table[column].type))


def _lists(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def _matrix(lists: pa.ChunkedArray) -> np.ndarray:
    if len(pc.list_value_length(lists).unique()) > 1:
        raise DataError("The earlier positions differ in length. Give those of one run.")
    return np.reshape(pc.list_flatten(lists).to_numpy(), (len(lists), -1))


def _shared(table: pa.Table, earlier: pa.Table, column: str) -> tuple[np.ndarray, pa.ChunkedArray]:
    """Return the rows of the nodes that had a value, and those values."""
    earlier = earlier.filter(earlier[column].is_valid())
    own, other = bare(table.column(0)), bare(earlier[table.column_names[0]])
    places = pc.index_in(own, other.cast(own.type)).fill_null(-1).to_numpy()
    rows = np.flatnonzero(places >= 0)
    return rows, earlier[column].take(places[rows])


def _turned(positions: np.ndarray, rows: np.ndarray, before: np.ndarray, is_by_distance: bool) -> np.ndarray:
    """Rotate and reflect (Procrustes), in the larger of the two spaces, so that no pair's score changes."""
    width = max(positions.shape[1], before.shape[1])
    if width > before.shape[1]:
        log.warning(
            "The positions have grown from %d to %d numbers. A model that has them as a feature must be fitted again.",
            before.shape[1],
            width,
        )
    now, before = (np.pad(each, ((0, 0), (0, width - each.shape[1]))).astype(float) for each in (positions, before))
    origin, centre = (each.mean(axis=0) * is_by_distance for each in (now[rows], before))
    turned = (now - origin) @ orthogonal_procrustes(now[rows] - origin, before - centre)[0] + centre
    moved = np.sqrt(np.mean((turned[rows] - before) ** 2) / (before.var(axis=0).mean() or 1))
    log.info("Aligned the positions on %s nodes, which have moved by %.2f of their spread.", f"{len(rows):,}", moved)
    return turned


def _numbers(count: int, now: np.ndarray, before: np.ndarray, taken: int) -> np.ndarray:
    """Match blocks one to one so that most nodes keep their number. The other blocks get numbers after ``taken``.

    A match stands if its nodes are more than half of either block, so a number is not passed on to strangers.
    """
    names, before = np.unique(before, return_inverse=True)
    overlap = np.bincount(now * len(names) + before, minlength=count * len(names)).reshape(count, len(names))
    overlap *= 2 * overlap > np.minimum(overlap.sum(axis=1, keepdims=True), overlap.sum(axis=0))
    own, other = scipy.optimize.linear_sum_assignment(overlap, maximize=True)
    numbers = np.full(count, -1)
    numbers[own] = np.where(overlap[own, other] > 0, names[other], -1)
    numbers[numbers < 0] = taken + 1 + np.arange(np.sum(numbers < 0))
    log.info("Aligned the blocks: %s of %s nodes keep theirs.", f"{overlap[own, other].sum():,}", f"{len(now):,}")
    return numbers
