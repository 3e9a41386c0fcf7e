"""Measures of scores on weighted pairs, each with the influence of every pair.

The graph's density is taken as given, so influence sums to zero over the links and over the non-links.
"""

from dataclasses import dataclass, replace

import numpy as np

from kinscore.data.metrics import Metric, mean_of, undefined
from kinscore.validation.links.calibration import pair_losses


@dataclass(frozen=True, eq=False)
class WeightedPairs:
    is_link: np.ndarray
    weight: np.ndarray

    def ranking(self, scores: np.ndarray) -> dict[str, Metric]:
        """Return ``auc``, in which ties count half, and ``average_precision``, in which tied pairs come together."""
        _, step = np.unique(-scores, return_inverse=True)
        links, others = (np.bincount(step, self.weight * side) for side in (self.is_link, ~self.is_link))
        return {"auc": self._auc(step, links, others), "average_precision": self._precision(step, links, others)}

    def _auc(self, step: np.ndarray, links: np.ndarray, others: np.ndarray) -> Metric:
        """The weights of the links and of the others are given at each distinct score, from the highest."""
        links_above, others_above = ((np.cumsum(each) - each / 2) / each.sum() for each in (links, others))
        slopes = np.where(self.is_link, (1 - others_above[step]) / links.sum(), links_above[step] / others.sum())
        return self._metric(links @ (1 - others_above) / links.sum(), slopes, 1, (0, 1))

    def _precision(self, step: np.ndarray, links: np.ndarray, others: np.ndarray) -> Metric:
        found, listed = np.cumsum(links), np.cumsum(links + others)
        precision = found / listed
        # A pair changes the precision at every link that is level with it or below.
        helps, harms = (np.cumsum((links * each / listed)[::-1])[::-1] for each in (1 - precision, precision))
        slopes = np.where(self.is_link, (precision + helps)[step], -harms[step]) / links.sum()
        return self._metric(links @ precision / links.sum(), slopes, 1, (0, 1))

    def log_loss(self, log_odds: np.ndarray) -> Metric:
        slopes = pair_losses(log_odds, self.is_link) / self.weight.sum()
        return self._metric(self.weight @ slopes, slopes, -1, (0, np.inf))

    def share_linked(self, is_counted: np.ndarray) -> Metric:
        """The share of some of the pairs that are linked."""
        total = self.weight @ is_counted
        share = self.weight @ (is_counted & self.is_link) / total
        return self._metric(share, is_counted * (self.is_link - share) / total, 1, (0, 1))

    def mean(self, places: np.ndarray, values: np.ndarray, sign: int, bounds: tuple[float, float]) -> Metric:
        """The plain mean of a figure that only some of the hidden links have."""
        if not len(places):
            return undefined(len(self.weight), "No hidden link has a value.")
        mean, influence = mean_of(values, sign, bounds), np.zeros(len(self.weight))
        influence[places] = mean.influence
        return replace(mean, influence=influence)

    def _metric(self, value: float, slopes: np.ndarray, sign: int, bounds: tuple[float, float]) -> Metric:
        """:param slopes: the derivative of the value in each pair's weight."""
        sides = self.is_link.astype(np.intp)
        means = np.bincount(sides, self.weight * slopes) / np.bincount(sides, self.weight)
        return Metric(float(np.clip(value, *bounds)), self.weight * (slopes - means[sides]), sign, bounds)
