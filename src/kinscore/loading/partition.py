"""Dividing the nodes among the segments that ``partition_by`` names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from kinscore.data import Timeline
from kinscore.data.parts import rows_by_code, value_codes
from kinscore.data.segments import segment_name
from kinscore.errors import DataError
from kinscore.job import DataSpec
from kinscore.job.fields import first_repeat
from kinscore.loading.nodes import NodeRows
from kinscore.loading.periods import Periods

MAX_SEGMENTS = 2000


def with_segment_columns(spec: DataSpec, keep: Sequence[str]) -> list[str]:
    """Return the columns to copy to the scores."""
    return [*keep, *(name for name in spec.segment_columns if not first_repeat([spec.nodes.id, *keep, name]))]


def segment_rows(spec: DataSpec, nodes: NodeRows) -> dict[str, np.ndarray]:
    """Return each segment's rows by its name, the largest segment first."""
    columns = [nodes.values[f"segment {index}"] for index in range(len(spec.segment_columns))]
    codes = value_codes(columns)
    if (number := int(codes.max()) + 1) > MAX_SEGMENTS:
        raise DataError(
            f"partition_by: {', '.join(spec.segment_columns)} makes {number:,} segments, over the limit of "
            f"{MAX_SEGMENTS:,}. Merge the small ones in the source query, or make it a feature of one model."
        )
    found = {segment_name([each[rows[0]].as_py() for each in columns]): rows for rows in rows_by_code(codes)}
    return dict(sorted(found.items(), key=lambda item: (-len(item[1]), item[0])))


def segment_values(spec: DataSpec, nodes: NodeRows, rows: Sequence[int]) -> pa.Table:
    """Return some rows of the segments' columns, as the scores have them."""
    copied = {column.name: nodes.values[role] for role, column in nodes.columns.items() if role.startswith("keep")}
    copied[nodes.ids.column.name] = nodes.ids.values
    names = [nodes.columns[f"segment {index}"].name for index in range(len(spec.segment_columns))]
    return pa.table({name: copied[name] for name in names}).take(rows)


def alone(nodes: NodeRows, rows: np.ndarray) -> tuple[NodeRows, np.ndarray]:
    """Return some rows as if the source had no others, less their features, and their ids' places among all ids."""
    members, entity = np.unique(nodes.periods.entity[rows], return_inverse=True)
    entities = ids = replace(nodes.entities, values=nodes.entities.values.take(members))
    periods = Periods(entity.astype(np.int32), nodes.periods.starts, None)
    if timeline := nodes.periods.timeline:
        timeline = Timeline(periods.entity, timeline.period[rows], timeline.known_from[rows])
        periods = Periods(periods.entity, np.unique(timeline.period), timeline)
        ids = replace(nodes.ids, values=nodes.ids.values.take(rows), periods=timeline.period)
    values = {role: column.take(rows) for role, column in nodes.values.items() if not role.startswith("feature")}
    return replace(nodes, ids=ids, entities=entities, periods=periods, values=values), members
