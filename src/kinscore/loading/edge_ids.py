"""The nodes of a graph that comes without a table of them."""

from datetime import datetime

import numpy as np
import pyarrow as pa

from kinscore.errors import DataError, naming
from kinscore.graph.convert import networkx_ids
from kinscore.job import DataSpec, Edges
from kinscore.job.relations import is_networkx, is_sparse_matrix
from kinscore.loading.events import cut_off
from kinscore.loading.ids import select_end
from kinscore.loading.places import Opener
from kinscore.loading.times import microseconds, show_time
from kinscore.loading.uses import edge_uses
from kinscore.warehouse.source import Column, as_arrow


def with_nodes_of_edges(spec: DataSpec, edges: Edges, as_of: datetime, open_: Opener) -> DataSpec:
    """Return the job with a table of the edges' ids as its nodes. A graph or a matrix has its isolates too."""
    if is_networkx(edges.table):
        with naming("edges"):
            ids = networkx_ids(edges.table)
    elif is_sparse_matrix(edges.table):
        ids = np.arange(edges.table.shape[0])
    else:
        edges = edges.model_copy(update={"table": as_arrow("edges", edges.table)}) if edges.in_memory else edges
        ids = _read_ids(edges, microseconds(as_of), open_)
    nodes = spec.nodes.model_copy(update={"table": pa.table({spec.nodes.id: ids})})
    return spec.model_copy(update={"nodes": nodes, "edges": edges})


def _read_ids(edges: Edges, as_of: int, open_: Opener) -> pa.ChunkedArray:
    with open_("edges", edges, edge_uses(edges, None)) as reader:
        src, dst = reader.column("edges.src", edges.src), reader.column("edges.dst", edges.dst)
        node = Column("edges", "id", _common_type(src, dst))
        reader, _ = cut_off(reader, "edges", edges.time, edges.window, np.array([as_of]), keep_null=False)
        ids = reader.fetch("edge_ids", src_id=select_end(src, node), dst_id=select_end(dst, node))["id"]
    if not len(ids):
        which = f" that as_of, {show_time(as_of)}, may see" if edges.time else ""
        raise DataError(
            f"edges: the source has no row with two ids{which}. Check its query, or the task that fills it."
        )
    return ids


def _common_type(src: Column, dst: Column) -> str:
    """Return a type that holds the ids of both ends. Floats are what data frames make of integers with NULLs."""
    kinds, types = {src.kind, dst.kind}, {src.type, dst.type}
    if kinds in ({"integer"}, {"uuid"}) and len(types) == 1:
        return src.type
    if kinds <= {"integer", "float"}:
        return "HUGEINT" if types & {"UBIGINT", "HUGEINT", "UHUGEINT"} else "BIGINT"
    return "VARCHAR"
