"""Moving nodes among blocks, one at a time. A sweep costs (links + nodes) × blocks."""

import numpy as np

from kinscore.data import LinkData
from kinscore.linalg.kernels import kernel
from kinscore.models.links.blocks.tally import Tally, block_links, block_pairs, link_rates

_GREEDY = np.empty(0)
_UNRECORDED = np.empty((0, 0), np.float32)
# A block whose log-probability is this far below the best one's is not worth an exponential.
_NEGLIGIBLE = -16.0

Parameters = tuple[np.ndarray, np.ndarray, np.ndarray]


class Sweeper:
    """A graph as the sweeps read it: by side, where a directed graph has its out-links and its in-links.

    A pair from block r to s adds  linked · bonus[r, s] − activity · activity · cost[r, s]  to the log-likelihood.
    That is Bernoulli's in the plain model, and Poisson's, with the degrees as activities, in the corrected one.
    There a node with no link says nothing of any block, and so is not among the ``members`` that sizes count.
    """

    def __init__(self, data: LinkData, degree_corrected: bool) -> None:
        self.data, self.degree_corrected, self.degrees = data, degree_corrected, data.degrees().astype(float)
        sides = [data.graph, data.graph.transposed][: len(self.degrees)]
        self._starts = np.array([side.starts.astype(np.int64) + at * data.links for at, side in enumerate(sides)])
        self._neighbours = np.concatenate([side.neighbours for side in sides])
        self.activity, self.members = np.ones_like(self.degrees), np.ones(len(data), bool)
        if degree_corrected and data.links:
            self.activity, self.members = self.degrees / self.degrees.mean(), self.degrees.sum(axis=0) > 0

    def sizes(self, blocks: np.ndarray) -> np.ndarray:
        return np.bincount(blocks, self.members)

    def tally(self, blocks: np.ndarray) -> Tally:
        sizes = self.sizes(blocks)
        return Tally(block_links(self.data, blocks, len(sizes)), sizes, self.data.directed, self.degree_corrected)

    def parameters(self, blocks: np.ndarray) -> Parameters:
        """Estimate the log-shares of the blocks, and the bonus and cost by side, neighbour's block and own block."""
        tally = self.tally(blocks)
        rates = link_rates(tally.links, block_pairs(blocks, len(tally), self.activity))
        rates = np.array([rates.T, rates][: len(self.degrees)], order="C")
        cost = rates if self.degree_corrected else -np.log1p(-rates)
        return np.log(tally.sizes), np.log(rates) + (0 if self.degree_corrected else cost), cost

    def sweep(
        self,
        blocks: np.ndarray,
        parameters: Parameters,
        random: np.random.Generator | None = None,
        record: np.ndarray = _UNRECORDED,
    ) -> np.ndarray:
        """Return the blocks after each node has drawn one given the rest, or without ``random`` has taken the best.

        A block's last member stays. The probabilities of each draw are added to ``record``.
        """
        blocks, cost, sizes = blocks.copy(), parameters[2], self.sizes(blocks)
        totals = np.array([np.bincount(blocks, each) for each in self.activity[::-1]])
        field = np.einsum("sn,sno->so", totals, cost)
        uniform = _GREEDY if random is None else random.random(len(blocks))
        graph = self._starts, self._neighbours, self.activity, self.members
        _sweep(*graph, *parameters, field, sizes, uniform, blocks, record, np.empty(len(sizes)))
        return blocks


@kernel(error_model="numpy", inline="always")
def _draw(scores: np.ndarray, best: float, uniform: float) -> tuple[int, float]:
    """Turn log-weights into weights in place. Return a draw, and their total."""
    total, chosen = 0.0, 0
    for block in range(len(scores)):
        scores[block] = np.exp(scores[block] - best) if scores[block] - best > _NEGLIGIBLE else 0.0
        total += scores[block]
    left = uniform * total - scores[0]
    while left >= 0 and chosen < len(scores) - 1:
        chosen += 1
        left -= scores[chosen]
    return chosen, total


@kernel(_nrt=False, error_model="numpy")
def _sweep(
    starts: np.ndarray,
    neighbours: np.ndarray,
    activity: np.ndarray,
    members: np.ndarray,
    log_shares: np.ndarray,
    bonus: np.ndarray,
    cost: np.ndarray,
    field: np.ndarray,
    sizes: np.ndarray,
    uniform: np.ndarray,
    blocks: np.ndarray,
    record: np.ndarray,
    scores: np.ndarray,
) -> None:
    count, sides = len(sizes), len(starts)
    for node in range(len(blocks)):
        own, chosen, total = np.int64(blocks[node]), 0, 1.0
        for block in range(count):
            scores[block] = log_shares[block] if block == own or sizes[own] > members[node] else -np.inf
        for side in range(sides):
            near, far = activity[side, node], activity[sides - 1 - side, node]
            for block in range(count):
                scores[block] -= near * (field[side, block] - far * cost[side, own, block])
            for link in range(starts[side, node], starts[side, node + 1]):
                other = blocks[neighbours[link]]
                for block in range(count):
                    scores[block] += bonus[side, other, block]
        best = scores[0]
        for block in range(count):
            if scores[block] > best:
                chosen, best = block, scores[block]
        if len(uniform):
            chosen, total = _draw(scores, best, uniform[node])
        for block in range(record.shape[1]):
            record[node, block] += scores[block] / total
        if chosen != own:
            blocks[node], sizes[own], sizes[chosen] = chosen, sizes[own] - members[node], sizes[chosen] + members[node]
            for side in range(sides):
                far = activity[sides - 1 - side, node]
                for block in range(count):
                    field[side, block] += far * (cost[side, chosen, block] - cost[side, own, block])
