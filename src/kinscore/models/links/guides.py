"""Draws of the pairs that a covariate marks, where they are too rare for uniform draws to find."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from kinscore.caching import cached_property
from kinscore.graph import Relation


class WeightedRows:
    """Draws a column from each of some rows of a matrix, in proportion to its entries."""

    def __init__(self, matrix: csr_array) -> None:
        self._starts, self._columns = matrix.indptr, np.append(matrix.indices, -1)
        self._totals = np.append(0, np.cumsum(matrix.data, dtype=float))
        self._is_even = bool((matrix.data == matrix.data[:1]).all())

    def __call__(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """An empty row gives −1."""
        start, stop, share = self._starts[rows], self._starts[rows + 1], random.random(len(rows))
        if self._is_even:
            places = start + (share * (stop - start)).astype(int)
        else:
            low, high = self._totals[start], self._totals[stop]
            places = np.clip(np.searchsorted(self._totals, low + share * (high - low), "right") - 1, start, stop - 1)
        return self._columns[np.where(stop > start, places, -1)]


def repeated(weights: np.ndarray, mean: float, random: np.random.Generator) -> np.ndarray:
    """Return a Poisson number of independent draws of a position, in proportion to the weights. They come sorted."""
    return np.repeat(np.arange(len(weights)), random.poisson(weights * (mean / weights.sum())))


def group_factors(codes: np.ndarray) -> tuple[csr_array, csr_array]:
    """Return two matrices whose rows' product is 1 for two nodes of one group. A negative code or NaN is in none."""
    rows = np.flatnonzero(codes >= 0)
    members = csr_array((np.ones(len(rows)), (rows, codes[rows].astype(int))), shape=(len(codes), len(codes)))
    return members, members


def relation_factors(relation: Relation) -> tuple[csr_array, csr_array]:
    """Return two matrices whose rows' product is the relation's weight from one node to another."""
    pairs, left, right = relation.factors()
    own = eye_array(pairs.shape[0], format="csr")
    return hstack([pairs - pairs * own, left], format="csr"), hstack([own, right], format="csr")


@dataclass(frozen=True, eq=False)
class Guide:
    """The covariate left[i] · right[j] of one statistic. ``masses`` is each column's part of its total."""

    statistic: int
    left: csr_array
    right: csr_array
    masses: np.ndarray

    @classmethod
    def of(cls, statistic: int, left: csr_array, right: csr_array) -> "Guide | None":
        masses = left.sum(axis=0) * right.sum(axis=0)
        is_weight = masses.any() and (left.data >= 0).all() and (right.data >= 0).all()
        return cls(statistic, left, right, masses) if is_weight else None

    @cached_property
    def total(self) -> float:
        return float(self.masses.sum())

    @property
    def is_rare(self) -> bool:
        """Whether it marks under a tenth of all pairs."""
        widths = [np.bincount(each.indices, minlength=each.shape[1]) for each in (self.left, self.right)]
        return bool(widths[0] @ widths[1] < self.left.shape[0] ** 2 / 10)

    @cached_property
    def _members(self) -> tuple[WeightedRows, WeightedRows]:
        return WeightedRows(csr_array(self.left.T)), WeightedRows(csr_array(self.right.T))

    def draw(self, mean: float, random: np.random.Generator) -> np.ndarray:
        """Return a Poisson number of pairs, loops included, each with a chance of its covariate over the total."""
        columns = repeated(self.masses, mean, random)
        return np.column_stack([members(columns, random) for members in self._members])

    def targets(self, rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """Return, for each of some nodes, draws of those that it is marked with, or −1."""
        columns = WeightedRows(self.left[rows])(np.repeat(np.arange(len(rows)), count), random)
        return np.where(columns < 0, -1, self._members[1](np.maximum(columns, 0), random)).reshape(len(rows), count)
