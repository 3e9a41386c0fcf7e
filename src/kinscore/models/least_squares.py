"""A linear mean: which columns it can use, how hard they must be penalised, and its fit."""

from typing import NamedTuple

import numpy as np

from kinscore.data.design import Design
from kinscore.errors import DataError
from kinscore.linalg.conjugate_gradients import solve_positive

# The widest design that is fitted without a penalty.
MAX_UNPENALISED = 500
# Ridge is chosen on a sample when an eigendecomposition would be larger than this.
_MAX_SPECTRUM = 2500


class Mean(NamedTuple):
    """:param spread: (XᵀWX)⁻¹ of the usable columns, with a row for every column; empty under a penalty."""

    coefficients: np.ndarray
    usable: np.ndarray
    spread: np.ndarray


def fit_mean(design: Design, target: np.ndarray, weight: np.ndarray, penalty: float | None) -> Mean:
    usable, penalty = plan_mean(design, target, weight, penalty)
    design, centre = design.select(usable), target.mean()
    moment = design.transposed_dot((weight * (target - centre))[:, None])
    coefficients, spread = np.zeros((len(usable), 1)), np.zeros((len(usable), 0))
    if penalty:
        coefficients[usable] = _ridge(design, weight, moment, penalty)
    else:
        inverse = np.linalg.inv(design.gram(weight))
        coefficients[usable] = inverse @ moment
        spread = np.zeros((len(usable), design.width))
        spread[usable] = inverse
    coefficients[0] += centre
    return Mean(coefficients, usable, spread)


def _ridge(design: Design, weight: np.ndarray, moment: np.ndarray, penalty: float) -> np.ndarray:
    penalties = penalties_by_column(design.width, penalty)[:, None]
    diagonal = design.gram_diagonal(weight[:, None]) + penalties

    def normal(coefficients: np.ndarray) -> np.ndarray:
        return design.transposed_dot(weight[:, None] * design.dot(coefficients)) + penalties * coefficients

    return solve_positive(normal, diagonal, moment, 1e-9)


def independent_columns(gram: np.ndarray) -> np.ndarray:
    """Mark the columns that are not linear combinations of earlier ones."""
    remainder, keep = gram.copy(), np.zeros(len(gram), bool)
    for at in range(len(gram)):
        # The second bound catches a column that is constant but for rounding.
        if remainder[at, at] > max(1e-10 * gram[at, at], 1e-20 * gram[0, 0]):
            keep[at] = True
            remainder[at:, at:] -= np.outer(remainder[at:, at], remainder[at, at:] / remainder[at, at])
    return keep


def plan_mean(
    design: Design, target: np.ndarray, weight: np.ndarray, penalty: float | None
) -> tuple[np.ndarray, float]:
    """Return the usable columns and the ridge penalty, from the training rows.

    By default there is no penalty while there are enough labels for the columns: two each for up to
    20 columns, ten each for up to 500.
    """
    labels = len(target)
    if not penalty and design.width <= MAX_UNPENALISED:
        usable = independent_columns(design.gram(weight))
        features = int(usable.sum()) - 1
        if not features or labels >= (2 if features <= 20 else 10) * features + 2:
            return usable, 0.0
        if penalty == 0 and labels > features + 2:
            return usable, 0.0
    if penalty == 0:
        raise DataError(
            f"model.penalty: 0 needs more labels than columns, and at most {MAX_UNPENALISED} columns; there are "
            f"{labels:,} labels and {design.width:,} columns. Leave the penalty out to have one chosen."
        )
    usable = design.gram_diagonal(weight[:, None])[:, 0] > 0
    return usable, penalty or _likeliest_penalty(design, target, weight)


def _likeliest_penalty(design: Design, target: np.ndarray, weight: np.ndarray) -> float:
    """Maximise the marginal likelihood of ridge regression, which, unlike GCV, is sound with more columns than rows."""
    if min(design.width, len(target)) > _MAX_SPECTRUM:
        rows = np.linspace(0, len(target) - 1, _MAX_SPECTRUM).astype(int)
        design, target, weight = design.take(rows), target[rows], weight[rows]
    centred, root = target - np.average(target, weights=weight), np.sqrt(weight)
    if design.width < len(target):
        gram = design.gram(weight)
        spectrum, vectors = np.linalg.eigh(gram - np.outer(gram[0], gram[0]) / gram[0, 0])
        explained = (vectors.T @ design.transposed_dot((weight * centred)[:, None])[:, 0]) ** 2
    else:
        kernel = design.kernel()
        means = kernel @ weight / weight.sum()
        kernel += means @ weight / weight.sum() - means - means[:, None]
        spectrum, vectors = np.linalg.eigh(root[:, None] * kernel * root)
        explained = spectrum * (vectors.T @ (root * centred)) ** 2
    penalties = np.logspace(6, -2, 65)[:, None]
    unexplained = weight @ centred**2 - np.sum(explained / (spectrum + penalties), axis=1)
    deviance = (len(target) - 1) * np.log(np.maximum(unexplained, 1e-300)) + np.log1p(spectrum / penalties).sum(axis=1)
    return float(penalties[np.argmin(deviance), 0])


def penalties_by_column(width: int, penalty: float) -> np.ndarray:
    """The intercept goes free."""
    return np.concatenate([[0.0], np.full(width - 1, penalty)])
