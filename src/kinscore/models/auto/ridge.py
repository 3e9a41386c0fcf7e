"""Ridge regression for all folds at once, as columns of one block, with the penalty that predicts them best."""

from functools import partial
from typing import Protocol

import numpy as np

from kinscore.linalg.conjugate_gradients import solve_positive

# Penalties, as multiples of a row's mean squared length.
_PATH = 1000 * 3.0 ** -np.arange(13)


class Matrix(Protocol):
    @property
    def width(self) -> int: ...

    def dot(self, coefficients: np.ndarray) -> np.ndarray: ...

    def transposed_dot(self, block: np.ndarray) -> np.ndarray: ...


def ridge_by_fold(
    matrix: Matrix, target: np.ndarray, weight: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return coefficients as folds × columns × outputs, each fitted without its fold, and the held-out predictions.

    A row with −1 is in no fold. The penalty is relaxed, from one at which the fit is nearly zero, while the held-out
    error falls. The error is taken after the best rescaling, since the blend will rescale the predictions anyway.
    """
    count, outputs, held = int(folds.max()) + 1, target.shape[1], np.flatnonzero(folds >= 0)
    mask = ((folds[:, None] != np.arange(count)) * weight[:, None]).repeat(outputs, axis=1).astype(np.float32)
    moment = matrix.transposed_dot(mask * np.tile(target, count).astype(np.float32)).astype(np.float32)
    probes = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (matrix.width, 8))
    unit = float(np.mean(matrix.dot(probes) ** 2)) or 1.0
    root = np.sqrt(weight[held, None])

    def normal(penalty: float, coefficients: np.ndarray) -> np.ndarray:
        return (
            matrix.transposed_dot(mask * matrix.dot(coefficients.astype(np.float32, copy=False)))
            + penalty * coefficients
        )

    current = np.zeros_like(moment)
    best = current, target[held]
    least, fitted = np.inf, np.zeros_like(mask)
    for penalty in unit * _PATH[np.searchsorted(-_PATH, -len(target) / 20) :]:
        remainder = moment - matrix.transposed_dot(mask * fitted) - penalty * current
        step = solve_positive(partial(normal, penalty), np.ones_like(moment), remainder, 0.1, 12)
        current = (current + step).astype(np.float32)
        fitted = matrix.dot(current)
        predicted = fitted.reshape(len(target), count, outputs)[held, folds[held]]
        held_out, truth = (root * predicted).ravel(), (root * target[held]).ravel()
        # Signed, so that a fit that points the wrong way is no better for being larger.
        explained = held_out @ truth / (np.linalg.norm(held_out) or 1.0)
        if (error := truth @ truth - explained * abs(explained)) >= (1 - 5e-4) * least:
            break
        best, least = (current, predicted), error
    return best[0].reshape(matrix.width, count, outputs).swapaxes(0, 1), best[1]
