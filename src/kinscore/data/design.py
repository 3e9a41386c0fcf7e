"""The matrix of encoded features: dense columns, then sparse ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from kinscore.caching import cached_property
from kinscore.linalg.product import empty_block
from kinscore.linalg.threads import over_rows

# Rows handled at a time, so that temporaries stay in the cache.
_STRIP = 8192


@dataclass(frozen=True, eq=False)
class Design:
    """X = [dense, sparse]. The first dense column is all ones."""

    dense: np.ndarray
    sparse: csr_array

    @classmethod
    def of_dense(cls, dense: np.ndarray) -> "Design":
        return cls(dense, csr_array((len(dense), 0)))

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return self.dense.shape[1] + self.sparse.shape[1]

    @cached_property
    def _sparse_transposed(self) -> csr_array:
        return self.sparse.T.tocsr()

    def take(self, rows: np.ndarray) -> "Design":
        dense = self.dense[rows]
        return Design(
            dense, self.sparse[rows] if self.sparse.shape[1] else csr_array((len(dense), 0), dtype=self.sparse.dtype)
        )

    def select(self, columns: np.ndarray) -> "Design":
        """Keep the columns that a mask marks."""
        if columns.all():
            return self
        split = self.dense.shape[1]
        return Design(np.ascontiguousarray(self.dense[:, columns[:split]]), self.sparse[:, columns[split:]])

    def with_columns(self, columns: list[np.ndarray]) -> "Design":
        """Add columns at the end."""
        if not columns:
            return self
        if not self.sparse.shape[1]:
            return Design(np.column_stack([self.dense, *columns]).astype(self.dense.dtype, copy=False), self.sparse)
        return Design(self.dense, hstack([self.sparse, csr_array(np.column_stack(columns), dtype=float)], format="csr"))

    def astype(self, dtype: Any) -> "Design":
        return Design(self.dense.astype(dtype, copy=False), self.sparse.astype(dtype, copy=False))

    def dot(self, coefficients: np.ndarray, dtype: Any = None) -> np.ndarray:
        """Return X · coefficients for a matrix of coefficients, by default in their precision."""
        result = empty_block(len(self), coefficients.shape[1], dtype or coefficients.dtype)
        result[:] = 0
        self.add_to(result, coefficients)
        return result

    def add_to(self, block: np.ndarray, coefficients: np.ndarray) -> None:
        """Add X · coefficients to a block in place."""
        coefficients, split = coefficients.astype(np.result_type(self.dense, block)), self.dense.shape[1]
        dense, sparse = coefficients[:split], coefficients[split:]

        def add(start: int, stop: int) -> None:
            for strip in _strips(start, stop):
                block[strip] += self.dense[strip] @ dense

        over_rows(add, len(self), self.dense.size // 2)
        if len(sparse):
            block += self.sparse @ sparse

    def transposed_dot(self, block: np.ndarray) -> np.ndarray:
        """Return Xᵀ · block, summed in float64."""
        dense = self._sum_over_strips(lambda strip: self.dense[strip].T @ block[strip])
        return np.vstack([dense, self._sparse_transposed @ block]) if self.sparse.shape[1] else dense

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Return Xᵀ diag(weights) X."""
        dense = self._sum_over_strips(lambda strip: (self.dense[strip].T * weights[strip]) @ self.dense[strip])
        if not self.sparse.shape[1]:
            return dense
        weighted = self._sparse_transposed.multiply(weights).tocsr()
        mixed = weighted @ self.dense
        return np.block([[dense, mixed.T], [mixed, (weighted @ self.sparse).toarray()]])

    def _sum_over_strips(self, term: Callable[[slice], np.ndarray]) -> np.ndarray:
        def part(start: int, stop: int) -> np.ndarray:
            return reduce(np.add, (term(strip).astype(float, copy=False) for strip in _strips(start, stop)))

        return reduce(np.add, over_rows(part, len(self), self.dense.size // 2))

    def gram_diagonal(self, weights: np.ndarray) -> np.ndarray:
        """Return Σ_i weights[i, c] · X[i, j]², a row per column j of X."""
        return self._squared.transposed_dot(weights)

    @cached_property
    def _squared(self) -> "Design":
        return Design(self.dense**2, self.sparse.multiply(self.sparse) if self.sparse.shape[1] else self.sparse)

    def kernel(self) -> np.ndarray:
        """Return XXᵀ, for a design with fewer rows than columns."""
        dense = self.dense.astype(float)
        return dense @ dense.T + (self.sparse @ self._sparse_transposed).toarray()


def _strips(start: int, stop: int) -> list[slice]:
    return [slice(at, min(at + _STRIP, stop)) for at in range(start, max(stop, start + 1), _STRIP)]
