"""The log-likelihood at its peak, beside its value at ρ = 0, which is that of least squares."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import diags_array, eye_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from kinscore.graph import Relation
from kinscore.models.autoregression.problem import Problem
from kinscore.models.autoregression.search import RHO_LIMIT, Estimate, is_exact

# The operations that a sparse factorisation may take, and the nodes plus links above which none is considered.
_FACTORISED_OPERATIONS, _FACTORISED_SIZE = 2e8, 250_000


@dataclass(frozen=True)
class Likelihood:
    """:param std_error: for Wald's test of ρ = 0, from the expected information; zero if the data say nothing of it.
    :param gain: the log-likelihood at ρ less that ``at_zero``.
    """

    rho: float
    std_error: float
    at_zero: float
    gain: float

    @property
    def is_at_boundary(self) -> bool:
        return abs(self.rho) > RHO_LIMIT - 1e-9


def log_likelihoods(problem: Problem, estimate: Estimate) -> tuple[float, float]:
    """Return the log-likelihood at ρ = 0, and what the estimate adds to it."""
    known, labels = problem.known, len(problem.known)
    design, weight, target = problem.design.take(known), problem.weight[known], problem.target[known, None]
    slopes = np.linalg.lstsq(design.gram(weight), design.transposed_dot(weight[:, None] * target))[0]
    variance = max(float(weight @ (target - design.dot(slopes))[:, 0] ** 2) / labels, 1e-200)
    at_zero = float(np.log(weight).sum() - labels * (np.log(2 * np.pi * variance) + 1)) / 2
    if labels == problem.size and not is_exact(problem):
        log_determinant = _log_determinant(problem.graph, estimate.rho)
        if log_determinant is not None:
            return at_zero, max(0.0, log_determinant + labels / 2 * np.log(variance / estimate.variance))
    # A simulated score is dear, and near zero it is all but a straight line.
    points = 16 if labels == problem.size or is_exact(problem) else 4 if abs(estimate.rho) > 0.3 else 2
    return at_zero, max(0.0, _integral(estimate, points))


def _integral(estimate: Estimate, points: int) -> float:
    """Integrate the score by Gauss-Legendre quadrature in atanh ρ, from the estimate down, as warm starts prefer."""
    end, (nodes, weights) = np.arctanh(estimate.rho), np.polynomial.legendre.leggauss(points)
    slopes = [estimate.score(rho) * (1 - rho**2) for rho in np.tanh(end * (1 - nodes) / 2)]
    return float(end / 2 * weights @ slopes)


def _log_determinant(graph: Relation, rho: float) -> float | None:
    """log|I − ρW| exactly, if the graph is thin enough for that to be quick. Its envelope bounds the work."""
    if not graph.links or graph.size + graph.links > _FACTORISED_SIZE:
        return None
    pattern = graph.undirected().to_scipy()
    order = reverse_cuthill_mckee(pattern, symmetric_mode=True)
    banded = (pattern + eye_array(graph.size)).tocsr()[order][:, order]
    widths = np.arange(graph.size) - np.minimum.reduceat(banded.indices, banded.indptr[:-1])
    if np.sum(widths.astype(float) ** 2) > _FACTORISED_OPERATIONS:
        return None
    matrix = (eye_array(graph.size) - diags_array(rho * graph.inverse_degrees) @ graph.to_scipy()).tocsr()
    # The diagonal dominates, so there is no need to pivot.
    factors = splu(matrix[order][:, order].tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return float(np.log(np.abs(factors.U.diagonal())).sum())
