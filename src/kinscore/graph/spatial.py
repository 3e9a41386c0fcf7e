"""Links from coordinates: each point's nearest neighbours, or all of those within a distance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.spatial import KDTree

from kinscore.errors import DataError
from kinscore.linalg.threads import parallel_map

# The mean radius.
EARTH_RADIUS_KM = 6371.0088
MAX_PAIRS = 100_000_000

# Functions of the distance over the bandwidth.
_KERNELS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda z: np.maximum(1 - z, 0),
    "bisquare": lambda z: np.maximum(1 - z * z, 0) ** 2,
    "gaussian": lambda z: np.exp(-0.5 * z * z),
}
# Small enough for a batch's arrays to stay in the cache.
_PAIRS_PER_BATCH = 1 << 16
# Beyond this, squared distances overflow.
_MAX_COORDINATE = 1e150
# Relations hold weights in single precision, and sum them.
_MAX_WEIGHT = 1e30
# On a grid whose step is the distance, rounding must not decide which pairs are linked.
_SLACK = 1 + 1e-9

# Positions among a batch of queries, rows of the points, and straight-line distances.
_Pairs: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]
_Links: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def neighbours(
    queries: np.ndarray,
    points: np.ndarray,
    *,
    nearest: int | None = None,
    within: float | None = None,
    kernel: str = "binary",
    bandwidth: float | None = None,
    on_globe: bool = False,
    exclude: np.ndarray | None = None,
) -> _Links:
    """Return each link's query, point and weight. The binary kernel gives no weights.

    A tie for the last of the ``nearest`` places goes to the lowest row. ``within`` includes its boundary.
    A row with a NaN has no links, and a link whose weight is zero is left out.

    With z the distance over the bandwidth, the kernels are linear 1 − z and bisquare (1 − z²)², both zero from
    z = 1, and gaussian exp(−z²/2). With ``nearest`` = k the bandwidth defaults to 1 + 1/k times each query's
    distance to its last neighbour, which so keeps a weight; otherwise to ``within``. For inverse_distance, a
    point in the query's own place counts as half as far as the next place.

    :param on_globe: the columns are longitude and latitude in degrees, and distances are great-circle kilometres.
    :param exclude: for each query, the one point that it may not link to, or -1.
    """
    query_rows, places = _locate(queries, on_globe)
    point_rows, point_places = (query_rows, places) if points is queries else _locate(points, on_globe)
    if not len(query_rows) or not len(point_rows):
        return np.empty(0, np.int32), np.empty(0, np.int32), None if kernel == "binary" else np.empty(0, np.float32)
    sites = _Sites.of(point_places, point_rows, len(points))
    barred = np.full(len(queries), -1) if exclude is None else exclude
    radius = np.inf if within is None else _SLACK * (_chord(within) if on_globe else within)
    k = None if nearest is None else min(nearest, len(point_rows))
    batches = _batches(places, max(1, _PAIRS_PER_BATCH // (k or 8)))
    _check_pairs(sites, places, batches, k, radius)
    weigh = partial(_weights, sites, kernel, bandwidth or (None if k else within), nearest, on_globe)

    def link(batch: np.ndarray) -> _Links:
        rows, here = query_rows[batch], places[batch]
        pairs = sites.nearest(here, barred[rows], k) if k else sites.within(here, barred[rows], radius)
        if k and within is not None:
            pairs = _only(pairs, pairs[2] <= radius)
        if kernel == "binary":
            return rows[pairs[0]], pairs[1], None
        weights = weigh(here, pairs)
        return _only((rows[pairs[0]], pairs[1], weights), weights > 0)

    src, dst, weights = zip(*parallel_map(link, batches), strict=True)
    return np.concatenate(src), np.concatenate(dst), None if kernel == "binary" else np.concatenate(weights)


@dataclass(frozen=True)
class _Sites:
    """The distinct places of the points. A tree cannot split identical points, and would compare them all.

    Site s holds the rows ``members[starts[s]:][:sizes[s]]``, in order. ``site_of`` ends with a spare -1, for row -1.
    """

    tree: KDTree
    members: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    site_of: np.ndarray

    @classmethod
    def of(cls, places: np.ndarray, rows: np.ndarray, total: int) -> "_Sites":
        starts = np.arange(len(rows), dtype=np.int32)
        if not np.diff(np.sort(places[:, 0])).all():
            order = np.lexsort(places.T)
            places, rows = places[order], rows[order]
            starts = starts[np.append(True, (places[1:] != places[:-1]).any(axis=1))]
            places = places[starts]
        sizes = np.diff(starts, append=np.int32(len(rows)))
        site_of = np.full(total + 1, -1, np.int32)
        site_of[rows] = np.repeat(np.arange(len(starts)), sizes)
        return cls(_tree(places), rows, starts, sizes, site_of)

    def within(self, places: np.ndarray, barred: np.ndarray, radius: float) -> _Pairs:
        found = _tree(places).sparse_distance_matrix(self.tree, radius, output_type="ndarray")
        return self._members((found["i"], found["j"], found["v"]), barred, len(self.members))

    def nearest(self, places: np.ndarray, barred: np.ndarray, k: int, spare: int = 2) -> _Pairs:
        """Look at ``spare`` more sites than k: one may hold only the barred row, and one shows that no tie remains."""
        width = min(k + spare, self.tree.n)
        distance, site = (found.reshape(len(places), width) for found in self.tree.query(places, width))
        seen = np.cumsum(self.sizes[site] - (site == self.site_of[barred, None]), axis=1)
        reach = distance[np.arange(len(places)), np.minimum((seen < k).sum(axis=1), width - 1)]
        is_open = (distance[:, -1] == reach) & (width < self.tree.n)
        chosen = (distance <= np.where(is_open, -1, reach)[:, None]).ravel()
        query = np.repeat(np.arange(len(places)), width)
        pairs = self._members(_only((query, site.ravel(), distance.ravel()), chosen), barred, k + 1)
        pairs = _without_surplus(pairs, reach, k)
        if not len(again := np.flatnonzero(is_open)):
            return pairs
        query, point, distance = self.nearest(places[again], barred[again], k, 4 * spare)
        return np.append(pairs[0], again[query]), np.append(pairs[1], point), np.append(pairs[2], distance)

    def _members(self, pairs: _Pairs, barred: np.ndarray, most: int) -> _Pairs:
        """Replace each pair's site with its first rows, less the barred one."""
        query, position, distance = pairs
        if self.tree.n < len(self.members):
            sizes = np.minimum(self.sizes[position], most)
            offset = self.starts[position] - (np.cumsum(sizes) - sizes)
            query, distance = np.repeat(query, sizes), np.repeat(distance, sizes)
            position = np.repeat(offset, sizes) + np.arange(len(query))
        point = self.members[position]
        return _only((query, point, distance), point != barred[query])


