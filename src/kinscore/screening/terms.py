"""Test the columns of the design against those of the target."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr

from kinscore.data.design import Design
from kinscore.resampling import Sample

_FLIPS = 1999
# Dependence between communities inflates a product's variance by up to about this much.
_CROSSING_ALLOWANCE = 1.25


@dataclass(frozen=True, eq=False)
class Terms:
    """The training rows' encoded features and centred target, and the correlation of each column with each."""

    design: Design
    target: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    correlations: np.ndarray

    @classmethod
    def of(cls, design: Design, target: np.ndarray) -> "Terms":
        ones, target = np.ones((len(design), 1)), (target - target.mean(axis=0)) * (np.ptp(target, axis=0) > 0)
        means, squares = (each / len(design) for each in (design.transposed_dot(ones), design.gram_diagonal(ones)))
        variances = np.where(squares - means**2 > 1e-9 * squares, squares - means**2, np.nan)
        target /= np.where(target.any(axis=0), np.abs(target).max(axis=0), 1)
        spreads = np.sqrt(variances * np.where(target.any(axis=0), np.mean(target**2, axis=0), np.nan))
        correlations = np.clip(design.transposed_dot(target) / len(design) / spreads, -1, 1)
        return cls(design, target, means[:, 0], variances[:, 0], correlations)

    def naive_p_values(self, terms: np.ndarray, labels: np.ndarray) -> np.ndarray:
        freedom, squared = len(self.design) - 2, self.correlations[terms, labels] ** 2
        return 2 * stdtr(freedom, -np.sqrt(freedom * squared / np.maximum(1 - squared, 1e-300)))

    def p_values(self, terms: np.ndarray, labels: np.ndarray, sample: Sample) -> tuple[np.ndarray, list[str | None]]:
        """Test Σ x y of the centred values, with the community bootstrap's variance."""
        picks = (np.arange(self.design.width)[:, None] == terms).astype(float)
        feature, target = self.design.dot(picks) - self.means[terms], self.target[:, labels]
        sums, squares = np.sum(feature * target, axis=0), np.sum(feature**2, axis=0)
        # A number's own effect is taken out, as fitted without each row in turn, or a skewed one would hide itself.
        # An indicator's is not: a few rows that agree by chance would leave no residual.
        left_out = (sums - feature * target) / np.maximum(squares - feature**2, 1e-3 * squares)
        products = feature * (target - feature * left_out * (terms < self.design.dense.shape[1]))
        # A rare value that happens to miss a rare class shows less variance than it would have under the null.
        expected, seen = squares * np.mean(target**2, axis=0), np.sum(products**2, axis=0)
        spread = sample.spread(products, contrasts=True)
        return spread.p_values(sums * np.sqrt(np.minimum(1, seen / expected))), spread.notes

    def shared_within(self, columns: np.ndarray, groups: csr_array) -> float:
        """Of the pairs of rows that share one of these sparse columns, the share that also share a group."""
        counts = (groups @ (self._sparse(columns) != 0).astype(float)).toarray()
        return float(np.sum(counts * (counts - 1)) / max(1, counts.sum(axis=0) @ (counts.sum(axis=0) - 1)))

    def pooled_p_value(self, columns: np.ndarray, groups: csr_array, random: np.random.Generator) -> float:
        """Test the sum of many sparse columns' squared correlations, by flipping the signs of whole groups."""
        block, means = self._sparse(columns), self.means[columns]
        kernel, scales = np.zeros((groups.shape[0],) * 2), np.nan_to_num(self.variances[columns] ** -0.5)
        for target in self.target.T[self.target.any(axis=0)]:
            weighted = groups.multiply(target / target.std()).tocsr()
            sums = ((weighted @ block).toarray() - np.outer(weighted.sum(axis=1), means)) * scales
            kernel += sums @ sums.T
        signs = random.choice([-1.0, 1.0], (_FLIPS, len(kernel)))
        flipped = np.sum(signs @ kernel * signs, axis=1)
        return float(1 + np.sum(flipped >= kernel.sum() / _CROSSING_ALLOWANCE)) / (_FLIPS + 1)

    def _sparse(self, columns: np.ndarray) -> csr_array:
        return self.design.sparse[:, columns - self.design.dense.shape[1]]
