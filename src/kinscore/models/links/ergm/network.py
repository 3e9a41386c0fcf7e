"""A graph in which a link is found, drawn, added or removed in constant time, whatever the degrees of its ends."""

from typing import Any, NamedTuple

import numba
import numpy as np

from kinscore.linalg.prefetch import prefetch_row

# A part of the one kernel. Numba would compile it again for every mix of integer widths, so all are widened.
part = numba.njit(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")
wide: Any = np.int64

START, SIZE, ROOM, MARKS, MORE_MARKS = range(5)
SRC, DST, NEXT, PARTNERS, SRC_PLACE, DST_PLACE = range(6)
NODE, LINK = range(2)
LINKS, POOL_USED, REMOVED = range(3)
# The mark of a neighbour that has left costs only needless look-ups. Short lists are marked anew now and then.
_SHORT = 24


class Network(NamedTuple):
    """Node v's targets are list v, and its sources are list v + ``offset``, which is the same list if undirected.

    :param is_listed: without it, only the lists' sizes are kept.
    :param pool: the neighbours, each with its link.
    :param lists: each one's stretch of ``pool``, and a Bloom filter of two words, each marking a bit for a neighbour.
    :param links: without gaps: the ends, the next in its bucket, its shared partners and its places in two lists.
    :param buckets: the first link of each chain of a hash table.
    """

    size: int
    offset: int
    is_listed: bool
    lists: np.ndarray
    pool: np.ndarray
    links: np.ndarray
    buckets: np.ndarray
    counts: np.ndarray

    @classmethod
    def with_room(
        cls, size: int, directed: bool, is_listed: bool, src: np.ndarray, dst: np.ndarray, spare: int
    ) -> "Network":
        """Return an empty one that has room for these links, and for about ``spare`` more."""
        offset = size if directed else 0
        lists = np.zeros((size + offset, 5), np.int64)
        degrees = np.bincount(src, minlength=len(lists)) + np.bincount(dst + offset, minlength=len(lists))
        lists[:, ROOM] = degrees + (degrees // 2 + 2 if spare else 0)
        lists[:, START] = np.cumsum(lists[:, ROOM]) - lists[:, ROOM]
        lists[:, MARKS:] = 0 if is_listed else -1
        used = lists[:, ROOM].sum()
        pool = np.empty((used + 8 * (size + spare), 2), np.int32)
        buckets = np.full(4 << (len(src) + spare // 4).bit_length(), -1, np.int32)
        links = np.empty((len(src) + spare + 1, 6), np.int32)
        return cls(size, offset, is_listed, lists, pool, links, buckets, np.array([0, used, 0]))


@part
def is_full(net: Network) -> bool:
    return net.counts[LINKS] == len(net.links) or net.counts[POOL_USED] + 4 * net.size + 8 > len(net.pool)


@part
def _bucket(net: Network, src: int, dst: int) -> int:
    return ((src * 0x1E3779B97F4A7C15 + dst * 0x42B2AE3D27D4EB4F) >> 31) & (len(net.buckets) - 1)


@part
def _bits_of(node: int) -> tuple[int, int]:
    return node & 63, (node * 0x9E3779B1 >> 26) & 63


@part
def _mark(net: Network, own: int, other: int) -> None:
    first, second = _bits_of(other)
    net.lists[own, MARKS] |= 1 << first
    net.lists[own, MORE_MARKS] |= 1 << second


@part
def find(net: Network, own: int, other: int) -> int:
    """Return the link that puts a node in a list, or −1."""
    first, second = _bits_of(other)
    if not (net.lists[own, MARKS] >> first) & (net.lists[own, MORE_MARKS] >> second) & 1:
        return -1
    if not net.offset:
        src, dst = min(own, other), max(own, other)
    else:
        src, dst = (own, other) if own < net.size else (other, own - net.offset)
    link = wide(net.buckets[_bucket(net, src, dst)])
    while link >= 0 and (net.links[link, SRC] != src or net.links[link, DST] != dst):
        link = wide(net.links[link, NEXT])
    return link


@part
def prefetch_pair(net: Network, src: int, dst: int) -> None:
    prefetch_row(net.lists, src)
    prefetch_row(net.lists, dst + net.offset)
    prefetch_row(net.buckets[:, None], _bucket(net, src, dst) if net.offset or src < dst else _bucket(net, dst, src))


@part
def prefetch_neighbours(net: Network, src: int, dst: int) -> None:
    prefetch_row(net.pool, net.lists[src, START])
    prefetch_row(net.pool, net.lists[dst + net.offset, START])


@part
def add(net: Network, src: int, dst: int, partners: int) -> None:
    """Add a link, whose ``src`` is the lesser end if undirected."""
    link, bucket = net.counts[LINKS], _bucket(net, src, dst)
    net.links[link, SRC], net.links[link, DST], net.links[link, PARTNERS] = src, dst, partners
    net.links[link, NEXT], net.buckets[bucket] = net.buckets[bucket], link
    net.links[link, SRC_PLACE] = _join(net, src, dst)
    net.links[link, DST_PLACE] = _join(net, dst + net.offset, src)
    net.counts[LINKS] += 1


@part
def _copy(net: Network, place: int, to: int) -> None:
    net.pool[to, NODE], net.pool[to, LINK] = net.pool[place, NODE], net.pool[place, LINK]


@part
def _join(net: Network, own: int, other: int) -> int:
    start, size = net.lists[own, START], net.lists[own, SIZE]
    net.lists[own, SIZE] = size + 1
    if not net.is_listed:
        return size
    if size == net.lists[own, ROOM]:
        moved = net.counts[POOL_USED]
        for at in range(size):
            _copy(net, start + at, moved + at)
        start, net.lists[own, START], net.lists[own, ROOM] = moved, moved, 2 * size + 2
        net.counts[POOL_USED] += 2 * size + 2
    net.pool[start + size, NODE], net.pool[start + size, LINK] = other, net.counts[LINKS]
    _mark(net, own, other)
    return size


@part
def remove(net: Network, link: int) -> None:
    """Remove a link. The last one takes its number."""
    _leave(net, wide(net.links[link, SRC]), wide(net.links[link, SRC_PLACE]))
    _leave(net, net.links[link, DST] + net.offset, wide(net.links[link, DST_PLACE]))
    _redirect(net, link, wide(net.links[link, NEXT]))
    net.counts[LINKS] -= 1
    net.counts[REMOVED] += 1
    last = net.counts[LINKS]
    if link != last:
        _redirect(net, last, link)
        for field in range(6):
            net.links[link, field] = net.links[last, field]
        if net.is_listed:
            net.pool[net.lists[net.links[link, SRC], START] + net.links[link, SRC_PLACE], LINK] = link
            net.pool[net.lists[net.links[link, DST] + net.offset, START] + net.links[link, DST_PLACE], LINK] = link


@part
def _leave(net: Network, own: int, place: int) -> None:
    start, size = net.lists[own, START], net.lists[own, SIZE] - 1
    net.lists[own, SIZE] = size
    if not net.is_listed:
        return
    _copy(net, start + size, start + place)
    link = net.pool[start + place, LINK]
    net.links[link, SRC_PLACE + (net.links[link, SRC] != own)] = place
    if net.counts[REMOVED] & 255 < 64 and size <= _SHORT:
        net.lists[own, MARKS] = net.lists[own, MORE_MARKS] = 0
        for at in range(start, start + size):
            _mark(net, own, wide(net.pool[at, NODE]))


@part
def _redirect(net: Network, link: int, to: int) -> None:
    """Make whatever points at a link in its chain point at another."""
    bucket = _bucket(net, wide(net.links[link, SRC]), wide(net.links[link, DST]))
    before = net.buckets[bucket]
    if before == link:
        net.buckets[bucket] = to
        return
    while net.links[before, NEXT] != link:
        before = net.links[before, NEXT]
    net.links[before, NEXT] = to
