"""Solve with a positive definite matrix that is known only by its product."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg


def solve_positive(
    product: Callable[[np.ndarray], np.ndarray],
    diagonal: np.ndarray,
    right_side: np.ndarray,
    tolerance: float,
    max_steps: int = 2000,
) -> np.ndarray:
    """Solve to a relative tolerance, or get as near as the steps allow. The unknown may have any shape."""
    scale = 1 / np.sqrt(diagonal)

    def scaled(vector: np.ndarray) -> np.ndarray:
        return (scale * product(scale * vector.reshape(scale.shape))).ravel()

    operator = LinearOperator((scale.size, scale.size), scaled, dtype=float)
    solution, _ = cg(operator, (scale * right_side).ravel(), rtol=tolerance, maxiter=max_steps)
    return scale * solution.reshape(scale.shape)
