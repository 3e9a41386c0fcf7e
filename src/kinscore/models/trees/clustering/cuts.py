"""The best cut of every node of a level."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinscore.linalg.threads import parallel_map
from kinscore.models.trees.clustering.similarity import Similarity
from kinscore.models.trees.clustering.variance import Variance

# Scores this close are tied, and the first column and the lowest threshold win. Rounding would let row order decide.
_TIE = 1e-9


class Cuts(NamedTuple):
    """By node: the order (−1 for no cut), the place after which it is cut, and the gain."""

    order: np.ndarray
    place: np.ndarray
    gain: np.ndarray


@dataclass(frozen=True, eq=False)
class Search:
    """A cut scores α · v / v* + (1 − α) · (1 + A) / 2.

    v is its gain, v* the best gain of any cut of the node, and A its children's similarity. As A is at most 1, a
    column whose best gain is far below v* cannot win, and its links are never read.

    :param similarity: None where α is 1.
    :param best: the best gain by order and node; zero where none passes the test.
    :param least: the gain that passes.
    """

    variance: Variance
    similarity: Similarity | None
    alpha: float
    best: np.ndarray
    least: np.ndarray

    def cuts(self) -> Cuts:
        count = self.variance.level.count
        found, scores = Cuts(np.full(count, -1), np.zeros(count, int), np.zeros(count)), np.zeros(count)
        top = np.maximum(self.best.max(axis=0, initial=0), 1e-300)
        ranked = np.argsort(-self.best, axis=0, kind="stable")
        shares, done = np.take_along_axis(self.best, ranked, axis=0) / top, 0
        while True:
            batch = slice(done, done + (self.similarity.batch if done and self.similarity else 1))
            may_win = (shares[batch] > 0) & (self._ceiling(shares[batch]) >= scores - _TIE)
            if not may_win.any():
                return found
            which = np.where(may_win, ranked[batch], -1)[may_win.any(axis=1)]
            for score, cuts in self._scan(which, top, scores.copy()):
                is_first = (score >= scores - _TIE) & (cuts.order < found.order)
                wins = np.isfinite(score) & ((score > scores + _TIE) | is_first | (found.order < 0))
                for kept, new in zip((scores, *found), (score, *cuts), strict=True):
                    kept[wins] = new[wins]
            done = batch.stop

    def _ceiling(self, shares: np.ndarray) -> np.ndarray:
        return self.alpha * shares + 1 - self.alpha

    def _scan(self, which: np.ndarray, top: np.ndarray, to_beat: np.ndarray) -> list[tuple[np.ndarray, Cuts]]:
        """Find each node's best cut in each of several orders, if it could beat a score."""
        level = self.variance.level
        node, nodes = level.node_at, np.arange(level.count)
        if self.similarity:
            similarity = self.similarity.of_cuts(self.variance.orders.rows[which[:, node], np.arange(len(node))])

        def scan(at: int) -> tuple[np.ndarray, Cuts]:
            gains = self.variance.gains(which[at])
            scores = self._ceiling(gains / top[node])
            is_asked = (gains >= self.least[which[at], nodes][node]) & (scores >= to_beat[node] - _TIE)
            if self.similarity:
                scores += (1 - self.alpha) * (similarity(at, is_asked) - 1) / 2
            score, place = level.first_best(np.where(is_asked, scores, -np.inf), _TIE)
            return score, Cuts(which[at], place, gains[place])

        return parallel_map(scan, range(len(which)))
