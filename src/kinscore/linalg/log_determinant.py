"""The slope of log|I − ρW| at every ρ at once, from random probes."""

from collections.abc import Iterator

import numpy as np

from kinscore.linalg.blocks import column_dots
from kinscore.linalg.series import Operator, expansion, terms


def moments(operator: Operator, probes: np.ndarray) -> Iterator[np.ndarray]:
    """Yield zᵀT_k(W)z, or zᵀWᵏz, for k = 0, 1, …, with one value per probe z.

    An operator with a real spectrum must be symmetric: then T_j T_k = (T_{j+k} + T_{|j−k|}) / 2
    gives two moments for each product.
    """
    series = terms(operator, probes)
    if not operator.real_spectrum:
        yield from (column_dots(probes, term) for term in series)
    previous, current = next(series), next(series)
    zeroth, first = column_dots(previous, previous), column_dots(previous, current)
    yield zeroth
    yield first
    while True:
        yield 2 * column_dots(current, current) - zeroth
        previous, current = current, next(series)
        yield 2 * column_dots(previous, current) - first


class TraceSeries:
    """tr W(I − ρW)⁻¹, which is −d/dρ log|I − ρW|.

    It equals tr W + ρ tr W² + ρ² tr W³(I − ρW)⁻¹. The first trace is zero and the second is given
    exactly, so only the small last one carries the probes' noise.

    :param sampled: what ``moments`` gave, a row per order and a column per probe.
    """

    def __init__(self, sampled: np.ndarray, square_trace: float, real_spectrum: bool) -> None:
        for _ in range(3):
            sampled = (sampled[1:] + np.vstack([sampled[1:2], sampled[:-2]])) / 2 if real_spectrum else sampled[1:]
        self._cubed, self._square_trace, self._real_spectrum = sampled, square_trace, real_spectrum

    def _by_probe(self, rho: float) -> np.ndarray:
        first, later, ratio = expansion(rho, self._real_spectrum)
        coefficients = later * ratio ** np.arange(len(self._cubed))
        coefficients[0] = first
        return rho * self._square_trace + rho**2 * (coefficients @ self._cubed)

    def __call__(self, rho: float) -> float:
        return float(self._by_probe(rho).mean())

    def sampling_error(self, rho: float) -> float:
        values = self._by_probe(rho)
        return float(values.std(ddof=1) / np.sqrt(len(values)))

    def truncation_error(self, rho: float) -> float:
        """The size of the missing terms, if their moments are no larger than the last four."""
        _, later, ratio = expansion(rho, self._real_spectrum)
        recent = np.abs(self._cubed[-4:].mean(axis=1)).max()
        return float(rho**2 * later * abs(ratio) ** len(self._cubed) / (1 - abs(ratio)) * recent)
