"""Links from the nodes' coordinates."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from kinscore.errors import naming
from kinscore.graph import EdgeList
from kinscore.job import Nearby
from kinscore.job.candidates import Options
from kinscore.loading.derived import derive
from kinscore.loading.nodes import NodeRows, link_role
from kinscore.loading.periods import Entries
from kinscore.loading.values import Linked
from kinscore.loading.wording import count

log = logging.getLogger(__name__)

_Links = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def link_nearby(key: str, spec: Nearby, wanted: Sequence[Options], nodes: NodeRows) -> Linked:
    places, missing = places_of(key, spec, nodes)
    search = partial(_search, wanted, spec.coordinates is None)
    with naming(key):
        if nodes.periods.is_panel:
            graphs = _in_time(key, search, wanted, places, nodes)
        else:
            found = zip(wanted, search(places, places, np.arange(len(places))), strict=True)
            graphs = [derive(_at_once(each, links, len(places)), [each])[0] for each, links in found]
    return Linked(graphs, {"rows_without_coordinates": missing})


def places_of(key: str, spec: Nearby, nodes: NodeRows) -> tuple[np.ndarray, int]:
    """Return the coordinates, and how many rows lack one."""
    columns = (nodes.values[link_role(key, axis)] for axis in range(len(spec.node_columns)))
    places = np.column_stack([column.to_numpy(zero_copy_only=False) for column in columns])
    if missing := int(np.isnan(places).any(axis=1).sum()):
        log.warning("%s: a coordinate is NULL in %s, which get no such links.", key, count(missing, "row"))
    return places, missing


def is_directed(options: Options) -> bool:
    return bool(options["nearest"]) and not _is_mutual(options)


def _is_mutual(options: Options) -> bool:
    return bool(options["nearest"]) and options["directed"] is False


def _at_once(options: Options, links: _Links, size: int) -> EdgeList:
    src, dst, weights = links
    if is_directed(options):
        return EdgeList.from_pairs(size, src, dst, weights, directed=True)
    if options["nearest"] and weights is not None:
        src, dst, weights = _either(links, links, (size, size))
    elif options["nearest"]:
        return EdgeList.from_pairs(size, src, dst)
    once = src < dst
    return EdgeList.from_pairs(size, src[once], dst[once], None if weights is None else weights[once])


def _in_time(
    key: str, search: Callable[..., list[_Links]], wanted: Sequence[Options], places: np.ndarray, nodes: NodeRows
) -> list[EdgeList]:
    """Search among the other entities' latest known rows, each at the place that it has in that row."""
    entity, entries = nodes.periods.entity, [Entries(key) for _ in wanted]
    for period in nodes.periods:
        rows, known = period.rows, period.latest[period.latest >= 0]
        found = back = search(places[rows], places[known], _position(entity[rows], entity[known]))
        if any(map(_is_mutual, wanted)):
            back = search(places[known], places[rows], _position(entity[known], entity[rows]))
        for options, links, backward, own in zip(wanted, found, back, entries, strict=True):
            src, dst, weights = _either(links, backward, (len(rows), len(known))) if _is_mutual(options) else links
            own.add(rows[src], known[dst], np.ones(len(src), np.float32) if weights is None else weights)
    return [each.edge_list(len(places)) for each in entries]


def _search(
    wanted: Sequence[Options], on_globe: bool, queries: np.ndarray, points: np.ndarray, exclude: np.ndarray
) -> list[_Links]:
    # Only a job with coordinates should wait for SciPy's spatial package to load.
    from kinscore.graph.spatial import Reach, neighbours

    reaches = [Reach(*(each[key] for key in Reach._fields)) for each in wanted]
    return neighbours(queries, points, reaches, on_globe=on_globe, exclude=exclude)


def _position(wanted: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Return where each wanted number is, or −1."""
    position = np.searchsorted(ascending, wanted)
    return np.where(np.append(ascending, -1)[position] == wanted, position, -1)


def _either(forward: _Links, backward: _Links, shape: tuple[int, int]) -> _Links:
    """Link a pair if either end chose the other, with the larger of their weights."""
    one, other = (
        csr_array((np.ones(len(src), np.float32) if weights is None else weights, (src, dst)), shape=size)
        for (src, dst, weights), size in ((forward, shape), (backward, shape[::-1]))
    )
    links = one.maximum(other.T).tocoo()
    return links.row, links.col, links.data
