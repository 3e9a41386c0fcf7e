"""Links from coordinates: each point's nearest neighbours, or all of those within a distance."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kinscore.errors import DataError
from kinscore.graph.geometry import arc, chord, locate
from kinscore.graph.sites import Pairs, Sites, only, tree_of
from kinscore.graph.strongest import places as places_in_rows
from kinscore.linalg.threads import parallel_map

MAX_PAIRS = 100_000_000

# Functions of the distance over the bandwidth.
_KERNELS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda z: np.maximum(1 - z, 0),
    "bisquare": lambda z: np.maximum(1 - z * z, 0) ** 2,
    "gaussian": lambda z: np.exp(-0.5 * z * z),
}
# Small enough for a batch's arrays to stay in the cache.
_PAIRS_PER_BATCH = 1 << 16
_BATCHES_AT_ONCE = 16
# Relations hold weights in single precision, and sum them.
_MAX_WEIGHT = 1e30
# On a grid whose step is the distance, rounding must not decide which pairs are linked.
_SLACK = 1 + 1e-9

_Links: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray | None]


class Reach(NamedTuple):
    nearest: int | None = None
    within: float | None = None
    kernel: str = "binary"
    bandwidth: float | None = None


def neighbours(
    queries: np.ndarray,
    points: np.ndarray,
    reaches: Sequence[Reach],
    *,
    on_globe: bool = False,
    exclude: np.ndarray | None = None,
) -> list[_Links]:
    """For each reach, return each link's query, point and weight. The binary kernel gives no weights.

    One search serves all the reaches, of which all or none have ``nearest``.
    A tie for the last of the ``nearest`` places goes to the lowest row. ``within`` includes its boundary.
    A row with a NaN has no links, and a link whose weight is zero is left out.

    With z the distance over the bandwidth, the kernels are linear 1 − z and bisquare (1 − z²)², both zero from
    z = 1, and gaussian exp(−z²/2). With ``nearest`` = k the bandwidth defaults to 1 + 1/k times each query's
    distance to its last neighbour, which so keeps a weight; otherwise to ``within``. For inverse_distance, a
    point in the query's own place counts as half as far as the next place.

    :param on_globe: the columns are longitude and latitude in degrees, and distances are great-circle kilometres.
    :param exclude: for each query, the one point that it may not link to, or -1.
    """
    return next(_search(queries, points, reaches, on_globe, exclude, in_groups=False))


def neighbours_in_batches(points: np.ndarray, reach: Reach, *, on_globe: bool) -> Iterator[_Links]:
    """Yield the ``neighbours`` of points among themselves, for some of them at a time."""
    for (links,) in _search(points, points, [reach], on_globe, np.arange(len(points)), in_groups=True):
        yield links


def _search(
    queries: np.ndarray,
    points: np.ndarray,
    reaches: Sequence[Reach],
    on_globe: bool,
    exclude: np.ndarray | None,
    in_groups: bool,
) -> Iterator[list[_Links]]:
    query_rows, places = locate(queries, on_globe)
    point_rows, point_places = (query_rows, places) if points is queries else locate(points, on_globe)
    if not len(query_rows) or not len(point_rows):
        none = np.empty(0, np.int32)
        yield [(none, none, None if each.kernel == "binary" else np.empty(0, np.float32)) for each in reaches]
        return
    sites = Sites.of(point_places, point_rows, len(points))
    barred = np.full(len(queries), -1) if exclude is None else exclude
    radius = max(_radius(each.within, on_globe) for each in reaches)
    k = min(max(each.nearest or 0 for each in reaches), len(point_rows))
    batches = _batches(places, max(1, _PAIRS_PER_BATCH // (k or 8)))

    def link(batch: np.ndarray) -> list[_Links]:
        rows, here = query_rows[batch], places[batch]
        pairs = sites.nearest(here, barred[rows], k) if k else sites.within(here, barred[rows], radius)
        found = (_weighed(sites, *each, on_globe, here) for each in _narrowed(pairs, reaches, on_globe))
        return [(rows[query], point, weights) for query, point, weights in found]

    step = _BATCHES_AT_ONCE if in_groups else len(batches)
    for start in range(0, len(batches), step):
        _check_pairs(sites, places, group := batches[start : start + step], k, radius)
        yield [_joined(parts) for parts in zip(*parallel_map(link, group), strict=True)]


def _radius(within: float | None, on_globe: bool) -> float:
    return np.inf if within is None else _SLACK * (chord(within) if on_globe else within)


def _narrowed(pairs: Pairs, reaches: Sequence[Reach], on_globe: bool) -> Iterator[tuple[Reach, Pairs]]:
    """Yield each reach with its share of the pairs that the widest found."""
    place = None
    if len({each.nearest for each in reaches}) > 1:
        pairs = only(pairs, np.lexsort((pairs[1], pairs[2], pairs[0])))
        place = places_in_rows(pairs[0])
    for each in reaches:
        own = pairs if place is None else only(pairs, place < each.nearest)
        is_cut = each.within is not None and (each.nearest or len(reaches) > 1)
        yield each, only(own, own[2] <= _radius(each.within, on_globe)) if is_cut else own


def _weighed(sites: Sites, reach: Reach, pairs: Pairs, on_globe: bool, places: np.ndarray) -> _Links:
    if reach.kernel == "binary":
        return pairs[0], pairs[1], None
    bandwidth = reach.bandwidth or (None if reach.nearest else reach.within)
    weights = _weights(sites, reach.kernel, bandwidth, reach.nearest, on_globe, places, pairs)
    return only((pairs[0], pairs[1], weights), weights > 0)


def _joined(parts: Sequence[Any]) -> _Links:
    src, dst, weights = zip(*parts, strict=True)
    return np.concatenate(src), np.concatenate(dst), None if weights[0] is None else np.concatenate(weights)


def _weights(
    sites: Sites,
    kernel: str,
    bandwidth: float | None,
    nearest: int | None,
    on_globe: bool,
    places: np.ndarray,
    pairs: Pairs,
) -> np.ndarray:
    query, _, straight = pairs
    distance = arc(straight) if on_globe else straight.copy()
    if kernel == "inverse_distance":
        coincide = straight == 0
        crowded, position = np.unique(query[coincide], return_inverse=True)
        gap = sites.tree.query(places[crowded], [2])[0][position, 0]
        distance[coincide] = np.where(np.isinf(gap), 1, (arc(gap) if on_globe else gap) / 2)
        return (1 / distance.clip(1 / _MAX_WEIGHT, _MAX_WEIGHT)).astype(np.float32)
    reach = np.zeros(len(places))
    if nearest and not bandwidth:
        np.maximum.at(reach, query, distance * (1 + 1 / nearest))
    with np.errstate(over="ignore"):
        return _KERNELS[kernel](distance / (bandwidth or np.where(reach > 0, reach, 1)[query])).astype(np.float32)


def _check_pairs(sites: Sites, places: np.ndarray, batches: list[np.ndarray], k: int | None, radius: float) -> None:
    rows = sum(map(len, batches))
    if k and k * rows > MAX_PAIRS:
        raise DataError(
            f"{k:,} neighbours for each of {rows:,} rows are over the limit of {MAX_PAIRS:,} pairs. "
            "Make nearest smaller."
        )
    if k or rows * len(sites.members) <= MAX_PAIRS:
        return
    weights = None if sites.tree.n == len(sites.members) else (None, sites.sizes.astype(np.float64))
    counts: list[float] = []

    def count(batch: np.ndarray) -> None:
        counts.append(tree_of(places[batch]).count_neighbors(sites.tree, radius, weights=weights))
        if sum(counts) > MAX_PAIRS:
            raise DataError(
                f"over {MAX_PAIRS:,} pairs of rows are within that distance, which is the limit. Make within "
                "smaller, or use nearest. If many rows have placeholder coordinates such as 0, make those NULL."
            )

    parallel_map(count, batches)


def _batches(places: np.ndarray, size: int) -> list[np.ndarray]:
    """Split the queries into neighbourhoods, so that each batch reads one small part of the tree."""
    order = tree_of(places, 512).indices
    return [order[start : start + size] for start in range(0, len(order), size)]
