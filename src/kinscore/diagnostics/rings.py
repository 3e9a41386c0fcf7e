"""The correlogram: Moran's I between nodes that are exactly so many hops apart.

Paths follow the links' direction, ignore their weights, and pass through nodes without a value. The pairs within a few
hops can outnumber the nodes by far, so they are listed from as many random nodes as a budget of steps allows.
"""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np
from scipy.sparse import csr_array

from kinscore.diagnostics.autocorrelation import Observed
from kinscore.diagnostics.inputs import checked
from kinscore.diagnostics.pairs import Autocorrelation
from kinscore.errors import DataError
from kinscore.graph import EdgeList, Relation
from kinscore.graph.relation import positions
from kinscore.linalg.threads import own_threads
from kinscore.seeds import generator

_LIBRARY_STEPS = 10_000_000
_LEAST_SOURCES = 30
_TOO_MANY = "undefined: each node has too many others this many hops away to list them"


def rings(
    graph: Relation, is_known: np.ndarray, hops: int, steps: int, seed: int
) -> Iterator[tuple[Observed | None, str | None]]:
    """Yield the pairs of known nodes at each distance from 2 to ``hops``, or None if they are too many, and a note."""
    links, members = (csr_array((each.data > 0, each.indices, each.indptr), each.shape) for each in graph.structure())
    degrees = graph.count_neighbours(np.ones(graph.size, bool)).astype(float)
    sources = generator(seed, "correlogram").permutation(np.flatnonzero(is_known & (degrees > 0)))
    everyone, known, place = len(sources), int(is_known.sum()), positions(np.flatnonzero(is_known), graph.size)
    ring = seen = csr_array((np.ones(everyone, bool), sources, np.arange(everyone + 1)), (everyone, graph.size))
    for hop in range(1, hops + 1):
        count = int(np.searchsorted(np.cumsum(ring @ degrees), steps, "right"))
        if count < min(everyone, _LEAST_SOURCES):
            yield from [(None, _TOO_MANY)] * (hops + 1 - max(hop, 2))
            return
        ring, seen = ring[:count], seen[:count]
        ring = (ring @ links + ring @ members @ members.T) > seen
        seen = seen + ring
        if hop > 1:
            src, dst = np.repeat(place[sources[:count]], np.diff(ring.indptr)), place[ring.indices]
            pairs = EdgeList.from_pairs(known, src[dst >= 0], dst[dst >= 0], directed=True)
            note = f"from {count:,} random nodes of {everyone:,}" if count < everyone else None
            yield Observed(pairs, np.ones(known, bool)), note


def at_distance(
    ring: Observed | None, note: str | None, values: np.ndarray, permutations: int, seed: int, units: np.ndarray | None
) -> Autocorrelation:
    if ring is None:
        return Autocorrelation(note=note)
    if not ring.graph.links:
        return Autocorrelation(note="undefined: no two nodes with a value are this many hops apart")
    found = ring.measure(values, permutations, seed, units)[0]
    return replace(found, note=found.note or note)


@own_threads()
def correlogram(
    graph: object, values: object, hops: int = 4, permutations: int = 999, seed: int = 0
) -> dict[int, Autocorrelation]:
    """Return Moran's I at each distance from 1 to ``hops``. Beyond the first, a node's pairs weigh the same."""
    relation, numbers = checked(graph, values, permutations)
    if not isinstance(hops, Integral) or hops < 1:
        raise DataError(f"hops: expected a whole number from 1, not {hops!r}.")
    is_known = ~np.isnan(numbers)
    known = numbers[is_known, None]
    found = {1: Observed(relation, is_known).measure(known, permutations, seed)[0]}
    for hop, ring in enumerate(rings(relation, is_known, hops, _LIBRARY_STEPS, seed), 2):
        found[hop] = at_distance(*ring, known, permutations, seed, None)
    return found
