"""Reading the edges: from pairs of ids to a relation among the rows, with an account of what was left out."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from kinscore.errors import DataError, naming
from kinscore.graph import EdgeList
from kinscore.job import Edges, PairSource
from kinscore.job.candidates import Options
from kinscore.loading.derived import derive, is_derived
from kinscore.loading.events import Events, cut_off, without_null_times
from kinscore.loading.ids import MAX_ROWS, Ids, check_size, count, select_end, show_to, shown
from kinscore.loading.nodes import NodeRows
from kinscore.loading.periods import Entries, Periods
from kinscore.loading.reads import note_read
from kinscore.loading.values import PLACEHOLDER_WORDS, Linked
from kinscore.loading.weights import check_weights, select_weight
from kinscore.warehouse.names import quote
from kinscore.warehouse.source import Reader

log = logging.getLogger(__name__)

MAX_UNKNOWN_SHARE = 0.05
# An id looks like a placeholder if it has this share of the links, and this many times the mean number.
_PLACEHOLDER_SHARE = 0.1
_PLACEHOLDER_RATIO = 25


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
    carried = dict(more or {})
    if isinstance(spec, Edges) and spec.weight:
        carried["weight"] = select_weight(reader.column(f"{key}.weight", spec.weight))
    ends = _ends(key, reader, spec, nodes.entities)
    # A cut in time costs only the reading of one column.
    is_cheap_to_count = not reader.is_query
    reader, carried["moment"] = cut_off(reader, key, spec.time, spec.window, nodes.periods.starts)
    if is_cheap_to_count:
        check_size(key, reader.fetch("count")[0][0].as_py(), limit)
    span = _span(nodes.entities.values)
    selection = ", ".join(f"{sql} AS {quote(name)}" for name, sql in carried.items())
    rows = reader.fetch("edges_by_offset" if span else "edges", carried=selection, **ends, **span)
    note_read(reader, len(rows))
    check_size(key, len(rows), limit)
    dated = without_null_times(rows, key, spec.time)
    return dated, {"edge_rows": len(rows)} | ({"null_time_edges": len(rows) - len(dated)} if spec.time else {})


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
    is_matched = pc.and_(rows["src"].is_valid(), rows["dst"].is_valid())
    counts = _account_for_unmatched(key, rows.filter(pc.invert(is_matched)), len(rows), spec, ids)
    rows = rows.drop_columns(["unknown_src", "unknown_dst"])
    return rows.filter(is_matched) if any(counts.values()) else rows, counts


def link(key: str, rows: pa.Table, spec: Edges, wanted: Sequence[Options], nodes: NodeRows) -> Linked:
    """Return the relation's forms, and counts in which every row links two ids or has one reason not to."""
    rows, counts = matched(key, rows, spec, nodes.entities)
    linked = link_matched(key, rows, spec, wanted, nodes)
    return linked._replace(counts=counts | linked.counts)


def link_matched(key: str, rows: pa.Table, spec: Edges, wanted: Sequence[Options], nodes: NodeRows) -> Linked:
    ids = nodes.entities
    src, dst = rows["src"].to_numpy(), rows["dst"].to_numpy()
    weights = _weights(key, rows["weight"].to_numpy(), src, dst, spec, ids) if spec.weight else None
    loops = int((src == dst).sum())
    zeros = 0 if weights is None else int(((weights == 0) & (src != dst)).sum())
    forms: dict[int, EdgeList] = {}
    for direction in dict.fromkeys(each["directed"] for each in wanted):
        ends = (dst, src) if direction == "reversed" else (src, dst)
        graph = _whole(key, spec, len(ids), *ends, weights, bool(direction))
        if not forms:
            merged, notes = len(src) - loops - zeros - graph.links, warn_of_placeholders(key, graph, spec, ids)
        own = {at: each for at, each in enumerate(wanted) if each["directed"] == direction}
        if spec.time and (nodes.periods.is_panel or spec.half_life):
            # The links of all time served only for the checks and counts.
            del graph
            ends = ends if direction else (np.minimum(src, dst), np.maximum(src, dst))
            events = Events((len(ids),) * 2, *ends, weights, rows["moment"].to_numpy(), spec.window, spec.half_life)
            made = [_dated(key, events, each, nodes.periods) for each in own.values()]
        else:
            made = _undated(key, graph, list(own.values()), nodes.periods)
        forms |= zip(own, made, strict=True)
    counts = {"self_loops": loops, "zero_weight_edges": zeros, "merged_edges": merged}
    return Linked([forms[at] for at in range(len(wanted))], counts, notes)


def _whole(
    key: str, spec: Edges, size: int, src: np.ndarray, dst: np.ndarray, weights: np.ndarray | None, directed: bool
) -> EdgeList:
    with np.errstate(over="ignore"):
        graph = EdgeList.from_pairs(size, src, dst, weights, directed=directed)
    if weights is not None and np.isinf(graph.weights).any():
        raise DataError(f'{key}.weight: column "{spec.weight}" sums to over 3.4e38 for one pair of ids. Rescale it.')
    return graph


def _undated(key: str, graph: EdgeList, wanted: Sequence[Options], periods: Periods) -> list[EdgeList]:
    with naming(key):
        forms = derive(graph, wanted)
    return [_in_time(key, repeat(each.to_scipy()), True, periods) for each in forms] if periods.is_panel else forms


