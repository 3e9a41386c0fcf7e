"""How many links lie between the nodes and a set of them."""

import numpy as np

from kinscore.graph.relation import Relation


def hops_from(graph: Relation, sources: np.ndarray, limit: int) -> np.ndarray:
    """Return each node's distance from the nearest marked one, in either direction, or the limit if that is less."""
    hops, reached = np.where(sources, 0, limit), sources
    for hop in range(1, limit):
        if reached.all():
            break
        marks = reached.astype(float)
        reached = reached | (graph.product(marks) > 0) | (graph.directed and graph.transposed.product(marks) > 0)
        hops[reached & (hops == limit)] = hop
    return hops
