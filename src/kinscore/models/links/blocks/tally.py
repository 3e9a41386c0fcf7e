"""What a partition says of a graph, in counts by block, and the evidence for it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaln, gammaln

from kinscore.data import LinkData


def block_links(data: LinkData, blocks: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Count the links from each block to each. An undirected link counts in both directions."""
    cells = blocks[data.src].astype(np.int16) * count + blocks[data.dst]
    links = np.bincount(cells, weights, count * count).reshape(count, count).astype(float)
    return links if data.directed else links + links.T


def block_pairs(blocks: np.ndarray, count: int, activity: np.ndarray) -> np.ndarray:
    """Sum, over the ordered pairs from each block to each, the activity of the sender times that of the receiver."""
    sent, received, loops = (
        np.bincount(blocks, each, count) for each in (*activity[[0, -1]], activity[0] * activity[-1])
    )
    return np.maximum(np.outer(sent, received) - np.diag(loops), 0)


def link_rates(links: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return links over pairs, with up to half a link added, so that no rate is zero and no share is one."""
    expected = max(links.sum(), 0.5) / max(pairs.sum(), 1) * (pairs + 1)
    return (links + expected / (1 + 2 * expected)) / (pairs + 1)


@dataclass(frozen=True, eq=False)
class Tally:
    """The links among some blocks, as ``block_links`` counts them, and the blocks' sizes, none of which is zero.

    :param is_charged: whether the evidence pays for saying which node is in which block.
    """

    links: np.ndarray
    sizes: np.ndarray
    directed: bool
    degree_corrected: bool
    is_charged: bool = True

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def pairs(self) -> np.ndarray:
        return np.outer(self.sizes, self.sizes) - np.diag(self.sizes)

    def log_likelihood(self) -> float:
        """Return log P(graph | partition), which has no free parameter.

        Plain: each pair of blocks has its own chance of a link, integrated over Jeffreys' prior. Degree-corrected:
        given the degrees and the counts of links among blocks, every matching of the links' ends is as likely as any
        other. The factor Π degree! is left out, as no partition changes it.
        """
        links, pairs = self.links, self.pairs
        between = self._between(links, pairs)
        own = self._own(links.diagonal(), pairs.diagonal(), links.sum(axis=1), links.sum(axis=0))
        return float((between.sum() - between.trace()) / (1 if self.directed else 2) + own.sum())

    def evidence(self) -> float:
        """Return log P(graph, partition). Its negative is the length of a code for both, so noise earns nothing."""
        return self.log_likelihood() + float(self._orders(self.sizes).sum()) + self._log_prior(len(self))

    def best_merge(self) -> tuple[int, int, float]:
        """Return the two blocks whose union adds most to the evidence, the lower first, and what it adds."""
        links, pairs, (a, b) = self.links, self.pairs, np.triu_indices(len(self), 1)
        apart, gains, each = self._between(links, pairs), np.zeros(len(a)), np.arange(len(a))
        for own, before in [(links, apart), (links.T, apart.T)][: 1 + self.directed]:
            change = self._between(own[a] + own[b], pairs[a] + pairs[b]) - before[a] - before[b]
            gains += change.sum(axis=1) - change[each, a] - change[each, b] - before[a, b]
        parts = [links.diagonal(), pairs.diagonal(), links.sum(axis=1), links.sum(axis=0)]
        across = [links[a, b] + links[b, a], 2 * pairs[a, b], 0, 0]
        alone = self._own(*parts) + self._orders(self.sizes)
        gains += self._own(*(part[a] + part[b] + more for part, more in zip(parts, across, strict=True)))
        gains += self._orders(self.sizes[a] + self.sizes[b]) - alone[a] - alone[b]
        best = gains.argmax()
        return a[best], b[best], gains[best] + self._log_prior(len(self) - 1) - self._log_prior(len(self))

    def regrouped(self, groups: np.ndarray) -> "Tally":
        members = np.eye(groups.max() + 1)[groups]
        return replace(self, links=members.T @ self.links @ members, sizes=self.sizes @ members)

    def _orders(self, sizes: np.ndarray) -> np.ndarray:
        return gammaln(sizes + 1) * self.is_charged

    def _between(self, links: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        if self.degree_corrected:
            return gammaln(links + 1)
        return betaln(links + 0.5, pairs - links + 0.5) - np.log(np.pi)

    def _own(self, links: np.ndarray, pairs: np.ndarray, sent: np.ndarray, received: np.ndarray) -> np.ndarray:
        inside = self._between(links, pairs) if self.directed else self._between(links / 2, pairs / 2)
        if not self.degree_corrected:
            return inside
        return inside - gammaln(sent + 1) + (-gammaln(received + 1) if self.directed else links / 2 * np.log(2))

    def _log_prior(self, count: int) -> float:
        """Uniform over the sizes, over the partitions that have them, and over the counts that the degrees leave free.

        Each further block is e times less likely. The factor Π size! is in ``_orders``.
        """
        nodes, links = self.sizes.sum(), self.links.sum() / (1 if self.directed else 2)
        free = ((count - 1) ** 2 if self.directed else count * (count - 1) // 2) * self.degree_corrected
        choices = log_choose(nodes - 1, count - 1) + log_choose(links + free, free)
        return float(gammaln(count + 1) - gammaln(nodes + 1) - choices - count)


def log_choose(total: float, chosen: float | np.ndarray) -> np.ndarray:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