def _dated(key: str, events: Events, options: Options, periods: Periods) -> EdgeList:
    """Paths, and shared neighbours, are those among the links that each period sees."""
    matrices, directed = events.at(periods.starts), bool(options["directed"])
    graphs = (_among_ids(matrix, directed) for matrix in matrices)
    with naming(key):
        if not periods.is_panel:
            return derive(next(graphs), [options])[0]
        if is_derived(options):
            return _in_time(key, (derive(each, [options])[0].to_scipy() for each in graphs), True, periods)
        return _in_time(key, matrices, directed, periods)


def _among_ids(matrix: csr_array, directed: bool) -> EdgeList:
    links = matrix.tocoo()
    return EdgeList.from_pairs(matrix.shape[0], links.row, links.col, links.data, directed=directed)


def _in_time(key: str, matrices: Iterator[csr_array], whole: bool, periods: Periods) -> EdgeList:
    """Make a relation of each period's links among the ids. Unless they are ``whole``, they hold a pair one way."""
    entries = Entries(key)
    for period, matrix in zip(periods, matrices, strict=False):
        links = (matrix if whole else matrix + matrix.T)[periods.entity[period.rows]].tocoo()
        keep = (period.latest[links.col] >= 0) & (periods.entity[period.rows[links.row]] != links.col)
        entries.add(period.rows[links.row[keep]], period.latest[links.col[keep]], links.data[keep].astype(np.float32))
    return entries.edge_list(len(periods.entity))


def _weights(key: str, weights: np.ndarray, src: np.ndarray, dst: np.ndarray, spec: Edges, ids: Ids) -> np.ndarray:
    name = f'{key}.weight: column "{spec.weight}"'
    check_weights(name, weights, lambda row: f"{ids.show(src[row])} → {ids.show(dst[row])}")
    # Rounded first, a pair's weights sum exactly in double precision, and so to the same total in any order.
    return weights.astype(np.float32)


def _account_for_unmatched(key: str, rows: pa.Table, total: int, spec: PairSource, ids: Ids) -> dict[str, int]:
    is_null = [pc.and_(rows[end].is_null(), rows[f"unknown_{end}"].is_null()) for end in ("src", "dst")]
    nulls = len(rows.filter(pc.or_(*is_null)))
    if len(rows):
        found = (
            f"{key}: {len(rows):,} of {count(total, 'row')} ({len(rows) / total:.1%}) have an id that is NULL "
            f"or not among the nodes: {_examples(rows, nulls)}."
        )
        if spec.unknown_ids == "error" and len(rows) > MAX_UNKNOWN_SHARE * total:
            raise DataError(
                f"{found} That is over {MAX_UNKNOWN_SHARE:.0%}. The nodes' ids are {ids.column.type}, such as "
                f"{ids.show(0)}. Check src and dst, or set {key}.unknown_ids to drop or keep."
            )
        if spec.unknown_ids == "keep" and len(rows) > nulls:
            raise DataError(
                f"{found} They cannot be kept, as the nodes' ids are {ids.column.type}. Cast those to VARCHAR, "
                f"or set {key}.unknown_ids to drop."
            )
        log.warning("%s They are dropped.", found)
    return {"null_id_edges": nulls, "unknown_id_edges": len(rows) - nulls}


def _examples(rows: pa.Table, nulls: int) -> str:
    """List the commonest unknown ids, so that a placeholder comes first."""
    unknown = pa.chunked_array(rows["unknown_src"].chunks + rows["unknown_dst"].chunks, pa.string()).drop_null()
    tally = pa.Table.from_struct_array(pc.value_counts(unknown))
    top = tally.take(pc.select_k_unstable(tally, 5, [("counts", "descending"), ("values", "ascending")]))
    examples = [f"{shown(row['values'])} ({count(row['counts'], 'time')})" for row in top.to_pylist()]
    return ", ".join(examples + [f"NULL ({count(nulls, 'row')})"] * bool(nulls))


def warn_of_placeholders(key: str, graph: EdgeList, spec: Edges, ids: Ids) -> list[str]:
    """Log the ids that look like placeholders. The sentences returned name only such words as "unknown"."""
    links = np.diff(graph.starts)
    if graph.directed:
        links = links + np.bincount(graph.neighbours, minlength=len(ids))
    if not graph.links:
        return []
    least = max(_PLACEHOLDER_SHARE * graph.links, _PLACEHOLDER_RATIO * links.sum() / np.count_nonzero(links))
    notes = []
    for row in np.flatnonzero(links >= least):
        finding = (
            f"is in {links[row]:,} of the {graph.links:,} links ({links[row] / graph.links:.0%}). If it is a "
            f'placeholder, filter out the rows where "{spec.src}" or "{spec.dst}" has that value, in its sql or '
            "upstream."
        )
        log.warning("%s: id %s %s", key, ids.show(row), finding)
        is_word = str(ids.values[int(row)].as_py()).strip().lower() in PLACEHOLDER_WORDS
        notes.append(f"{key}: {f'id {ids.show(row)}' if is_word else 'one id, which the log names,'} {finding}")
    return notes
