"""(I − ρW)⁻¹ as a series in W, for a W whose eigenvalues lie in the unit disc.

Where they are real, as for any undirected graph, the series is Chebyshev's,
1/(1 − ρx) = (1 + 2 Σ rᵏ T_k(x)) / √(1 − ρ²) with r = ρ / (1 + √(1 − ρ²)). Otherwise it is Σ ρᵏ xᵏ.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, Protocol

import numpy as np

from kinscore.linalg.blocks import column_dots, combine
from kinscore.linalg.product import as_block


class Operator(Protocol):
    @property
    def real_spectrum(self) -> bool: ...

    def product(
        self,
        block: np.ndarray,
        *,
        scale: float = ...,
        add: np.ndarray | None = ...,
        add_scale: float = ...,
        out: np.ndarray | None = ...,
    ) -> np.ndarray: ...


def expansion(rho: Any, real_spectrum: bool) -> tuple[Any, Any, Any]:
    """Return (first, later, ratio): term 0 has coefficient first, and term k has later · ratioᵏ."""
    if not real_spectrum:
        return 1.0, 1.0, rho
    root = np.sqrt(1 - rho**2)
    return 1 / root, 2 / root, rho / (1 + root)


def terms(operator: Operator, block: np.ndarray) -> Iterator[np.ndarray]:
    """Yield T_k(W) · block, or Wᵏ · block, for k = 0, 1, …. Each is overwritten two steps later."""
    yield block
    current = operator.product(block)
    yield current
    previous = as_block(block, block.dtype)
    while True:
        if operator.real_spectrum:
            operator.product(current, scale=2.0, add=previous, add_scale=-1.0, out=previous)
        else:
            operator.product(current, out=previous)
        previous, current = current, previous
        yield current


def resolvents(
    operator: Operator, rhos: Sequence[float | np.ndarray], block: np.ndarray, tolerance: float
) -> list[np.ndarray]:
    """Return (I − ρW)⁻¹ · block for each ρ, sharing the products, to a tolerance relative to the block.

    A ρ may be an array, with a value for each column.
    """
    series = [expansion(rho, operator.real_spectrum) for rho in rhos]
    results = [as_block(block, block.dtype) for _ in rhos]
    start = np.maximum(column_dots(block, block), np.finfo(float).tiny)
    unfinished, size = list(range(len(rhos))), 1.0
    for order, term in zip(count(), terms(operator, block)):
        if not order:
            continue
        for at in unfinished:
            first, later, ratio = series[at]
            combine(results[at], first if order == 1 else 1.0, term, later * ratio**order)
        # Chebyshev terms keep their size; plain powers shrink, which often ends the series early.
        if not operator.real_spectrum and order % 4 == 0:
            size = np.sqrt(np.max(column_dots(term, term) / start))
        unfinished = [at for at in unfinished if size * _tail(series[at], order) > tolerance]
        if not unfinished:
            break
    return results


def resolvent(operator: Operator, rho: float, block: np.ndarray, tolerance: float) -> np.ndarray:
    """Return (I − ρW)⁻¹ · block."""
    return resolvents(operator, [rho], block, tolerance)[0]


def _tail(series: tuple[Any, Any, Any], order: int) -> float:
    _, later, ratio = series
    return np.max(later * abs(ratio) ** (order + 1) / (1 - abs(ratio)))
