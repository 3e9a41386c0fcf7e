"""Moran's I, Geary's C, the relational autocorrelation coefficient and Getis and Ord's G.

Moran and Geary take row-standardised weights w, and the other two the links' own weights A. A node whose value is
NaN is left out, with its links, before that; a node without neighbours still counts in n. All tests are two-sided, and
against the same null: that the values were dealt to the nodes at random. Several columns are pooled, as one vector per
node.
"""

from math import sqrt

import numpy as np

from kinscore.caching import cached_property
from kinscore.diagnostics.inputs import checked, standardised, why_undefined
from kinscore.diagnostics.pairs import Autocorrelation, Pairs, among
from kinscore.graph import Relation
from kinscore.linalg.threads import own_threads

_UNEQUAL = "no test: C also responds to the nodes' unequal variances"


class Observed:
    """The graph among the nodes that have a value. Its methods take a matrix with a row for each of them."""

    def __init__(self, graph: Relation, is_known: np.ndarray) -> None:
        self.graph = among(graph, is_known)

    @cached_property
    def standardised(self) -> Pairs:
        return Pairs(self.graph, self.graph.inverse_degrees)

    @cached_property
    def plain(self) -> Pairs:
        return Pairs(self.graph)

    def measure(
        self, values: np.ndarray, permutations: int, seed: int, units: np.ndarray | None = None
    ) -> tuple[Autocorrelation, Autocorrelation]:
        """Return Moran's I and Geary's C.

        :param units: for rows that are not exchangeable even without dependence along links, numbers the sets of rows
            that are independent of each other. Moran's null is then widened to the spread from flipping their signs.
        """
        if reason := why_undefined(self.graph, values):
            return Autocorrelation(note=reason), Autocorrelation(note=reason)
        pairs, size, centred = self.standardised, len(values), standardised(values)[0]
        products, squares, _ = pairs.sums(centred, permutations, seed)
        mean, spread = pairs.moments(centred)
        if units is None or not spread:
            moran = Autocorrelation.of(products, mean, spread, 1 / pairs.total)
        else:
            wider = max(spread, sqrt(pairs.sign_variance(centred, units, seed)))
            widened = np.append(products[0], mean + (products[1:] - mean) * wider / spread)
            moran = Autocorrelation.of(widened, mean, wider, 1 / pairs.total)
        # Σw_ij ‖z_i − z_j‖² is −2 times this sum less S0.
        alike, scale = products - squares / 2 + pairs.total, -(size - 1) / (size * pairs.total)
        moments = pairs.moments(centred, (1 - np.einsum("ij,ij->i", centred, centred)) / 2)
        geary = Autocorrelation.of(alike, *moments, scale, -pairs.total)
        return moran, geary if units is None else Autocorrelation(geary.value, note=_UNEQUAL)

    def on_links(self, values: np.ndarray, permutations: int, seed: int) -> tuple[Autocorrelation, Autocorrelation]:
        """Return the relational autocorrelation coefficient and, for a single column, G."""
        if reason := why_undefined(self.graph, values):
            return Autocorrelation(note=reason), Autocorrelation(note=reason)
        pairs, size, (centred, means) = self.plain, len(values), standardised(values)
        products, squares, plain = pairs.sums(centred, permutations, seed)
        mean, spread = pairs.moments(centred)
        relational = Autocorrelation(note="undefined: every linked node has the mean value")
        if squares[0] > 1e-12 * pairs.total:
            ratios = 2 * products / np.maximum(squares, 1e-12 * pairs.total)
            relational = Autocorrelation.of(ratios, mean / pairs.total, spread / pairs.total)
        if len(means) > 1 or values.min() < 0 or np.count_nonzero(values) < 2:
            return relational, Autocorrelation(note="undefined: it needs two values above zero, and none below")
        level = means[0]
        mean, spread = pairs.moments(centred, level * centred[:, 0])
        scale = 1 / (size * (size - 1) * level**2 - size)
        return relational, Autocorrelation.of(products + level * plain, mean, spread, scale, level**2 * pairs.total)


def _observed(graph: object, values: object, permutations: int) -> tuple[Observed, np.ndarray]:
    relation, numbers = checked(graph, values, permutations)
    is_known = ~np.isnan(numbers)
    return Observed(relation, is_known), numbers[is_known, None]


@own_threads()
def moran(graph: object, values: object, permutations: int = 999, seed: int = 0) -> Autocorrelation:
    """I = (n / S0) · Σw_ij z_i z_j / Σz_i², for values in the order of the dataset's ids."""
    observed, known = _observed(graph, values, permutations)
    return observed.measure(known, permutations, seed)[0]


@own_threads()
def geary(graph: object, values: object, permutations: int = 999, seed: int = 0) -> Autocorrelation:
    """C = (n − 1) · Σw_ij (y_i − y_j)² / (2 · S0 · Σz_i²), for values in the order of the dataset's ids."""
    observed, known = _observed(graph, values, permutations)
    return observed.measure(known, permutations, seed)[1]


@own_threads()
def relational_autocorrelation(
    graph: object, values: object, permutations: int = 999, seed: int = 0
) -> Autocorrelation:
    """P = ΣA_ij z_i z_j / ΣA_ij (z_i² + z_j²)/2: the correlation over linked pairs, which lies within ±1.

    ``expected`` and ``std_error`` take the denominator at its mean, so they are approximate.
    """
    observed, known = _observed(graph, values, permutations)
    return observed.on_links(known, permutations, seed)[0]


@own_threads()
def getis_ord(graph: object, values: object, permutations: int = 999, seed: int = 0) -> Autocorrelation:
    """G = ΣA_ij y_i y_j / Σ_{i≠j} y_i y_j, for values that are not negative. It is high where high ones are linked."""
    observed, known = _observed(graph, values, permutations)
    return observed.on_links(known, permutations, seed)[1]
