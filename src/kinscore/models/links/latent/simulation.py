"""Graphs drawn from a latent space.

On a small graph every pair is tried. On a large one pairs are proposed with known chances π, mostly between nodes that
are near in the order of a search tree, and kept with chance p / π. That is exact wherever p ≤ π. The links that are
lost where it is not are made up for among the other proposals, so the density is right.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.spatial import KDTree

from kinscore.data import LinkData
from kinscore.linalg.logistic import logistic
from kinscore.models.links.latent.geometry import EFFECTS, Geometry
from kinscore.models.links.latent.likelihood import density_shift
from kinscore.models.links.latent.nearest import places

_ALL_PAIRS = 2_000_000
_PROPOSALS, _ORDERS, _FAR_SHARE = 20, 4, 0.2
# Half of the near proposals are within so many mean degrees of each other in an order.
_REACH = 8
_STRIP = 1 << 18

Scorer: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]


def draw_graph(
    data: LinkData, geometry: Geometry, table: np.ndarray, of_covariates: Scorer, random: np.random.Generator
) -> LinkData:
    """Draw a graph that expects as many links as the data has, given a table and the covariates' part in log-odds."""
    if data.pairs <= max(_ALL_PAIRS, _PROPOSALS * data.links):
        is_pair = ~np.eye(len(data), dtype=bool)
        src, dst = (each.astype(np.int32) for each in np.nonzero(is_pair if data.directed else np.triu(is_pair)))
        proposed = np.ones(len(src), np.float32)
    else:
        src, dst, proposed = _proposals(data, places(table[:, EFFECTS:], geometry.is_distance), random)
    log_odds = geometry.predictor(table, src, dst)
    for start in range(0, len(src), _STRIP):
        log_odds[start : start + _STRIP] += of_covariates(src[start : start + _STRIP], dst[start : start + _STRIP])
    chance = logistic(log_odds + density_shift(log_odds, 1 / proposed, data.links)) / proposed
    for _ in range(8):
        if chance.max() <= 1:
            break
        chance = np.minimum(chance, 1)
        chance *= data.links / float(chance.sum(dtype=float))
    is_kept = random.random(len(src), np.float32) < chance
    return data.with_links(src[is_kept], dst[is_kept])


def _proposals(data: LinkData, points: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Return distinct pairs, and the chance that each had. Counts are Poisson, so pairs are proposed independently."""
    size, degrees, rows = len(data), data.undirected.degrees, np.arange(len(data), dtype=np.int32)
    shares, reach = (degrees / degrees.mean() + 1) / (2 * size), _REACH * max(float(degrees.mean()), 1)
    far, near = _PROPOSALS * data.links * np.array([_FAR_SHARE, (1 - _FAR_SHARE) / _ORDERS])
    src = np.repeat(rows, random.poisson(far * shares))
    found, ranks = [(src, random.permutation(np.repeat(rows, random.multinomial(len(src), shares))))], []
    for _ in range(_ORDERS):
        rotation = np.linalg.qr(random.standard_normal((points.shape[1],) * 2))[0]
        order = KDTree(points @ rotation, balanced_tree=False).indices.astype(np.int32)
        ranks.append(np.argsort(order).astype(np.int32))
        own = np.repeat(rows, random.poisson(near * shares[order]))
        # The gap passes g with chance reach / (reach + g).
        gap = 1 + np.minimum(reach * random.pareto(1, len(own)), size).astype(np.int32)
        other = own + np.where(random.random(len(own)) < 0.5, gap, -gap)
        ends = np.array([own, other])[:, (other >= 0) & (other < size)]
        ends = order[np.where(random.random(ends.shape[1]) < 0.5, ends, ends[::-1])]
        found.append((ends[0], ends[1]))
    src, dst = data.distinct(*map(np.concatenate, zip(*found, strict=True)))
    del found
    chance = np.empty(len(src), np.float32)
    for start in range(0, len(src), _STRIP):
        first, second = src[start : start + _STRIP], dst[start : start + _STRIP]
        gaps = (reach + np.abs(rank[first] - rank[second]) for rank in ranks)
        rate = sum(reach / (gap * (gap - 1)) for gap in gaps) * near * (shares[first] + shares[second]) / 4
        rate += far * shares[first] * shares[second]
        chance[start : start + _STRIP] = -np.expm1(-rate * (1 if data.directed else 2))
    return src, dst, chance
