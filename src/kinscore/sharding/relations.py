"""Relations that are held on disk, and the part of each that some rows get."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from kinscore.caching import cached_property
from kinscore.graph import EdgeList, Relation, SharedEntities
from kinscore.graph.weighted_sum import typical_degree
from kinscore.sharding.spool import Spool
from kinscore.sharding.strips import Entries, Strips

# A degree that falls short by less than this share does so by rounding.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Spilled(ABC):
    strips: Strips
    strength: float

    @property
    @abstractmethod
    def links(self) -> int:
        """As ``Relation.links``."""

    @property
    @abstractmethod
    def degrees(self) -> np.ndarray: ...

    @property
    def entities(self) -> int:
        return 0

    @cached_property
    def _typical(self) -> float:
        return typical_degree(self.degrees)

    def strength_of(self, part: Relation) -> float:
        """Return the strength at which ``WeightedSum.balanced`` weighs a part's links as it would in the whole."""
        return self.strength * typical_degree(part.degrees) / self._typical

    @abstractmethod
    def undirected(self, first_entity: int) -> Iterator[Entries]:
        """Yield each link both ways. A shared entity is one more node, as in ``star_graph``."""

    @abstractmethod
    def _among(self, entries: Entries, rows: np.ndarray) -> Entries:
        """Return those of some rows' entries that a dataset of these rows needs."""

    @abstractmethod
    def relation(self, entries: Entries, rows: np.ndarray) -> Relation:
        """Make the relation among some rows, and one more row that stands for all the others."""

    def deal(self, folder: Path, pieces: Sequence[np.ndarray]) -> list[Spool]:
        """Gather the entries for each set of ascending rows, in one pass."""
        spools = [Spool(folder) for _ in pieces]
        for start, strip in self.strips:
            for rows, spool in zip(pieces, spools, strict=True):
                first, end = np.searchsorted(rows, np.array([start, start + strip.shape[0]], rows.dtype))
                found = strip[rows[first:end] - start].tocoo()
                spool.add(self._among(Entries.of(found.row + first, found.col, found.data), rows).to_table())
        return spools


@dataclass(frozen=True, eq=False)
class Listed(Spilled):
    """The strips are the matrix itself."""

    directed: bool

    @property
    def links(self) -> int:
        return self.strips.count // (1 if self.directed else 2)

    @property
    def degrees(self) -> np.ndarray:
        return self.strips.degrees

    def undirected(self, first_entity: int) -> Iterator[Entries]:
        for batch in self.strips.entries():
            yield from batch.both_ways() if self.directed else [batch]

    def _among(self, entries: Entries, rows: np.ndarray) -> Entries:
        places = np.minimum(np.searchsorted(rows, entries.columns), len(rows) - 1)
        return Entries.of(entries.rows, places, entries.weights).only(rows[places] == entries.columns)

    def relation(self, entries: Entries, rows: np.ndarray) -> EdgeList:
        """The links that are cut lead to the last row, so that every other keeps its degree.

        Were they dropped, a row with one link left would put all its weight on that one, and say too much about it.
        """
        size = len(rows)
        parts = [entries]
        for whole, ends, is_outward in (
            (self.degrees, entries.rows, True),
            (self.strips.column_sums if self.directed else self.degrees, entries.columns, False),
        ):
            lost = whole[rows] - np.bincount(ends, entries.weights, size)
            cut = np.flatnonzero(lost > _ROUNDING * whole[rows])
            parts.append(Entries.of(cut, np.full(len(cut), size), lost[cut]).both_ways()[not is_outward])
        src, dst, weights = map(np.concatenate, zip(*parts, strict=True))
        return EdgeList.from_matrix(csr_array((weights, (src, dst)), shape=(size + 1, size + 1)), self.directed)


@dataclass(frozen=True, eq=False)
class Shared(Spilled):
    """The strips have a column for each entity."""

    @property
    def links(self) -> int:
        sizes = self.strips.column_sums.astype(np.int64)
        return int(sizes @ (sizes - 1)) // 2

    @property
    def degrees(self) -> np.ndarray:
        others = self.strips.column_sums - 1
        return np.concatenate([strip @ others for _, strip in self.strips])

    @property
    def entities(self) -> int:
        return int(np.flatnonzero(self.strips.column_sums > 1).max(initial=-1)) + 1

    def undirected(self, first_entity: int) -> Iterator[Entries]:
        for rows, entities, _ in self.strips.entries():
            others = self.strips.column_sums[entities] - 1
            yield from Entries.of(rows, entities + first_entity, others).only(others > 0).both_ways()

    def _among(self, entries: Entries, rows: np.ndarray) -> Entries:
        return entries

    def relation(self, entries: Entries, rows: np.ndarray) -> SharedEntities:
        return SharedEntities.of(len(rows) + 1, entries.rows, np.unique(entries.columns, return_inverse=True)[1])


def as_one_graph(folder: Path, relations: Sequence[Spilled], nodes: int) -> Strips:
    """Return a symmetric matrix in which each relation gives its mean linked row a weight of its strength."""
    if len(relations) == 1 and isinstance(relations[0], Listed) and not relations[0].directed:
        return relations[0].strips
    firsts = nodes + np.cumsum([0, *(each.entities for each in relations)])

    def batches() -> Iterator[Entries]:
        for first, each in zip(firsts, relations, strict=False):
            degrees = each.degrees
            scale = each.strength * np.count_nonzero(degrees) / (degrees.sum(dtype=np.float64) or 1)
            for rows, columns, weights in each.undirected(first):
                yield Entries.of(rows, columns, np.maximum(weights * scale, np.finfo(np.float32).tiny))

    return Strips.of(folder, firsts[-1], batches())
