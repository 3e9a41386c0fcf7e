"""The spread of a sum when blocks of units are drawn with replacement."""

import numpy as np
from scipy.sparse import csr_array

from kinscore.resampling.contract import Sample, Spread

_MIN_BLOCKS = 3


class BlockSample(Sample):
    """The variance of Σz over pseudosamples, without drawing them.

    With S a block's sum of z, m its number of the M rows and μ = ΣS / Σm, it is M Σ(S − mμ)² / Σm, over 1 − p.
    p = Σm² / (M Σm) is the share of the rows in a typical row's block, and there are 1/p − 1 degrees of freedom.

    :param blocks: marks each block's units. The blocks are equally likely.
    :param units: each row's unit.
    :param noun: what the blocks are called, in a refusal.
    """

    def __init__(self, blocks: csr_array, units: np.ndarray, noun: str) -> None:
        places = np.arange(len(units))
        blocks = blocks @ csr_array((np.ones(len(units)), (units, places)), shape=(blocks.shape[1], len(units)))
        self._blocks, self._noun = blocks[np.diff(blocks.indptr) > 0], noun
        self._sizes = np.diff(self._blocks.indptr).astype(float)

    def spread(self, influence: np.ndarray, contrasts: bool = False) -> Spread:
        sizes, (rows, count) = self._sizes, influence.shape
        independent = rows * sizes.sum() / max(sizes @ sizes, 1)
        if independent < _MIN_BLOCKS:
            return Spread.refused(
                count, f"no interval: the rows make fewer than {_MIN_BLOCKS} {self._noun} to resample"
            )
        sums = self._blocks @ influence
        with np.errstate(invalid="ignore"):
            sums -= np.outer(sizes, sums.sum(axis=0) / sizes.sum())
        errors = np.sqrt(np.einsum("ij,ij->j", sums, sums) * rows / sizes.sum() / (1 - 1 / independent))
        return Spread.of(errors, np.full(count, independent - 1))
