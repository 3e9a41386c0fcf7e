"""An order of the nodes in which linked ones lie together, so that any stretch of it makes a shard.

It is that of the leaves of a tree of communities, found by the Louvain method with one strip in memory at a time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinscore.graph.communities import move_nodes
from kinscore.sharding.strips import Entries, Strips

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
        while graph.count:
            moved = move_nodes(graph, graph.degrees, mass, limit, resolution)
            if moved.max() + 1 == len(moved):
                break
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
