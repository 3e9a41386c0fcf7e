"""Local Moran, Geary and Getis-Ord statistics: where on the graph the dependence lies.

Weights w are row-standardised among the nodes that have a value. Each node is tested, two-sided, against the null
that it keeps its own value while the others are dealt at random.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from kinscore.caching import cached_property
from kinscore.diagnostics import shifts
from kinscore.diagnostics.inputs import checked, standardised, why_undefined
from kinscore.diagnostics.pairs import among, two_sided
from kinscore.graph import Relation
from kinscore.linalg.product import LANES
from kinscore.linalg.threads import own_threads
from kinscore.seeds import generator

# The share of false discoveries that `cluster` allows, and that the permutations are refined for.
LEVEL = 0.05
_QUADRANTS = np.array(["low-low", "low-high", "high-low", "high-high"], object)


@dataclass(frozen=True, eq=False)
class LocalStatistic:
    """An entry per node. An undefined figure is NaN, and ``note`` says why.

    :param cluster: for a node whose neighbours' mean is a discovery at ``LEVEL``, whether the node and then that
        mean are above the overall one, as in "high-low"; else None. Geary's c has no clusters.
    """

    value: np.ndarray
    expected: np.ndarray
    std_error: np.ndarray
    p_value: np.ndarray
    quadrant: np.ndarray
    note: np.ndarray

    @classmethod
    def undefined(cls, size: int, note: str) -> "LocalStatistic":
        value, expected, std_error, p_value = np.full((4, size), np.nan)
        return cls(value, expected, std_error, p_value, np.full(size, None), np.full(size, note, object))

    def fill(self, rows: np.ndarray, part: "LocalStatistic") -> None:
        for name in ("value", "expected", "std_error", "p_value", "quadrant", "note"):
            getattr(self, name)[rows] = getattr(part, name)

    @property
    def z_score(self) -> np.ndarray:
        gap = self.value - self.expected
        return np.divide(gap, self.std_error, out=gap * 0, where=self.std_error > 0)

    @cached_property
    def q_value(self) -> np.ndarray:
        """The least false discovery rate at which each node is a discovery."""
        return false_discovery_rates(self.p_value)

    @property
    def cluster(self) -> np.ndarray:
        return np.where(self.q_value <= LEVEL, self.quadrant, np.array(None))


def false_discovery_rates(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment, over the p-values that are not NaN."""
    count, rates = np.count_nonzero(~np.isnan(p_values)), np.full(len(p_values), np.nan)
    order = np.argsort(p_values)[:count]
    rates[order] = np.minimum.accumulate((p_values[order] * count / np.arange(1, count + 1))[::-1])[::-1]
    return rates


