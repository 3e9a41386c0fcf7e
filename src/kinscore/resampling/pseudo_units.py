"""What is resampled as one, and the spread of a sum when blocks of such units are drawn with replacement."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from kinscore.data import Dataset
from kinscore.data.targets import one_target
from kinscore.errors import DataError, JobError
from kinscore.graph import Relation
from kinscore.resampling.contract import Sample, Spread
from kinscore.seeds import generator

_MIN_BLOCKS = 3


@dataclass(frozen=True, eq=False)
class Units:
    """A unit is a row or, in a panel, all the rows of an id, which are adjacent.

    :param starts: each unit's first row, and then the number of rows.
    """

    starts: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> "Units":
        if not len(one_target(data)):
            raise DataError("data: it has no rows to resample.")
        if data.timeline is None:
            return cls(np.arange(len(data) + 1, dtype=np.int32))
        return cls(np.append(np.flatnonzero(np.diff(data.timeline.entity, prepend=-1)), len(data)).astype(np.int32))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def are_rows(self) -> bool:
        return bool(len(self) == self.starts[-1])

    @cached_property
    def of_row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def rows(self, drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the drawn units, unit after unit, and how many each has."""
        if self.are_rows:
            return drawn, np.ones(len(drawn), np.int32)
        lengths = np.diff(self.starts)[drawn]
        return np.arange(lengths.sum()) + np.repeat(self.starts[drawn] - np.cumsum(lengths) + lengths, lengths), lengths


def split_giants(graph: Relation) -> tuple[Relation, csr_array]:
    """Split off the shared entities that are too large to resample: over a 25th of the units, and over 30."""
    return graph.without_giants(max(30, graph.size / 25))


def check_whole(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise JobError(f"{name}: expected a whole number of at least {least}, not {value!r}.")
    return int(value)


def replicate_stream(seed: int, method: str, replicate: int) -> np.random.Generator:
    return generator(seed, f"{method} pseudosample", check_whole("replicate", replicate, 0))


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
