"""Which nodes can reach each other, whatever the direction of the links."""

import numpy as np

from kinscore.graph.communities import star_graph
from kinscore.graph.relation import Relation
from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import read_only


def components(graph: Relation) -> np.ndarray:
    """Name each node's component by its first node. SciPy's search takes six times as long, and copies the weights."""
    matrix = star_graph(graph)
    arrays = (read_only(np.asarray(each, np.int32)) for each in (matrix.indptr, matrix.indices))
    return component_roots(*arrays)[: graph.size]


@kernel
def component_roots(starts: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Union-find on a symmetric matrix's rows, in which a node's parent is never a later node."""
    parent = np.empty(len(starts) - 1, np.int32)
    for node in range(len(parent)):
        root = parent[node] = node
        for link in range(starts[node], starts[node + 1]):
            other = neighbours[link]
            if other < node:
                while parent[other] != other:
                    parent[other] = parent[parent[other]]
                    other = parent[other]
                parent[max(root, other)] = min(root, other)
                root = min(root, other)
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]
    return parent
