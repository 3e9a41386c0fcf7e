"""The clustering tree at α = 0.5 beside scikit-learn's plain tree of the same depth, with 20 features."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from benchmarks.results import Figure
from benchmarks.timing import timed
from kinscore.graph import EdgeList, SharedEntities
from kinscore.models.trees.clustering import ClusteringTree
from tests import synthetic


def cases(size, random):
    """The second is the hardest: no feature can be ruled out by its variance, and splits cut few links."""
    pairs = synthetic.community_pairs(size, random, links=12)
    relation = EdgeList.from_pairs(size, *pairs)
    features, noise = random.normal(size=(size, 20)), synthetic.autoregress(relation, 0.7, random.normal(size=size))
    yield "unequal features", relation, features, features @ random.normal(size=20) + noise
    smooth = random.normal(size=(size // 100 + 1, 20))[np.arange(size) // 100] + features / 10
    yield "equal features that follow the links", relation, smooth, smooth.sum(axis=1) + noise
    shared = SharedEntities.of(size, np.arange(size), np.arange(size) // 1000)
    yield "entities of 1,000 rows", shared, features, features @ random.normal(size=20) + noise


def run(sizes):
    for _, relation, features, target in cases(2000, np.random.default_rng(0)):
        ClusteringTree().fit(synthetic.dataset(relation, target, features))
    for size in sizes:
        for name, relation, features, target in cases(size, np.random.default_rng(1)):
            for depth in (4, 8, 12) if size <= 100_000 else (8,):
                model = ClusteringTree(0.5, significance=1, min_leaf=1, depth=depth)
                ours = timed(model.fit, synthetic.dataset(relation, target, features))[0]
                theirs = timed(DecisionTreeRegressor(max_depth=depth).fit, features, target)[0]
                label = f"{size:,} rows, {relation.links:,} links, {name}, depth {depth}"
                yield Figure(f"{label}: seconds", ours)
                yield Figure("over scikit-learn's", ours / theirs, at_most=1)
