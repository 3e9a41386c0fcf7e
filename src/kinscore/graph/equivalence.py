"""Structural equivalence: the nodes that have the same neighbours, whether or not they are linked themselves."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from kinscore.errors import DataError
from kinscore.graph.edge_list import EdgeList
from kinscore.graph.orders import MAX_PAIRS
from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import compact
from kinscore.linalg.threads import over_rows

# A neighbour with more links than this is a hub, and puts up only this many of them as candidates.
HUB_LINKS = 1000


@dataclass(frozen=True, eq=False)
class Equivalents:
    """A row for each node, of its most similar others and their similarities. The best is first, and 0 is none."""

    nodes: np.ndarray
    similarities: np.ndarray

    @classmethod
    def of(cls, graph: EdgeList, count: int, similarity: str, hub_links: int = HUB_LINKS) -> "Equivalents":
        """Compare sets of neighbours, in which one that a node depends on differs from one that depends on it.

        With s shared of a and b neighbours, jaccard is s / (a + b − s) and cosine is s / √(ab). Weights play no part,
        and a tie goes to the lowest row. Only pairs that share a neighbour are visited. Of those that share nothing
        but hubs, each hub puts up its neighbours with the fewest links, which are the most similar for what they
        share. So every similarity is exact, and only a pair that shares several hubs and nothing else can be missed.
        """
        count = max(1, min(count, graph.size - 1))
        if count * graph.size > MAX_PAIRS:
            raise DataError(
                f"{count:,} equivalents for each of {graph.size:,} nodes are over the limit of {MAX_PAIRS:,} pairs. "
                "Make equivalent smaller."
            )
        sets = compact(hstack([graph.to_scipy(), graph.transposed.to_scipy()])) if graph.directed else graph.to_scipy()
        sizes, most = np.diff(sets.indptr), max(hub_links, count + 1)
        order = np.argsort(sizes, kind="stable").astype(np.int32)
        holders = compact(sets[order].T)
        hubs = compact(sets.multiply(np.diff(holders.indptr) > most))
        arrays = sets.indptr, sets.indices, holders.indptr, order[holders.indices], hubs.indptr, hubs.indices
        found = cls(np.zeros((graph.size, count), np.int32), np.zeros((graph.size, count)))

        def rank(start: int, stop: int) -> None:
            _rank(*arrays, most, similarity == "jaccard", start, stop, found.nodes, found.similarities)

        over_rows(rank, graph.size, sets.nnz)
        return found

    def linked(self, count: int) -> EdgeList:
        """Make each node depend on its first ``count``, with the similarity as the weight."""
        nodes, size = self.nodes[:, :count], len(self.nodes)
        starts = np.arange(size + 1) * nodes.shape[1]
        matrix = csr_array((self.similarities[:, :count].flatten(), nodes.flatten(), starts), (size, size))
        return EdgeList.from_matrix(matrix, True)


@kernel
def _rank(
    starts: np.ndarray,
    neighbours: np.ndarray,
    holder_starts: np.ndarray,
    holders: np.ndarray,
    hub_starts: np.ndarray,
    hubs: np.ndarray,
    most: int,
    is_jaccard: bool,
    start: int,
    stop: int,
    nodes: np.ndarray,
    values: np.ndarray,
) -> None:
    # One more than the neighbours other than hubs that a candidate shares, so that 0 marks a node that is none.
    shared, candidates = np.zeros(len(nodes), np.int32), np.empty(len(nodes), np.int32)
    held_by = np.zeros(len(holder_starts), np.int32)
    for node in range(start, stop):
        count, best, scores = 0, nodes[node], values[node]
        for each in neighbours[starts[node] : starts[node + 1]]:
            first, last = holder_starts[each], holder_starts[each + 1]
            held_by[each] = node + 1
            for other in holders[first : min(last, first + most)]:
                if not shared[other]:
                    candidates[count], shared[other], count = other, 1, count + 1
                shared[other] += last - first <= most
        for other in candidates[:count]:
            both, shared[other] = shared[other] - 1.0, 0
            for each in hubs[hub_starts[other] : hub_starts[other + 1]]:
                both += held_by[each] == node + 1
            own, theirs = float(starts[node + 1] - starts[node]), float(starts[other + 1] - starts[other])
            # The root comes last, so that equal ratios tie exactly.
            score = both / (own + theirs - both) if is_jaccard else np.sqrt(both * both / (own * theirs))
            if other != node:
                _insert(best, scores, other, score)


@kernel
def _insert(best: np.ndarray, scores: np.ndarray, node: int, score: float) -> None:
    at = len(best)
    while at and (score > scores[at - 1] or (score == scores[at - 1] and node < best[at - 1])):
        at -= 1
        if at + 1 < len(best):
            best[at + 1], scores[at + 1] = best[at], scores[at]
    if at < len(best):
        best[at], scores[at] = node, score
