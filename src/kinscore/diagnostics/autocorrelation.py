"""Moran's I and Geary's C, with analytic and permutation tests.

Weights w are row-standardised. A node whose value is NaN is left out, with its links, before that;
a node without neighbours still counts in n. Both tests are two-sided, and against the same null: that
the values were dealt to the nodes at random. Several columns are pooled, as one vector per node.
"""

from dataclasses import dataclass
from functools import cached_property
from math import erfc, perm, sqrt

import numpy as np

from kinscore.errors import DataError
from kinscore.graph import Relation
from kinscore.graph.adopt import as_relation
from kinscore.linalg.blocks import column_dots
from kinscore.linalg.product import LANES, as_block
from kinscore.seeds import generator

# From this many nodes on, one shuffle of the rows of a pre-shuffled block stands for a permutation of each column.
_SHARED_SHUFFLE_NODES = 2000


@dataclass(frozen=True)
class Autocorrelation:
    """A statistic with its mean and standard error under the null. An undefined one is None, and ``note`` says why."""

    value: float | None = None
    expected: float | None = None
    std_error: float | None = None
    p_analytic: float | None = None
    p_permutation: float | None = None
    note: str | None = None

    @property
    def p_value(self) -> float | None:
        """From the permutations if any were run, else from the normal approximation."""
        return self.p_analytic if self.p_permutation is None else self.p_permutation


