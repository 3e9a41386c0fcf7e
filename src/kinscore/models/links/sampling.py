"""A sample of the unlinked pairs that stands for all of them, and is rich in those that look like links."""

from collections.abc import Sequence

import numpy as np

from kinscore.data import LinkData
from kinscore.data.pair_covariates import Covariate
from kinscore.models.links.guides import Guide
from kinscore.models.links.neighbours import adjacency, shared_neighbours

# The shares of the draws that are uniform, by degree, through a shared neighbour, and the reverse of a link.
_SHARES = np.array([0.3, 0.25, 0.45, 0.1])
# The further draws that rare covariates share.
_GUIDED = 0.25


def weighted_non_links(
    data: LinkData, count: int, random: np.random.Generator, rare: Sequence[tuple[Guide, Covariate]] = ()
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return distinct, sorted, unlinked pairs from about ``count`` draws, and how many pairs each stands for.

    Uniform draws almost never meet the few pairs that a model thinks likely. So there are several kinds of draw, each
    in a Poisson number. A pair that expects λ draws is then in the sample with probability 1 − exp(−λ), independently
    of the others, and its weight is the inverse. A graph with few unlinked pairs gives them all, with weights of one.

    :param rare: covariates that mark few pairs, each with a guide to them. Those pairs are drawn on purpose too.
    """
    unlinked = data.pairs - data.links
    if (expected := _expected(data, count)) is None:
        src, dst = data.non_links(count, random)
        return src, dst, np.full(len(src), unlinked / max(len(src), 1))
    mean = _GUIDED * count / max(len(rare), 1)
    drawn = [_draws(data, random.poisson(expected), random), *(guide.draw(mean, random).T for guide, _ in rare)]
    src, dst = data.distinct(*np.hstack(drawn))
    is_open = data.find(src, dst) < 0
    src, dst = src[is_open], dst[is_open]
    rate = expected @ _chances(data, src, dst)
    for guide, covariate in rare:
        rate += mean * (1 if data.directed else 2) / guide.total * covariate(src, dst)
    return src, dst, standing_for(-1 / np.expm1(-rate), unlinked)


def inclusion(data: LinkData, count: int, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
    """Return the probability that each of some unlinked pairs is in such a sample."""
    if (expected := _expected(data, count)) is None:
        return np.full(len(src), min(1, count / max(data.pairs - data.links, 1)))
    return np.asarray(-np.expm1(-expected @ _chances(data, src, dst)))


def _expected(data: LinkData, count: int) -> np.ndarray | None:
    """Return the draws of each kind, or None where a uniform sample does as well."""
    shares = _SHARES * [1, 1, 1, data.directed]
    is_plain = data.pairs - data.links <= count or not data.links or data.density > 0.5
    return None if is_plain else count * shares / shares.sum()


def standing_for(weight: np.ndarray, total: int) -> np.ndarray:
    """Make weights sum to a known total. Each pair still stands for itself, so one that was sure to be drawn stays."""
    others = weight - 1
    return 1 + others * ((total - len(weight)) / others.sum()) if others.any() else weight * total / max(len(weight), 1)


def _draws(data: LinkData, counts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    starts, neighbours = adjacency(data)
    uniform = random.integers(len(data), size=(2, counts[0]))
    by_degree = neighbours[random.integers(len(neighbours), size=(2, counts[1]))]
    middle = neighbours[random.integers(len(neighbours), size=counts[2])]
    two_hops = neighbours[random.integers(starts[middle], starts[middle + 1], size=(2, counts[2]))]
    links = random.integers(data.links, size=counts[3])
    return np.hstack([uniform, by_degree, two_hops, [data.dst[links], data.src[links]]])


def _chances(data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
    """Return the chance that one draw of each kind gives each pair."""
    degrees = np.diff(data.undirected.starts).astype(float)
    ends = degrees.sum()
    chances = [
        np.full(len(src), 1 / len(data) ** 2),
        degrees[src] * degrees[dst] / ends**2,
        shared_neighbours(data, src, dst)[:, 2] / ends,
        (data.find(dst, src) >= 0) / data.links,
    ]
    return np.array(chances) * (1 if data.directed else 2)
