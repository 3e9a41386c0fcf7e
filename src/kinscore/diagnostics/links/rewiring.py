"""Random graphs in which every node keeps its degree."""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from kinscore.data import LinkData
from kinscore.linalg.kernels import kernel


def rewired(data: LinkData, count: int, sweeps: int, random: np.random.Generator) -> Iterator[LinkData]:
    """Swap the ends of pairs of links, unless that makes a loop or a repeat. A sweep offers every end one swap.

    In a directed graph a node's incoming ends belong to a twin of it, so that both of its degrees are kept.
    """
    size, links = len(data), data.links
    ends = np.concatenate([data.src, data.dst + np.int32(size * data.directed)])
    order = np.argsort(ends, kind="stable")
    owners, places = ends[order], np.empty(2 * links, np.int32)
    places[order] = np.arange(2 * links)
    starts, partners = np.searchsorted(owners, np.arange(2 * size + 1)), np.roll(places, links)[order]
    neighbours = owners[partners]
    # Whether two hubs are linked is looked up in a matrix. Every other node has its last rank, and a short list.
    hubs = np.argsort(-np.diff(starts), kind="stable")[: isqrt(4 * links)]
    ranks, among_hubs = np.full(2 * size, len(hubs), np.int32), np.zeros((len(hubs) + 1,) * 2, bool)
    ranks[hubs] = np.arange(len(hubs))
    among_hubs[ranks[owners], ranks[neighbours]] = True
    for _ in range(count):
        for _ in range(sweeps):
            offers = random.integers(max(1, links * (2 - data.directed)), size=2 * links, dtype=np.int32)
            offers[links:] += links * data.directed
            _swap(starts, owners, partners, neighbours, ranks, among_hubs, offers)
        is_first = owners < neighbours
        yield data.with_links(owners[is_first], neighbours[is_first] % size)


@kernel(_nrt=False)
def _swap(
    starts: np.ndarray,
    owners: np.ndarray,
    partners: np.ndarray,
    neighbours: np.ndarray,
    ranks: np.ndarray,
    among_hubs: np.ndarray,
    offers: np.ndarray,
) -> None:
    size = len(ranks) // 2
    for offer in range(len(offers)):
        own, other, is_free = np.int32(offer), offers[offer], True
        for one, two in ((owners[own], neighbours[other]), (owners[other], neighbours[own])):
            is_free &= one % size != two % size
            if max(ranks[one], ranks[two]) < len(among_hubs) - 1:
                is_free &= not among_hubs[ranks[one], ranks[two]]
            elif is_free:
                is_fewer = starts[one + 1] - starts[one] < starts[two + 1] - starts[two]
                few, many = (one, two) if is_fewer else (two, one)
                for at in range(starts[few], starts[few + 1]):
                    is_free &= neighbours[at] != many
        if is_free:
            for end, new, node in ((own, partners[other], neighbours[other]), (other, partners[own], neighbours[own])):
                here, before, after = ranks[owners[end]], ranks[neighbours[end]], ranks[node]
                among_hubs[here, before] = among_hubs[before, here] = False
                among_hubs[here, after] = among_hubs[after, here] = True
                partners[end], partners[new], neighbours[end], neighbours[new] = new, end, node, owners[end]
