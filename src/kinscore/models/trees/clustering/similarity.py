"""The autocorrelation within both children of every cut, from running sums.

Over the ordered pairs of a set of m rows, with z the responses less the set's own mean, and σ² the mean of |z|²:

    moran         Σ w_ij z_i·z_j / (σ² Σ w_ij)
    geary         Σ w_ij |z_i − z_j|² · (m − 1) / (2 m σ² Σ w_ij)
    relational    Σ w_ij z_i·z_j / Σ w_ij |z_i|²
    connectivity  Σ w_ij / m

The *similarity* is the measure, or one less Geary's, averaged over the targets.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from kinscore.linalg.kernels import kernel
from kinscore.models.trees.clustering.level import Level, unsigned
from kinscore.models.trees.clustering.links import Links, at_entries

MEASURES = ("moran", "geary", "relational", "connectivity")
_MORAN, _GEARY, _RELATIONAL, _CONNECTIVITY = range(4)
# Up to this many columns, it is quicker to sum them all than to find which ones a row's neighbours have.
_FEW_COLUMNS = 8
# The sums that are held at a time.
_CELLS, _MAX_ORDERS = 1 << 24, 24


class Similarity:
    """Sums over neighbours are taken of these columns: a one, the responses, and each target's |y|² if needed.

    :param block_of: the target of each column of the responses.
    :ivar is_linked: marks the nodes that have a link within them.
    :ivar of_nodes: each node's own similarity, or NaN.
    """

    def __init__(self, measure: str, links: Links, level: Level, responses: csr_array, block_of: np.ndarray) -> None:
        self._measure, self._links, self._level = MEASURES.index(measure), links, level
        size, targets = len(level), block_of.max() + 1
        parts, self._roles = [csr_array(np.ones((size, 1))), responses], np.append(0, block_of)
        if self._measure in (_GEARY, _RELATIONAL):
            parts.append(responses.power(2) @ csr_array(block_of[:, None] == np.arange(targets)))
            self._roles = np.append(self._roles, -1 - np.arange(targets))
        self._block = block = hstack(parts, format="csr")
        is_narrow = block.shape[1] <= _FEW_COLUMNS
        self._reach = reach = csr_array(np.ones(block.shape, bool)) if is_narrow else links.reach(block)
        self._own, self._totals = at_entries(block, reach), links.sums(block, reach, level)
        self.is_linked = np.add.reduceat(self._totals[reach.indptr[:-1]], level.bounds[:-1]) > 0
        is_last, unknown = np.zeros(size, bool), np.full(level.count, np.nan)
        is_last[level.bounds[1:] - 1] = True
        # Over a whole node it is all one which end counts a link, so each counts half.
        self.of_nodes = self._sweep(np.arange(size, dtype=np.int32), self._totals / 2, is_last, 1, unknown, np.inf)[
            is_last
        ]

    @property
    def batch(self) -> int:
        """How many orders to take at a time."""
        return int(np.clip(_CELLS // self._reach.nnz, 1, _MAX_ORDERS))

    def of_cuts(self, orders: np.ndarray) -> Callable[[int, np.ndarray], np.ndarray]:
        """Return what gives, for one of some orders, the children's mean similarity at the cuts that a mask marks.

        A child's is held within ±1. With no links it is zero. With links but no variance it is its parent's, so that
        making a child pure is neither rewarded nor punished.
        """
        level, inherited = self._level, np.nan_to_num(self.of_nodes)
        earlier_sums = self._links.earlier_sums(self._block, self._reach, orders, level)
        shares = (np.arange(orders.shape[1]) + 1 - level.bounds[level.node]) / level.sizes[level.node]

        def mean(at: int, is_asked: np.ndarray) -> np.ndarray:
            asked, earlier = np.flatnonzero(is_asked), earlier_sums(at)
            first = self._sweep(orders[at], earlier, is_asked, 1, inherited, 1.0)
            second = self._sweep(orders[at], earlier, is_asked, -1, inherited, 1.0)
            return np.asarray(
                np.nan_to_num(first[asked]) * shares[asked] + np.nan_to_num(second[asked]) * (1 - shares[asked])
            )

        return mean

    def _sweep(
        self, order: np.ndarray, sums: np.ndarray, is_asked: np.ndarray, step: int, inherited: np.ndarray, cap: float
    ) -> np.ndarray:
        level, out = self._level, np.zeros(len(order))
        places, reach = (order, level.bounds, is_asked, step), (*unsigned(self._reach)[:2], self._own)
        _sweep(*places, *reach, sums, self._totals, self._roles, level.weight, self._measure, inherited, cap, out)
        return out


@kernel(error_model="numpy")
def _sweep(
    order: np.ndarray, bounds: np.ndarray, is_asked: np.ndarray, step: int, starts: Any, columns: Any,
    own: np.ndarray, earlier: np.ndarray, totals: np.ndarray, roles: np.ndarray, weight: np.ndarray,
    measure: int, inherited: np.ndarray, cap: float, out: np.ndarray,
) -> None:  # fmt: skip
    """Add each node's rows to a child, from its front or its back, with their links to the rows that are in it.

    By column it keeps s = Σ u_i y_i and t = Σ w_ij (y_i + y_j). By target it keeps, in order, Σ w_ij y_i·y_j, s·t,
    |s|², Σ u_i |y_i|² and Σ w_ij (|y_i|² + |y_j|²).
    """
    s, t, sums = np.zeros(len(roles)), np.zeros(len(roles)), np.zeros((max(roles) + 1, 5))
    for node in range(len(bounds) - 1):
        first, last = bounds[node], bounds[node + 1] - 1
        # It need go no further than the last cut that is asked about.
        while step > 0 and last >= first and not is_asked[last]:
            last -= 1
        while step < 0 and first <= last and not is_asked[first]:
            first += 1
        s[:], t[:], sums[:] = 0, 0, 0
        links, mass = 0.0, 0.0
        for count in range(1, last - first + 1 + (step > 0)):
            place = first + count - 1 if step > 0 else last + 1 - count
            row = np.uint32(order[np.uint64(place)])
            start = starts[row]
            degree = earlier[start] if step > 0 else totals[start] - earlier[start]
            links, mass = links + 2 * degree, mass + weight[row]
            for entry in range(start + np.uint32(1), starts[row + 1]):
                column, linked = columns[entry], earlier[entry] if step > 0 else totals[entry] - earlier[entry]
                ds, dt = weight[row] * own[entry], 2 * (degree * own[entry] + linked)
                if roles[column] < 0:
                    sums[-1 - roles[column], 4] += dt
                    continue
                target = np.uint64(roles[column])
                sums[target, 0] += 2 * own[entry] * linked
                sums[target, 1] += ds * (t[column] + dt) + s[column] * dt
                sums[target, 2] += ds * (2 * s[column] + ds)
                sums[target, 3] += ds * own[entry]
                s[column], t[column] = s[column] + ds, t[column] + dt
            cut = np.uint64(place - (step < 0))
            if is_asked[cut]:
                out[cut] = _similarity(measure, sums, count, mass, links, inherited[node], cap)


@kernel(error_model="numpy", inline="always")
def _similarity(measure: int, sums: Any, count: int, mass: float, links: float, inherited: float, cap: float) -> float:
    if measure == _CONNECTIVITY:
        return links / count
    # Weights are standardised, so this much is rounding: sums over entities cancel, and are never exactly zero.
    if links <= 1e-12 * count:
        return np.nan
    total, defined = 0.0, 0
    for target in range(len(sums)):
        products, squares = sums[target, 0], sums[target, 4]
        variance = (sums[target, 3] - sums[target, 2] / mass) / mass
        centring = (sums[target, 2] * links / mass - sums[target, 1]) / mass
        spread = squares / 2 + centring if measure == _RELATIONAL else variance * links
        if spread > 1e-10 * links * sums[target, 3] / mass and sums[target, 3] > 0:
            value = (products + centring) / spread
            if measure == _GEARY:
                value = 1 - (squares / 2 - products) * (count - 1) / (count * spread)
            total, defined = total + min(cap, max(-cap, value)), defined + 1
    if np.isnan(inherited):
        return total / defined if defined else np.nan
    return float((total + (len(sums) - defined) * min(cap, max(-cap, inherited))) / len(sums))
