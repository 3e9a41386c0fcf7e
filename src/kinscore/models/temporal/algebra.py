"""The algebra that the temporal estimators share, on dense and sparse matrices alike."""

from typing import TypeAlias

import numpy as np
from scipy.linalg.lapack import dtbtrs
from scipy.sparse import csr_array, hstack, issparse

Matrix: TypeAlias = np.ndarray | csr_array


def beside(*parts: Matrix) -> Matrix:
    filled = [part for part in parts if part.shape[1]]
    if len(filled) == 1:
        return filled[0]
    return (
        hstack([csr_array(part) for part in filled], format="csr") if any(map(issparse, filled)) else np.hstack(filled)
    )


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def scaled(matrix: Matrix, by_row: np.ndarray) -> Matrix:
    return matrix * by_row[:, None] if isinstance(matrix, np.ndarray) else matrix.multiply(by_row[:, None]).tocsr()


def gram(matrix: Matrix, weight: np.ndarray, other: Matrix | None = None) -> np.ndarray:
    """Return matrixᵀ diag(weight) other, by default with the matrix as the other."""
    return dense(scaled(matrix, weight).T @ (matrix if other is None else other))


def least_squares(matrix: Matrix, target: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the coefficients, the residuals and (XᵀWX)⁻¹."""
    inverse = invert(gram(matrix, weight))
    coefficients = inverse @ (matrix.T @ (weight * target))
    return coefficients, target - matrix @ coefficients, inverse


def invert(square: np.ndarray) -> np.ndarray:
    """Invert cross-products whatever their columns' units. A direction that the data leaves open gets zero."""
    sizes = np.sqrt(np.where(np.diag(square) > 0, np.diag(square), 1))
    return np.linalg.pinv(square / np.outer(sizes, sizes), 1e-13, hermitian=True) / np.outer(sizes, sizes)


def normal_log_likelihood(squares: float, weight: float) -> float:
    """That of errors with this weighted sum of squares and this total weight, at the likeliest variance."""
    return float(-weight / 2 * (np.log(2 * np.pi * max(squares, 1e-300) / weight) + 1))


def geometric(ratio: float, count: np.ndarray) -> np.ndarray:
    """Return 1 + ratio + … + ratio^(count − 1)."""
    return count.astype(float) if abs(1 - ratio) < 1e-10 else (1 - ratio**count) / (1 - ratio)


def recur(carry: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Return m with m[t] = carry[t] m[t − 1] + inputs[t], for a vector or each column of a matrix."""
    band = np.array([np.ones(len(carry)), -np.roll(carry, -1)])
    return np.asarray(dtbtrs(band, inputs.reshape(len(carry), -1), uplo="L", diag="U")[0]).reshape(inputs.shape)
