"""The subgraph bootstrap's first phase: breadth-first subgraphs from random seeds, and the size that suits a graph."""

import numpy as np
from scipy.sparse import block_array, csr_array

from kinscore.caching import cached_property
from kinscore.graph import Relation
from kinscore.graph.components import component_roots
from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import compact, read_only

# A prime above any degree: stepping by it visits all of a node's neighbours, in a scattered order.
STRIDE = 2_147_483_659
_SIZES = np.unique(np.round(2 ** np.arange(0, 9.1, 0.5)).astype(int))
_LEAST_SUBGRAPHS = 8
_TRIAL_NODES = 30_000
_MOST_TRIALS = 200


def with_entities(pairs: csr_array, members: csr_array) -> csr_array:
    """Return a relation's structure as one graph, whose last nodes are the shared entities."""
    return compact(block_array([[pairs, members], [members.T, None]])) if members.shape[1] else pairs


class Search:
    """Follows links in either direction, whatever their weight. Those who share an entity are one hop apart."""

    def __init__(self, graph: Relation) -> None:
        self._pairs, self._members = graph.undirected().structure()
        self._links, self._nodes = with_entities(self._pairs, self._members), graph.size
        self._arrays = [read_only(np.asarray(each, np.int32)) for each in (self._links.indptr, self._links.indices)]

    @cached_property
    def _reach(self) -> np.ndarray:
        """The number of nodes in each node's component."""
        component = component_roots(*self._arrays)[: self._nodes]
        return np.bincount(component)[component]

    def draw(self, size: int, total: int, random: np.random.Generator) -> csr_array:
        """Return subgraphs that hold ``total`` nodes between them, as a row of marks for each.

        A component with fewer than ``size`` nodes is a subgraph by itself. Seeds are drawn from it more often in
        proportion, or an isolated node would turn up ``size`` times too seldom.
        """
        sizes = np.minimum(self._reach, size)
        chances, seeds = np.cumsum(1 / sizes), np.empty(0, int)
        while sizes[seeds].sum() < total:
            picks = random.random(int(total * chances[-1] / self._nodes / 4) + 1) * chances[-1]
            seeds = np.append(seeds, np.searchsorted(chances, picks))
        ends = np.cumsum(sizes[seeds])
        starts = np.concatenate([[0], ends[ends < total], [total]])
        held = self._grow(seeds[: len(starts) - 1], starts, random)
        return csr_array((np.ones(total, bool), held, starts.astype(np.int32)), shape=(len(starts) - 1, self._nodes))

    def _grow(self, seeds: np.ndarray, starts: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return _grow(*self._arrays, self._nodes, seeds, starts, random.integers(2**31, size=starts[-1], dtype=np.int32))

    def best_size(self, random: np.random.Generator) -> int:
        """Return the size b that minimises c² + 2b/n, where c is the share of a node's links that its subgraph cuts.

        That stands for the relative squared error of a variance: cut links bias it, and few subgraphs make it noisy.
        It stops at a group's edge, and on a line or a lattice it grows at the block bootstrap's rates, ∛n and √n.
        """
        sizes, linked = _SIZES[: np.searchsorted(_SIZES, self._nodes / _LEAST_SUBGRAPHS, "right")], self._reach > 1
        if len(sizes) < 2 or not linked.any():
            return 1
        seeds = random.choice(np.flatnonzero(linked), min(_MOST_TRIALS, _TRIAL_NODES // sizes[-1]))
        lengths = np.minimum(self._reach[seeds], sizes[-1])
        starts = np.append(0, np.cumsum(lengths))
        cut = self._cut_shares(self._grow(seeds, starts, random), starts, sizes)
        return int(sizes[np.argmin(cut**2 + 2 * sizes / linked.sum())])

    def _cut_shares(self, nodes: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Return c for each size. A search that stops sooner holds the first of the same nodes."""
        lengths = np.diff(starts)
        subgraph = np.repeat(np.arange(len(lengths)), lengths)
        rank = np.arange(len(nodes)) - starts[subgraph] + 1
        ranks = csr_array((rank, (subgraph, nodes)), shape=(len(lengths), self._nodes))
        pairs, members = self._pairs[nodes].tocoo(), self._members[nodes].tocoo()
        fellows = np.diff(self._links.indptr[self._nodes :])[members.col] - 1
        whole = np.bincount(np.append(pairs.row, members.row), np.append(pairs.data, members.data * fellows))
        other = ranks[subgraph[pairs.row], pairs.col] if pairs.nnz else np.empty(0)
        end, weight, other = pairs.row[other > 0], pairs.data[other > 0], other[other > 0]
        part = np.unique(members.col.astype(np.int64) * len(lengths) + subgraph[members.row], return_inverse=True)[1]
        shares = []
        for size in sizes:
            together = np.bincount(part, rank[members.row] <= size)[part] - 1
            inside = np.bincount(
                np.append(end, members.row), np.append(weight * (other <= size), members.data * together), len(nodes)
            )
            shares.append(np.mean(np.bincount(subgraph, inside / whole * (rank <= size)) / np.minimum(lengths, size)))
        return 1 - np.array(shares)


@kernel
def _grow(
    starts: np.ndarray, neighbours: np.ndarray, nodes: int, seeds: np.ndarray, bounds: np.ndarray, turns: np.ndarray
) -> np.ndarray:
    held, seen_by = np.empty(len(turns), np.int32), np.zeros(len(starts) - 1, np.int32)
    for subgraph in range(len(seeds)):
        head, tail, end, mark = bounds[subgraph], bounds[subgraph] + 1, bounds[subgraph + 1], subgraph + 1
        held[head], seen_by[seeds[subgraph]] = seeds[subgraph], mark
        while head < tail < end:
            first, degree = starts[held[head]], starts[held[head] + 1] - starts[held[head]]
            for step in range(degree):
                other = neighbours[first + (turns[head] + step * STRIDE) % degree]
                if tail == end:
                    break
                if seen_by[other] == mark:
                    continue
                seen_by[other] = mark
                if other < nodes:
                    held[tail] = other
                    tail += 1
                    continue
                count, turn = starts[other + 1] - starts[other], turns[tail]
                for place in range(count):
                    member = neighbours[starts[other] + (turn + place * STRIDE) % count]
                    if seen_by[member] != mark:
                        held[tail], seen_by[member] = member, mark
                        tail += 1
                        if tail == end:
                            break
            head += 1
    return held
