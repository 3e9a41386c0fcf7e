"""Newton's method for a concave function of a few parameters, such as a logistic regression's likelihood."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_ITERATIONS = 100
# The furthest that the first step moves a parameter, each of which should be on a scale of about 1.
_FIRST_REACH = 4.0


class Summit(NamedTuple):
    """:param step: the next one, which was not taken. The value and the information are without the penalty."""

    point: np.ndarray
    value: float
    information: np.ndarray
    step: np.ndarray


def ascend(
    at: Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]],
    point: np.ndarray,
    ridge: np.ndarray,
    tolerance: float,
    is_free: np.ndarray | None = None,
) -> Summit:
    """Maximise a function less ridge · point² / 2, until a step promises less than half of ``tolerance``.

    :param at: gives its value, its gradient and the information.
    """
    is_free = np.ones(len(point), bool) if is_free is None else is_free
    (value, gradient, information), step, reach = at(point), np.zeros(len(point)), _FIRST_REACH
    for _ in range(_ITERATIONS):
        slope, curvature = gradient - ridge * point, information + np.diag(ridge)
        step[is_free] = inverse_of(curvature[np.ix_(is_free, is_free)]) @ slope[is_free]
        if (gain := step @ slope) < tolerance:
            break
        length, before = min(1, reach / np.abs(step).max()), value - ridge @ point**2 / 2
        while True:
            value, gradient, information = at(moved := point + length * step)
            if value - ridge @ moved**2 / 2 >= before - 1e-13 * abs(before) or not length * gain > 1e-9:
                break
            length /= 4
        point, reach = moved, max(_FIRST_REACH, 3 * length * np.abs(step).max())
    return Summit(point, value, information, step)


def inverse_of(information: np.ndarray) -> np.ndarray:
    """Invert at any scale. A direction without information gets a vast variance, where a pseudo-inverse gives none."""
    scales = np.outer(roots := np.sqrt(information.diagonal() + 1e-14), roots)
    return np.linalg.inv(information / scales + 1e-14 * np.eye(len(roots))) / scales
