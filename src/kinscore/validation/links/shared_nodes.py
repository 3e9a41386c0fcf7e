"""The error of a statistic of pairs, two of which are dependent when they share a node."""

from dataclasses import dataclass

import numpy as np

from kinscore.resampling import Sample
from kinscore.resampling.contract import Spread


@dataclass(frozen=True, eq=False)
class SharedNodes(Sample):
    """The dyadic-robust variance Σᵢ Sᵢ² − Σₚ ψₚ², where Sᵢ sums the influence ψ of the pairs that node i is in.

    It is never less than Σₚ ψₚ², the variance of independent pairs, which is all that ``is_naive`` takes. The degrees
    of freedom are Satterthwaite's, so they are few where a few hubs carry the variance.
    """

    src: np.ndarray
    dst: np.ndarray
    is_naive: bool = False

    def spread(self, influence: np.ndarray, contrasts: bool = False) -> Spread:
        variances, freedom = np.array([self._variance(np.ascontiguousarray(each)) for each in influence.T]).T
        return Spread.of(np.sqrt(variances), freedom)

    def _variance(self, influence: np.ndarray) -> tuple[float, float]:
        independent = float(influence @ influence)
        if self.is_naive or not independent:
            return independent, len(influence) - 1
        size = max(self.src.max(), self.dst.max()) + 1
        squares = (np.bincount(self.src, influence, size) + np.bincount(self.dst, influence, size)) ** 2
        variance = max(squares.sum() - independent, independent)
        # A normal S has a fourth moment of 3σ⁴, so that nodes of equal weight give a degree of freedom each.
        return variance, 3 / max(np.sum((squares / variance) ** 2), 1e-12) + 2
