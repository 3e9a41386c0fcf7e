"""The expected information about (β, ρ), with σ² profiled out.

With H = MGM and μ = MGXβ in the lag model, or zero in the error model:
I_ββ = ZᵀMZ / σ², I_βρ = Zᵀμ / σ², and I_ρρ = ½‖H + Hᵀ‖² − 2 (tr H)² / m + ‖μ‖² / σ².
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


def expected_information(problem: Problem, estimate: Estimate, seed: int) -> np.ndarray:
    filter_, width = Filter(problem, estimate.rho), problem.design.width
    compute = _exactly if is_exact(problem) else _by_probes
    gram, shift, trace, square_norm = compute(filter_, filter_.regressors(estimate.coefficients), seed)
    information = np.zeros((width + 1, width + 1))
    information[:-1, :-1] = (gram + gram.T) / 2 / estimate.variance
    information[-1, -1] = square_norm / 2 - 2 * trace**2 / len(problem.known)
    if problem.lagged_response:
        information[-1, :-1] = information[:-1, -1] = filter_.regressors_transposed(shift)[:, 0] / estimate.variance
        information[-1, -1] += np.vdot(shift, shift) / estimate.variance
    return information


def _exactly(filter_: Filter, mean: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return ZᵀMZ, MG · mean, tr H and ‖H + Hᵀ‖²."""
    problem = filter_.problem
    inverse = np.linalg.inv(filter_.apply(np.eye(problem.size)))
    basis, spread = np.linalg.qr(inverse[problem.known].T)[0], filter_.lag(inverse)
    regressors, inner = basis.T @ filter_.regressors(np.eye(problem.design.width)), basis.T @ spread @ basis
    shift = basis @ (basis.T @ (spread @ mean))
    return regressors.T @ regressors, shift, np.trace(inner), np.sum((inner + inner.T) ** 2)


def _by_probes(filter_: Filter, mean: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The same from random probes, with the mean riding along in column 0."""
    problem = filter_.problem
    probes = signs(generator(seed, "information"), problem.size, probe_columns(problem))
    probes = annihilate(filter_, probes, _PROJECTION_TOLERANCE)
    probes[:, 0] = 0
    image = filter_.spread_transposed(probes, _SERIES_TOLERANCE)
    probes[:, :1] = mean
    image += filter_.spread(probes, _SERIES_TOLERANCE)
    trace = column_dots(probes, image)[1:].mean() / 2
    del probes
    image = annihilate(filter_, image, _PROJECTION_TOLERANCE)
    return _projected_gram(filter_), image[:, :1].astype(float), trace, column_dots(image, image)[1:].mean()


def _projected_gram(filter_: Filter) -> np.ndarray:
    problem, width = filter_.problem, filter_.problem.design.width
    gram = problem.design.gram(problem.weight)
    if problem.lagged_response and len(problem.known) == problem.size:
        return gram
    # Orthonormal columns keep a loose tolerance from being magnified by collinear features.
    factor = np.linalg.cholesky(gram)
    picks = np.zeros((width, -(-width // LANES) * LANES))
    picks[:, :width] = np.linalg.inv(factor).T
    parts = []
    for start in range(0, width, LANES):
        block = as_block(filter_.regressors(picks[:, start : start + LANES]))
        parts.append(filter_.regressors_transposed(annihilate(filter_, block, _PROJECTION_TOLERANCE / 100)))
    return np.hstack(parts)[:, :width] @ factor.T
