"""The expected information about (β, ρ), with σ² profiled out.

With H = MGM and μ = MGXβ in the lag model, or zero in the error model:
I_ββ = ZᵀMZ / σ², I_βρ = Zᵀμ / σ², and I_ρρ = ‖H‖² + tr H² − 2 (tr H)² / m + ‖μ‖² / σ².
"""

import numpy as np

from kinscore.linalg.blocks import column_dots, signs
from kinscore.linalg.product import LANES, as_block
from kinscore.models.autoregression.completion import annihilate
from kinscore.models.autoregression.problem import Filter, Problem
from kinscore.models.autoregression.search import Estimate, is_exact, probe_columns
from kinscore.seeds import generator

# Standard errors need three digits, not more.
_SERIES_TOLERANCE = 1e-2
_PROJECTION_TOLERANCE = 1e-4
_LABELS_FOR_FEW_PROBES = 25_000


def expected_information(problem: Problem, estimate: Estimate, seed: int) -> np.ndarray:
    filter_, width = Filter(problem, estimate.rho), problem.design.width
    mean = filter_.regressors(estimate.coefficients)
    parts = _exactly(filter_, mean) if is_exact(problem) else _by_probes(filter_, mean, estimate.square_trace, seed)
    gram, shift, trace, squares = parts
    information = np.zeros((width + 1, width + 1))
    information[:-1, :-1] = (gram + gram.T) / 2 / estimate.variance
    information[-1, -1] = squares - 2 * trace**2 / len(problem.known)
    if problem.lagged_response:
        information[-1, :-1] = information[:-1, -1] = filter_.regressors_transposed(shift)[:, 0] / estimate.variance
        information[-1, -1] += np.vdot(shift, shift) / estimate.variance
    return information


def _exactly(filter_: Filter, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return ZᵀMZ, MG · mean, tr H and ‖H‖² + tr H²."""
    problem = filter_.problem
    inverse = np.linalg.inv(filter_.apply(np.eye(problem.size)))
    regressors, inner = filter_.regressors(np.eye(problem.design.width)), filter_.lag(inverse)
    shift = inner @ mean
    if len(problem.known) < problem.size:
        basis = np.linalg.qr(inverse[problem.known].T)[0]
        regressors, inner, shift = basis.T @ regressors, basis.T @ inner @ basis, basis @ (basis.T @ shift)
    return regressors.T @ regressors, shift, np.trace(inner), np.vdot(inner, inner + inner.T)


def _by_probes(
    filter_: Filter, mean: np.ndarray, square_trace: float | None, seed: int
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The same from random probes, with the mean riding along in column 0."""
    problem = filter_.problem
    columns = 4 if len(problem.known) >= _LABELS_FOR_FEW_PROBES else probe_columns(problem)
    probes = annihilate(filter_, signs(generator(seed, "information"), problem.size, columns), _PROJECTION_TOLERANCE)
    probes[:, :1] = mean
    image = annihilate(filter_, filter_.spread(probes, _SERIES_TOLERANCE), _PROJECTION_TOLERANCE)
    if square_trace is None:
        square_trace = column_dots(probes, filter_.spread(image, _SERIES_TOLERANCE))[1:].mean()
    trace, squares = (column_dots(block, image)[1:].mean() for block in (probes, image))
    return _projected_gram(filter_), image[:, :1].astype(float), trace, squares + square_trace


def _projected_gram(filter_: Filter) -> np.ndarray:
    problem, width = filter_.problem, filter_.problem.design.width
    gram = problem.design.gram(problem.weight)
    if problem.lagged_response and len(problem.known) == problem.size:
        return gram
    # Orthonormal columns keep a loose tolerance from being magnified by collinear features.
    factor = np.linalg.cholesky(gram)
    picks = np.zeros((width, -(-width // 8) * 8))
    picks[:, :width] = np.linalg.inv(factor).T
    parts = []
    for start in range(0, width, LANES):
        block = as_block(filter_.regressors(picks[:, start : start + LANES]))
        parts.append(filter_.regressors_transposed(annihilate(filter_, block, _PROJECTION_TOLERANCE / 100)))
    return np.hstack(parts)[:, :width] @ factor.T
