"""Links from the rows of an edge list whose ids are nodes: at once, or period by period."""

import logging
from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kinscore.errors import DataError, naming
from kinscore.graph import EdgeList
from kinscore.job import Edges
from kinscore.job.candidates import Options
from kinscore.loading.derived import derive, is_derived
from kinscore.loading.events import Events
from kinscore.loading.ids import Ids
from kinscore.loading.nodes import NodeRows
from kinscore.loading.periods import Entries, Periods
from kinscore.loading.values import PLACEHOLDER_WORDS, Linked
from kinscore.loading.weights import check_weights

log = logging.getLogger(__name__)

# An id looks like a placeholder if it has this share of the links, and this many times the mean number.
_PLACEHOLDER_SHARE = 0.1
_PLACEHOLDER_RATIO = 25


def link_edges(key: str, rows: pa.Table, spec: Edges, wanted: Sequence[Options], nodes: NodeRows) -> Linked:
    """Return the relation's forms, and counts in which every row links two ids or has one reason not to."""
    ids = nodes.entities
    src, dst = rows["src"].to_numpy(), rows["dst"].to_numpy()
    weights = checked_weights(key, rows["weight"].to_numpy(), src, dst, spec, ids) if spec.weight else None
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


def checked_weights(
    key: str, weights: np.ndarray, src: np.ndarray, dst: np.ndarray, spec: Edges, ids: Ids
) -> np.ndarray:
    name = f'{key}.weight: column "{spec.weight}"'
    check_weights(name, weights, lambda row: f"{ids.show(src[row])} → {ids.show(dst[row])}")
    # Rounded first, a pair's weights sum exactly in double precision, and so to the same total in any order.
    return weights.astype(np.float32)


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
