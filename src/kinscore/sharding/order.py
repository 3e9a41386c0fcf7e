"""An order of the nodes in which linked ones lie together, so that any stretch of it makes a shard.

It is that of the leaves of a tree of communities, found by the Louvain method with one strip in memory at a time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinscore.linalg.kernels import kernel
from kinscore.sharding.strips import Entries, Strips

_PASSES = 3
# A level that leaves more than this share of its communities apart is the last under its limit.
_STALLED = 0.9


class Ordered(NamedTuple):
    """:param order: the nodes' numbers.
    :param communities: each node's, among the small ones.
    """

    order: np.ndarray
    communities: np.ndarray


def order_nodes(graph: Strips, nodes: int, small: float, large: float) -> Ordered:
    """Find communities of at most ``small`` nodes, and gather those into ones of at most ``large``.

    :param graph: symmetric. Its rows after the first ``nodes`` are shared entities, which take up no room.
    """
    mass, levels = (np.arange(len(graph)) < nodes).astype(np.int32), list[np.ndarray]()
    communities = np.arange(nodes, dtype=np.int32)
    # Modularity alone would stop at communities far smaller than a shard, and leave their order to chance.
    for phase, (limit, resolution) in enumerate([(small, 1.0), (large, 1.0), (large, 0.0)]):
        while graph.count and (moved := _move(graph, mass, limit, resolution)).max() + 1 < len(moved):
            levels.append(moved)
            communities = communities if phase else moved[communities]
            graph, mass = _coarsened(graph, moved), np.bincount(moved, mass).astype(np.int32)
            if len(mass) > _STALLED * len(moved):
                break
    order = np.arange(len(mass))
    for moved in reversed(levels):
        place = np.empty(len(order), np.int32)
        place[order] = np.arange(len(order))
        order = np.argsort(place[moved], kind="stable")
    return Ordered(order[order < nodes].astype(np.int32), communities)


def _move(graph: Strips, mass: np.ndarray, limit: float, resolution: float) -> np.ndarray:
    """Number each node's community."""
    community, volume = np.arange(len(graph), dtype=np.int32), graph.degrees
    totals = np.zeros((len(graph), 3))
    totals[:, 1], totals[:, 2] = volume, mass
    scale = resolution / volume.sum(dtype=np.float64)
    for _ in range(_PASSES):
        for start, strip in graph:
            arrays = strip.indptr.astype(np.int32), strip.indices.astype(np.int32), strip.data
            _move_strip(start, *arrays, volume, mass, float(limit), scale, community, totals)
    is_used = np.zeros(len(graph), bool)
    is_used[community] = True
    return np.asarray((np.cumsum(is_used, dtype=np.int32) - 1)[community])


def _coarsened(graph: Strips, moved: np.ndarray) -> Strips:
    """A community's links within itself become one loop, which keeps its volume."""

    def batches() -> Iterator[Entries]:
        within = np.zeros(moved.max() + 1)
        for rows, columns, weights in graph.entries():
            links = Entries(moved[rows], moved[columns], weights)
            is_within = links.rows == links.columns
            np.add.at(within, links.rows[is_within], weights[is_within].astype(np.float64))
            yield links.only(~is_within)
        linked = np.flatnonzero(within)
        yield Entries.of(linked, linked, within[linked])

    return Strips.of(graph.folder.parent, moved.max() + 1, batches())


@kernel
def _move_strip(
    first: int,
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    volume: np.ndarray,
    mass: np.ndarray,
    limit: float,
    scale: float,
    community: np.ndarray,
    totals: np.ndarray,
) -> None:
    """``totals`` has each community's links to the current node, its volume and its mass."""
    seen = np.empty(len(neighbours), np.int32)
    for row in range(len(starts) - 1):
        node, count = first + row, 0
        own = community[node]
        for link in range(starts[row], starts[row + 1]):
            if neighbours[link] != node:
                seen[count] = community[neighbours[link]]
                totals[seen[count], 0] += weights[link]
                count += 1
        totals[own, 1] -= volume[node]
        totals[own, 2] -= mass[node]
        share = volume[node] * scale
        best, best_gain = own, totals[own, 0] - share * totals[own, 1]
        for at in range(count):
            other = seen[at]
            gain = totals[other, 0] - share * totals[other, 1]
            if gain > best_gain + 1e-9 * volume[node] and totals[other, 2] + mass[node] <= limit:
                best, best_gain = other, gain
            totals[other, 0] = 0
        community[node] = best
        totals[best, 1] += volume[node]
        totals[best, 2] += mass[node]
