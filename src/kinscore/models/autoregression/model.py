"""The lag and error models, and what they are once fitted."""

import warnings
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from kinscore.data import Dataset
from kinscore.data.design import Design
from kinscore.data.encoding import Encoding
from kinscore.errors import BoundaryWarning
from kinscore.linalg.product import as_block
from kinscore.models.autoregression import search
from kinscore.models.autoregression.completion import Completion
from kinscore.models.autoregression.information import expected_information
from kinscore.models.autoregression.likelihood import Likelihood, log_likelihoods
from kinscore.models.autoregression.problem import EXACT_NODES, Filter, Problem
from kinscore.models.autoregression.scores import ExactScore, SimulatedScore
from kinscore.models.contract import Fitted, Influence, Model, Term
from kinscore.models.least_squares import plan_mean
from kinscore.stored import stored

# Nodes without neighbours get a level of their own once this many of them are labelled.
_ISOLATES_FOR_A_LEVEL = 5


@dataclass(frozen=True)
class _Autoregression(Model):
    penalty: float | None = None
    estimator: str = "ml"
    lagged_response: ClassVar[bool]

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedAutoregression":
        fitted = self._unfitted(data)
        problem = fitted.problem(data)
        estimate = search.estimate(problem, seed, final)
        coefficients = np.zeros((len(fitted.usable), 1))
        coefficients[fitted.usable] = estimate.coefficients
        fitted = replace(fitted, rho=estimate.rho, coefficients=coefficients, variance=estimate.variance)
        if not final:
            return fitted
        if abs(estimate.rho) > search.RHO_LIMIT - 1e-9:
            warnings.warn(
                f"{fitted.parameter} stopped at its boundary, {estimate.rho:+.3f}: the target varies across the graph "
                "like a trend, or the labels are too few. Predictions hold, but its standard errors do not.",
                BoundaryWarning,
                stacklevel=2,
            )
        return replace(fitted, covariance=_covariance(problem, estimate, seed))

    def likelihood(self, data: Dataset, seed: int = 0, exact_nodes: int = EXACT_NODES) -> Likelihood | None:
        """Fit, and compare the fit with ρ = 0. Under a penalty there is no such comparison."""
        unfitted = self._unfitted(data)
        if unfitted.penalty:
            return None
        problem = replace(unfitted.problem(data), exact_nodes=exact_nodes)
        estimate = search.estimate(problem, seed, True)
        # With scattered labels the information about λ grows so fast with |λ| that Wald's test would reject too often.
        # Taking it half way to zero tests λ on the scale on which its variance is steady.
        is_steady = self.lagged_response or len(problem.known) == problem.size
        where = estimate if is_steady else replace(estimate, rho=estimate.rho / 2)
        std_error = float(np.sqrt(_covariance(problem, where, seed)[-1, -1]))
        at_zero, gain = log_likelihoods(problem, estimate)
        return Likelihood(estimate.rho, std_error, at_zero - len(problem.known) * np.log(unfitted.scale), gain)

    def _unfitted(self, data: Dataset) -> "FittedAutoregression":
        encoding, design = data.features.encoded
        rows, isolated = data.training_rows, data.graph.degrees == 0
        has_isolates = self.lagged_response and bool(isolated.any() and not isolated.all())
        design = design.with_columns([isolated] * has_isolates)
        target = data.target[rows]
        labelled = design if len(rows) == len(data) else design.take(rows)
        usable, penalty = plan_mean(labelled, target, data.training_weight, self.penalty)
        if has_isolates and isolated[rows].sum() < _ISOLATES_FOR_A_LEVEL:
            usable[-1] = False
        return FittedAutoregression(
            encoding=encoding,
            relation="+".join(data.relations),
            lagged_response=self.lagged_response,
            has_isolates=has_isolates,
            usable=usable,
            penalty=penalty,
            centre=float(target.mean()),
            scale=float(target.std() or 1),
        )


class Lag(_Autoregression):
    """y = ρWy + Xβ + ε: outcomes pass along the links."""

    lagged_response = True


class Error(_Autoregression):
    """y = Xβ + u with u = λWu + ε: linked nodes share what the features miss."""

    lagged_response = False


def _covariance(problem: Problem, estimate: search.Estimate, seed: int) -> np.ndarray:
    """Invert the information. Under a penalty only ρ has a variance, from the curvature of the likelihood."""
    if problem.penalty:
        score, tolerance = SimulatedScore(problem, seed, search.probe_columns(problem)), search.tight_tolerance(problem)
        step = 0.05 * (1 - abs(estimate.rho))
        fall = score(estimate.rho - step, tolerance) - score(estimate.rho + step, tolerance)
        return np.array([[2 * step / fall if fall > 0 else np.nan]])
    information = expected_information(problem, estimate, seed)
    covariance = np.zeros_like(information)
    covariance[:-1, :-1] = np.linalg.inv(information[:-1, :-1])
    slope = np.append(-covariance[:-1, :-1] @ information[:-1, -1], 1)
    about_rho = slope @ information[-1]
    # With no links, or none that reach a label, the data say nothing of ρ, and its variance stays zero.
    return covariance + np.outer(slope, slope) / about_rho if about_rho > 1e-9 else covariance


