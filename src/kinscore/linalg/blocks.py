"""Column-by-column arithmetic on tall blocks, in place and on the pool."""

import numpy as np

from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import empty_block, read_only
from kinscore.linalg.threads import over_rows

_NO_WEIGHTS = np.empty(0)
_SIGNS_BY_OCTET = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) * np.float32(2) - 1


def signs(random: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    """Draw a block of independent ±1, the probes with the least variance for a trace."""
    octets = np.frombuffer(random.bytes(-(-rows * columns // 8)), np.uint8)
    cells = _SIGNS_BY_OCTET.take(octets, axis=0, out=empty_block(len(octets), 8), mode="clip")
    return cells.ravel()[: rows * columns].reshape(rows, columns)


def column_dots(first: np.ndarray, second: np.ndarray, row_weights: np.ndarray | None = None) -> np.ndarray:
    """Return Σ_i row_weights[i] · first[i, c] · second[i, c] for each column c, summed in float64."""
    inputs = [read_only(array) for array in (first, second, _NO_WEIGHTS if row_weights is None else row_weights)]
    return np.sum(over_rows(lambda start, stop: _dots(*inputs, start, stop), len(first), first.size // 4), axis=0)


def combine(
    target: np.ndarray,
    keep: float | np.ndarray,
    other: np.ndarray,
    take: float | np.ndarray,
    row_weights: np.ndarray | None = None,
) -> None:
    """Set target = keep · target + take · row_weights · other, where ``keep`` and ``take`` may vary by column."""
    factors = np.empty((2, target.shape[1]), target.dtype)
    factors[0], factors[1] = keep, take
    inputs = read_only(other), read_only(_NO_WEIGHTS if row_weights is None else row_weights)
    over_rows(lambda start, stop: _combine(target, factors, *inputs, start, stop), len(target), target.size // 4)


@kernel
def _dots(first: np.ndarray, second: np.ndarray, weights: np.ndarray, start: int, stop: int) -> np.ndarray:
    sums = np.zeros(first.shape[1])
    for row in range(np.uint64(start), np.uint64(stop)):
        weight = weights[row] if len(weights) else 1.0
        for column in range(first.shape[1]):
            sums[column] += weight * (first[row, column] * second[row, column])
    return sums


@kernel
def _combine(
    target: np.ndarray, factors: np.ndarray, other: np.ndarray, weights: np.ndarray, start: int, stop: int
) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        weight = target.dtype.type(weights[row] if len(weights) else 1.0)
        for column in range(target.shape[1]):
            kept = factors[0, column] * target[row, column]
            target[row, column] = kept + factors[1, column] * weight * other[row, column]
