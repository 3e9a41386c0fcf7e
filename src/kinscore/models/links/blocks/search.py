"""The search for the partition with the most evidence: start with too many blocks, then refine and merge in turn."""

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

    @classmethod
    def of(cls, graph: Sweeper, blocks: np.ndarray) -> "Partition":
        tally = graph.tally(blocks)
        return cls(blocks, tally, tally.evidence())


def search(graph: Sweeper, fewest: int, most: int, seed: int) -> Partition:
    """Return the best partition found whose number of blocks is within the bounds."""
    data, whole = graph.data, Partition.of(graph, np.zeros(len(graph.data), np.uint8))
    if most == 1 or (fewest == 1 and not data.links):
        return whole
    # A graph cannot show many more blocks than the root of its links, as each pair of blocks has to be paid for.
    count = max(fewest, min(most + max(4, most // 4), isqrt(data.links) + 1))

    def descend(start: int) -> Partition:
        random = generator(seed, "block search", start)
        found = _descend(graph, _numbered(graph, _start(graph, start, count, random), fewest), fewest, most, random)
        step()
        return found

    starts = range(0 if data.links else 2, 2 if graph.degree_corrected and data.links else 3)
    with counting("Searches for blocks", len(starts)) as step:
        return max([whole] * (fewest == 1) + parallel_map(descend, starts), key=lambda each: each.evidence)


def _start(graph: Sweeper, kind: int, count: int, random: np.random.Generator) -> np.ndarray:
    if kind == 0:
        return by_direction(embedding(graph.data, graph.degrees, count, random), count, random)
    return by_communities(graph.data, count) if kind == 1 else by_degree(graph.degrees, min(count, 8))


def _numbered(graph: Sweeper, blocks: np.ndarray, fewest: int) -> np.ndarray:
    """Drop the blocks that have no member, and halve the largest until there are enough."""
    blocks = np.maximum(np.cumsum(graph.sizes(blocks) > 0) - 1, 0).astype(np.uint8)[blocks]
    for new in range(blocks.max() + 1, fewest):
        blocks[np.flatnonzero((blocks == graph.sizes(blocks).argmax()) & graph.members)[::2]] = new
    return blocks


def _descend(graph: Sweeper, blocks: np.ndarray, fewest: int, most: int, random: np.random.Generator) -> Partition:
    """Merge and refine until a merge no longer pays even after refining."""
    best = None
    while True:
        found = _refined(graph, blocks, random)
        if len(found.tally) <= most:
            if best is not None and found.evidence <= best.evidence:
                return best
            best = found
        if len(found.tally) == fewest:
            return found
        blocks = _merges(found.tally, fewest, most)[found.blocks]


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


def _refined(graph: Sweeper, blocks: np.ndarray, random: np.random.Generator) -> Partition:
    """Run stochastic EM, which shakes off a poor start, and then settle. Keep the start if that was better."""
    start = Partition.of(graph, blocks)
    if len(start.tally) == 1:
        return start
    for _ in range(_DRAWN_SWEEPS):
        blocks = graph.sweep(blocks, graph.parameters(blocks), random)
    for _ in range(_GREEDY_SWEEPS):
        blocks, before = graph.sweep(blocks, graph.parameters(blocks)), blocks
        if np.array_equal(blocks, before):
            break
    return max(start, Partition.of(graph, blocks), key=lambda each: each.evidence)
