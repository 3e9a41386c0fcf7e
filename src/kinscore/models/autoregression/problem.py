"""The arrays of one fit, and the filter B at one ρ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinscore.data.design import Design
from kinscore.graph import Relation
from kinscore.linalg.series import resolvent

# Dense algebra is quick up to this many nodes, and up to a tenth of it when repeated for every fold.
EXACT_NODES = 1000


@dataclass(frozen=True, eq=False)
class Problem:
    """:param target: standardised, with NaN for a label that the fit may not use.
    :param root_weight: √weight per node, or None for equal weights. It divides ε's standard deviation.
    :param exact_nodes: the size up to which a final fit uses dense algebra.
    """

    graph: Relation
    design: Design
    target: np.ndarray
    root_weight: np.ndarray | None
    lagged_response: bool
    penalty: float
    exact_nodes: int = EXACT_NODES

    @property
    def size(self) -> int:
        return len(self.target)

    @cached_property
    def known(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.target))

    @cached_property
    def weight(self) -> np.ndarray:
        return np.ones(self.size) if self.root_weight is None else self.root_weight**2

    @cached_property
    def column_squares(self) -> np.ndarray:
        """Σ_i weight[i] · W[i, j]² for each j."""
        return self.graph.column_squares(self.weight * self.graph.inverse_degrees**2)

    def whiten(self, block: np.ndarray, power: int = 1) -> np.ndarray:
        if self.root_weight is None:
            return block
        return block * (self.root_weight**power).astype(block.dtype)[:, None]


@dataclass(frozen=True, eq=False)
class Filter:
    """B, with its rows scaled by the root weights so that Bv has equal variances."""

    problem: Problem
    rho: float

    def apply(self, block: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        weights = self.problem.graph.row_standardised
        return self.problem.whiten(weights.product(block, scale=-self.rho, add=block, out=out))

    def apply_transposed(self, block: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        block = self.problem.whiten(block)
        return self.problem.graph.row_standardised.transposed.product(block, scale=-self.rho, add=block, out=out)

    def lag(self, block: np.ndarray) -> np.ndarray:
        """−dB/dρ times a block."""
        return self.problem.whiten(self.problem.graph.row_standardised @ block)

    def solve(self, block: np.ndarray, tolerance: float) -> np.ndarray:
        return resolvent(self.problem.graph.row_standardised, self.rho, self.problem.whiten(block, -1), tolerance)

    def spread(self, block: np.ndarray, tolerance: float) -> np.ndarray:
        """G times a block."""
        return self.lag(self.solve(block, tolerance))

    def regressors(self, coefficients: np.ndarray) -> np.ndarray:
        """Z times a matrix of coefficients."""
        mean = self.problem.design.dot(coefficients)
        return self.problem.whiten(mean) if self.problem.lagged_response else self.apply(mean)

    def regressors_transposed(self, block: np.ndarray) -> np.ndarray:
        block = self.problem.whiten(block) if self.problem.lagged_response else self.apply_transposed(block)
        return self.problem.design.transposed_dot(block)
