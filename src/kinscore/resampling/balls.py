"""The nodes within some hops of each node. They are searched afresh for every sum, so none are held."""

import numpy as np

from kinscore.graph import Relation
from kinscore.graph.relation import positions
from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import read_only
from kinscore.linalg.threads import parallel_map
from kinscore.resampling.subgraph_search import with_entities

# Centres searched in one compiled call, which no signal can interrupt. Each call first marks every node.
_STRIP, _MAX_STRIPS = 10_000, 200


class Balls:
    """Follows links in either direction, whatever their weight. Those who share an entity are one hop apart."""

    def __init__(self, graph: Relation) -> None:
        links = with_entities(*graph.undirected().structure())
        self._arrays = [read_only(np.asarray(each, np.int32)) for each in (links.indptr, links.indices)]
        self.nodes, self.entries = graph.size, graph.size + links.nnz
        self.linked = np.flatnonzero(np.diff(links.indptr)[: self.nodes])

    def mean_size(self, centres: np.ndarray, radius: int, most_steps: float) -> float:
        """Return infinity if a ball takes more than so many steps along links to find, on average."""
        return float(_mean_size(*self._arrays, self.nodes, centres, radius, most_steps * len(centres)))

    def sums(self, values: np.ndarray, radius: int) -> np.ndarray:
        """Return, for each node, the sum of the rows of ``values`` in its ball. That includes its own."""
        rows, out = np.flatnonzero(values.any(axis=1)), np.zeros(values.shape)
        # Most nodes often have no value. Without their rows the rest may fit in the cache.
        places, values = positions(rows, self.nodes), values[rows].astype(float, copy=False)
        strip = max(_STRIP, self.nodes // _MAX_STRIPS)

        def add(start: int) -> None:
            _add_sums(*self._arrays, start, min(start + strip, self.nodes), radius, places, values, out)

        parallel_map(add, range(0, self.nodes, strip))
        return out


@kernel
def _search(
    starts: np.ndarray, ends: np.ndarray, centre: int, radius: int, seen_from: np.ndarray, ball: np.ndarray
) -> tuple[int, int]:
    """Fill the front of ``ball``, which has a place for each node. Return its size, and the steps taken."""
    ball[0], seen_from[centre] = centre, centre
    first, size, steps = 0, 1, 0
    for _ in range(radius):
        last = size
        for node in ball[first:last]:
            steps += starts[node + 1] - starts[node]
            for link in range(starts[node], starts[node + 1]):
                other = ends[link]
                if seen_from[other] == centre:
                    continue
                seen_from[other] = centre
                if other < len(ball):
                    ball[size] = other
                    size += 1
                    continue
                steps += starts[other + 1] - starts[other]
                for member in ends[starts[other] : starts[other + 1]]:
                    if seen_from[member] != centre:
                        ball[size], seen_from[member] = member, centre
                        size += 1
        if size == last:
            break
        first = last
    return size, steps


@kernel
def _mean_size(
    starts: np.ndarray, ends: np.ndarray, nodes: int, centres: np.ndarray, radius: int, steps_left: float
) -> float:
    seen_from, ball, total = np.full(len(starts), -1, np.int32), np.empty(nodes, np.int32), 0
    for centre in centres:
        size, steps = _search(starts, ends, centre, radius, seen_from, ball)
        total += size
        steps_left -= steps
        if steps_left < 0:
            return np.inf
    return total / len(centres)


@kernel
def _add_sums(
    starts: np.ndarray,
    ends: np.ndarray,
    first: int,
    last: int,
    radius: int,
    places: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    seen_from, ball = np.full(len(starts), -1, np.int32), np.empty(len(places), np.int32)
    for centre in range(first, last):
        size, count = _search(starts, ends, centre, radius, seen_from, ball)[0], 0
        for at in range(size):
            ball[count] = places[ball[at]]
            count += ball[count] >= 0
        for at in range(count):
            for column in range(np.uint64(values.shape[1])):
                out[np.uint64(centre), column] += values[np.uint32(ball[at]), column]
