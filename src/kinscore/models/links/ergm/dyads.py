"""The dyads that a pseudo-likelihood sums over: all of them, or a weighted sample.

A uniform sample of a large graph holds hardly an unlinked pair that has a shared partner, a hub or a rare covariate,
and those decide the estimates. So they are also drawn on purpose. The number of draws is Poisson, which makes dyads
enter independently, each with the known chance 1 − exp(−its expected draws).
"""

from dataclasses import dataclass, replace

import numpy as np

from kinscore.data import LinkData
from kinscore.models.links.ergm.chain import Graph
from kinscore.models.links.guides import WeightedRows, repeated
from kinscore.models.links.neighbours import shared_neighbours

# The rows of change statistics that are worked on at a time, and the most numbers that are kept between passes.
_STRIP = 1 << 14
_KEPT = 1 << 27


@dataclass(frozen=True, eq=False)
class Strip:
    """Dyads with one side, or two if directed. ``linked`` is sides × dyads, and each weight is 1 / its chance."""

    src: np.ndarray
    dst: np.ndarray
    weights: np.ndarray
    linked: np.ndarray
    kept: np.ndarray | None = None

    def changes(self, graph: Graph) -> np.ndarray:
        """Return the change statistics, as sides × dyads × statistics."""
        if self.kept is not None:
            return self.kept
        ends = [(self.src, self.dst), (self.dst, self.src)][: len(self.linked)]
        return np.stack([graph.changes(*each) for each in ends])


def draw_dyads(graph: Graph, data: LinkData, count: int, random: np.random.Generator) -> list[Strip]:
    """Return up to about ``count`` linked dyads and as many unlinked ones. A small graph gives all it has."""
    either = replace(data, directed=False).with_links(data.src, data.dst) if data.directed else data
    if either.pairs <= 2 * count:
        src, dst = np.triu_indices(len(data), 1)
        weights = np.ones(len(src))
    else:
        share = min(1, count / max(1, either.links))
        is_kept, unlinked = random.random(either.links) < share, _unlinked(graph, either, count, random)
        links = either.src[is_kept], either.dst[is_kept], np.full(is_kept.sum(), 1 / share)
        src, dst, weights = map(np.concatenate, zip(links, unlinked, strict=True))
    sides = np.array([data.find(*ends) >= 0 for ends in [(src, dst), (dst, src)][: 1 + data.directed]])
    strips = []
    for start in range(0, len(src), _STRIP):
        rows = slice(start, start + _STRIP)
        strip = Strip(src[rows], dst[rows], weights[rows], sides[:, rows])
        has_room = start * len(sides) * len(graph.statistics) < _KEPT
        strips.append(replace(strip, kept=strip.changes(graph)) if has_room else strip)
    return strips


def _unlinked(graph: Graph, data: LinkData, count: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Draw from an undirected graph uniformly, at a link's end, along two links, and by each rare covariate."""
    size, degrees, statistics = len(data), data.undirected.degrees, graph.statistics
    guides, has_paths = [guide for guide in statistics.guides if guide.is_rare], statistics.formula.depth > 0
    mean, activity = count / (2 + has_paths + len(guides)), degrees + degrees.mean() + 1
    src = repeated(activity, 2 * mean, random)
    drawn = [np.column_stack([src, random.integers(size, size=len(src))])]
    drawn += [guide.draw(mean, random) for guide in guides]
    if has_paths and data.links:
        middles, neighbour = repeated(degrees, mean, random), WeightedRows(data.undirected.to_scipy())
        drawn.append(np.column_stack([neighbour(middles, random), neighbour(middles, random)]))
    src, dst = data.distinct(*np.concatenate(drawn).T)
    is_unlinked = data.find(src, dst) < 0
    src, dst = src[is_unlinked], dst[is_unlinked]
    rate = 2 * (activity[src] + activity[dst]) / (activity.sum() * size)
    if has_paths and data.links:
        rate += shared_neighbours(data, src, dst)[:, 2] / data.links
    if guides:
        density = np.zeros(len(statistics))
        density[[guide.statistic for guide in guides]] = [1 / guide.total for guide in guides]
        forth = graph.log_odds(density, src, dst)
        rate += forth + (graph.log_odds(density, dst, src) if graph.directed else forth)
    return src, dst, -1 / np.expm1(-mean * rate)
