"""Links from the nodes' coordinates."""

import logging

import numpy as np
from scipy.sparse import csr_array

from kinscore.errors import DataError
from kinscore.graph import EdgeList
from kinscore.job import Nearby
from kinscore.loading.ids import count
from kinscore.loading.nodes import NodeRows, link_role
from kinscore.loading.periods import Entries

log = logging.getLogger(__name__)

_Links = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def link_nearby(key: str, spec: Nearby, nodes: NodeRows) -> tuple[EdgeList, dict[str, int]]:
    columns = (nodes.values[link_role(key, axis)] for axis in range(len(spec.node_columns)))
    places = np.column_stack([column.to_numpy(zero_copy_only=False) for column in columns])
    if missing := int(np.isnan(places).any(axis=1).sum()):
        log.warning("%s: a coordinate is NULL in %s, which get no such links.", key, count(missing, "row"))
    try:
        graph = _in_time(key, spec, places, nodes) if nodes.periods.is_panel else _at_once(spec, places)
    except DataError as error:
        raise DataError(f"{key}: {str(error).removeprefix(f'{key}: ')}") from None
    return graph, {"rows_without_coordinates": missing}


def _at_once(spec: Nearby, places: np.ndarray) -> EdgeList:
    size = len(places)
    src, dst, weights = links = _search(spec, places, places, np.arange(size))
    if spec.nearest and spec.directed is not False:
        return EdgeList.from_pairs(size, src, dst, weights, directed=True)
    if spec.nearest and weights is not None:
        src, dst, weights = _either(links, links, (size, size))
    elif spec.nearest:
        return EdgeList.from_pairs(size, src, dst)
    once = src < dst
    return EdgeList.from_pairs(size, src[once], dst[once], None if weights is None else weights[once])


def _in_time(key: str, spec: Nearby, places: np.ndarray, nodes: NodeRows) -> EdgeList:
    """Search among the other entities' latest known rows, each at the place that it has in that row."""
    entity, entries = nodes.periods.entity, Entries(key)
    for period in nodes.periods:
        rows, known = period.rows, period.latest[period.latest >= 0]
        links = _search(spec, places[rows], places[known], _position(entity[rows], entity[known]))
        if spec.nearest and spec.directed is False:
            back = _search(spec, places[known], places[rows], _position(entity[known], entity[rows]))
            links = _either(links, back, (len(rows), len(known)))
        src, dst, weights = links
        entries.add(rows[src], known[dst], np.ones(len(src), np.float32) if weights is None else weights)
    return entries.edge_list(len(places))


def _search(spec: Nearby, queries: np.ndarray, points: np.ndarray, exclude: np.ndarray) -> _Links:
    # Only a job with coordinates should wait for SciPy's spatial package to load.
    from kinscore.graph.spatial import neighbours

    options = spec.model_dump(include={"nearest", "within", "kernel", "bandwidth"})
    return neighbours(queries, points, **options, on_globe=spec.coordinates is None, exclude=exclude)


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
