"""Reading the nodes: only the columns that the job names, as they were known at ``as_of``, sorted by id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kinscore.data.timeline import NEVER, Timeline
from kinscore.errors import DataError
from kinscore.job import DataSpec, Nearby, Previous, Same
from kinscore.loading.features import select_feature
from kinscore.loading.ids import Ids, select_id, sorted_ids
from kinscore.loading.labels import is_multilabel, select_labels
from kinscore.loading.periods import Periods, checked_periods
from kinscore.loading.reads import MAX_ROWS, check_size, note_read
from kinscore.loading.reserved import select_reserved
from kinscore.loading.series import check_one_series, is_series, select_known_from, select_seen, with_series_id
from kinscore.loading.target import known_values, select_target
from kinscore.loading.times import select_moment, select_period, show_time
from kinscore.loading.values import select_value
from kinscore.loading.weights import select_weight
from kinscore.warehouse.column_types import NUMBERS
from kinscore.warehouse.names import quote
from kinscore.warehouse.source import Column, Reader


@dataclass(frozen=True)
class NodeRows:
    """The nodes as they were read. Values and columns go by their role, such as "target" or "feature 0".

    The role "listed" is true for the rows of the source, and NULL for an id that only the edges have.
    ``ids`` has each row's id, and ``entities`` the distinct ones.
    """

    ids: Ids
    entities: Ids
    periods: Periods
    values: dict[str, pa.Array]
    columns: dict[str, Column]
    # The labels' parents, where the target is a list of labels and the job names them.
    hierarchy: pa.Table | None = None

    def flag(self, role: str) -> np.ndarray:
        """Return a condition's value in each row. One that the job leaves out holds for every listed row."""
        return np.asarray(self.values.get(role, self.values["listed"]).fill_null(False).to_numpy(zero_copy_only=False))

    def for_target(self, index: int) -> "NodeRows":
        """Return these rows with another of several targets in the role "target"."""
        role = _target_role(index)
        values, columns = self.values | {"target": self.values[role]}, self.columns | {"target": self.columns[role]}
        return replace(self, values=values, columns=columns)

    def among(self, ids: pa.Array, rows: pa.Array) -> "NodeRows":
        """Spread these rows, which are not a panel's, over more ids. ``rows`` gives each id's row here, or NULL."""
        values = {role: column.take(rows) for role, column in self.values.items()}
        more, periods = replace(self.ids, values=ids), replace(self.periods, entity=np.arange(len(ids), dtype=np.int32))
        return NodeRows(more, more, periods, values, self.columns)


def read_nodes(
    reader: Reader, spec: DataSpec, keep: Sequence[str], reserved: Mapping[str, str], as_of: int
) -> NodeRows:
    if is_one_series := is_series(reader, spec):
        reader = with_series_id(reader, spec)
    reader, columns, selection = select_nodes(reader, spec, keep, reserved, as_of)
    read = [reader.fetch("nodes", columns=selection, order="id, period" if spec.nodes.time else "id")]
    return checked_nodes(reader, spec, columns, read, as_of, is_one_series)


def select_nodes(
    reader: Reader, spec: DataSpec, keep: Sequence[str], reserved: Mapping[str, str], as_of: int
) -> tuple[Reader, dict[str, Column], str]:
    """Return the source as it was known, its columns by role, and the SQL that selects each under its role."""
    columns, selected = _selection(reader, spec, keep)
    for index, (key, name) in enumerate(reserved.items()):
        columns[f"reserved {index}"] = reader.column(key, name)
        selected[f"reserved {index}"] = select_reserved(columns[f"reserved {index}"])
    if spec.nodes.time or spec.nodes.known_at:
        reader, times = _cut_off(reader, spec, columns, as_of)
        selected |= times
    if not reader.is_query:
        check_size("nodes", reader.fetch("count")[0][0].as_py(), MAX_ROWS)
    return reader, columns, ", ".join(f"{sql} AS {quote(role)}" for role, sql in selected.items())


def checked_nodes(
    reader: Reader,
    spec: DataSpec,
    columns: dict[str, Column],
    read: list[pa.Table],
    as_of: int,
    is_one_series: bool = False,
) -> NodeRows:
    """:param read: the sorted rows, in pieces. They are taken out of the list, so that they can be freed."""
    table = pa.concat_tables(read)
    read.clear()
    note_read(reader, len(table))
    check_size("nodes", len(table), MAX_ROWS)
    if not len(table):
        which = f" for a period that starts by as_of, {show_time(as_of)}" if spec.nodes.time else ""
        raise DataError(f"nodes: the source has no rows{which}. Check its query, or the task that fills it.")
    values = {}
    for role in table.column_names:
        values[role] = _contiguous(table[role], columns.get(role))
        # Each column's pieces are freed as soon as it has been copied.
        table = table.drop_columns(role)
    if not spec.nodes.time:
        ids, entity = sorted_ids(Ids(columns["id"], values.pop("id")))
        return NodeRows(ids, ids, Periods(entity, np.array([as_of]), None), values, columns)
    period = checked_periods(columns["time"], values.pop("period"))
    if is_one_series:
        check_one_series(columns["time"], period)
    ids = Ids(columns["id"], values.pop("id"), period)
    entities, entity = sorted_ids(ids)
    known_from = values.pop("known from").fill_null(NEVER).to_numpy()
    if not spec.labels:
        known_from = np.where(known_values(values["target"]).is_valid(), known_from, NEVER)
    periods = Periods.of_panel(columns["time"], Timeline(entity, period, known_from), spec.is_unlinked)
    return NodeRows(ids, entities, periods, values, columns)


