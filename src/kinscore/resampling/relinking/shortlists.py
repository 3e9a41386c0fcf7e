"""The nodes that are most like a missing neighbour, among those that share a neighbour with it."""

import numpy as np
from scipy.sparse import csr_array

from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import read_only
from kinscore.linalg.threads import parallel_map
from kinscore.resampling.relinking.attributes import Attributes, alike

# The neighbours of a missing node that are visited, and the neighbours of each of those.
_FIRST_HOP = 8
_SECOND_HOP = 8
# Of the nodes that are reached, those that share the most neighbours are compared in full, and the best are kept.
_COMPARED = 6
_KEPT = 3
_NODES_PER_CHUNK = 1 << 14


def shortlists(
    wanted: np.ndarray, has_room: np.ndarray, graph: csr_array, attributes: Attributes, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a row for each node: its best stand-ins, with −1 for none, and their similarities.

    The similarity of links is Jaccard's: shared neighbours over all the neighbours of the two.
    """
    candidates, scores = np.full((len(has_room), _KEPT), -1, np.int32), np.zeros((len(has_room), _KEPT), np.float32)
    inputs = [read_only(each) for each in (graph.indptr, graph.indices, attributes.values, attributes.stratum)]

    def fill(part: np.ndarray) -> None:
        tally, work = np.zeros(graph.shape[0], np.uint8), np.empty((4, _FIRST_HOP * _SECOND_HOP + 1), np.uint32)
        tally[: len(has_room)] = has_room
        _shortlist(part, *inputs, alpha, tally, work, candidates, scores)

    parallel_map(fill, np.array_split(wanted, min(64, len(wanted) // _NODES_PER_CHUNK + 1)))
    return candidates, scores


@kernel(inline="always")
def _two_hops(node: int, starts: np.ndarray, neighbours: np.ndarray, work: np.ndarray) -> int:
    """List the nodes two hops away in the first row of ``work``. Short loops let the loads from memory overlap."""
    degree = starts[node + 1] - starts[node]
    visited, count = min(degree, _FIRST_HOP), 0
    for step in range(visited):
        middle = np.uint32(neighbours[np.uint32(starts[node] + max(step, step * degree // _FIRST_HOP))])
        work[1, step], work[2, step] = starts[middle], starts[middle + np.uint32(1)] - starts[middle]
    for step in range(visited):
        # A long list is read from a place that depends on the node.
        places = max(work[2, step] + 1, _SECOND_HOP) - _SECOND_HOP
        work[1, step] += places * (node * 40503 & 0xFFFF) >> 16
        # Nothing reads this: it starts the fetch of every list before any is needed.
        work[3, step] = neighbours[work[1, step]]
    for step in range(visited):
        for place in range(_SECOND_HOP):
            work[0, np.uint32(count + place)] = neighbours[np.uint32(min(work[1, step] + place, len(neighbours) - 1))]
        count += min(work[2, step], _SECOND_HOP)
    return count


@kernel(_nrt=False, error_model="numpy")
def _shortlist(
    wanted: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    values: np.ndarray,
    stratum: np.ndarray,
    alpha: float,
    tally: np.ndarray,
    work: np.ndarray,
    candidates: np.ndarray,
    scores: np.ndarray,
) -> None:
    """``tally`` is 1 for a node with room, and counts up from there while it is seen."""
    for node in wanted:
        count, degree, most = 0, starts[node + 1] - starts[node], 0
        for at in range(_two_hops(node, starts, neighbours, work)):
            other = work[0, at]
            seen = tally[other] * (other != node)
            work[0, np.uint32(count)], tally[other] = other, tally[other] + (seen > 0)
            count, most = count + (seen == 1), max(most, seen)
        for at in range(count):
            work[1, at], tally[work[0, at]] = tally[work[0, at]] - 1, 1
        chosen = 0
        while most and chosen < _COMPARED:
            for at in range(count):
                work[2, np.uint32(chosen)] = at
                chosen += work[1, at] == most
            most -= 1
        for rank in range(min(chosen, _COMPARED)):
            other = work[0, work[2, rank]]
            # The second value only starts the fetch of the attributes.
            work[3, rank], work[3, _COMPARED] = starts[other + 1] - starts[other], values[other, 0] > 0
        for rank in range(min(chosen, _COMPARED)):
            other, theirs = work[0, work[2, rank]], work[3, rank]
            shared = min(work[1, work[2, rank]] * max(1.0, degree / _FIRST_HOP), theirs)
            score = alpha * alike(values, node, other) + (1 - alpha) * shared / (degree + theirs - shared)
            if score > scores[node, _KEPT - 1] and (len(stratum) == 0 or stratum[other] == stratum[node]):
                at = _KEPT - 1
                while at and score > scores[node, at - 1]:
                    candidates[node, at], scores[node, at] = candidates[node, at - 1], scores[node, at - 1]
                    at -= 1
                candidates[node, at], scores[node, at] = other, score
