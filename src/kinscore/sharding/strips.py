"""A sparse matrix on disk, which is read some rows at a time."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kinscore.caching import cached_property
from kinscore.sharding.spool import Spool

# No result depends on this.
STRIP_ENTRIES = 1 << 20


class Entries(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray | None = None) -> "Entries":
        weights = np.ones(len(rows), np.float32) if weights is None else weights.astype(np.float32, copy=False)
        return cls(rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False), weights)

    @classmethod
    def from_table(cls, table: pa.Table) -> "Entries":
        return cls(*(column.to_numpy() for column in table.columns))

    def to_table(self) -> pa.Table:
        return pa.table(self._asdict())

    def only(self, which: np.ndarray) -> "Entries":
        return Entries(*(each[which] for each in self))

    def both_ways(self) -> tuple["Entries", "Entries"]:
        return self, Entries(self.columns, self.rows, self.weights)


@dataclass(frozen=True, eq=False)
class Strips:
    """Strip s has the rows from ``bounds[s]`` up to ``bounds[s + 1]``.

    :param degrees: the sum of each row.
    :param count: of the entries.
    """

    folder: Path
    width: int
    bounds: np.ndarray
    degrees: np.ndarray
    count: int

    @classmethod
    def of(cls, folder: Path, size: int, batches: Iterable[Entries], merge: np.ufunc = np.add) -> "Strips":
        """Sort entries into strips, which are square unless they need more columns.

        The weights of those in one place are joined by ``merge``.
        """
        unsorted, lengths, width = Spool(folder), np.zeros(size, np.int64), size
        for batch in batches:
            np.add.at(lengths, batch.rows, 1)
            width = max(width, int(batch.columns.max(initial=0)) + 1)
            unsorted.add(batch.to_table())
        ends = np.cumsum(lengths, out=lengths)
        bounds = np.unique([0, *np.searchsorted(ends, range(STRIP_ENTRIES, ends[-1], STRIP_ENTRIES)), size])
        del lengths, ends
        own, degrees, count = folder / uuid.uuid4().hex, np.zeros(size, np.float32), 0
        own.mkdir()
        for (start, stop), spool in zip(pairwise(bounds), _dealt(folder, unsorted, bounds), strict=True):
            strip = _merged(Entries.from_table(spool.whole()), start, (stop - start, width), merge)
            np.savez(own / f"{start}.npz", strip.data, strip.indices, strip.indptr)
            with np.errstate(over="ignore"):
                degrees[start:stop], count = strip.astype(np.float64).sum(axis=1), count + strip.nnz
        return cls(own, width, bounds, degrees, count)

    def __len__(self) -> int:
        return len(self.degrees)

    def __iter__(self) -> Iterator[tuple[int, csr_array]]:
        """Yield each strip with the number of its first row."""
        for start, stop in pairwise(self.bounds.tolist()):
            with np.load(self.folder / f"{start}.npz") as arrays:
                yield start, csr_array(tuple(arrays.values()), shape=(stop - start, self.width))

    @cached_property
    def column_sums(self) -> np.ndarray:
        sums = np.zeros(self.width)
        for _, strip in self:
            np.add.at(sums, strip.indices, strip.data.astype(np.float64))
        return sums.astype(np.float32)

    def entries(self) -> Iterator[Entries]:
        for start, strip in self:
            found = strip.tocoo()
            yield Entries.of(found.row + start, found.col, found.data)


def _dealt(folder: Path, unsorted: Spool, bounds: np.ndarray) -> list[Spool]:
    spools = [Spool(folder) for _ in bounds[1:]]
    for spool in spools:
        spool.add(Entries.of(np.zeros(0), np.zeros(0)).to_table())
    strip_of = np.repeat(np.arange(len(spools), dtype=np.min_scalar_type(len(spools))), np.diff(bounds))
    for table in unsorted.drain():
        strips = strip_of[table["rows"].to_numpy()]
        table, lengths = table.take(np.argsort(strips, kind="stable")), np.bincount(strips)
        for at, end in zip(np.flatnonzero(lengths), np.cumsum(lengths[lengths > 0]), strict=True):
            spools[at].add(table.slice(end - lengths[at], lengths[at]))
    return spools


def _merged(entries: Entries, start: int, shape: tuple[int, int], merge: np.ufunc) -> csr_array:
    """In double precision, weights of single precision sum to the same total in any order."""
    places = (entries.rows - start).astype(np.int64) << 32 | entries.columns
    order = np.argsort(places)
    places = places[order]
    firsts = np.flatnonzero(np.diff(places, prepend=-1))
    with np.errstate(over="ignore"):
        weights = merge.reduceat(entries.weights[order].astype(np.float64), firsts).astype(np.float32)
    starts = np.append(0, np.cumsum(np.bincount(places[firsts] >> 32, minlength=shape[0])))
    return csr_array((weights, places[firsts].astype(np.int32), starts.astype(np.int32)), shape=shape)
