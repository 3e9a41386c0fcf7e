"""The largest entries of each row of a sparse matrix."""

import numpy as np
from scipy.sparse import csr_array


def ranked(matrix: csr_array, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, the column and the value of each row's largest positive entries, the largest first.

    Of equal entries the one in the first column wins.
    """
    entries = matrix.tocoo()
    rows, columns, values = (each[entries.data > 0] for each in (entries.row, entries.col, entries.data))
    order = np.lexsort((columns, -values, rows))
    kept = order[places(rows[order]) < count]
    return rows[kept], columns[kept], values[kept]


def strongest(matrix: csr_array, count: int) -> csr_array:
    """Return the matrix with those entries alone."""
    rows, columns, values = ranked(matrix, count)
    return csr_array((values, (rows, columns)), shape=matrix.shape)


def places(rows: np.ndarray) -> np.ndarray:
    """Number the repeats of each value in a sorted array, from 0."""
    return np.arange(len(rows)) - np.searchsorted(rows, rows)
