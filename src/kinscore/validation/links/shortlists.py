"""The pairs that are tried for each node's likeliest new links."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kinscore.caching import cached_property
from kinscore.data import LinkData
from kinscore.models.links import LinkFit
from kinscore.models.links.neighbours import two_hops

# Up to so many nodes, all pairs are tried.
ALL_PAIRS = 1000
# Pairs that are held at a time.
STRIP = 1 << 20
# The nodes two hops away through which a third is taken. In a bipartite graph, no link is any nearer.
_VIA = 20


@dataclass(frozen=True, eq=False)
class Strip:
    """Some nodes, with a row of distinct unlinked targets for each, in which −1 is a gap."""

    rows: np.ndarray
    targets: np.ndarray

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        is_pair = self.targets >= 0
        return np.repeat(self.rows, is_pair.sum(axis=1)), self.targets[is_pair]

    def arranged(self, scores: np.ndarray) -> np.ndarray:
        """Lay the pairs' scores out as the targets are, with NaN in the gaps."""
        out = np.full(self.targets.shape, np.nan)
        out[self.targets >= 0] = scores
        return out


@dataclass(frozen=True, eq=False)
class Shortlists:
    """For lists of ``count``: the best nodes two and three hops away, the fit's own suggestions, and the hubs."""

    data: LinkData
    fit: LinkFit
    count: int

    @cached_property
    def _hubs(self) -> np.ndarray:
        return np.argsort(-self.data.degrees()[-1], kind="stable").astype(np.int32)

    @property
    def _widths(self) -> tuple[int, int, int, int]:
        return 2 * self.count + 20, _VIA + 2 * self.count + 20, self.count + 20, self.count + 10

    @property
    def _tries_all(self) -> bool:
        return len(self.data) <= max(ALL_PAIRS, sum(self._widths))

    def strips(self, rows: np.ndarray) -> list[np.ndarray]:
        step = max(1, STRIP // (len(self.data) if self._tries_all else sum(self._widths)))
        return [np.asarray(rows[start : start + step], np.int32) for start in range(0, len(rows), step)]

    def of(self, rows: np.ndarray) -> Strip:
        targets = np.sort(np.hstack(list(self._sources(rows))).astype(np.int32), axis=1)
        targets[:, 1:][targets[:, 1:] == targets[:, :-1]] = -1
        targets[targets == rows[:, None]] = -1
        src, dst = Strip(rows, targets).pairs
        targets[targets >= 0] = np.where(self.data.find(src, dst) < 0, dst, -1)
        for at in () if self._tries_all else np.flatnonzero((targets >= 0).sum(axis=1) < self.count):
            self._top_up(rows[at], targets[at])
        return Strip(rows, targets)

    def _sources(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        near, further, suggested, hubs = self._widths
        yield np.tile(self._hubs[: None if self._tries_all else hubs], (len(rows), 1))
        if not self._tries_all:
            yield (nearest := two_hops(self.data, rows, near))
            yield two_hops(self.data, rows, further, nearest[:, :_VIA])
            yield self.fit.suggestions(self.data, rows, suggested)

    def _top_up(self, node: int, targets: np.ndarray) -> None:
        """Go further down the hubs for a node that is linked to most of the first."""
        graph = self.data.graph
        taken = np.concatenate([[node], graph.neighbours[graph.starts[node] : graph.starts[node + 1]], targets])
        more = np.setdiff1d(self._hubs[: len(taken) + self.count], taken)[: self.count]
        targets[np.flatnonzero(targets < 0)[: len(more)]] = more
