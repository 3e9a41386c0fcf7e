"""Permutations of a large graph's values, made as rotations of a shuffled deck.

The nodes are seated at random round a table, and the shuffled values are passed round it one seat at a time. Every
step is a uniformly random permutation, and two steps share no more linked pairs than two independent ones would. A
node's values over all steps lie side by side in memory, so one pass over the links serves a thousand permutations.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinscore.graph import EdgeList, Relation
from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import compact, read_only
from kinscore.linalg.threads import over_rows

# Steps summed at a time, so that their sums stay in the first-level cache.
_STEPS = 1024
# Rows summed in single precision before that sum is added to one in double.
_ROWS = 64
_LISTED_LINKS, _LISTED_LINKS_PER_NODE = 500_000, 10


class Deal(NamedTuple):
    """At step s node i holds ``deck[seats[i] + s]``. Its true value is ``deck[homes[i]]``."""

    seats: np.ndarray
    homes: np.ndarray
    deck: np.ndarray
    steps: int


def deals(values: np.ndarray, permutations: int, random: np.random.Generator) -> Iterator[Deal]:
    size = len(values)
    for done in range(0, permutations, size):
        seats, homes, deck = random.permutation(size), random.permutation(size), np.empty(size, np.float32)
        deck[homes], steps = values, min(size, permutations - done)
        yield Deal(seats.astype(np.int32), homes.astype(np.int32), np.concatenate([deck, deck[:steps]]), steps)


def listed(graph: Relation) -> EdgeList | None:
    """Return the relation as a list of links, unless shared entities would make that list outgrow the nodes."""
    if isinstance(graph, EdgeList):
        return graph
    if graph.structure()[1].nnz and graph.links > max(_LISTED_LINKS, _LISTED_LINKS_PER_NODE * graph.size):
        return None
    matrix = compact(graph.to_scipy())
    return EdgeList(matrix.indptr, matrix.indices, matrix.data, graph.directed)


def pair_sums(graph: EdgeList, left: np.ndarray, deal: Deal) -> np.ndarray:
    """Return Σ left[i] · A_ij · v_i · v_j at each step."""
    arrays = [read_only(each) for each in (graph.starts, graph.neighbours, graph.weights, left, deal.seats, deal.deck)]
    work = graph.links * deal.steps // 64
    return np.sum(over_rows(lambda start, stop: _pair_sums(*arrays, deal.steps, start, stop), graph.size, work), axis=0)


def tail_counts(graph: EdgeList, rows: np.ndarray, deal: Deal, squared: bool) -> np.ndarray:
    """Count the steps at which Σ_j A_ij v_j, or Σ_j A_ij (v_j − y_i)², is at least and at most what a row observed.

    Each row keeps its own value y_i: a neighbour that is dealt it gets what the row was dealt instead.
    """
    arrays = [read_only(each) for each in (graph.starts, graph.neighbours, graph.weights, *deal[:3])]

    def count(start: int, stop: int) -> np.ndarray:
        return _tail_counts(*arrays, deal.steps, rows[start:stop], squared)

    return np.hstack(over_rows(count, len(rows), len(rows) * deal.steps // 16))


@kernel(fastmath={"contract"})
def _pair_sums(
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    left: np.ndarray,
    seats: np.ndarray,
    deck: np.ndarray,
    steps: int,
    start: int,
    stop: int,
) -> np.ndarray:
    totals, recent, sums = np.zeros(steps), np.zeros(_STEPS, np.float32), np.zeros(_STEPS, np.float32)
    for first in range(0, steps, _STEPS):
        width = np.uint64(min(_STEPS, steps - first))
        for row in range(start, stop):
            _add_lags(sums, width, first, starts[row], starts[row + 1], neighbours, weights, left[row], seats, deck)
            seat = np.uint64(seats[row] + first)
            for step in range(width):
                recent[step] += sums[step] * deck[seat + step]
                sums[step] = 0
            if row % _ROWS == 0 or row == stop - 1:
                for step in range(width):
                    totals[np.uint64(first) + step] += recent[step]
                    recent[step] = 0
    return totals


@kernel(inline="always")
def _add_lags(
    sums: np.ndarray,
    width: np.uint64,
    first: int,
    link: int,
    end: int,
    neighbours: np.ndarray,
    weights: np.ndarray,
    scale: float,
    seats: np.ndarray,
    deck: np.ndarray,
) -> None:
    """Add a row's weighted sum of neighbours at each step, three links at a time to spare stores."""
    for at in range(link, end, 3):
        second, third = min(at + 1, end - 1), min(at + 2, end - 1)
        u, a = np.float32(scale * weights[at]), np.uint64(seats[neighbours[at]] + first)
        v, b = np.float32(scale * weights[second] * (second - at)), np.uint64(seats[neighbours[second]] + first)
        w, c = np.float32(scale * weights[third] * (third - second)), np.uint64(seats[neighbours[third]] + first)
        for step in range(width):
            sums[step] += u * deck[a + step] + v * deck[b + step] + w * deck[c + step]


@kernel(fastmath={"contract"})
def _tail_counts(
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    seats: np.ndarray,
    homes: np.ndarray,
    deck: np.ndarray,
    steps: int,
    rows: np.ndarray,
    squared: bool,
) -> np.ndarray:
    counts, sums = np.zeros((2, len(rows)), np.int64), np.zeros(_STEPS, np.float32)
    for at in range(len(rows)):
        row = rows[at]
        own = deck[homes[row]]
        for first in range(0, steps, _STEPS):
            width, observed, slack = np.uint64(min(_STEPS, steps - first)), 0.0, 0.0
            if not squared:
                _add_lags(sums, width, first, starts[row], starts[row + 1], neighbours, weights, 1.0, seats, deck)
            for link in range(starts[row], starts[row + 1]):
                weight, seat = weights[link], seats[neighbours[link]] + first
                for step in range(width if squared else np.uint64(0)):
                    gap = deck[np.uint64(seat) + step] - own
                    sums[step] += weight * gap * gap
                clash = homes[row] - seat
                clash += len(seats) * ((clash < 0) + (clash < -len(seats)))
                if clash < np.int64(width):
                    gap = deck[seats[row] + first + clash] - own
                    sums[clash] += weight * (gap * gap if squared else gap)
                value = np.float64(deck[homes[neighbours[link]]])
                term = weight * ((value - own) ** 2 if squared else value)
                # Sums are in single precision, so a near tie is a tie.
                observed, slack = observed + term, slack + weight * 1e-6 * abs(own) * (not squared) + 1e-5 * abs(term)
            low, high = np.float32(observed - slack), np.float32(observed + slack)
            # Counters as narrow as the sums keep the loop in full vectors.
            above = below = np.int32(0)
            for step in range(width):
                above = np.int32(above + np.int32(sums[step] >= low))
                below = np.int32(below + np.int32(sums[step] <= high))
                sums[step] = 0
            counts[0, at] += above
            counts[1, at] += below
    return counts
