"""A graph whose links are what is predicted."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from kinscore.caching import cached_property
from kinscore.data.features import Features
from kinscore.graph import EdgeList, Relation
from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import read_only
from kinscore.linalg.threads import over_rows
from kinscore.stored import stored

_BY_LINK = ("src", "dst", "value", "time", "reports")


@stored("link_data")
@dataclass(frozen=True, eq=False)
class LinkData:
    """A row for each node, sorted by id, and an entry for each linked pair, sorted. Every other pair is unlinked.

    :param keys: the id, under its own name and type.
    :param src: int32 rows. In an undirected graph it is less than ``dst``.
    :param value: the mean of a pair's rows, of either sign; NaN where it has none.
    :param time: of a pair's first row, in microseconds.
    :param reports: in how many of the ``rounds`` a pair was reported.
    :param others: further relations among the nodes, which are covariates of pairs.
    """

    keys: pa.Table
    features: Features
    src: np.ndarray
    dst: np.ndarray
    directed: bool
    value: np.ndarray | None = None
    time: np.ndarray | None = None
    reports: np.ndarray | None = None
    rounds: int = 1
    others: dict[str, Relation] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def ids(self) -> pa.Array:
        return self.keys.column(0).combine_chunks()

    @property
    def edges(self) -> pa.Table:
        """The links, by id."""
        return pa.table({"src": self.ids.take(self.src), "dst": self.ids.take(self.dst)})

    @property
    def links(self) -> int:
        return len(self.src)

    @property
    def pairs(self) -> int:
        """The number that could be linked."""
        return len(self) * (len(self) - 1) // (1 if self.directed else 2)

    @property
    def density(self) -> float:
        return self.links / self.pairs

    @cached_property
    def graph(self) -> EdgeList:
        """The links, each with a weight of one."""
        return EdgeList.from_pairs(len(self), self.src, self.dst, directed=self.directed)

    @cached_property
    def undirected(self) -> EdgeList:
        """The pairs that are linked either way, each with a weight of one."""
        return EdgeList.from_pairs(len(self), self.src, self.dst) if self.directed else self.graph

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.src, np.arange(len(self) + 1, dtype=np.int32))

    def degrees(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Return a row of out-degrees and one of in-degrees, or a single row if the graph is undirected.

        :param weights: of the links. Without them the degrees are whole numbers.
        """
        degrees = np.array([np.bincount(end, weights, len(self)) for end in (self.src, self.dst)])
        return degrees if self.directed else degrees.sum(axis=0, keepdims=True)

    @cached_property
    def isolated(self) -> np.ndarray:
        return np.asarray(~self.degrees().any(axis=0))

    @property
    def mean_value(self) -> float:
        """NaN where no link has a value."""
        return np.nan if self.value is None or np.isnan(self.value).all() else float(np.nanmean(self.value))

    def oriented(self, src: np.ndarray, dst: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs as the links are held."""
        ends = (src, dst) if self.directed else (np.minimum(src, dst), np.maximum(src, dst))
        return np.asarray(ends[0], np.int32), np.asarray(ends[1], np.int32)

    def distinct(self, src: np.ndarray, dst: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs as the links are held, sorted, with no repeat and no loop."""
        src, dst = self.oriented(src, dst)
        codes = np.sort((src.astype(np.int64) << 32 | dst)[src != dst])
        codes = codes[np.diff(codes, prepend=-1) > 0]
        return (codes >> 32).astype(np.int32), codes.astype(np.int32)

    def find(self, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        """Return each pair's place among the links, or −1."""
        src, dst, starts, ends = map(read_only, (*self.oriented(src, dst), self._starts, self.dst))
        out = np.empty(len(src), np.int64)
        over_rows(lambda a, b: _find(starts, ends, src[a:b], dst[a:b], out[a:b]), len(src), len(src))
        return out

    def reports_at(self, places: np.ndarray) -> np.ndarray:
        """Return how many rounds reported the pairs whose places ``find`` gave."""
        reports = (places >= 0).astype(np.int32)
        if self.reports is not None:
            reports[places >= 0] = self.reports[places[places >= 0]]
        return reports

    def has_links(self, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        """Mark the pairs in which neither end is isolated."""
        return np.asarray(~(self.isolated[src] | self.isolated[dst]))

    def non_links(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw distinct unlinked pairs uniformly, or all of them if there are no more. They come sorted."""
        size, unlinked = len(self), self.pairs - self.links
        is_most = 2 * count > unlinked or self.density > 0.25
        src, dst = self.distinct(*np.divmod(np.arange(size * size if is_most else 0), size))
        while len(src := src[keep := self.find(src, dst) < 0]) < min(count, unlinked):
            more = random.integers(size, size=(2, 2 * (count - len(src)) + 8 if len(src) else count), dtype=np.int32)
            src, dst = self.distinct(np.append(src, more[0]), np.append(dst[keep], more[1]))
        chosen = np.ones(len(src), bool)
        chosen[random.choice(len(src), max(0, len(src) - count), replace=False)] = False
        return src[chosen], dst[keep][chosen]

    def hide(self, links: np.ndarray) -> "LinkData":
        """Return the same nodes without some links, which then look like any other unlinked pair."""
        is_kept = np.ones(self.links, bool)
        is_kept[links] = False
        kept: dict[str, Any] = {name: own[is_kept] for name in _BY_LINK if (own := getattr(self, name)) is not None}
        return replace(self, **kept)

    def among(self, rows: np.ndarray) -> "LinkData":
        """Return some sorted rows and the links between them, which keep their order."""
        place = np.full(len(self), -1, np.int32)
        place[rows] = np.arange(len(rows))
        kept = self.hide(np.flatnonzero(np.minimum(place[self.src], place[self.dst]) < 0))
        others = {name: relation.take(rows) for name, relation in self.others.items()}
        keys, features = self.keys.take(rows), self.features.take(rows)
        return replace(kept, keys=keys, features=features, src=place[kept.src], dst=place[kept.dst], others=others)

    def with_links(self, src: np.ndarray, dst: np.ndarray) -> "LinkData":
        """Return the same nodes with other links, such as simulated ones."""
        src, dst = self.distinct(src, dst)
        return replace(self, src=src, dst=dst, value=None, time=None, reports=None, rounds=1)


@kernel
def _find(starts: np.ndarray, ends: np.ndarray, src: np.ndarray, dst: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(src)):
        out[at] = place_of(ends, starts[src[at]], starts[src[at] + 1], dst[at])


@kernel(inline="always")
def place_of(values: np.ndarray, start: int, stop: int, value: int) -> int:
    """Return where a value is in a sorted stretch of an array, or −1."""
    low, high = np.int64(start), np.int64(stop)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return int(low) if low < stop and values[low] == value else -1
