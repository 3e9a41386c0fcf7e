"""Tests on the residuals e of least squares: Moran's, and the Lagrange multiplier tests against lag and error.

M projects off the design X of the m training rows, which has k columns. Rows are scaled by their root weights.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import chdtrc

from kinscore.data import Dataset
from kinscore.diagnostics.autocorrelation import Observed
from kinscore.diagnostics.inputs import why_undefined
from kinscore.diagnostics.pairs import Autocorrelation, Pairs
from kinscore.linalg.blocks import signs
from kinscore.linalg.product import LANES
from kinscore.models.linear import FittedLinear
from kinscore.seeds import generator

# Past this many cells the design's part in Moran's moments, which is small by then, is taken from probes.
_EXACT_CELLS = 2_000_000
LAGRANGE = ("lagrange_error", "lagrange_lag", "robust_lagrange_error", "robust_lagrange_lag", "lagrange_joint")


def chi_square(value: float, freedom: int = 1, note: str | None = None) -> Autocorrelation:
    return Autocorrelation(float(value), freedom, sqrt(2 * freedom), float(chdtrc(freedom, value)), note=note)


@dataclass(frozen=True)
class Scores:
    """The slope of the likelihood at ρ = 0, in two parts that are uncorrelated under the null.

    :param error: eᵀWe / σ², the error model's whole score. Its variance ``trace`` is tr(WᵀW + W²).
    :param features: eᵀWXβ / σ², which the lag model's score adds. Its variance ``shift`` is ‖MWXβ‖² / σ².
    """

    error: float
    trace: float
    features: float
    shift: float

    def tests(self) -> dict[str, Autocorrelation]:
        """The tests of Anselin, Bera, Florax and Yoon (1996). A robust one allows for the other model."""
        unlinked = Autocorrelation(note="undefined: no two labelled nodes are linked")
        alike = Autocorrelation(
            note="undefined: lag and error differ only by features of the neighbours, which add none"
        )
        has_pairs, has_shift = self.trace > 0, self.shift > 1e-9 * max(self.trace, 1)
        if not (has_pairs or has_shift):
            return dict.fromkeys(LAGRANGE, unlinked)
        error = self.error**2 / self.trace if has_pairs else 0
        robust_lag = self.features**2 / self.shift if has_shift else 0
        lag = (self.error + self.features) ** 2 / (self.trace + self.shift)
        missing = unlinked if not has_pairs else None if has_shift else alike
        found = [
            chi_square(error) if has_pairs else unlinked,
            chi_square(lag),
            missing or chi_square(max(0, error + robust_lag - lag)),
            chi_square(robust_lag) if has_shift else alike,
            missing or chi_square(error + robust_lag, 2),
        ]
        return dict(zip(LAGRANGE, found, strict=True))


class LeastSquares:
    """An unpenalised fit of the graph-blind model, which must leave some residual."""

    def __init__(self, data: Dataset, fitted: FittedLinear) -> None:
        self._data, self._rows, self._root = data, data.training_rows, np.sqrt(data.training_weight)[:, None]
        self.is_known = np.bincount(self._rows, minlength=len(data)) > 0
        design, target = data.features.design(fitted.encoding), data.target[self._rows, None]
        # About the mean label, which so stands in for the neighbours of a node that has none, as it does in `lag`.
        self._fit = (design.dot(fitted.coefficients) - target.mean()) / target.std()
        self._design = (design if self.is_known.all() else design.take(self._rows)).select(fitted.usable)
        self._factor = np.linalg.cholesky(self._design.gram(data.training_weight))
        self._residual = self._project(self._root * (target - target.mean()) / target.std())

    def _project(self, block: np.ndarray) -> np.ndarray:
        """M times a block."""
        slopes = cho_solve((self._factor, True), self._design.transposed_dot(self._root * block))
        return block - self._root * self._design.dot(slopes)

    def moran(self, graph: Observed, seed: int) -> Autocorrelation:
        """Moran's I with Cliff and Ord's moments, which allow for the fit. The graph is that among the training rows.

        With S = (W + Wᵀ)/2, eᵀSe / eᵀe has mean tr MS / (m − k), and its square has mean
        (2 tr (MS)² + (tr MS)²) / ((m − k)(m − k + 2)).
        """
        if reason := why_undefined(graph.graph, self._residual):
            return Autocorrelation(note=reason)
        pairs, residual, width = graph.standardised, self._residual[:, 0], self._design.width
        picks, freedom = np.eye(width), len(residual) - width
        if len(residual) * width > _EXACT_CELLS and width > 4:
            probes = 4 if len(residual) * LANES > _EXACT_CELLS else LANES
            picks = signs(generator(seed, "residual moran"), width, probes) / sqrt(probes)
        trace, square = 0.0, pairs.squares / 2
        for start in range(0, picks.shape[1], LANES):
            part = solve_triangular(self._factor.T, picks[:, start : start + LANES])
            basis = self._root * self._design.dot(part)
            image = pairs.both_ways(basis) / 2
            trace -= np.vdot(basis, image)
            square -= np.vdot(image, image + self._project(image))
        mean = trace / freedom
        variance = (2 * square + trace**2) / (freedom * (freedom + 2)) - mean**2
        spread = sqrt(variance) if variance > 1e-12 * pairs.squares / freedom**2 else 0.0
        ratio = np.array([residual @ (pairs.weights @ residual) / (residual @ residual)])
        return Autocorrelation.of(ratio, mean, spread, len(residual) / pairs.total)

    def scores(self) -> Scores:
        """The scores of the labels' likelihood with the other nodes integrated out.

        W is standardised over all neighbours, and an unlabelled one counts with its fitted value.
        """
        graph, rows = self._data.graph, self._rows
        root, inverse_root, residual = np.zeros((3, graph.size))
        root[rows], inverse_root[rows], residual[rows] = self._root[:, 0], 1 / self._root[:, 0], self._residual[:, 0]
        pairs = Pairs(graph, root * graph.inverse_degrees, inverse_root)
        variance = residual @ residual / len(rows)
        shift = self._project(self._root * (graph.row_standardised @ self._fit)[rows])
        sums = residual @ (pairs.weights @ residual), np.vdot(self._residual, shift), np.vdot(shift, shift)
        error, features, size = (float(each / variance) for each in sums)
        return Scores(error, pairs.squares if pairs.total > 1e-9 else 0.0, features, size)
