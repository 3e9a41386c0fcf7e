"""The best cut of every node of a level."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kinscore.caching import cached_property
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

    @cached_property
    def _top(self) -> np.ndarray:
        return np.asarray(self.best.max(axis=0, initial=1e-300))

    @cached_property
    def _bonus(self) -> np.ndarray:
        """The most that autocorrelation can add to a score in each node."""
        return (1 - self.alpha) * (1 + (self.similarity.is_linked if self.similarity else np.zeros(len(self._top)))) / 2

    def cuts(self) -> Cuts:
        """Each node tries its orders from the best gain down: one, to have a score to beat, and then many at once."""
        level, orders, ranked = self.variance.level, self.variance.orders, np.argsort(-self.best, axis=0, kind="stable")
        found, scores = (
            Cuts(np.full(level.count, -1), np.zeros(level.count, int), np.zeros(level.count)),
            -np.ones(level.count),
        )
        size = self.similarity.batch if self.similarity else 1
        for start in range(0, len(ranked), size):
            if not len(batch := self._contenders(ranked[start : start + size], scores)):
                break
            similarity = self.similarity.of_cuts(orders.of_nodes(batch, level)) if self.similarity else None
            for part in (slice(1), slice(1, None)):
                which = enumerate(self._contenders(batch[part], scores), part.start or 0)
                for score, cuts in parallel_map(partial(self._scan, similarity, scores), which):
                    wins = (score > scores + _TIE) | ((score >= scores - _TIE) & (cuts.order < found.order))
                    for kept, new in zip((scores, *found), (score, *cuts), strict=True):
                        kept[wins] = new[wins]
        return found

    def _contenders(self, which: np.ndarray, to_beat: np.ndarray) -> np.ndarray:
        """Put −1 for an order that cannot win in a node, and drop the last rows if they have no other."""
        best = np.where(which < 0, 0, np.take_along_axis(self.best, which, axis=0))
        may_win = (best > 0) & (self.alpha * best / self._top + self._bonus >= to_beat - _TIE)
        return np.where(may_win, which, -1)[may_win.any(axis=1)]

    def _scan(
        self,
        similarity: Callable[[int, np.ndarray], np.ndarray] | None,
        to_beat: np.ndarray,
        job: tuple[int, np.ndarray],
    ) -> tuple[np.ndarray, Cuts]:
        """Find each node's best cut in one order of a batch, if it could beat a score."""
        (at, which), level = job, self.variance.level
        gains, scores = self.variance.gains(which), np.full(len(level), -np.inf)
        worthy = (to_beat - _TIE - self._bonus) * self._top / self.alpha if self.alpha else 0
        is_asked = gains >= np.repeat(np.maximum(self.least[which, np.arange(level.count)], worthy), level.sizes)
        asked, means = np.flatnonzero(is_asked), similarity(at, is_asked) if similarity else 0
        scores[asked] = self.alpha * gains[asked] / self._top[level.node[asked]] + (1 - self.alpha) * (1 + means) / 2
        score, place = level.first_best(scores, _TIE)
        return score, Cuts(which, place, gains[place])