def _only(pairs: _Pairs, keep: np.ndarray) -> _Pairs:
    return pairs[0][keep], pairs[1][keep], pairs[2][keep]


def _without_surplus(pairs: _Pairs, reach: np.ndarray, k: int) -> _Pairs:
    """Where a query has more than k points, drop the highest rows among those that tie at its ``reach``."""
    query, point, distance = pairs
    surplus = np.bincount(query, minlength=len(reach)) - k
    if surplus.max() <= 0:
        return pairs
    tied = np.flatnonzero((surplus[query] > 0) & (distance == reach[query]))
    tied = tied[np.argsort((query[tied] << 32) - point[tied])]
    place = np.arange(len(tied)) - np.searchsorted(query[tied], query[tied])
    keep = np.ones(len(query), bool)
    keep[tied[place < surplus[query[tied]]]] = False
    return _only(pairs, keep)


def _weights(
    sites: _Sites,
    kernel: str,
    bandwidth: float | None,
    nearest: int | None,
    on_globe: bool,
    places: np.ndarray,
    pairs: _Pairs,
) -> np.ndarray:
    query, _, straight = pairs
    distance = _arc(straight) if on_globe else straight
    if kernel == "inverse_distance":
        coincide = straight == 0
        crowded, position = np.unique(query[coincide], return_inverse=True)
        gap = sites.tree.query(places[crowded], [2])[0][position, 0]
        distance[coincide] = np.where(np.isinf(gap), 1, (_arc(gap) if on_globe else gap) / 2)
        return (1 / distance.clip(1 / _MAX_WEIGHT, _MAX_WEIGHT)).astype(np.float32)
    reach = np.zeros(len(places))
    if nearest and not bandwidth:
        np.maximum.at(reach, query, distance * (1 + 1 / nearest))
    with np.errstate(over="ignore"):
        return _KERNELS[kernel](distance / (bandwidth or np.where(reach > 0, reach, 1)[query])).astype(np.float32)


