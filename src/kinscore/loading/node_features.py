"""The nodes' features: their own columns, and those that kinscore makes."""

import logging
from datetime import datetime

import numpy as np
import pyarrow as pa

from kinscore.data import Features
from kinscore.errors import JobError
from kinscore.job import DataSpec
from kinscore.job.fields import first_repeat
from kinscore.loading.features import clean_feature
from kinscore.loading.nodes import NodeRows
from kinscore.loading.tables import aggregate
from kinscore.loading.times import microseconds
from kinscore.warehouse import Connections
from kinscore.warehouse.source import Column

log = logging.getLogger(__name__)


def feature_columns(spec: DataSpec, nodes: NodeRows) -> dict[str, Column]:
    return {feature.name: nodes.columns[f"feature {index}"] for index, feature in enumerate(spec.features)}


def own_features(spec: DataSpec, nodes: NodeRows) -> tuple[Features, int]:
    columns, total = {}, 0
    for index, (name, column) in enumerate(feature_columns(spec, nodes).items()):
        values, nans = clean_feature(column, nodes.values[f"feature {index}"], nodes.ids)
        if values.null_count == len(values):
            log.warning("%s is NULL in every row.", column)
        columns[name], total = values, total + nans
    return Features(len(nodes.ids), columns), total


def with_made(features: Features, made: dict[str, pa.Array]) -> Features:
    if name := first_repeat([*features.columns, *made]):
        raise JobError(f'features: kinscore makes its own feature "{name}". Rename the column in the source query.')
    return Features(features.size, features.columns | made)


def with_aggregates(
    features: Features, spec: DataSpec, nodes: NodeRows, as_of: datetime, connections: Connections | None
) -> tuple[Features, dict[str, int]]:
    """Add the aggregates of the related tables, and count what they read."""
    timeline = nodes.periods.timeline
    times = np.full(features.size, microseconds(as_of)) if timeline is None else timeline.period
    aggregates, counts = aggregate(spec.tables, nodes.entities, nodes.periods.entity, times, as_of, connections)
    return with_made(features, aggregates), counts
