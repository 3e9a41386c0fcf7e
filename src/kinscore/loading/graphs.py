"""Edge lists that the library is given in memory, as tables that can be read like any other source."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa

from kinscore.errors import JobError, naming
from kinscore.graph.convert import from_networkx, from_scipy
from kinscore.job import DataSpec, Edges, RelationSpec
from kinscore.job.candidates import listed
from kinscore.job.relations import is_networkx, is_sparse_matrix
from kinscore.loading.ids import select_id
from kinscore.loading.nodes import NodeRows, read_nodes
from kinscore.loading.places import Opener
from kinscore.loading.times import microseconds
from kinscore.loading.uses import node_uses
from kinscore.warehouse.source import Reader, as_arrow


def read_graph_nodes(
    spec: DataSpec, keep: Sequence[str], reserved: Mapping[str, str], as_of: datetime, open_: Opener
) -> tuple[NodeRows, dict[str, tuple[str, RelationSpec]]]:
    """Return the nodes, and the job's relations with tables in place of whatever else is in memory."""
    with open_("nodes", spec.nodes, node_uses(spec, keep, reserved.values())) as reader:
        nodes = read_nodes(reader, spec, keep, reserved, microseconds(as_of))
        relations = spec.all_relations().items()
        return nodes, {name: (key, _tabulated(key, each, reader, nodes)) for name, (key, each) in relations}


def _tabulated(key: str, spec: RelationSpec, node_source: Reader, nodes: NodeRows) -> RelationSpec:
    """Return a relation with an Arrow table in place of its graph, matrix or stream.

    A graph or matrix has its own direction and weights, unless the keywords say otherwise.
    """
    if not isinstance(spec, Edges) or not spec.in_memory:
        return spec
    if not (is_networkx(spec.table) or is_sparse_matrix(spec.table)):
        return spec.model_copy(update={"table": as_arrow(key, spec.table)})
    given: dict[str, Any] = spec.model_dump(include={"weight", "directed"}, exclude_unset=True)
    if nodes.periods.is_panel and is_sparse_matrix(spec.table):
        raise JobError(f"{key}: a matrix has a row per id, and a panel has several. Give a networkx graph or a table.")
    direction = given.get("directed")
    if direction is not None:
        given["directed"] = any(listed(direction))
    more = list(filter(None, (spec.time, spec.value, spec.round)))
    with naming(key):
        if is_networkx(spec.table):
            table, directed = from_networkx(spec.table, more=more, **given)
        else:
            table, directed = from_scipy(spec.table, _source_order(node_source, nodes), given.get("directed"))
    weight = given.get("weight", "weight" if "weight" in table.column_names else None)
    changes = {"table": table, "src": "src", "dst": "dst", "weight": weight, "directed": direction or directed}
    return spec.model_copy(update=changes)


def _source_order(node_source: Reader, nodes: NodeRows) -> pa.Array:
    return node_source.fetch("source_order", id=select_id(nodes.ids.column))["id"].combine_chunks()
