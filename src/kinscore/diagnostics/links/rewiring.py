"""Random graphs in which every node keeps its degree."""

from collections.abc import Iterator

import numba
import numpy as np

from kinscore.data import LinkData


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
    for _ in range(count):
        for _ in range(sweeps):
            offers = random.integers(max(1, links * (2 - data.directed)), size=2 * links, dtype=np.int32)
            offers[links:] += links * data.directed
            _swap(starts, owners, partners, neighbours, offers, size)
        is_first = owners < neighbours
        yield data.with_links(owners[is_first], neighbours[is_first] % size)


@numba.njit(nogil=True, cache=True)
def _swap(
    starts: np.ndarray, owners: np.ndarray, partners: np.ndarray, neighbours: np.ndarray, offers: np.ndarray, size: int
) -> None:
    for own in range(len(offers)):
        other, is_free = offers[own], True
        for one, two in ((owners[own], neighbours[other]), (owners[other], neighbours[own])):
            is_fewer = starts[one + 1] - starts[one] < starts[two + 1] - starts[two]
            few, many = (one, two) if is_fewer else (two, one)
            is_free &= one % size != two % size
            for at in range(starts[few], starts[few + 1] if is_free else 0):
                is_free &= neighbours[at] != many
        if is_free:
            first, second = partners[own], partners[other]
            partners[own], partners[second], partners[other], partners[first] = second, own, first, other
            neighbours[own], neighbours[other] = neighbours[other], neighbours[own]
            neighbours[second], neighbours[first] = owners[own], owners[other]
