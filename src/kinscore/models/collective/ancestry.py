"""The order of the nodes of a directed graph, parents first, or the cycle that leaves it without one."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, dijkstra

from kinscore.data import Dataset
from kinscore.errors import DataError
from kinscore.linalg.kernels import kernel

_REMEDY = "Keep only the links from later rows to earlier ones, or use markov_network, dependency_network or ising."
_MOST_SHOWN = 12


def acyclic_parents(data: Dataset) -> csr_array:
    """Return a row of parents for each node, over all relations, if no node is its own ancestor."""
    parents = csr_array((len(data), len(data)), dtype=bool)
    for name, relation in data.relations.items():
        if relation.degrees.any() and not relation.directed:
            node = int(np.argmax(relation.degrees > 0))
            other = int(np.argmax(relation.product((np.arange(len(data)) == node).astype(float))))
            raise DataError(
                f'model: bayesian_network needs directed links without a cycle, but "{name}" is undirected, so each '
                f"link is one: {_shown(data, [node, other, node])}. Give an edge list with `directed: true`, where "
                "`src` depends on `dst`, or use markov_network, dependency_network or ising."
            )
        parents = parents + relation.structure()[0].astype(bool)
    count, components = connected_components(parents, connection="strong")
    if count < len(data):
        is_on_cycle = np.bincount(components)[components] > 1
        cycle = _shortest_cycle(parents, int(np.argmax(is_on_cycle)))
        raise DataError(
            f"model: bayesian_network needs links without a cycle, but {is_on_cycle.sum():,} nodes lie on one, such "
            f"as {_shown(data, cycle)}, where each depends on the next. {_REMEDY}"
        )
    return parents


def _shortest_cycle(parents: csr_array, start: int) -> list[int]:
    reached, before = breadth_first_order(parents, start)
    cycle = [start, reached[np.isin(reached, parents[:, [start]].nonzero()[0])][0]]
    while cycle[-1] != start:
        cycle.append(before[cycle[-1]])
    return cycle[::-1]


def _shown(data: Dataset, cycle: list[int]) -> str:
    ids = [str(each) for each in data.ids.take(cycle).to_pylist()]
    if len(ids) > _MOST_SHOWN:
        ids[_MOST_SHOWN - 3 : -2] = [f"({len(ids) - _MOST_SHOWN + 1:,} more)"]
    return " → ".join(ids)


def with_ancestors(parents: csr_array, marked: np.ndarray) -> np.ndarray:
    """Mark also every node that a marked one depends on, however indirectly."""
    if not marked.any():
        return marked
    return np.isfinite(dijkstra(parents, indices=np.flatnonzero(marked), unweighted=True, min_only=True))


def heights(parents: csr_array) -> np.ndarray:
    """Return the length of each node's longest line of descendants. A parent is higher than its child."""
    return _heights(parents.indptr, parents.indices, np.bincount(parents.indices, minlength=parents.shape[0]))


@kernel
def _heights(starts: np.ndarray, parents: np.ndarray, children_left: np.ndarray) -> np.ndarray:
    found, ready = np.zeros(len(children_left), np.int64), [node for node in np.flatnonzero(children_left == 0)]  # noqa: C416
    while ready:
        node = ready.pop()
        for parent in parents[starts[node] : starts[node + 1]]:
            found[parent] = max(found[parent], found[node] + 1)
            children_left[parent] -= 1
            if not children_left[parent]:
                ready.append(parent)
    return found
