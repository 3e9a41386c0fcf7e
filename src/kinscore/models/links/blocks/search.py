"""The search for the partition with the most evidence: start with too many blocks, then refine and merge in turn."""

from dataclasses import dataclass, replace
from math import isqrt
from typing import NamedTuple

import numpy as np

from kinscore.linalg.threads import parallel_map
from kinscore.models.links.blocks.starts import by_communities, by_degree, by_direction, embedding
from kinscore.models.links.blocks.sweeps import Sweeper
from kinscore.models.links.blocks.tally import Tally
from kinscore.progress import counting
from kinscore.seeds import generator

_DRAWN_SWEEPS = 5
_GREEDY_SWEEPS = 3


class Partition(NamedTuple):
    blocks: np.ndarray
    tally: Tally
    evidence: float

    @property
    def is_supported(self) -> bool:
        """Whether every block earns its place."""
        return len(self.tally) == 1 or self.tally.best_merge()[2] < 0


@dataclass(frozen=True)
class Search:
    """:param is_charged: if not, partitions are compared by likelihood alone, which needs equal bounds."""

    graph: Sweeper
    fewest: int
    most: int
    is_charged: bool = True

    def best(self, seed: int) -> Partition:
        """Return the best partition found whose number of blocks is within the bounds."""
        graph, links = self.graph, self.graph.data.links
        whole = [self._partition(np.zeros(len(graph.data), np.uint8))] if self.fewest == 1 else []
        if self.most == 1 or (whole and not links):
            return whole[0]

        def descend(kind: str) -> Partition:
            random = generator(seed, f"blocks from {kind}")
            found = self._descend(self._numbered(self._start(kind, random)), random)
            step()
            return found

        # Where blocks send as they receive, they stand out more with the directions ignored.
        kinds = ["spectrum", "communities", *["undirected spectrum"] * graph.data.directed] if links else []
        kinds += [] if graph.degree_corrected and links else ["degrees"]
        with counting("Searches for blocks", len(kinds)) as step:
            return max(whole + parallel_map(descend, kinds), key=lambda each: each.evidence)

    def _partition(self, blocks: np.ndarray) -> Partition:
        tally = replace(self.graph.tally(blocks), is_charged=self.is_charged)
        return Partition(blocks, tally, tally.evidence())

    def _start(self, kind: str, random: np.random.Generator) -> np.ndarray:
        data = self.graph.data
        # A graph cannot show many more blocks than the root of its links, as each pair of blocks has to be paid for.
        count = max(self.fewest, min(self.most + max(4, self.most // 4), isqrt(data.links) + 1))
        if kind == "degrees":
            return by_degree(self.graph.degrees, min(count, 8))
        if kind == "communities":
            return by_communities(data, count)
        places = embedding(data.graph if kind == "spectrum" else data.undirected, count, random)
        return by_direction(places, count, random)

    def _numbered(self, blocks: np.ndarray) -> np.ndarray:
        """Drop the blocks that have no member, and halve the largest until there are enough."""
        graph = self.graph
        blocks = np.maximum(np.cumsum(graph.sizes(blocks) > 0) - 1, 0).astype(np.uint8)[blocks]
        for new in range(blocks.max() + 1, self.fewest):
            blocks[np.flatnonzero((blocks == graph.sizes(blocks).argmax()) & graph.members)[::2]] = new
        return blocks

    def _descend(self, blocks: np.ndarray, random: np.random.Generator) -> Partition:
        """Merge and refine until a merge no longer pays even after refining."""
        best = None
        while True:
            found = self._refined(blocks, random)
            if len(found.tally) <= self.most:
                if best is not None and found.evidence <= best.evidence:
                    return best
                best = found
            if len(found.tally) == self.fewest:
                return found
            blocks = _merges(found.tally, self.fewest, self.most)[found.blocks]

    def _refined(self, blocks: np.ndarray, random: np.random.Generator) -> Partition:
        """Run stochastic EM, which shakes off a poor start, and then settle. Keep the start if that was better."""
        graph, start = self.graph, self._partition(blocks)
        if len(start.tally) == 1:
            return start
        # Blocks that are too faint to pay for themselves are also slow to emerge.
        for _ in range(_DRAWN_SWEEPS * (1 if self.is_charged else 5)):
            blocks = graph.sweep(blocks, graph.parameters(blocks), random)
        for _ in range(_GREEDY_SWEEPS):
            blocks, before = graph.sweep(blocks, graph.parameters(blocks)), blocks
            if np.array_equal(blocks, before):
                break
        return max(start, self._partition(blocks), key=lambda each: each.evidence)


def _merges(tally: Tally, fewest: int, most: int) -> np.ndarray:
    """Return each block's group after at least one merge, on the way to the best of all greedy merges.

    It looks past merges that lose, because blocks that have fitted noise prop each other up. It stops at half as many
    blocks, so that refining can mend what the merges got wrong.
    """
    path, totals = [np.arange(len(tally), dtype=np.uint8)], [0.0]
    while len(tally) > fewest:
        kept, lost, gain = tally.best_merge()
        merged = np.insert(np.arange(len(tally) - 1, dtype=np.uint8), lost, kept)
        tally = tally.regrouped(merged)
        path.append(merged[path[-1]])
        totals.append(totals[-1] + gain)
    least = max(1, len(path[0]) - most)
    return path[min(least + int(np.argmax(totals[least:])), (len(path[0]) + 1) // 2)]
