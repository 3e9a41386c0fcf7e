"""The simple scores of a pair, and the nodes that are two hops away. Directions play no part."""

import numpy as np

from kinscore.data import LinkData
from kinscore.data.link_data import place_of
from kinscore.graph import EdgeList
from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import read_only
from kinscore.linalg.threads import over_rows

SIMPLE_SCORES = ("common_neighbours", "adamic_adar", "preferential_attachment")
# The second hops that are taken from one node. Past this, a hub's neighbours are sampled evenly.
_HOPS = 2000


def adjacency(data: LinkData) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and the neighbours of the undirected graph, as kernels take them."""
    return read_only(data.undirected.starts), read_only(data.undirected.neighbours)


def simple_scores(data: LinkData, src: np.ndarray, dst: np.ndarray) -> dict[str, np.ndarray]:
    """Return the count of shared neighbours, their sum of 1 / log(degree), and the product of the two degrees."""
    shared, degrees = shared_neighbours(data, src, dst), data.undirected.degrees
    return dict(zip(SIMPLE_SCORES, (shared[:, 0], shared[:, 1], degrees[src] * degrees[dst]), strict=True))


def shared_neighbours(
    data: LinkData, src: np.ndarray, dst: np.ndarray, ways: tuple[EdgeList, EdgeList] | None = None
) -> np.ndarray:
    """Return three columns of sums over each pair's shared neighbours: of 1, of 1 / log(degree) and of 1 / degree.

    :param ways: the graphs in which to find src's neighbours and dst's, if direction matters. Degrees are the first's.
    """
    out = np.zeros((len(src), 3))
    graph = [read_only(each) for way in ways or (data.undirected,) * 2 for each in (way.starts, way.neighbours)]
    first, second = (np.array(each, np.int32) for each in (src, dst))
    over_rows(lambda a, b: _shared(*graph, first[a:b], second[a:b], out[a:b]), len(src), 16 * len(src))
    return out


def two_hops(data: LinkData, rows: np.ndarray, count: int, via: np.ndarray | None = None) -> np.ndarray:
    """Return, for some nodes, the others with the largest sums of 1 / degree over shared neighbours, padded with −1.

    A node's own targets are left out. In a directed graph, those that link to it and get no link back come first.

    :param via: a padded row of nodes for each, that take the place of its neighbours. They too come first.
    """
    out, own, rows = np.full((len(rows), count), -1, np.int32), data.graph, np.array(rows, np.int32)
    arrays = *adjacency(data), read_only(own.starts), read_only(own.neighbours)
    first = read_only(np.array(out[:, :0] if via is None else via, np.int32, order="C"))
    over_rows(lambda a, b: _two_hops(*arrays, rows[a:b], first[a:b], out[a:b]), len(rows), min(64 * len(rows), 1 << 19))
    return out


@kernel
def _shared(
    starts: np.ndarray,
    neighbours: np.ndarray,
    dst_starts: np.ndarray,
    dst_neighbours: np.ndarray,
    src: np.ndarray,
    dst: np.ndarray,
    out: np.ndarray,
) -> None:
    for at in range(len(src)):
        few = neighbours[starts[src[at]] : starts[src[at] + 1]]
        many = dst_neighbours[dst_starts[dst[at]] : dst_starts[dst[at] + 1]]
        if len(few) > len(many):
            few, many = many, few
        for other in few:
            if place_of(many, 0, len(many), other) >= 0:
                degree = starts[other + 1] - starts[other]
                out[at, 0] += 1
                out[at, 1] += 1 / np.log(max(2, degree))
                out[at, 2] += 1 / max(1, degree)


@kernel(inline="always")
def stride_of(degree: int, own_degree: int, hops: int) -> int:
    """Return the step with which a neighbour's links are walked, so that a node takes about so many hops in all."""
    return 1 + (degree - 1) // max(1, hops // own_degree)


@kernel
def _two_hops(
    starts: np.ndarray,
    neighbours: np.ndarray,
    own_starts: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    via: np.ndarray,
    out: np.ndarray,
) -> None:
    scores, seen = np.zeros(len(starts) - 1, np.float32), np.empty(len(starts) - 1, np.int32)
    best = np.empty(out.shape[1], np.float32)
    for at, node in enumerate(rows):
        found, own = 0, neighbours[starts[node] : starts[node + 1]]
        own = via[at] if via.shape[1] else own
        for middle in own:
            if middle < 0:
                break
            degree = starts[middle + 1] - starts[middle]
            stride = stride_of(degree, len(own), _HOPS)
            for link in range(starts[middle] + node % stride - stride, starts[middle + 1], stride):
                other = neighbours[link] if link >= starts[middle] else middle
                if scores[other] == 0:
                    seen[found], found = other, found + 1
                # Of equal scores, that of the node with more links is the likelier.
                scores[other] += (
                    len(own) if other == middle else (1 - 0.01 / (starts[other + 1] - starts[other])) / degree
                )
        scores[node], best[:] = 0, 0
        for other in targets[own_starts[node] : own_starts[node + 1]]:
            scores[other] = 0
        for other in seen[:found]:
            score, place, scores[other] = scores[other], len(best), 0
            while place and best[place - 1] < score:
                if place < len(best):
                    best[place], out[at, place] = best[place - 1], out[at, place - 1]
                place -= 1
            if place < len(best):
                best[place], out[at, place] = score, other