def _cut_off(reader: Reader, spec: DataSpec, columns: dict[str, Column], as_of: int) -> tuple[Reader, dict[str, str]]:
    """Return the source as it was known at ``as_of``, and a panel's times to select.

    Later outcomes are blanked in the source itself, so that no ``where`` and no kept column can show them.
    """
    outcome = [columns[_target_role(index)] for index in range(len(spec.target_names))]
    period = select_period(columns["time"]) if spec.nodes.time else None
    if spec.nodes.known_at:
        outcome.append(columns["known_at"])
        moment = select_moment(columns["known_at"])
        known_from = f"(CASE WHEN {moment} < {period or 'NULL'} THEN {period or 'NULL'} ELSE {moment} END + 1)"
    else:
        known_from = select_known_from(reader, spec, columns["time"], as_of)
    blanked = {column.sql: f"CASE WHEN {known_from} <= {as_of} THEN {column.sql} END" for column in outcome}
    if period is None:
        return reader.narrowed("true", blanked), {}
    times = {"period": period, "known from": f"CASE WHEN {known_from} <= {as_of} THEN {known_from} END"}
    return reader.narrowed(select_seen(spec, period, outcome[0], as_of), blanked), times | {"time": columns["time"].sql}


def _selection(reader: Reader, spec: DataSpec, keep: Sequence[str]) -> tuple[dict[str, Column], dict[str, str]]:
    """Return the source's columns and the SQL to select, by role."""
    columns = {"id": reader.column("nodes.id", spec.nodes.id)}
    selected = {"id": select_id(columns["id"]), "listed": "true"}
    for index, own in enumerate(spec.by_target()):
        column = columns[_target_role(index)] = reader.column("target", spec.target_names[index])
        selected[_target_role(index)] = (
            select_labels(column, own, spec) if is_multilabel(column, own) else select_target(column, own)
        )
    for index, feature in enumerate(spec.features):
        column = columns[f"feature {index}"] = reader.column("features", feature.name)
        selected[f"feature {index}"] = select_feature(column, feature)
    for index, name in enumerate(spec.segment_columns):
        column = columns[f"segment {index}"] = reader.column("partition_by", name)
        selected[f"segment {index}"] = _select_segment(reader, column)
    for index, name in enumerate(keep):
        column = columns[f"keep {index}"] = reader.column("output.keep", name)
        selected[f"keep {index}"] = select_kept(column)
    for role, column_name in ("time", spec.nodes.time), ("known_at", spec.nodes.known_at):
        if column_name:
            columns[role] = reader.column(f"nodes.{role}", column_name)
    for role, (column, sql) in _for_relations(reader, spec).items():
        columns[role], selected[role] = column, sql
    if spec.train.weight:
        columns["weight"] = reader.column("train.weight", spec.train.weight)
        selected["weight"] = select_weight(columns["weight"])
    if spec.train.where:
        selected["train"] = reader.condition("train.where", spec.train.where)
    if spec.score_where:
        selected["score"] = reader.condition("score.where", spec.score_where)
    return columns, selected


def _select_segment(reader: Reader, column: Column) -> str:
    if column.kind in ("list", "other"):
        raise DataError(
            f"{column} is {column.type}, not text, a number, a boolean or a date. Convert it in the source."
        )
    return select_value(reader, column)


def select_kept(column: Column) -> str:
    # An ENUM's values may differ by the next run.
    return f"{column.sql}::VARCHAR" if column.kind in ("text", "null") else column.sql


def _for_relations(reader: Reader, spec: DataSpec) -> dict[str, tuple[Column, str]]:
    """Return the columns that links are made from, and their SQL. Their roles come from ``link_role``."""
    found = {}
    for key, relation in spec.all_relations().values():
        if isinstance(relation, Same):
            column = reader.column(f"{key}.same", relation.same)
            found[link_role(key, 0)] = column, select_value(reader, column, relation.ignore)
        if isinstance(relation, Previous) and relation.order:
            column = reader.column(f"{key}.order", relation.order)
            found[link_role(key, 0)] = column, _select_order(column)
            if relation.entity:
                column = reader.column(f"{key}.entity", relation.entity)
                found[link_role(key, 1)] = column, select_value(reader, column)
        for axis, name in enumerate(relation.node_columns if isinstance(relation, Nearby) else ()):
            column = reader.column(key, name)
            if column.kind not in (*NUMBERS, "null"):
                raise DataError(
                    f"{column} is {column.type}, but a coordinate is a number. Cast it in the source query."
                )
            found[link_role(key, axis)] = column, f"{column.sql}::DOUBLE"
    return found


def _select_order(column: Column) -> str:
    if column.kind not in NUMBERS:
        return select_period(column)
    return f"{column.sql}::BIGINT" if column.kind == "integer" else f"nullif({column.sql}::DOUBLE, 'NaN'::DOUBLE)"


def _target_role(index: int) -> str:
    return f"target {index}" if index else "target"


def link_role(key: str, position: int) -> str:
    # SQL would take two names that differ only in letter case for one.
    return f"link {position} {key.encode().hex()}"


def _contiguous(pieces: pa.ChunkedArray, column: Column | None) -> pa.Array:
    try:
        return pieces.combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowCapacityError):
        raise DataError(f"{column} is over the limit of 2^31 bytes of text or list items. Shorten it.") from None
