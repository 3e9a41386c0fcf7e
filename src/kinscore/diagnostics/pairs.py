"""Sums over linked pairs, and their distribution when the values are dealt to the nodes at random."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import erfc, perm, sqrt
from typing import Any

import numpy as np
import scipy

from kinscore.caching import cached_property
from kinscore.diagnostics import shifts
from kinscore.graph import Relation, Weights
from kinscore.linalg.blocks import column_dots, signs
from kinscore.linalg.product import LANES, as_block
from kinscore.seeds import generator

# With more values than this the normal approximation is precise enough, so a job permutes no more.
PERMUTED_CELLS = 50_000
# From this many nodes on, one shuffle of the rows of a pre-shuffled block stands for a permutation of each column.
_SHARED_SHUFFLE_NODES = 2000
# On fewer nodes, the shuffles that lie side by side.
_SMALL_BLOCK = 8 * LANES
# Random signs to draw for a sum of squares, whose relative error is about one over the root of their number.
_SIGNS = 200_000


@dataclass(frozen=True)
class Autocorrelation:
    """A statistic with its mean and standard error under the null. An undefined one is None, and ``note`` says why."""

    value: float | None = None
    expected: float | None = None
    std_error: float | None = None
    p_analytic: float | None = None
    p_permutation: float | None = None
    note: str | None = None

    @classmethod
    def of(
        cls, values: np.ndarray, mean: float, spread: float, scale: float = 1.0, shift: float = 0.0
    ) -> "Autocorrelation":
        """Test the first value against a normal null and the shuffled ones after it. Report (value + shift) · scale."""
        observed, shuffled, p_permutation = values[0], values[1:], None
        if len(shuffled):
            # Shuffles are summed in single precision, so a near tie is a tie.
            above, below = np.sum(shuffled >= observed - 1e-4 * spread), np.sum(shuffled <= observed + 1e-4 * spread)
            p_permutation = float(two_sided(above, below, len(shuffled))) if spread else 1.0
        p_analytic = erfc(abs(observed - mean) / spread / sqrt(2)) if spread else 1.0
        value, expected = (float((each + shift) * scale) for each in (observed, mean))
        return cls(value, expected, float(spread * abs(scale)), p_analytic, p_permutation)

    @property
    def p_value(self) -> float | None:
        """From the permutations if any were run, else from the approximation."""
        return self.p_analytic if self.p_permutation is None else self.p_permutation

    def as_row(self, *notes: str | None) -> dict[str, Any]:
        """Return the columns of the diagnostics table. The notes are added unless the statistic is undefined."""
        row = {key: getattr(self, key) for key in ("value", "expected", "std_error", "p_value")}
        return row | {"note": "; ".join(filter(None, (self.note, *notes * (self.value is not None)))) or None}


def two_sided(above: Any, below: Any, permutations: int) -> Any:
    """Return p from the numbers of permutations that are at least and at most as large as the observed."""
    return np.minimum(1.0, 2 * (1 + np.minimum(above, below)) / (permutations + 1))


def among(graph: Relation, is_known: np.ndarray) -> Relation:
    return graph if is_known.all() else graph.take(np.flatnonzero(is_known))


class Pairs:
    """The weights w = diag(left) A diag(right), with the sums that all variables on them share."""

    def __init__(self, graph: Relation, left: np.ndarray | None = None, right: np.ndarray | None = None) -> None:
        self.graph, self.weights, self.size = graph, Weights(graph, left, right), graph.size
        self._left, self._right = (np.ones(graph.size) if side is None else side for side in (left, right))

    def both_ways(self, block: np.ndarray) -> np.ndarray:
        """Return (w + wᵀ) · block."""
        image = self.weights @ block
        return self.weights.transposed.product(block, add=image, out=image)

    @cached_property
    def margins(self) -> np.ndarray:
        """Row sums plus column sums."""
        return self.both_ways(np.ones(self.size))

    @cached_property
    def total(self) -> float:
        """S0 = Σw_ij."""
        return float(self.margins.sum() / 2)

    @cached_property
    def squares(self) -> float:
        """S1 = ½Σ(w_ij + w_ji)². A sum of relations has no formula for it, so there it is from fixed probes."""
        mutual = self.graph.mutual_sum(self._left * self._right)
        if np.isnan(mutual):
            return self.sign_variance(np.ones((self.size, 1)), None, 0)
        return float(self.graph.column_squares(self._left**2) @ self._right**2) + mutual

    def sign_variance(self, values: np.ndarray, units: np.ndarray | None, seed: int) -> float:
        """The variance of Σw_ij z_iᵀz_j when each unit's rows, or each row, change sign at random.

        That is Σ c_ab² over pairs of units, with c_ab their share of the sum. It holds whatever the units' variances,
        and however a unit's rows depend on each other. No link may join a unit to itself.
        """
        count, width = self.size if units is None else int(units.max()) + 1, values.shape[1]
        probes, random, total = int(np.clip(_SIGNS // (count * width), 1, 64)), generator(seed, "signs"), 0.0
        flips = signs(random, count, probes)
        block = (flips if units is None else flips[units])[:, :, None] * values[:, None, :].astype(np.float32)
        image = self.both_ways(block.reshape(self.size, -1)).reshape(block.shape)
        for shares in np.einsum("ipk,ik->pi", image, values):
            total += np.sum((shares if units is None else np.bincount(units, shares)) ** 2)
        return float(total / probes / 2)

    def moments(self, centred: np.ndarray, own: np.ndarray | None = None) -> tuple[float, float]:
        """The mean and standard deviation of Σw_ij (z_iᵀz_j + g_i + g_j) over all permutations (Mantel 1967).

        :param own: g, which like z must sum to zero.
        """
        size, norms = self.size, np.einsum("ij,ij->i", centred, centred)
        own = np.zeros(size) if own is None else own
        s0, s1, s2 = self.total, self.squares, float(self.margins @ self.margins)
        # The same three sums, of the terms in brackets over all pairs i ≠ j.
        t0, t2 = -norms.sum(), 4 * np.sum(((size - 2) * own - norms) ** 2)
        t1 = 2 * (np.sum((centred.T @ centred) ** 2) - norms @ norms - 4 * own @ norms + 2 * (size - 2) * own @ own)
        parts = [
            s1 * t1 / (2 * perm(size, 2)),
            (s2 - 2 * s1) * (t2 - 2 * t1) / (4 * float(perm(size, 3))),
            (s0**2 + s1 - s2) * (t0**2 + t1 - t2) / float(perm(size, 4)),
        ]
        mean = s0 * t0 / perm(size, 2)
        variance = sum(parts) - mean**2
        return float(mean), sqrt(variance) if variance > 1e-12 * sum(map(abs, parts)) else 0.0

    def sums(self, centred: np.ndarray, permutations: int, seed: int) -> np.ndarray:
        """Return Σw_ij z_iᵀz_j, Σ margins · ‖z‖² and Σ margins · z, a row each: as observed, then for each shuffle.

        z must be ``standardised``.
        """
        sums, width = [self._block_sums(centred, centred.shape[1])], centred.shape[1]
        if permutations and width == 1 and self.size > PERMUTED_CELLS and (links := shifts.listed(self.graph)):
            for deal in shifts.deals(centred[:, 0], permutations, generator(seed, "permutations")):
                sums.append(np.vstack([shifts.pair_sums(links, self._left, deal), self._margin_sums(deal)]))
        else:
            sums += [self._block_sums(block, width) for block in shuffles(centred, permutations, seed)]
        return np.hstack(sums)[:, : permutations + 1]

    def _block_sums(self, block: np.ndarray, width: int) -> np.ndarray:
        products, squares = column_dots(block, self.weights @ block), column_dots(block, block, self.margins)
        plain = (self.margins - self.margins.mean()).astype(block.dtype) @ block
        return np.array([products, squares, plain]).reshape(3, -1, width).sum(axis=2)

    def _margin_sums(self, deal: shifts.Deal) -> np.ndarray:
        """Over the steps of a deal, these are circular cross-correlations."""
        seated, deck = np.bincount(deal.seats, self.margins - self.margins.mean()), deal.deck[: self.size].astype(float)
        spectra = scipy.fft.rfft([deck**2, deck]) * scipy.fft.rfft(seated).conj()
        squares, plain = scipy.fft.irfft(spectra, self.size)[:, : deal.steps]
        return np.array([squares + 2 * self.total, plain])


def shuffles(values: np.ndarray, permutations: int, seed: int) -> Iterator[np.ndarray]:
    """Yield blocks that hold shuffled copies of a matrix side by side, at least so many in all. Each is overwritten."""
    size, random = len(values), generator(seed, "permutations")

    def shuffled(orders: np.ndarray) -> np.ndarray:
        return as_block(values.take(orders, axis=0).reshape(size, -1))

    if not permutations:
        return
    if size < _SHARED_SHUFFLE_NODES:
        kept, starts = _first_orders(size, seed), range(0, permutations, _SMALL_BLOCK)
        is_kept = len(starts) <= len(kept)
        yield from map(shuffled, kept[: len(starts)] if is_kept else (_orders(random, size) for _ in starts))
        return
    source = shuffled(_orders(random, size, LANES))
    block = as_block(source)
    for _ in range(0, permutations, LANES):
        yield source.take(random.permutation(size), axis=0, out=block, mode="clip")


def _orders(random: np.random.Generator, size: int, count: int = _SMALL_BLOCK) -> np.ndarray:
    """Return a permutation in each column."""
    return random.permuted(np.tile(np.arange(size), (count, 1)), axis=1).T


@lru_cache(maxsize=2)
def _first_orders(size: int, seed: int) -> list[np.ndarray]:
    """Drawing these takes longer than using them, and every variable on a small graph draws the same ones."""
    random = generator(seed, "permutations")
    return [_orders(random, size).astype(np.int16, order="C") for _ in range(8)]
