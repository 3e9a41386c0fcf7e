"""The arrays of one fit, and the filter B at one dependence."""

from dataclasses import dataclass

import numpy as np

from kinscore.caching import cached_property
from kinscore.data.design import Design
from kinscore.graph import Relation
from kinscore.graph.relation import Weights
from kinscore.linalg.product import LANES
from kinscore.linalg.series import resolvent
from kinscore.stored import stored

LIMIT = 0.999
# Dense algebra is quick up to this many nodes, and up to a tenth of it when repeated for every fold.
EXACT_NODES = 1000


@stored("form")
@dataclass(frozen=True)
class Form:
    """What passes along the links."""

    response: bool = False
    error: bool = False
    features: bool = False

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("rho",) * self.response + ("lambda",) * self.error

    @property
    def filters_target(self) -> bool:
        """Whether v is y. In the error model it is y − Xβ, which suits the solver better."""
        return self.response or not self.error


@dataclass(frozen=True, eq=False)
class Problem:
    """:param weights: W, whose eigenvalues lie in the unit disc.
    :param target: standardised, with NaN for a label that the fit may not use.
    :param root_weight: √weight per node, or None for equal weights. It divides ε's standard deviation.
    :param exact_nodes: the size up to which a final fit uses dense algebra.
    """

    weights: Weights
    form: Form
    design: Design
    target: np.ndarray
    root_weight: np.ndarray | None = None
    penalty: float = 0.0
    exact_nodes: int = EXACT_NODES

    @property
    def graph(self) -> Relation:
        return self.weights.relation

    @property
    def size(self) -> int:
        return len(self.target)

    @cached_property
    def known(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.target))

    @property
    def is_complete(self) -> bool:
        return len(self.known) == self.size

    def is_exact(self, final: bool = True) -> bool:
        # A search for two parameters inverts a matrix some ten times as often, unless eigenvalues serve.
        share = 0.1 if not final else 0.3 if len(self.form.parameters) > 1 and not self.is_complete else 1
        return not self.penalty and self.size <= share * self.exact_nodes

    @property
    def probe_columns(self) -> int:
        """A small graph can afford more probes."""
        return LANES * int(np.clip(50_000 // self.size, 1, 8))

    @property
    def tight_tolerance(self) -> float:
        """The relative error in ‖ε‖² that leaves every parameter within a tenth of a standard error."""
        return min(1e-6, 0.01 / len(self.known))

    @cached_property
    def weight(self) -> np.ndarray:
        return np.ones(self.size) if self.root_weight is None else self.root_weight**2

    @cached_property
    def column_squares(self) -> np.ndarray:
        """Σ_i weight[i] · W[i, j]² for each j."""
        return self.weights.column_squares(self.weight)

    def whiten(self, block: np.ndarray, power: int = 1) -> np.ndarray:
        if self.root_weight is None:
            return block
        return block * (self.root_weight**power).astype(block.dtype)[:, None]


@dataclass(frozen=True, eq=False)
class Filter:
    """B, with its rows scaled by the root weights so that Bv has equal variances."""

    problem: Problem
    dependence: np.ndarray

    def apply(self, block: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self.problem.whiten(_filtered(self.problem.weights, self.dependence, block, out))

    def apply_transposed(self, block: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return _filtered(self.problem.weights.transposed, self.dependence, self.problem.whiten(block), out)

    @cached_property
    def of_errors(self) -> "Filter":
        """The part that acts on u."""
        return Filter(self.problem, self.dependence[int(self.problem.form.response) :])

    def solve(self, block: np.ndarray, tolerance: float) -> np.ndarray:
        block = self.problem.whiten(block, -1)
        for value in self.dependence:
            block = resolvent(self.problem.weights, value, block, tolerance)
        return block

    def spread(self, parameter: int, block: np.ndarray, tolerance: float) -> np.ndarray:
        """One parameter's G times a block."""
        own = Filter(self.problem, self.dependence[parameter : parameter + 1])
        return self.problem.whiten(self.problem.weights @ own.solve(block, tolerance))

    def lags(self, values: np.ndarray, coefficients: np.ndarray) -> list[np.ndarray]:
        """Return minus the derivative of ε in each parameter, given v and β."""
        problem, lagged = self.problem, self.problem.weights @ values
        if len(self.dependence) == 1:
            return [problem.whiten(lagged)]
        errors = values - lagged.dtype.type(self.dependence[0]) * lagged
        problem.design.add_to(errors, -coefficients)
        return [self.of_errors.apply(lagged), problem.whiten(problem.weights @ errors)]

    def regressors(self, coefficients: np.ndarray) -> np.ndarray:
        """Z times a matrix of coefficients."""
        return self.of_errors.apply(self.problem.design.dot(coefficients))

    def regressors_transposed(self, block: np.ndarray) -> np.ndarray:
        return self.problem.design.transposed_dot(self.of_errors.apply_transposed(block))

    def mean(self, coefficients: np.ndarray, tolerance: float) -> np.ndarray:
        """The mean of y, before any label is seen."""
        own = self.problem.design.dot(coefficients)
        return (
            resolvent(self.problem.weights, self.dependence[0], own, tolerance) if self.problem.form.response else own
        )


def _filtered(weights: Weights, dependence: np.ndarray, block: np.ndarray, out: np.ndarray | None) -> np.ndarray:
    for at, value in enumerate(dependence, 1):
        block = weights.product(block, scale=-float(value), add=block, out=out if at == len(dependence) else None)
    return block