class Neighbourhoods:
    """The local statistics of some linked rows, for values that have some spread."""

    def __init__(self, graph: Relation, values: np.ndarray, rows: np.ndarray, permutations: int, seed: int) -> None:
        self._listed, self._rows, self._permutations, self._seed = shifts.listed(graph), rows, permutations, seed
        self._graph, self._size, self._has_negatives = self._listed or graph, len(values), values.min() < 0
        self._all, self._mean = standardised(values)
        self._own, self._lag = self._all[rows], (self._graph.row_standardised @ self._all)[rows]

    def moran(self) -> LocalStatistic:
        """I_i = (n − 1) · z_i · Σ_j w_ij z_j / Σz²."""
        scale, lag = self._own * (self._size - 1) / self._size, self._lag_test
        numbers = lag.value * scale, lag.expected * scale, lag.std_error * np.abs(scale)
        return LocalStatistic(*numbers, np.where(scale == 0, 1.0, lag.p_value), lag.quadrant, lag.note)

    def getis_ord(self) -> LocalStatistic:
        """G_i = Σ_j w_ij y_j / Σ_{j≠i} y_j."""
        lag, others = self._lag_test, (self._size - 1) * self._mean - self._own
        is_defined = (others > 1e-9 * self._size * self._mean) & (not self._has_negatives)
        scale = np.divide(1, others, out=np.full(len(others), np.nan), where=is_defined)
        numbers = (lag.value + self._mean) * scale, (lag.expected + self._mean) * scale, lag.std_error * scale
        reason = "some values are negative" if self._has_negatives else "every other value is zero"
        note = np.full(len(others), None)
        note[~is_defined] = f"G is undefined: {reason}. Its test holds"
        return LocalStatistic(*numbers, lag.p_value, lag.quadrant, note)

    def geary(self) -> LocalStatistic:
        """c_i = Σ_j w_ij (z_i − z_j)², with z in standard deviations."""
        own, squares, others = self._own, self._all**2, self._size / (self._size - 1)
        value = np.maximum(own**2 - 2 * own * self._lag + (self._graph.row_standardised @ squares)[self._rows], 0)
        fourth = own**4 + 6 * own**2 - 4 * own * np.mean(squares * self._all) + np.mean(squares**2)
        return self._test(value, others * (own**2 + 1), others * fourth, squared=True)

    @cached_property
    def _lag_test(self) -> LocalStatistic:
        own, others = self._own, self._size - 1
        test = self._test(self._lag, -own / others, (self._size - own**2) / others, squared=False)
        return replace(test, quadrant=_QUADRANTS[2 * (own > 0) + (self._lag > 0)])

    def _test(self, value: np.ndarray, mean: np.ndarray, square: np.ndarray, squared: bool) -> LocalStatistic:
        """Test a weighted mean of draws without replacement from n − 1 terms with this mean and mean square."""
        graph, others = self._graph, self._size - 1
        concentration = (graph.transposed.column_squares(np.ones(self._size)) * graph.inverse_degrees**2)[self._rows]
        variance = (square - mean**2) * (concentration * others - 1) / (others - 1)
        spread = np.sqrt(np.where(variance > 1e-12 * square * concentration, variance, 0))
        p_value = 2 * ndtr(-np.abs(value - mean) / np.where(spread > 0, spread, np.inf))
        if self._permutations:
            by_permutation = self._from_blocks(value, squared) if self._listed is None else self._refined(squared)
            p_value = np.where(spread > 0, by_permutation, 1.0)
        return LocalStatistic(value, mean, spread, p_value, *np.full((2, len(value)), None))

    def _refined(self, squared: bool) -> np.ndarray:
        """Permute, and give the most extreme nodes up to a hundred times as many permutations.

        999 permutations allow no p under 0.002, at which nothing is a discovery unless 4% of the nodes are.
        """
        assert self._listed is not None
        # About the median, single precision keeps the differences between ordinary values beside an outlier.
        values, random = self._all - np.median(self._all), generator(self._seed, "local permutations")
        counts, p_value = np.zeros((2, len(self._rows)), np.int64), np.ones(len(self._rows))
        chosen, done = np.arange(len(self._rows)), 0
        for total in ((self._permutations + 1) * factor - 1 for factor in (1, 10, 100)):
            for deal in shifts.deals(values, total - done, random):
                counts[:, chosen] += shifts.tail_counts(self._listed, self._rows[chosen], deal, squared)
            p_value[chosen], least, done = two_sided(counts[0], counts[1], total)[chosen], 2 / (total + 1), total
            chosen = chosen[p_value[chosen] <= 5.5 * least]
            is_fine_enough = max(1, int(np.sum(p_value <= 3.5 * least))) * LEVEL >= 3 * least * len(p_value)
            if is_fine_enough or not len(chosen):
                break
        return p_value

    def _from_blocks(self, observed: np.ndarray, squared: bool) -> np.ndarray:
        """Permute through products, for large shared entities.

        A node's own value is dealt with the rest, and its share of the mean, one part in n, is taken out again.
        """
        own, weights = self._own[:, None].astype(np.float32), self._graph.row_standardised
        observed = observed * (self._size - 1) / self._size + (0 if squared else self._own / self._size)
        low, high = ((observed + sign * 1e-5 * (1 + np.abs(observed)))[:, None].astype(np.float32) for sign in (-1, 1))
        above, below = np.zeros((2, len(own)), np.int64)
        for deal in shifts.deals(self._all, self._permutations, generator(self._seed, "local permutations")):
            for first in range(0, deal.steps, LANES):
                width = min(LANES, deal.steps - first)
                block = np.lib.stride_tricks.sliding_window_view(deal.deck, width)[deal.seats + first]
                sums = (weights @ block)[self._rows]
                if squared:
                    sums = own * (own - 2 * sums) + (weights @ block**2)[self._rows]
                above += np.count_nonzero(sums >= low, axis=1)
                below += np.count_nonzero(sums <= high, axis=1)
        return two_sided(above, below, self._permutations)


@own_threads()
def measure_locally(
    graph: Relation, values: np.ndarray, names: tuple[str, ...], permutations: int, seed: int, by_class: bool = False
) -> list[LocalStatistic]:
    """Return each named statistic for every node. With ``by_class``, each is measured on its class's indicator."""
    known = np.flatnonzero(~np.isnan(values))
    results = [LocalStatistic.undefined(len(values), "undefined: the node has no value") for _ in names]
    graph, values = among(graph, ~np.isnan(values)), values[known]
    reason = why_undefined(graph, values)
    for result in results:
        result.note[known] = reason or "undefined: no neighbour has a value"
    if reason:
        return results
    linked = np.flatnonzero(graph.degrees > 0)
    for level in np.unique(values[linked]) if by_class else [None]:
        rows = linked if level is None else linked[values[linked] == level]
        found = Neighbourhoods(graph, values if level is None else 1.0 * (values == level), rows, permutations, seed)
        for result, name in zip(results, names, strict=True):
            result.fill(known[rows], getattr(found, name)())
    return results


def local_moran(graph: object, values: object, permutations: int = 999, seed: int = 0) -> LocalStatistic:
    """I_i = (n − 1) · z_i · Σ_j w_ij z_j / Σz², for values in the order of the dataset's ids."""
    return measure_locally(*checked(graph, values, permutations), ("moran",), permutations, seed)[0]


def local_geary(graph: object, values: object, permutations: int = 999, seed: int = 0) -> LocalStatistic:
    """c_i = Σ_j w_ij (z_i − z_j)², with z in standard deviations. It is low where a node is like its neighbours."""
    return measure_locally(*checked(graph, values, permutations), ("geary",), permutations, seed)[0]


def local_getis_ord(graph: object, values: object, permutations: int = 999, seed: int = 0) -> LocalStatistic:
    """G_i = Σ_j w_ij y_j / Σ_{j≠i} y_j, for values that are not negative. It is high in a hot spot."""
    return measure_locally(*checked(graph, values, permutations), ("getis_ord",), permutations, seed)[0]
