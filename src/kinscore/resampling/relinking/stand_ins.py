"""Find the copy that is most like a missing neighbour, among those with room for a link.

Similarity is α · attributes + (1 − α) · links. Only a node within two hops can share a neighbour, and of all the rest
the best is among the nearest by attributes, so a bounded number of each are compared and never all pairs.
"""

import numpy as np
from scipy.sparse import csr_array

from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import read_only
from kinscore.resampling.relinking.attributes import Attributes, alike
from kinscore.resampling.relinking.copies import Copies, Links
from kinscore.resampling.relinking.shortlists import shortlists

# Candidates that are tried on either side in the order of the attributes, and the copies of each.
_BY_ATTRIBUTES = 2
_COPIES_TRIED = 4

_Arrays = tuple[np.ndarray, ...]


def find_stand_ins(
    requests: Links,
    joined: Links,
    sources: Copies,
    targets: Copies,
    room: np.ndarray,
    neighbours: csr_array,
    attributes: Attributes,
    alpha: float,
    *,
    directed: bool,
) -> Links:
    """Return the links that answer the requests. One that nothing can answer is left out.

    :param joined: the links between subgraphs that are made already, and must not be made again.
    :param room: how many more links each of the targets may take.
    :param neighbours: the original graph, whose shared neighbours make nodes alike.
    """
    rows, order = len(attributes.order), attributes.order
    supply = np.bincount(targets.node, np.maximum(room, 0), rows)
    # A node's own copies come first, so it needs a shortlist only if they are too few.
    wanted = np.flatnonzero(np.bincount(requests.dst, minlength=rows) > supply)
    candidates, scores = shortlists(wanted, supply > 0, neighbours, attributes, alpha)
    is_listed = (supply > 0)[order]
    pool, place = order[is_listed], np.empty(rows, np.int32)
    place[order] = np.arange(rows)
    turns = np.sort(place[requests.dst].astype(np.int64) << 32 | np.arange(len(requests.dst)))
    requests = requests.take(turns & 0xFFFFFFFF)
    nearest = (np.cumsum(is_listed, dtype=np.int32) - is_listed)[turns >> 32]
    partners = np.zeros(len(targets), np.uint64)
    partners_of_sources = np.zeros(len(sources), np.uint64) if directed else partners
    _note_partners(joined.src, joined.dst, partners_of_sources, partners)
    own = attributes.identity[sources.node[requests.src]] if sources is targets else np.full(len(nearest), -1, np.int32)
    found, skips = np.full(len(nearest), -1, np.int32), np.tile(np.arange(len(pool) + 2, dtype=np.int32), (2, 1))
    _answer(
        (requests.src, requests.dst, nearest, own, sources.subgraph[requests.src]),
        (candidates, scores, pool, attributes.values, attributes.stratum, attributes.identity),
        (read_only(targets.starts), read_only(targets.subgraph), room.astype(np.int32), partners_of_sources, partners),
        (found, targets.starts[:-1].copy(), skips[0], skips[1]),
        alpha,
    )
    return Links(requests.src, found, requests.link).take(found >= 0)


@kernel(inline="always")
def _bit(copy: int) -> np.uint64:
    return np.uint64(1) << (np.uint64(copy) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(58))


@kernel
def _note_partners(src: np.ndarray, dst: np.ndarray, of_sources: np.ndarray, of_targets: np.ndarray) -> None:
    """A copy's partners each set one of 64 bits. Two copies are surely not linked unless each has the other's."""
    for link in range(len(src)):
        of_sources[src[link]] |= _bit(dst[link])
        of_targets[dst[link]] |= _bit(src[link])


@kernel(inline="always")
def _follow(onward: np.ndarray, at: int) -> int:
    while onward[at] != at:
        onward[at] = onward[onward[at]]
        at = onward[at]
    return at


@kernel(_nrt=False, error_model="numpy")
def _answer(requests: _Arrays, nodes: _Arrays, copies: _Arrays, state: _Arrays, alpha: float) -> None:
    """``pool`` lists the nodes with room, by attributes. ``up`` and ``down`` skip those that have filled since."""
    askers, wanted, nearest, own, own_subgraph = requests
    candidates, scores, pool, values, stratum, identity = nodes
    starts, subgraph, room, of_sources, of_targets = copies
    found, first, up, down = state

    def has_room(node: int) -> bool:
        while first[node] < starts[node + 1] and room[first[node]] <= 0:
            first[node] += 1
        return bool(first[node] < starts[node + 1])

    def free_copy(node: int, at: int) -> int:
        if has_room(node) and identity[node] != own[at]:
            for copy in range(first[node], min(first[node] + _COPIES_TRIED, starts[node + 1])):
                is_linked = (of_sources[askers[at]] & _bit(copy)) != 0 and (of_targets[copy] & _bit(askers[at])) != 0
                if room[copy] > 0 and subgraph[copy] != own_subgraph[at] and not is_linked:
                    return copy
        return -1

    for at in range(len(askers)):
        node = wanted[at]
        best, best_score = free_copy(node, at), 1.0
        for rank in range(candidates.shape[1]):
            if best < 0 and candidates[node, rank] >= 0:
                best, best_score = free_copy(candidates[node, rank], at), scores[node, rank]
        best_score = best_score if best >= 0 else -1.0
        for step in (1, -1):
            onward, place, tried = up if step > 0 else down, nearest[at] + (step > 0), 0
            while best_score < alpha and tried < (_BY_ATTRIBUTES if best >= 0 else 8 * _BY_ATTRIBUTES):
                place = _follow(onward, place)
                if not 0 < place <= len(pool) or (len(stratum) > 0 and stratum[pool[place - 1]] != stratum[node]):
                    break
                other = pool[place - 1]
                if has_room(other):
                    tried, score = tried + 1, alpha * alike(values, node, other)
                    copy = free_copy(other, at) if score > best_score else -1
                    best, best_score = (copy, score) if copy >= 0 else (best, best_score)
                else:
                    up[place], down[place] = place + 1, place - 1
                place += step
        if best >= 0:
            found[at] = best
            room[best] -= 1
            of_sources[askers[at]] |= _bit(best)
            of_targets[best] |= _bit(askers[at])