@stored("autoregression")
@dataclass(frozen=True, eq=False)
class FittedAutoregression(Fitted):
    """Parameters for the standardised target, (y − centre) / scale, and the encoded features.

    Centring makes the mean label stand in for the neighbours of a node that has none. A zero in their
    place, the usual convention, would make its prediction depend on where the target's zero lies.

    :param has_isolates: the design has a last column that marks the nodes without neighbours.
    :param covariance: of the usable coefficients and ρ; of ρ alone under a penalty.
    """

    encoding: Encoding
    relation: str
    lagged_response: bool
    has_isolates: bool
    usable: np.ndarray
    penalty: float
    centre: float
    scale: float
    rho: float = 0.0
    coefficients: np.ndarray | None = None
    variance: float = 1.0
    covariance: np.ndarray | None = None

    @property
    def parameter(self) -> str:
        return "rho" if self.lagged_response else "lambda"

    def _design(self, data: Dataset) -> Design:
        design = data.features.design(self.encoding)
        return design.with_columns([data.graph.degrees == 0] * self.has_isolates)

    def problem(self, data: Dataset) -> Problem:
        """The fit's view of a dataset, in which only training rows have labels."""
        rows, weight = data.training_rows, data.training_weight
        target, root_weight = np.full(len(data), np.nan), None
        target[rows] = (data.target[rows] - self.centre) / self.scale
        if np.ptp(weight) > 0:
            root_weight = np.ones(len(data))
            root_weight[rows] = np.sqrt(weight)
        design = self._design(data).select(self.usable)
        return Problem(data.graph, design, target, root_weight, self.lagged_response, self.penalty)

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """The conditional mean, μ_U − (B_UᵀB_U)⁻¹ B_UᵀB_L (y_L − μ_L)."""
        assert self.coefficients is not None
        target, design = (data.target - self.centre) / self.scale, self._design(data)
        filter_ = Filter(Problem(data.graph, design, target, None, self.lagged_response, 0.0), self.rho)
        precision = 1e-10 if len(data) <= 10_000 else 1e-4
        mean = design.dot(self.coefficients)
        if self.lagged_response:
            mean = filter_.solve(mean, precision)
        values = as_block(np.nan_to_num(target[:, None] - mean), float)
        Completion(values, filter_.apply(values), np.zeros((0, 1))).improve(filter_, None, precision**2)
        return self.centre + self.scale * (mean + values)[rows, 0]

    def predict_own(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """Xβ, with the neighbours at the mean label."""
        assert self.coefficients is not None
        design = data.features.design(self.encoding).take(rows)
        return self.centre + self.scale * design.dot(self.coefficients[: design.width])[:, 0]

    def _to_terms(self, changes: np.ndarray) -> np.ndarray:
        """Map changes in the usable coefficients and ρ, a row each, to changes in the terms."""
        full = np.zeros((len(self.usable) + 1, changes.shape[1]))
        full[np.append(self.usable, True)] = changes
        full[:-1] = self.scale * self.encoding.to_original(full[:-1])
        if self.lagged_response:
            full[0] -= self.centre * full[-1]
        if self.has_isolates:
            full[-2] += self.centre * full[-1]
        return full

    def terms(self) -> list[Term]:
        assert self.coefficients is not None
        estimates = self._to_terms(np.vstack([self.coefficients[self.usable], [[self.rho]]]))[:, 0]
        estimates[0] += self.centre
        errors = np.full(len(estimates), np.nan)
        if self.covariance is not None and not self.penalty:
            jacobian = self._to_terms(np.eye(len(self.covariance)))
            errors = np.sqrt(np.sum(jacobian @ self.covariance * jacobian, axis=1))
            errors[errors == 0] = np.nan
        estimates[: len(self.encoding.terms)][~self.usable[: len(self.encoding.terms)]] = np.nan
        names = self.encoding.terms + ["no_neighbours"] * self.has_isolates
        own = [Term(*fields) for fields in zip(names, estimates[:-1], errors[:-1], strict=True)]
        return [*own, Term(self.parameter, self.rho, errors[-1], relation=self.relation)]

    def influence(self, data: Dataset, seed: int) -> Influence | None:
        if self.covariance is None:
            return None
        problem = self.problem(data)
        columns = search.probe_columns(problem)
        score = ExactScore(problem) if search.is_exact(problem) else SimulatedScore(problem, seed, columns)
        score(self.rho, 1e-4)
        shares, filter_ = score.shares(), Filter(problem, self.rho)
        residual = shares.residual[:, None] / self.variance
        about_variance = shares.residual**2 / self.variance - shares.expected_square
        about_rho = residual[:, 0] * shares.lagged - shares.expected_product
        about_rho -= about_variance * shares.expected_product.sum() / len(problem.known)
        rows = np.flatnonzero(shares.expected_square > 0)
        if self.penalty:
            values = about_rho[rows, None] * self.covariance
            return Influence(np.array([len(self.usable)]), rows, lambda terms: values)
        sensitivity = self._to_terms(self.covariance)
        given = np.flatnonzero(sensitivity.any(axis=1))

        def influence_on(terms: slice) -> np.ndarray:
            part = sensitivity[given[terms]].T
            return (residual * filter_.regressors(part[:-1]) + about_rho[:, None] * part[-1])[rows]

        return Influence(given, rows, influence_on)
