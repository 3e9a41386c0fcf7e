"""The rows around each core that are loaded with it, as evidence.

A set of rows is a column of a sparse matrix, so one pass over the links serves all the cores.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array, csr_array, vstack

from kinscore.errors import DataError
from kinscore.sharding.strips import Strips

# Walks from the core lose weight at each step, and a row that gets less than the least is not worth loading.
_STEPS, _DISCOUNT, _LEAST = 6, 0.8, 0.01
# They may fill a halo up to this multiple of its core, and up to this share of the other rows.
_OF_CORE, _OF_REST = 1.5, 0.4
# The walks end once the halos grow by no more than this factor.
_SETTLED = 1.01
MAX_COPIES = 10

Sets = Sequence[np.ndarray]


def within_hops(graph: Strips, nodes: int, cores: Sets, hops: int, checked: int) -> list[np.ndarray]:
    """Return each core with all the rows that are up to some links away. Sharing an entity is one link.

    :param checked: how many of the first cores are shards, whose halos are refused if they are too large.
    """
    reached, sizes = as_matrix(cores, len(graph)), np.array([len(each) for each in cores[:checked]])
    for _ in range(hops):
        reached = _step(graph, reached, reached, nodes, sizes)
        if len(graph) > nodes:
            entities = vstack([csr_array((nodes, len(cores)), dtype=bool), reached[nodes:]], format="csr")
            reached = _step(graph, reached, entities, nodes, sizes)
    return as_sets(reached[:nodes])


def with_influential(graph: Strips, nodes: int, cores: Sets, pieces: Sets) -> list[np.ndarray]:
    """Add to each piece, where it has room, the rows that most weight of short random walks from its core reaches.

    That goes several links deep along a border on a map, and stops at a hub, which shares its weight out thinly.
    """
    rooms = [int(min(_OF_CORE * len(core), _OF_REST * (nodes - len(core)))) for core in cores]
    starts = [
        core if len(piece) < len(core) + room else core[:0]
        for core, piece, room in zip(cores, pieces, rooms, strict=True)
    ]
    inside = as_matrix(starts, len(graph)).astype(np.float32)
    outside = csr_array(inside.shape, dtype=np.float32)
    shares = np.divide(_DISCOUNT, graph.degrees, out=np.zeros(len(graph), np.float32), where=graph.degrees > 0)
    for _ in range(_STEPS):
        sent, parts = inside + outside, []
        sent.data *= np.repeat(shares, np.diff(sent.indptr))
        for start, strip in graph:
            got = strip @ sent
            got = got - got.multiply(inside[start : start + strip.shape[0]])
            parts.append(got.multiply(got >= _LEAST))
        before, outside = outside.nnz, _strongest(vstack(parts, format="csr").tocsc(), rooms)
        if outside.nnz <= _SETTLED * before:
            break
    return as_sets((outside > 0)[:nodes] + as_matrix(pieces, nodes))


def _step(graph: Strips, reached: csr_array, sources: csr_array, nodes: int, cores: np.ndarray) -> csr_array:
    parts, sizes = [], np.zeros(reached.shape[1], np.int64)
    for start, strip in graph:
        part = strip.astype(bool) @ sources + reached[start : start + strip.shape[0]]
        sizes += np.bincount(part[: max(nodes - start, 0)].indices, minlength=len(sizes))
        # Past the limit the rest is only counted, for the message.
        if sizes[: len(cores)].sum() <= MAX_COPIES * nodes:
            parts.append(part)
    _check(sizes[: len(cores)] - cores, cores, nodes)
    return csr_array(vstack(parts, format="csr"))


def _check(halos: np.ndarray, cores: np.ndarray, nodes: int) -> None:
    shares, copies = halos / np.maximum(nodes - cores, 1), (halos + cores).sum() / nodes
    worst = shares.argmax()
    if shares[worst] > 0.5:
        found = (
            f"the halo is most of the graph. One of the {len(cores):,} shards has {cores[worst]:,} nodes, and needs "
            f"{halos[worst]:,} of the other {nodes - cores[worst]:,} ({shares[worst]:.0%}) as evidence"
        )
    elif copies > MAX_COPIES:
        found = f"with their halos the shards hold each node {copies:.1f} times, over the limit of {MAX_COPIES}"
    else:
        return
    raise DataError(
        f"shards: {found}. Filter out hubs and weak links, ignore the commonest shared values, or lower shards.halo "
        "if it is set. If the graph has no communities to cut between, remove shards and use a larger worker."
    )


def _strongest(weights: csc_array, most: Sequence[int]) -> csr_array:
    for (start, stop), count in zip(pairwise(weights.indptr), most, strict=True):
        if len(own := weights.data[start:stop]) > count:
            own[own <= np.partition(own, -count - 1)[-count - 1]] = 0
    weights.eliminate_zeros()
    return weights.tocsr()


def as_matrix(sets: Sets, height: int) -> csr_array:
    rows, starts = np.concatenate(sets), np.cumsum([0, *map(len, sets)])
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    return csc_array((np.ones(len(rows), bool), rows, starts), shape=(height, len(sets))).tocsr()


def as_sets(marks: csr_array) -> list[np.ndarray]:
    columns = marks.tocsc()
    return list(np.split(columns.indices.astype(np.int32, copy=False), columns.indptr[1:-1]))