def _check_pairs(sites: _Sites, places: np.ndarray, batches: list[np.ndarray], k: int | None, radius: float) -> None:
    if k and k * len(places) > MAX_PAIRS:
        raise DataError(
            f"{k:,} neighbours for each of {len(places):,} rows are over the limit of {MAX_PAIRS:,} pairs. "
            "Make nearest smaller."
        )
    if k or len(places) * len(sites.members) <= MAX_PAIRS:
        return
    weights = None if sites.tree.n == len(sites.members) else (None, sites.sizes.astype(np.float64))
    counts: list[float] = []

    def count(batch: np.ndarray) -> None:
        counts.append(_tree(places[batch]).count_neighbors(sites.tree, radius, weights=weights))
        if sum(counts) > MAX_PAIRS:
            raise DataError(
                f"over {MAX_PAIRS:,} pairs of rows are within that distance, which is the limit. Make within "
                "smaller, or use nearest. If many rows have placeholder coordinates such as 0, make those NULL."
            )

    parallel_map(count, batches)


def _tree(places: np.ndarray, leaf: int = 16) -> KDTree:
    return KDTree(places, leafsize=leaf, balanced_tree=False, compact_nodes=False)


def _batches(places: np.ndarray, size: int) -> list[np.ndarray]:
    """Split the queries into neighbourhoods, so that each batch reads one small part of the tree."""
    order = _tree(places, 512).indices
    return [order[start : start + size] for start in range(0, len(order), size)]


def _locate(coordinates: np.ndarray, on_globe: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have coordinates, and their places in a space where nearer means a shorter line."""
    rows = np.flatnonzero(~np.isnan(coordinates).any(axis=1)).astype(np.int32)
    known = np.asarray(coordinates[rows], np.float64)
    if not on_globe:
        _check_range("coordinates", known, -_MAX_COORDINATE, _MAX_COORDINATE, "Rescale them, or make them NULL.")
        return rows, known
    longitude, latitude = known.T
    remedy = "Check that longitude and latitude are in degrees and not swapped. For a plane, use coordinates."
    _check_range("longitudes", longitude, -180, 360, remedy)
    _check_range("latitudes", latitude, -90, 90, remedy)
    # The two names of a meridian, and every longitude at a pole, must give exactly one place.
    east, north = np.radians(np.where(longitude >= 180, longitude - 360, longitude)), np.radians(latitude)
    ring = np.where(np.abs(latitude) == 90, 0, np.cos(north))
    return rows, np.column_stack([ring * np.cos(east), ring * np.sin(east), np.sin(north)])


def _check_range(name: str, values: np.ndarray, low: float, high: float, remedy: str) -> None:
    if len(bad := values[(values < low) | (values > high)]):
        raise DataError(
            f"{name} must be from {low:g} to {high:g}, but {len(bad):,} are not (first: {bad[0]:g}). {remedy}"
        )


def _chord(kilometres: float) -> float:
    return float(2 * np.sin(min(kilometres / EARTH_RADIUS_KM, np.pi) / 2))


def _arc(chord: np.ndarray) -> np.ndarray:
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / 2, 1))