class Observed:
    """The graph among the nodes that have a value, with the sums that all variables on those nodes share."""

    def __init__(self, graph: Relation, is_known: np.ndarray) -> None:
        self.graph = graph if is_known.all() else graph.take(np.flatnonzero(is_known))

    @cached_property
    def margins(self) -> np.ndarray:
        """Row sums plus column sums of w."""
        return (self.graph.degrees > 0) + self.graph.row_standardised.transposed @ np.ones(self.graph.size)

    @cached_property
    def sums(self) -> tuple[float, float, float]:
        """S0 = Σw_ij, S1 = ½Σ(w_ij + w_ji)² and S2 = Σ margins²."""
        graph, inverse = self.graph, self.graph.inverse_degrees
        squares = float(graph.column_squares(inverse**2).sum()) + graph.mutual_sum(inverse)
        return float(np.count_nonzero(graph.degrees)), squares, float(self.margins @ self.margins)

    def measure(self, values: np.ndarray, permutations: int, seed: int) -> tuple[Autocorrelation, Autocorrelation]:
        """Return Moran's I and Geary's C for a matrix with a row per observed node."""
        if reason := self._why_undefined(values):
            return Autocorrelation(note=f"undefined: {reason}"), Autocorrelation(note=f"undefined: {reason}")
        size, centred = len(values), values - values.mean(axis=0)
        centred /= np.abs(centred).max()
        centred /= np.sqrt(np.vdot(centred, centred) / size)
        norms = np.einsum("ij,ij->i", centred, centred)
        fourth, cross = float(norms @ norms), float(np.sum((centred.T @ centred) ** 2))
        # The same three sums as for w, of z_iᵀz_j and of ‖z_i − z_j‖² over pairs i ≠ j, with Σ‖z‖² = n.
        products = -size, 2 * (cross - fourth), 4 * fourth
        distances = 2.0 * size**2, 4 * (size * fourth + size**2 + 2 * cross), 4.0 * size**2 * (fourth + 3 * size)
        observed = self._pair_sums(centred, 1)[:, 0]
        shuffled = self._shuffled_pair_sums(centred, permutations, seed)
        moran = self._test(observed[0], shuffled[0], products, 1 / self.sums[0])
        return moran, self._test(observed[1], shuffled[1], distances, (size - 1) / (2 * size * self.sums[0]))

    def _why_undefined(self, values: np.ndarray) -> str | None:
        if len(values) < 4:
            return f"it needs 4 nodes with a value, and there are {len(values)}"
        if np.all(values == values[0]):
            return "every node has the same value"
        return None if self.sums[0] else "no two nodes with a value are linked"

    def _pair_sums(self, block: np.ndarray, variables: int) -> np.ndarray:
        """Σw_ij z_iᵀz_j and Σw_ij ‖z_i − z_j‖², for variables that lie side by side in a block."""
        products = column_dots(block, self.graph.row_standardised @ block)
        sums = np.array([products, column_dots(block, block, self.margins) - 2 * products])
        return sums.reshape(2, variables, -1).sum(axis=2)

    def _shuffled_pair_sums(self, centred: np.ndarray, permutations: int, seed: int) -> np.ndarray:
        if not permutations:
            return np.empty((2, 0))
        size, random = len(centred), generator(seed, "permutations")
        at_once = LANES if size >= _SHARED_SHUFFLE_NODES else 8 * LANES

        def shuffled() -> np.ndarray:
            orders = random.permuted(np.tile(np.arange(size), (at_once, 1)), axis=1)
            return as_block(centred.take(orders.T, axis=0).reshape(size, -1))

        source, sums = shuffled(), []
        block = as_block(source)
        for _ in range(0, permutations, at_once):
            if size >= _SHARED_SHUFFLE_NODES:
                source.take(random.permutation(size), axis=0, out=block, mode="clip")
            else:
                block = shuffled()
            sums.append(self._pair_sums(block, at_once))
        return np.hstack(sums)[:, :permutations]

    def _test(
        self, observed: float, shuffled: np.ndarray, pair_sums: tuple[float, float, float], scale: float
    ) -> Autocorrelation:
        """Test Σw_ij u_ij by the moments that Mantel (1967) gave for any such sum over all permutations."""
        size, (s0, s1, s2), (t0, t1, t2) = self.graph.size, self.sums, pair_sums
        mean = s0 * t0 / perm(size, 2)
        square = (
            s1 * t1 / (2 * perm(size, 2))
            + (s2 - 2 * s1) * (t2 - 2 * t1) / (4 * perm(size, 3))
            + (s0**2 + s1 - s2) * (t0**2 + t1 - t2) / perm(size, 4)
        )
        spread = sqrt(square - mean**2) if square - mean**2 > 1e-12 * square else 0.0
        p_analytic = erfc(abs(observed - mean) / spread / sqrt(2)) if spread else 1.0
        p_permutation = None
        if len(shuffled):
            # Shuffles are summed in single precision, so a near tie is a tie.
            above, below = np.sum(shuffled >= observed - 1e-6 * s0), np.sum(shuffled <= observed + 1e-6 * s0)
            p_permutation = min(1.0, 2 * (1 + int(min(above, below))) / (len(shuffled) + 1))
        return Autocorrelation(float(observed * scale), mean * scale, spread * scale, p_analytic, p_permutation)


def _measure(graph: object, values: object, permutations: int, seed: int) -> tuple[Autocorrelation, Autocorrelation]:
    graph, numbers = as_relation(graph), np.asarray(values, dtype=float)
    if numbers.shape != (graph.size,):
        raise DataError(f"values: expected one number for each of {graph.size:,} nodes, not shape {numbers.shape}.")
    if np.isinf(numbers).any():
        raise DataError("values: some are infinite. Replace them with NaN to leave those nodes out.")
    if permutations < 0:
        raise DataError(f"permutations: {permutations} is negative. Use 0 for the analytic test alone.")
    is_known = ~np.isnan(numbers)
    return Observed(graph, is_known).measure(numbers[is_known, None], permutations, seed)


def moran(graph: object, values: object, permutations: int = 999, seed: int = 0) -> Autocorrelation:
    """I = (n / S0) · Σw_ij z_i z_j / Σz_i², for values in the order of the dataset's ids."""
    return _measure(graph, values, permutations, seed)[0]


def geary(graph: object, values: object, permutations: int = 999, seed: int = 0) -> Autocorrelation:
    """C = (n − 1) · Σw_ij (y_i − y_j)² / (2 · S0 · Σz_i²), for values in the order of the dataset's ids."""
    return _measure(graph, values, permutations, seed)[1]
