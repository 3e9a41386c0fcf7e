"""The search of a set of points for those nearest to some places, or within a distance of them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy

from kinscore.graph.strongest import places as places_in_rows

# Positions among a batch of queries, rows of the points, and straight-line distances.
Pairs: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Sites:
    """The distinct places of the points. A tree cannot split identical points, and would compare them all.

    Site s holds the rows ``members[starts[s]:][:sizes[s]]``, in order. ``site_of`` ends with a spare -1, for row -1.
    """

    tree: "scipy.spatial.KDTree"
    members: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    site_of: np.ndarray

    @classmethod
    def of(cls, places: np.ndarray, rows: np.ndarray, total: int) -> "Sites":
        starts = np.arange(len(rows), dtype=np.int32)
        if not np.diff(np.sort(places[:, 0])).all():
            order = np.lexsort(places.T)
            places, rows = places[order], rows[order]
            starts = starts[np.append(True, (places[1:] != places[:-1]).any(axis=1))]
            places = places[starts]
        sizes = np.diff(starts, append=np.int32(len(rows)))
        site_of = np.full(total + 1, -1, np.int32)
        site_of[rows] = np.repeat(np.arange(len(starts)), sizes)
        return cls(tree_of(places), rows, starts, sizes, site_of)

    def within(self, places: np.ndarray, barred: np.ndarray, radius: float) -> Pairs:
        found = tree_of(places).sparse_distance_matrix(self.tree, radius, output_type="ndarray")
        return self._members((found["i"], found["j"], found["v"]), barred, len(self.members))

    def nearest(self, places: np.ndarray, barred: np.ndarray, k: int, spare: int = 2) -> Pairs:
        """Look at ``spare`` more sites than k: one may hold only the barred row, and one shows that no tie remains."""
        width = min(k + spare, self.tree.n)
        distance, site = (found.reshape(len(places), width) for found in self.tree.query(places, width))
        seen = np.cumsum(self.sizes[site] - (site == self.site_of[barred, None]), axis=1)
        reach = distance[np.arange(len(places)), np.minimum((seen < k).sum(axis=1), width - 1)]
        is_open = (distance[:, -1] == reach) & (width < self.tree.n)
        chosen = (distance <= np.where(is_open, -1, reach)[:, None]).ravel()
        query = np.repeat(np.arange(len(places)), width)
        pairs = self._members(only((query, site.ravel(), distance.ravel()), chosen), barred, k + 1)
        pairs = _without_surplus(pairs, reach, k)
        if not len(again := np.flatnonzero(is_open)):
            return pairs
        query, point, distance = self.nearest(places[again], barred[again], k, 4 * spare)
        return np.append(pairs[0], again[query]), np.append(pairs[1], point), np.append(pairs[2], distance)

    def _members(self, pairs: Pairs, barred: np.ndarray, most: int) -> Pairs:
        """Replace each pair's site with its first rows, less the barred one."""
        query, position, distance = pairs
        if self.tree.n < len(self.members):
            sizes = np.minimum(self.sizes[position], most)
            offset = self.starts[position] - (np.cumsum(sizes) - sizes)
            query, distance = np.repeat(query, sizes), np.repeat(distance, sizes)
            position = np.repeat(offset, sizes) + np.arange(len(query))
        point = self.members[position]
        return only((query, point, distance), point != barred[query])


def only(pairs: Pairs, keep: np.ndarray) -> Pairs:
    return pairs[0][keep], pairs[1][keep], pairs[2][keep]


def _without_surplus(pairs: Pairs, reach: np.ndarray, k: int) -> Pairs:
    """Where a query has more than k points, drop the highest rows among those that tie at its ``reach``."""
    query, point, distance = pairs
    surplus = np.bincount(query, minlength=len(reach)) - k
    if surplus.max() <= 0:
        return pairs
    tied = np.flatnonzero((surplus[query] > 0) & (distance == reach[query]))
    tied = tied[np.argsort((query[tied] << 32) - point[tied])]
    place = places_in_rows(query[tied])
    keep = np.ones(len(query), bool)
    keep[tied[place < surplus[query[tied]]]] = False
    return only(pairs, keep)


def tree_of(places: np.ndarray, leaf: int = 16) -> "scipy.spatial.KDTree":
    return scipy.spatial.KDTree(places, leafsize=leaf, balanced_tree=False, compact_nodes=False)
