"""Reading an edge list: from pairs of ids to pairs of row numbers, with an account of what was left out."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from kinscore.job import Edges, PairSource
from kinscore.loading.events import cut_off, without_null_times
from kinscore.loading.ids import Ids, select_end, show_to
from kinscore.loading.nodes import NodeRows
from kinscore.loading.reads import MAX_ROWS, check_size, note_read
from kinscore.loading.unmatched import Unmatched
from kinscore.loading.weights import select_weight
from kinscore.warehouse.names import quote
from kinscore.warehouse.source import Reader


def with_unknown_ids(key: str, reader: Reader, spec: PairSource, nodes: NodeRows) -> NodeRows:
    """Add a row of NULLs for each id that only the edges have."""
    reader, _ = cut_off(reader, key, spec.time, spec.window, nodes.periods.starts, keep_null=False)
    table = reader.fetch("all_ids", **_ends(key, reader, spec, nodes.entities))
    check_size("nodes", len(table), MAX_ROWS)
    return nodes.among(table["id"].combine_chunks(), table["row"].combine_chunks())


def read_edges(
    key: str, reader: Reader, spec: PairSource, nodes: NodeRows, directed: bool, more: Mapping[str, str] | None = None
) -> tuple[pa.Table, dict[str, int]]:
    """Return the rows of sql/loading/edges.sql that some period may see, and how many had no time.

    :param more: the SQL of further columns, by name.
    """
    limit = MAX_ROWS if directed else MAX_ROWS // 2
    # A cut in time costs only the reading of one column.
    is_cheap_to_count = not reader.is_query
    reader, name, clauses = select_edges(key, reader, spec, nodes, more)
    if is_cheap_to_count:
        check_size(key, reader.fetch("count")[0][0].as_py(), limit)
    rows = reader.fetch(name, **clauses)
    note_read(reader, len(rows))
    check_size(key, len(rows), limit)
    dated = without_null_times(rows, key, spec.time)
    return dated, {"edge_rows": len(rows)} | ({"null_time_edges": len(rows) - len(dated)} if spec.time else {})


def select_edges(
    key: str, reader: Reader, spec: PairSource, nodes: NodeRows, more: Mapping[str, str] | None = None
) -> tuple[Reader, str, dict[str, str]]:
    """Return the rows that some period may see, and the name and the clauses of the statement that reads them."""
    carried = dict(more or {})
    if isinstance(spec, Edges) and spec.weight:
        carried["weight"] = select_weight(reader.column(f"{key}.weight", spec.weight))
    ends = _ends(key, reader, spec, nodes.entities)
    reader, carried["moment"] = cut_off(reader, key, spec.time, spec.window, nodes.periods.starts)
    span = _span(nodes.entities.values)
    selection = ", ".join(f"{sql} AS {quote(name)}" for name, sql in carried.items())
    return reader, "edges_by_offset" if span else "edges", {"carried": selection} | ends | span


def _span(ids: pa.Array) -> dict[str, str]:
    """Return the first and last id if they are consecutive integers from zero or more, and else nothing."""
    if not pa.types.is_signed_integer(ids.type) or not len(ids):
        return {}
    values = ids.to_numpy()
    is_consecutive = values.min() >= 0 and np.all(np.diff(values) == 1)
    return {"first": str(values[0]), "last": str(values[-1])} if is_consecutive else {}


def _ends(key: str, reader: Reader, spec: PairSource, ids: Ids) -> dict[str, str]:
    """Show the ids to the source, and return the clauses that match the edges to them."""
    show_to(reader, ids.values)
    clauses: dict[str, str] = {}
    for role, name in ("src", spec.src), ("dst", spec.dst):
        column = reader.column(f"{key}.{role}", name)
        clauses |= {role: column.sql, f"{role}_id": select_end(column, ids.column)}
    return clauses


def matched(key: str, rows: pa.Table, spec: PairSource, ids: Ids) -> tuple[pa.Table, dict[str, int]]:
    """Return the rows whose two ids are nodes, and the counts of the others."""
    unmatched = Unmatched()
    return unmatched.sift(rows), unmatched.account(key, spec, ids)
