"""How much each cut reduces the sum of squares, and whether chance could explain it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincc, betainccinv

from kinscore.caching import cached_property
from kinscore.linalg.kernels import kernel
from kinscore.linalg.threads import over_rows
from kinscore.models.trees.clustering.level import Level, unsigned
from kinscore.models.trees.clustering.orders import Orders


@dataclass(frozen=True, eq=False)
class Variance:
    """The gain of a cut is v = SS(node) − SS(first) − SS(second), with SS summed over the responses' columns.

    The F-test takes v / SS(node) to be Beta(νd/2, ν(n − 1 − d)/2) by chance. Here d is 1, or for a category one less
    than its values in the node; n is Kish's effective number of rows; and ν = tr(Σ)² / tr(Σ²) is Box's effective number
    of columns, with Σ their covariance in the node.
    """

    level: Level
    responses: csr_array
    orders: Orders
    min_leaf: int

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.asarray(self.level.sums.sum(axis=1))

    @cached_property
    def _totals(self) -> np.ndarray:
        return np.asarray((self.level.sums @ self.responses).toarray())

    @cached_property
    def squares(self) -> np.ndarray:
        """Each node's sum of squares about its mean; zero where that is only rounding."""
        raw = self.level.sums @ self.responses.power(2).sum(axis=1)
        centred = raw - np.sum(self._totals**2, axis=1) / self._weights
        return np.where(centred > 1e-10 * raw, centred, 0)

    @cached_property
    def _columns(self) -> np.ndarray:
        level, width = self.level, self.responses.shape[1]
        if width == 1:
            return np.ones(level.count)
        apart, means = level.apart(self.responses), self._totals / self._weights[:, None]
        gram = csr_array(apart.T @ csr_array(apart.multiply(level.weight[:, None])))
        parts = gram.power(2).sum(axis=1) - 2 * self._totals.ravel() * (gram @ means.ravel())
        square = parts.reshape(-1, width).sum(axis=1) + np.sum(self._totals * means, axis=1) ** 2
        return np.clip(self.squares**2 / np.maximum(square, 1e-150), 1, width)

    def _shapes(self, freedom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self._weights**2 / (self.level.sums @ self.level.weight)
        return self._columns * freedom / 2, self._columns * np.maximum(rows - 1 - freedom, 1e-9) / 2

    def least_gains(self, freedom: np.ndarray, significance: float) -> np.ndarray:
        """Return the gain that passes the test, by order and node. It is infinite where there is nothing to gain."""
        shares = np.zeros(freedom.shape)
        if significance < 1:
            shares[:] = betainccinv(*self._shapes(np.ones(1)), significance)
            is_category = self.orders.is_category
            shares[is_category] = betainccinv(*self._shapes(freedom[is_category]), significance)
        return np.where(self.squares > 0, np.maximum(shares, 1e-10) * self.squares, np.inf)

    def p_values(self, gains: np.ndarray, freedom: np.ndarray) -> np.ndarray:
        return np.asarray(betaincc(*self._shapes(freedom), np.clip(gains / np.maximum(self.squares, 1e-150), 0, 1)))

    def gains(self, which: np.ndarray) -> np.ndarray:
        """Return the gain of a cut after each place, where each node takes the order that ``which`` names.

        It is zero where there can be no cut, and in a node with −1.
        """
        level, matrix, out = self.level, self.responses, np.zeros(len(self.level))
        arrays = *unsigned(matrix), level.weight, self._totals, self._weights
        _gains(self.orders.rows, self.orders.keys, which, level.bounds, *arrays, self.min_leaf, out)
        return out

    def best_gains(self, is_open: np.ndarray) -> np.ndarray:
        """Return the best gain by order and node, in the nodes that a mask marks."""
        best, starts = np.zeros((len(self.orders), self.level.count)), self.level.bounds[:-1]

        def scan(start: int, stop: int) -> None:
            for at in range(start, stop):
                best[at] = np.maximum.reduceat(self.gains(np.where(is_open, at, -1)), starts)

        over_rows(scan, len(best), len(best) * len(self.level))
        return best


@kernel(error_model="numpy")
def _gains(
    orders: np.ndarray,
    keys: np.ndarray,
    which: np.ndarray,
    bounds: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weight: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
    min_leaf: int,
    out: np.ndarray,
) -> None:
    """With sums s over a weight u in the first child, and S over U in the node, v = |s − uS/U|² · U / (u(U − u))."""
    sums = np.zeros(totals.shape[1])
    for node in range(len(which)):
        if which[node] < 0:
            continue
        span = slice(bounds[node], bounds[node + 1])
        order, key, gains = orders[which[node], span], keys[which[node], span], out[span]
        total, whole = totals[node], weights[node]
        sums[:] = 0
        mass, square, inner, total_square = 0.0, 0.0, 0.0, np.sum(total * total)
        for place in range(len(order) - min_leaf):
            row = np.uint32(order[place])
            own = weight[row]
            mass += own
            for entry in range(starts[row], starts[row + 1]):
                column, step = columns[entry], own * values[entry]
                square += step * (2 * sums[column] + step)
                inner += step * total[column]
                sums[column] += step
            if place + 1 >= min_leaf and key[place] < key[place + 1] and whole - mass > 1e-9 * whole:
                spread = whole * (whole * square - 2 * mass * inner) + mass * mass * total_square
                gains[place] = spread / (whole * mass * (whole - mass))
