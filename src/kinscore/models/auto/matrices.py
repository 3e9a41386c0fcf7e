"""The matrices that the ridge regressions multiply by, held in whatever form is smallest."""

from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from kinscore.caching import cached_property
from kinscore.graph import Weights
from kinscore.linalg.product import compact, sparse_product

_STRIP = 4096


@dataclass(frozen=True, eq=False)
class Table:
    """[dense, sparse] in single precision."""

    dense: np.ndarray
    sparse: csr_array | None = None

    @property
    def width(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1])

    @cached_property
    def _transposed(self) -> csr_array:
        assert self.sparse is not None
        return compact(self.sparse.T)

    def take(self, rows: np.ndarray | slice) -> "Table":
        return Table(self.dense[rows], None if self.sparse is None else self.sparse[rows])

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        split = self.dense.shape[1]
        result = np.dot(self.dense, coefficients[:split])
        if self.sparse is not None and self.sparse.nnz:
            sparse_product(self.sparse, coefficients[split:], None, None, add=result, out=result)
        return result

    def transposed_dot(self, block: np.ndarray) -> np.ndarray:
        dense = np.dot(self.dense.T, block)
        return dense if self.sparse is None else np.vstack([dense, sparse_product(self._transposed, block, None, None)])


@dataclass(frozen=True, eq=False)
class Filter:
    """The polynomial Σ_k terms[k] · matrixᵏ."""

    matrix: Weights
    terms: tuple[float, ...]

    def __call__(self, block: np.ndarray, transposed: bool = False) -> np.ndarray:
        matrix, result = self.matrix.transposed if transposed else self.matrix, self.terms[-1] * block
        for term in self.terms[-2::-1]:
            result = matrix.product(result, add=block if term else None, add_scale=term)
        return result


@dataclass(frozen=True, eq=False)
class Filtered:
    """Some rows of [F₁X, F₂X, …] for filters F, never formed."""

    table: Table
    filters: list[Filter]
    rows: np.ndarray | slice = field(default_factory=lambda: slice(None))

    @property
    def width(self) -> int:
        return self.table.width * len(self.filters)

    def take(self, rows: np.ndarray) -> "Filtered":
        return replace(self, rows=rows)

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        parts = zip(self.filters, np.split(coefficients, len(self.filters)), strict=True)
        return reduce(np.add, (apply(self.table.dot(part))[self.rows] for apply, part in parts))

    def transposed_dot(self, block: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(self.table.dense), block.shape[1]), np.float32)
        whole[self.rows] = block
        return np.vstack([self.table.transposed_dot(apply(whole, True)) for apply in self.filters])


@dataclass(frozen=True, eq=False)
class Waves:
    """[X, cos(X · waves)], formed for the labelled rows, and for all rows only a strip at a time."""

    table: Table
    waves: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Table:
        own = self.table.take(rows)
        phases = np.arcsinh(own.dense[:, 1 : len(self.waves)]) @ self.waves[1:] + self.waves[0]
        return replace(own, dense=np.hstack([own.dense, np.cos(phases) * np.float32(6 / np.sqrt(self.waves.shape[1]))]))

    @cached_property
    def _first_strip(self) -> Table:
        """It is all of a small graph, which every fold predicts."""
        return self.take(slice(_STRIP))

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        others = (self.take(slice(start, start + _STRIP)) for start in range(_STRIP, len(self.table.dense), _STRIP))
        return np.vstack([strip.dot(coefficients) for strip in chain([self._first_strip], others)])
