"""Drawing a graph from a block model, without visiting its pairs."""

import numpy as np

from kinscore.data import LinkData
from kinscore.models.links.blocks.rates import BlockRates
from kinscore.models.links.blocks.reports import ReportErrors


def draw_graph(data: LinkData, rates: BlockRates, errors: ReportErrors, random: np.random.Generator) -> LinkData:
    """Draw each node's block, and then the pairs that are reported, each with exactly its chance.

    Nodes of one block and like activity form a group. Between two groups, Poisson draws hit each pair with a chance
    that bounds them all, and a pair that is hit is kept with its own chance over the bound.
    """
    passed = rates.memberships.cumsum(axis=1)[:, :-1] < random.random((len(data), 1))
    blocks, (sending, receiving) = passed.sum(axis=1), rates.activity[[0, -1]]

    def chance(src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        rate = sending[src] * receiving[dst] * rates.matrix[blocks[src], blocks[dst]]
        return errors.reported(rates.chance(rate), data.rounds)

    senders, receivers = _Groups(blocks, sending), _Groups(blocks, receiving)
    bound = chance(senders.busiest[:, None], receivers.busiest)
    hits = random.poisson(-np.log1p(-bound) * np.outer(senders.sizes, receivers.sizes) / (1 if data.directed else 2))
    cells = np.divmod(np.repeat(np.arange(hits.size, dtype=np.int32), hits.ravel()), len(receivers.sizes))
    src, dst = data.distinct(senders.draw(cells[0], random), receivers.draw(cells[1], random))
    is_kept = random.random(len(src)) * bound[senders.of[src], receivers.of[dst]] < chance(src, dst)
    return data.with_links(src[is_kept], dst[is_kept])


class _Groups:
    """The nodes that share a block, and whose activities are within a factor of two."""

    def __init__(self, blocks: np.ndarray, activity: np.ndarray) -> None:
        octaves = np.log2(activity / activity.min()).astype(int)
        _, self.of, self.sizes = np.unique(blocks * 64 + octaves, return_inverse=True, return_counts=True)
        self._order, self._ends = np.lexsort((activity, self.of)).astype(np.int32), np.cumsum(self.sizes)
        self.busiest = self._order[self._ends - 1]

    def draw(self, groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self._order[self._ends[groups] - 1 - random.integers(self.sizes[groups])]
