"""The local statistics of a dataset's target, as a table with a row per node."""

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.diagnostics import panel
from kinscore.diagnostics.inputs import check_permutations
from kinscore.diagnostics.local import measure_locally

_PREFIXES = {"moran": "local_moran", "geary": "local_geary", "getis_ord": "local_g"}
_SUFFIXES = {"value": "", "z_score": "_z", "p_value": "_p", "q_value": "_q"}
_FIELDS = [
    *(pa.field(prefix + suffix, pa.float64()) for prefix in _PREFIXES.values() for suffix in _SUFFIXES.values()),
    *(pa.field(name, pa.string()) for name in ("local_cluster", "local_note")),
]


def local_schema(data: Dataset) -> pa.Schema:
    return data.side_schema("local", _FIELDS)


def local_table(data: Dataset, seed: int = 0, permutations: int = 999) -> pa.Table:
    """Measure the target round each node, over all relations together; in a panel, in its latest labelled period.

    Two classes are measured as 0 and 1. With more, each node is measured on the indicator of its own class.
    """
    check_permutations(permutations)
    schema, data = local_schema(data), data.observed
    keys, graph, target = data.keys, data.graph, data.target
    if data.timeline is not None:
        rows, point = panel.latest_section(data, data.timeline)
        keys, graph, target = keys.take(rows), point(graph), target[rows]
    by_class = data.task.as_columns(target[:0]).shape[1] > 2
    found = measure_locally(graph, target, tuple(_PREFIXES), permutations, seed, by_class)
    numbers: list[np.ndarray] = [getattr(each, name) for each in found for name in _SUFFIXES]
    columns = [pa.array(each, mask=np.isnan(each)) for each in numbers]
    texts = [pa.array(each, pa.string()) for each in (found[0].cluster, found[-1].note)]
    return pa.Table.from_arrays([*keys.columns, *columns, *texts], schema=schema)
