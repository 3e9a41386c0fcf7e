"""The table of the classes at the two ends of the links: its join counts and its contingency coefficient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import chdtrc, gammainc, gammaincc

from kinscore.diagnostics.inputs import checked_graph, why_undefined
from kinscore.diagnostics.pairs import Autocorrelation, Pairs, among, shuffles
from kinscore.errors import DataError
from kinscore.linalg.threads import own_threads

_MAX_CLASSES = 16


@dataclass(frozen=True)
class JoinCounts:
    """The weight of the links within each class and between classes. A symmetric graph's links count once.

    Of more than 16 classes, all but the 15 commonest are pooled, and have no entry in ``within``.

    :param contingency: √(χ² / (χ² + N)) / √((k − 1) / k) for the table of k classes over N linked pairs, from 0 to 1.
        Its test is of large values, which likeness and unlikeness both give.
    """

    within: dict[Any, Autocorrelation]
    between: Autocorrelation
    contingency: Autocorrelation


def count_joins(pairs: Pairs, codes: np.ndarray, names: Sequence[Any], permutations: int, seed: int) -> JoinCounts:
    """Measure classes that are numbered as in ``names``, on the links' own weights."""
    if reason := why_undefined(pairs.graph, codes):
        return JoinCounts({}, Autocorrelation(note=reason), Autocorrelation(note=reason))
    sizes = np.bincount(codes)
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    is_pooled = len(ranked) > _MAX_CLASSES
    named = np.sort(ranked[: _MAX_CLASSES - is_pooled])
    columns = np.full(len(sizes), len(named))
    columns[named] = np.arange(len(named))
    marks = np.eye(len(named) + is_pooled)[columns[codes]]
    blocks = (_tables(pairs, block, marks.shape[1]) for block in shuffles(marks, permutations, seed))
    tables = np.concatenate([_tables(pairs, marks, marks.shape[1]), *blocks])[: permutations + 1]
    own_squares = float(pairs.graph.column_squares(np.ones(pairs.size)).sum())
    one_way = max(0.0, own_squares - pairs.squares / 2) if pairs.graph.directed else 0.0
    scale, shares = 1.0 if one_way > 1e-9 * own_squares else 0.5, marks.mean(axis=0)
    marks -= shares
    within = {
        names[code]: _as_count(_alike(pairs, marks[:, [at]], shares[[at]], tables[:, at, at], scale, 0))
        for at, code in enumerate(named)
    }
    between = _alike(pairs, marks, shares, np.einsum("pkk->p", tables), -scale, -pairs.total)
    note = f"the {len(ranked) - len(named):,} rarest classes are pooled" if is_pooled else None
    contingency = _contingency(pairs, tables, one_way)
    return JoinCounts(within, replace(between, note=note), replace(contingency, note=contingency.note or note))


def _tables(pairs: Pairs, block: np.ndarray, classes: int) -> np.ndarray:
    """Return a table for each of the sets of indicators that lie side by side in a block."""
    own, theirs = (each.reshape(pairs.size, -1, classes) for each in (block, pairs.weights @ block))
    return np.matmul(own.transpose(1, 2, 0), theirs.transpose(1, 0, 2)).astype(float)


def _alike(
    pairs: Pairs, centred: np.ndarray, shares: np.ndarray, counts: np.ndarray, scale: float, shift: float
) -> Autocorrelation:
    mean, spread = pairs.moments(centred, centred @ shares)
    return Autocorrelation.of(counts, mean + shares @ shares * pairs.total, spread, scale, shift)


def _as_count(found: Autocorrelation) -> Autocorrelation:
    """Approximate the null by a scaled Poisson count, which unlike the normal suits a rare class too."""
    if not (found.std_error and found.expected) or found.value is None:
        return found
    unit = found.std_error**2 / found.expected
    count, mean = found.value / unit, found.expected / unit
    tail = min(gammainc(count, mean) if count > 0 else 1.0, gammaincc(count + 1, mean))
    return replace(found, p_analytic=min(1.0, 2 * float(tail)))


def _contingency(pairs: Pairs, tables: np.ndarray, one_way: float) -> Autocorrelation:
    rows, columns = tables.sum(axis=2, keepdims=True), tables.sum(axis=1, keepdims=True)
    classes = int(min(np.count_nonzero(rows[0]), np.count_nonzero(columns[0])))
    if classes < 2:
        return Autocorrelation(note="undefined: the links touch fewer than two classes")
    chance = rows * columns / pairs.total
    # χ² / N.
    phi = np.sum((tables - chance) ** 2 / np.where(chance > 0, chance, np.inf), axis=(1, 2)) / pairs.total
    mean, p_analytic = _chi_square_null(pairs, classes, one_way, phi[0])
    p_permutation = float(np.mean(phi >= phi[0] * (1 - 1e-5) - 1e-12)) if len(phi) > 1 else None
    values = np.sqrt(np.append(mean, phi) / (1 + np.append(mean, phi)) * classes / (classes - 1))
    expected, spread = (values[2:].mean(), float(values[2:].std())) if len(phi) > 1 else (values[0], None)
    return Autocorrelation(min(1.0, float(values[1])), float(expected), spread, p_analytic, p_permutation)


def _chi_square_null(pairs: Pairs, classes: int, one_way: float, observed: float) -> tuple[float, float]:
    """Return the mean of χ²/N, and its p-value.

    Pairs share nodes, so the textbook null is wrong. The table's symmetric and antisymmetric parts are χ² variables,
    scaled by those parts of A less what the degrees explain. Their sum is matched to one χ² (Satterthwaite).
    """
    degrees, total = pairs.margins / 2, pairs.total
    symmetric = pairs.squares / 2 - 2 * degrees @ (pairs.weights @ degrees) / total + (degrees @ degrees / total) ** 2
    scales = 2 * np.array([max(symmetric, 1e-12 * pairs.squares), one_way]) / total**2
    freedoms = np.array([classes, classes - 2]) * (classes - 1) / 2
    mean, unit = scales @ freedoms, scales**2 @ freedoms / (scales @ freedoms)
    return float(mean), float(chdtrc(mean / unit, observed / unit))


@own_threads()
def join_counts(graph: object, classes: object, permutations: int = 999, seed: int = 0) -> JoinCounts:
    """Count the links within and between classes of any type. A node whose class is None or NaN is left out."""
    relation = checked_graph(graph, permutations)
    try:
        encoded = pa.array(classes, from_pandas=True).dictionary_encode()
    except (TypeError, ValueError, NotImplementedError) as error:
        raise DataError(f"classes: expected a sequence of values of one type ({error}).") from None
    if len(encoded) != relation.size:
        raise DataError(f"classes: expected one for each of {relation.size:,} nodes, not {len(encoded):,}.")
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    codes = encoded.indices.fill_null(-1).to_numpy()
    pairs = Pairs(among(relation, codes >= 0))
    return count_joins(pairs, codes[codes >= 0], encoded.dictionary.to_pylist(), permutations, seed)
