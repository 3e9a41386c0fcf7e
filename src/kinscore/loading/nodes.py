"""Reading the nodes: only the columns that the job names, sorted by id."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kinscore.errors import DataError
from kinscore.job import DataSpec, Where
from kinscore.loading.features import select_feature
from kinscore.loading.ids import MAX_ROWS, Ids, check_size, select_id, sorted_ids
from kinscore.loading.target import select_target
from kinscore.loading.weights import select_weight
from kinscore.warehouse.names import quote
from kinscore.warehouse.source import Column, Reader


@dataclass(frozen=True)
class NodeRows:
    """The nodes as they were read. Values and columns go by their role, such as "target" or "feature 0".

    The role "listed" is true for the rows of the source, and NULL for an id that only the edges have.
    """

    ids: Ids
    values: dict[str, pa.Array]
    columns: dict[str, Column]

    def flag(self, role: str) -> np.ndarray:
        """Return a condition's value in each row. One that the job leaves out holds for every listed row."""
        return np.asarray(self.values.get(role, self.values["listed"]).fill_null(False).to_numpy(zero_copy_only=False))

    def among(self, ids: pa.Array, rows: pa.Array) -> "NodeRows":
        """Spread these rows over more ids. ``rows`` gives each id's row here, or NULL."""
        values = {role: column.take(rows) for role, column in self.values.items()}
        return replace(self, ids=replace(self.ids, values=ids), values=values)


def read_nodes(reader: Reader, spec: DataSpec, keep: Sequence[str]) -> NodeRows:
    columns, selected = _selection(reader, spec, keep)
    if not reader.is_query:
        check_size("nodes", reader.fetch("count")[0][0].as_py(), MAX_ROWS)
    table = reader.fetch("nodes", columns=", ".join(f"{sql} AS {quote(role)}" for role, sql in selected.items()))
    check_size("nodes", len(table), MAX_ROWS)
    values = {}
    for role in selected:
        values[role] = _contiguous(table[role], columns.get(role))
        # Each column's pieces are freed as soon as it has been copied.
        table = table.drop_columns(role)
    return NodeRows(sorted_ids(columns["id"], values.pop("id")), values, columns)


def _selection(reader: Reader, spec: DataSpec, keep: Sequence[str]) -> tuple[dict[str, Column], dict[str, str]]:
    """Return the source's columns and the SQL to select, by role."""
    columns = {"id": reader.column("nodes.id", spec.nodes.id), "target": reader.column("target", spec.target)}
    selected = {"id": select_id(columns["id"]), "target": select_target(columns["target"], spec), "listed": "true"}
    for index, feature in enumerate(spec.features):
        column = columns[f"feature {index}"] = reader.column("features", feature.name)
        selected[f"feature {index}"] = select_feature(column, feature)
    for index, name in enumerate(keep):
        column = columns[f"keep {index}"] = reader.column("output.keep", name)
        # An ENUM's values may differ by the next run.
        selected[f"keep {index}"] = f"{column.sql}::VARCHAR" if column.kind in ("text", "null") else column.sql
    if spec.train.weight:
        columns["weight"] = reader.column("train.weight", spec.train.weight)
        selected["weight"] = select_weight(columns["weight"])
    if spec.train.where:
        selected["train"] = reader.condition("train.where", spec.train.where)
    if isinstance(spec.score, Where):
        selected["score"] = reader.condition("score.where", spec.score.where)
    return columns, selected


def _contiguous(pieces: pa.ChunkedArray, column: Column | None) -> pa.Array:
    try:
        return pieces.combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowCapacityError):
        raise DataError(f"{column} is over the limit of 2^31 bytes of text or list items. Shorten it.") from None
