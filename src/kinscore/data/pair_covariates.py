"""What is known of a pair of nodes apart from the links that are predicted."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array

from kinscore.data.columns import as_matrix, category_codes, commonest_levels, indicators, kind_of
from kinscore.data.encoding import MAX_WIDTH
from kinscore.data.link_data import LinkData
from kinscore.graph import Relation
from kinscore.linalg.threads import over_rows

Covariate: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Pairs whose vectors are gathered at a time.
_STRIP = 4096
_SPARSE_SHARE = 0.2


class PairCovariates:
    """In the user's units. A NULL number counts as the mean, and a NULL of any other kind matches nothing.

    ======================  ==========================================================================
    a number                ``absdiff(x)``, and ``nodecov(x)`` (the sum) or ``sender(x)``, ``receiver(x)``
    a category              ``nodematch(x)``
    a vector or a list      ``cosine(x)``
    another relation        ``edgecov(name)``, its weight from ``src`` to ``dst``
    ======================  ==========================================================================
    """

    def __init__(self, data: LinkData) -> None:
        features = sorted(data.features.columns.items())
        self._parts = {key: part for name, values in features for key, part in _of(name, values, data.directed)}
        for name, relation in sorted(data.others.items()):
            self._parts[f"edgecov({name})"] = weights_in(relation if data.directed else relation.symmetrised)

    @property
    def names(self) -> list[str]:
        return list(self._parts)

    def __getitem__(self, name: str) -> Covariate:
        return self._parts[name]

    def __call__(self, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        """Return a row for each pair and a column for each name."""
        out = np.empty((len(src), len(self._parts)))

        def fill(start: int, stop: int) -> None:
            for at, part in enumerate(self._parts.values()):
                out[start:stop, at] = part(src[start:stop], dst[start:stop])

        over_rows(fill, len(src), out.size)
        return out


def filled(column: pa.Array) -> np.ndarray:
    """Return a number's values, with their mean for NULL."""
    values = as_matrix(column)[:, 0]
    return np.nan_to_num(values, nan=np.nanmean(values) if column.null_count < len(column) else 0)


def _of(name: str, column: pa.Array, directed: bool) -> Iterator[tuple[str, Covariate]]:
    kind = kind_of(column)
    if kind == "number":
        values = filled(column)
        yield f"absdiff({name})", lambda src, dst: np.abs(values[src] - values[dst])
        if directed:
            yield f"sender({name})", lambda src, _: values[src]
            yield f"receiver({name})", lambda _, dst: values[dst]
        else:
            yield f"nodecov({name})", lambda src, dst: values[src] + values[dst]
    elif kind == "category":
        codes = category_codes(column)
        yield f"nodematch({name})", lambda src, dst: (codes[src] == codes[dst]) & (codes[src] >= 0)
    else:
        unit = unit_rows(column)
        yield f"cosine({name})", partial(row_products, unit, unit)


def unit_rows(column: pa.Array) -> np.ndarray | csr_array:
    if kind_of(column) == "vector":
        dense = np.nan_to_num(as_matrix(column))
        if np.count_nonzero(dense) >= _SPARSE_SHARE * dense.size:
            lengths = np.sqrt(np.einsum("ij,ij->i", dense, dense, dtype=float))
            return np.divide(dense, np.maximum(lengths, 1e-300)[:, None], out=dense, casting="unsafe")
        matrix = csr_array(dense, dtype=float)
    else:
        matrix = indicators(column, commonest_levels(column, MAX_WIDTH))
    return csr_array(diags_array(1 / np.maximum(np.sqrt(matrix.power(2).sum(axis=1)), 1e-300)) @ matrix)


def row_products(
    left: np.ndarray | csr_array, right: np.ndarray | csr_array, src: np.ndarray, dst: np.ndarray
) -> np.ndarray:
    """Return left[src] · right[dst], pair by pair."""
    out = np.zeros(len(src))
    for start in range(0, len(src) if left.shape[1] else 0, _STRIP):
        first, second = left[src[start : start + _STRIP]], right[dst[start : start + _STRIP]]
        is_dense = isinstance(first, np.ndarray)
        out[start : start + _STRIP] = np.einsum("ij,ij->i", first, second) if is_dense else (first * second).sum(axis=1)
    return out


def weights_in(relation: Relation) -> Covariate:
    pairs, left, right = relation.factors()
    return lambda src, dst: (pairs[src, dst] if len(src) else 0) + row_products(left, right, src, dst)
