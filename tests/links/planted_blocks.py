"""Graphs with known blocks, for tests and benchmarks."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from tests.links.graphs import link_data, public

# The relative rates of links from each block to each.
SHAPES = {
    "random": [[1]],
    "assortative": np.eye(4) + 0.04,
    "bipartite": [[0, 1], [1, 0]],
    "core and periphery": [[1, 0.7], [0.7, 0.01]],
    "mixed": [[1, 0.03, 0.03], [0.03, 0.03, 1], [0.03, 1, 0.03]],
}
CYCLE = np.roll(np.eye(3), 1, axis=1) + 0.03


def planted(shape, size, random, directed=False, hubs=False, degree=16):
    """Return a graph, its blocks and each pair's chance. The later blocks are up to twice as large as the first."""
    shares = np.linspace(1, 2, len(shape))
    blocks = random.choice(len(shape), size, p=shares / shares.sum())
    activity = np.minimum(random.pareto(2.5, (2, size)) + 1, 5) if hubs else np.ones((2, size))
    chances = np.asarray(shape, float)[blocks][:, blocks] * np.outer(activity[0], activity[int(directed)])
    chances = np.minimum(chances * degree / size / chances.mean() / (1 + directed), 1)
    is_linked = random.random((size, size)) < chances
    return link_data(size, *np.nonzero(is_linked if directed else np.triu(is_linked)), directed), blocks, chances


def large_planted(shape, size, random, directed=False, hubs=False, degree=16):
    """Return a sparse graph and its equal blocks, by drawing each link's blocks and then its two ends."""
    shape, members = np.asarray(shape, float), size // len(shape)
    activity = np.minimum(random.pareto(2.0, members) + 1, 30) if hubs else np.ones(members)
    cells = random.choice(shape.size, size * degree // 2, p=shape.ravel() / shape.sum())
    ends = random.choice(members, (2, len(cells)), p=activity / activity.sum()) + members * np.array(
        np.divmod(cells, len(shape))
    )
    order = random.permutation(members * len(shape))
    return link_data(len(order), *order[ends], directed), np.argsort(order) // members


def political_blogs(folder, directed):
    """Return the largest component of polblogs, and each blog's leaning."""
    data, nodes = public(folder / "polblogs", directed)
    components = connected_components(data.undirected.to_scipy())[1]
    is_kept = components == np.bincount(components).argmax()
    leaning = np.unique(nodes["leaning"].to_numpy(), return_inverse=True)[1]
    kept = data.graph.take(np.flatnonzero(is_kept))
    return link_data(kept.size, *kept.to_scipy().nonzero(), directed), leaning[is_kept]


def reported(truth, rounds, missed, false, random):
    """Return what some rounds of faulty reports make of a graph."""
    src, dst = truth.distinct(*np.divmod(np.arange(len(truth) ** 2), len(truth)))
    reports = random.binomial(rounds, np.where(truth.find(src, dst) >= 0, 1 - missed, false))
    return replace(truth, src=src[reports > 0], dst=dst[reports > 0], reports=reports[reports > 0], rounds=rounds)


def crossed(found, known):
    table = np.zeros((found.max() + 1, known.max() + 1))
    np.add.at(table, (found, known), 1)
    return table / len(found)


def agreement(found, known):
    """Return the share of nodes whose block is right, under the best one-to-one naming."""
    table = crossed(found, known)
    return table[linear_sum_assignment(table, maximize=True)].sum()
