"""Communities of bounded size, by the Louvain method."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import block_array, csr_array

from kinscore.graph.relation import Relation
from kinscore.linalg.kernels import kernel
from kinscore.linalg.prefetch import prefetch_row
from kinscore.linalg.product import compact, read_only, sparse_product

# Later passes move few nodes, and the next level makes up for them.
_PASSES = 3
# Links to look ahead, to cover a trip to main memory.
_AHEAD = 16


def star_graph(graph: Relation) -> csr_array:
    """Return the undirected links, with each shared entity as one more node that is joined to its members.

    A member's link to an entity weighs as much as its links to the other members would.
    """
    pairs, members = graph.undirected().structure()
    if not members.shape[1]:
        return pairs
    spokes = members.multiply(members.count_nonzero(axis=0) - 1)
    return compact(block_array([[pairs, spokes], [spokes.T, None]]))


def find_communities(graph: Relation, mass: np.ndarray, max_mass: float) -> np.ndarray:
    """Number each node's community, raising modularity while no community's mass passes the limit.

    Nodes are visited in order, so the result depends on nothing but the arguments.
    """
    matrix = star_graph(graph)
    communities, volume = np.arange(graph.size), sparse_product(matrix, np.ones(matrix.shape[0]), None, None)
    mass = np.append(mass, np.zeros(len(volume) - len(mass)))
    while True:
        moved = move_nodes([(0, matrix)], volume, mass, max_mass)
        count = int(moved.max(initial=-1)) + 1
        communities = moved[communities]
        if count == len(moved):
            return communities
        members = csr_array((np.ones(len(moved), np.float32), moved, np.arange(len(moved) + 1, dtype=np.int32)))
        matrix = members.T.tocsr() @ csr_array((matrix.data, moved[matrix.indices], matrix.indptr), (len(moved), count))
        mass, volume = np.bincount(moved, mass), np.bincount(moved, volume)


def move_nodes(
    strips: Iterable[tuple[int, csr_array]],
    volume: np.ndarray,
    mass: np.ndarray,
    max_mass: float,
    resolution: float = 1,
) -> np.ndarray:
    """Number each node's community after one level of the method.

    :param strips: a symmetric matrix, as stretches of rows with the number of the first. It is read several times.
    """
    # A community's links to the current node, its volume and its mass share a cache line.
    community, totals = np.arange(len(volume), dtype=np.int32), np.zeros((len(volume), 3))
    totals[:, 1], totals[:, 2] = volume, mass
    total_volume = (volume.sum(dtype=np.float64) + 1e-300) / resolution if resolution else np.inf
    for _ in range(_PASSES):
        for first, strip in strips:
            arrays = zip((strip.indptr, strip.indices, strip.data), (np.int32, np.int32, np.float32), strict=True)
            links = (read_only(np.asarray(*each)) for each in arrays)
            _move_strip(first, *links, volume, mass, float(max_mass), total_volume, community, totals)
    is_used = np.zeros(len(community), bool)
    is_used[community] = True
    return np.asarray((np.cumsum(is_used, dtype=np.int32) - 1)[community])


@kernel
def _move_strip(
    first: int,
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    volume: np.ndarray,
    mass: np.ndarray,
    max_mass: float,
    total_volume: float,
    community: np.ndarray,
    totals: np.ndarray,
) -> None:
    seen, as_column = np.empty(min(len(neighbours), len(community)), np.int32), community[:, None]
    for row in range(len(starts) - 1):
        node = first + row
        own, count = community[node], 0
        for link in range(starts[row], starts[row + 1]):
            if link + 2 * _AHEAD < len(neighbours):
                prefetch_row(as_column, np.int64(neighbours[link + 2 * _AHEAD]))
                prefetch_row(totals, np.int64(community[neighbours[link + _AHEAD]]))
            other = community[neighbours[link]]
            if neighbours[link] != node:
                if totals[other, 0] == 0:
                    seen[count] = other
                    count += 1
                totals[other, 0] += weights[link]
        totals[own, 1] -= volume[node]
        totals[own, 2] -= mass[node]
        share = volume[node] / total_volume
        best, best_gain = own, totals[own, 0] - share * totals[own, 1]
        for at in range(count):
            other = seen[at]
            gain = totals[other, 0] - share * totals[other, 1]
            if gain > best_gain + 1e-9 * volume[node] and totals[other, 2] + mass[node] <= max_mass:
                best, best_gain = other, gain
            totals[other, 0] = 0
        community[node] = best
        totals[best, 1] += volume[node]
        totals[best, 2] += mass[node]
