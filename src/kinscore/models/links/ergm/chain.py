"""A graph as the kernel holds it: fixed, to measure pairs in, or moving as a Markov chain."""

import numpy as np

from kinscore.data import LinkData
from kinscore.linalg.threads import over_rows
from kinscore.models.links.ergm.changes import MUTUAL
from kinscore.models.links.ergm.kernel import Moves, walk
from kinscore.models.links.ergm.network import DST, LINKS, SRC, Network, is_full
from kinscore.models.links.ergm.statistics import Statistics

# Steps between returns to Python, where a signal is heard.
_SPELL = 1 << 20


class RunawayError(Exception):
    """A chain has filled up with links."""


class Graph:
    """``totals`` are its statistics."""

    def __init__(self, statistics: Statistics, data: LinkData, *, grows: bool = False) -> None:
        self.statistics, self.size, self.directed, self._grows = statistics, len(data), data.directed, grows
        self._hold(data.src, data.dst)

    def _hold(self, src: np.ndarray, dst: np.ndarray) -> None:
        is_listed, spare = self.statistics.formula.depth > 0, (len(src) + 64) * self._grows
        self._net = Network.with_room(self.size, self.directed, is_listed, src, dst, spare)
        self.totals = np.zeros(len(self.statistics))
        self._walk(None, np.column_stack([src, dst]), (0, len(src), len(src)), self.totals[None])

    def _walk(
        self, moves: Moves | None, pairs: np.ndarray, span: tuple[int, int, int], out: np.ndarray, keeps: bool = True
    ) -> int:
        scratch = np.empty(len(self.statistics)), np.empty(2 * self.size, np.int32)
        pairs = np.ascontiguousarray(pairs, np.int32)
        return walk(self._net, self.statistics.formula, moves, not keeps, pairs, span, scratch, out)

    def changes(self, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        """Return, for each pair, the statistics with its link less those without. A loop gives zeros."""
        pairs, out = np.column_stack([src, dst]), np.zeros((len(src), len(self.statistics)))
        over_rows(lambda a, b: self._walk(None, pairs[a:b], (0, b - a, 1), out[a:b], keeps=False), len(src), len(src))
        return out

    def log_odds(self, coefficients: np.ndarray, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        parts = over_rows(lambda a, b: self.changes(src[a:b], dst[a:b]) @ coefficients, len(src), 4 * len(src))
        return np.concatenate(parts)


class Chain(Graph):
    """Starts at the observed graph. A ``plain`` one proposes only links and uniform pairs, half each."""

    def __init__(self, statistics: Statistics, data: LinkData, random: np.random.Generator, *, plain: bool = False):
        super().__init__(statistics, data, grows=True)
        self._random, self._pairs, self._most = random, data.pairs, 4 * data.links + 200
        self._guides = [] if plain else [guide for guide in statistics.guides if guide.is_rare]
        self._close = 0.0 if plain or not statistics.formula.depth else 0.35
        self._reverse = 0.0 if plain or MUTUAL not in statistics.kinds else 0.15

    @property
    def links(self) -> np.ndarray:
        return self._net.links[: self._net.counts[LINKS], [SRC, DST]].T

    def run(self, coefficients: np.ndarray, draws: int, interval: int) -> np.ndarray:
        """Take ``interval`` steps for each draw, and return the statistics of each."""
        guided, density = 0.5 * bool(self._guides), np.zeros(len(coefficients))
        for guide in self._guides:
            density[guide.statistic] = guided / len(self._guides) * (1 if self.directed else 2) / guide.total
        chances = (1 - guided) / self._pairs, self._close, self._reverse, guided
        moves = Moves(np.array(coefficients, float), density, *chances, int(self._random.integers(1 << 62)))
        start, steps, step = self.totals, np.zeros((draws, len(coefficients))), 0
        while step < draws * interval:
            stop = min(step + _SPELL, draws * interval)
            step = self._walk(moves, self._guided((stop - step) // 4 + 64), (step, stop, interval), steps)
            if self._net.counts[LINKS] > self._most:
                raise RunawayError
            if is_full.py_func(self._net):
                self._hold(*self.links)
        found = start + np.cumsum(steps, axis=0)
        self.totals = found[-1].copy()
        return found

    def _guided(self, count: int) -> np.ndarray:
        drawn = [guide.draw(count / len(self._guides), self._random) for guide in self._guides]
        if not drawn:
            return np.zeros((1, 2))
        pairs = np.concatenate(drawn)
        return pairs[self._random.permutation(len(pairs))]
