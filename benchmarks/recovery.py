"""Mean estimates over 20 draws from known parameters, on 20,000 nodes with most labels hidden."""

from itertools import product

import numpy as np

import kinscore
from benchmarks.results import Figure
from tests import synthetic

SIZE, DRAWS = 20_000, 20


def mean_estimates(draw):
    fits = [kinscore.fit(*draw(np.random.default_rng([1, seed])), seed=seed).estimates for seed in range(DRAWS)]
    return {term: np.mean([fit[term] for fit in fits]) for term in fits[0]}


def autoregression(model, shape, share):
    def draw(random):
        relation = synthetic.graph(shape, SIZE, random)
        features, target = synthetic.autoregressive(model, relation, random, 0.8)
        return synthetic.dataset(relation, synthetic.hide(target, share, random), features), model

    rho = mean_estimates(draw)["rho" if model == "lag" else "lambda"]
    return Figure(f"{model} at 0.8, {shape}, {share:.0%} labelled: mean estimate", rho, 0.785, 0.815)


def ising(shape, effect):
    def draw(random):
        relation, features = synthetic.graph(shape, SIZE, random), random.standard_normal((SIZE, 2))
        labels = synthetic.gibbs(relation, features @ [[0, 1], [0, -0.5]], effect, random)
        return synthetic.dataset(relation, synthetic.hide(labels, 0.3, random), features, 2), "ising"

    found = mean_estimates(draw)
    worst = max(abs(found[term] / truth - 1) for term, truth in {"x0": 1, "x1": -0.5, "network_effect": effect}.items())
    return Figure(f"ising at {effect}, {shape}, 30% labelled: worst bias, per cent", 100 * worst, at_most=5)


def run(sizes):
    yield from (autoregression(*case) for case in product(("lag", "error"), synthetic.SHAPES, (0.3, 0.1)))
    yield from (ising(*case) for case in product(synthetic.SHAPES, (1, 2)))
