"""Points of accuracy that joint inference adds to inference node by node, by autocorrelation and share labelled."""

from itertools import pairwise, product

import numpy as np

from benchmarks.results import Figure
from kinscore.graph import EdgeList
from kinscore.models import build_model
from tests import synthetic

MODELS = ("neighbour_vote", "markov_network", "bayesian_network", "dependency_network")
AUTOCORRELATIONS, SHARES = (0.2, 0.6, 0.9), (0.1, 0.4, 0.8)
SIZE, DRAWS = 3000, 4


def draw(size, autocorrelation, random):
    """Two classes and a weak feature. Each node starts two links, whose ends' classes have the given correlation."""
    labels, src = random.integers(2, size=size), np.repeat(np.arange(size), 2)
    wanted = labels[src] ^ (random.random(len(src)) > (1 + autocorrelation) / 2)
    dst = np.where(wanted, *(random.choice(np.flatnonzero(labels == label), len(src)) for label in (1, 0)))
    return EdgeList.from_pairs(size, src, dst), labels, 0.6 * labels[:, None] + random.standard_normal((size, 1))


def gain(model, autocorrelation, share, size, seed):
    random = np.random.default_rng([5, seed])
    relation, labels, features = draw(size, autocorrelation, random)
    if model == "bayesian_network":
        relation = synthetic.time_ordered(relation)
    data = synthetic.dataset(relation, synthetic.hide(labels, share, random), features, 2)
    rows = np.flatnonzero(data.scored)
    fits = (build_model(model, data.task, {"joint": joint}).fit(data, seed, final=False) for joint in (True, False))
    together, alone = (np.mean(fit.predict(data, rows).argmax(axis=1) == labels[rows]) for fit in fits)
    return 100 * (together - alone)


def run(sizes):
    for model in MODELS:
        gains = {}
        for case in product(AUTOCORRELATIONS, SHARES):
            gains[case] = np.mean([gain(model, *case, SIZE, seed) for seed in range(DRAWS)])
            yield Figure(f"{model}, autocorrelation {case[0]}, {case[1]:.0%} labelled: gain", gains[case])
        rises = [gains[high, SHARES[0]] - gains[low, SHARES[0]] for low, high in pairwise(AUTOCORRELATIONS)]
        falls = [gains[AUTOCORRELATIONS[-1], few] - gains[AUTOCORRELATIONS[-1], many] for few, many in pairwise(SHARES)]
        yield Figure(f"{model}: least rise with autocorrelation, at {SHARES[0]:.0%} labelled", min(rises), at_least=1)
        yield Figure(f"{model}: least fall with more labels, at {AUTOCORRELATIONS[-1]}", min(falls), at_least=1)
