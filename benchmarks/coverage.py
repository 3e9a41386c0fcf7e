"""How often the 95% intervals on coefficients hold the truth, over 200 draws on 3,000 nodes."""

from itertools import product

import numpy as np

import kinscore
from benchmarks.results import Figure
from tests import synthetic

SIZE, DRAWS = 3000, 200


def draw(model, relation, random):
    """Return an autocorrelated feature, a target, and the true slope and network term. ``linear`` is misspecified."""
    feature, noise = synthetic.autoregress(relation, 0.8, random.standard_normal((2, SIZE)).T).T
    if model == "ising":
        return feature, synthetic.gibbs(relation, np.outer(feature, [0, 0.5]), 1.5, random, 40), [0.5, 1.5]
    mean = synthetic.autoregress(relation, 0.8, 0.2 * feature) if model == "lag" else 0.2 * feature
    return feature, mean + noise, [0.2] if model == "linear" else [0.2, 0.8]


def run(sizes):
    for model, shape, share in product(("linear", "lag", "error", "ising"), synthetic.SHAPES, (1, 0.3)):
        random, covered = np.random.default_rng(2), []
        relation = synthetic.graph(shape, SIZE, random)
        for seed in range(DRAWS):
            feature, target, truth = draw(model, relation, random)
            classes = 2 if model == "ising" else None
            data = synthetic.dataset(relation, synthetic.hide(target, share, random), feature[:, None], classes)
            rows = kinscore.fit(data, model, seed=seed).coefficients.to_pylist()[1:]
            covered.append([row["lower"] <= true <= row["upper"] for row, true in zip(rows, truth, strict=True)])
        for row, rate in zip(rows, np.mean(covered, axis=0), strict=True):
            yield Figure(f"{model}, {shape}, {share:.0%} labelled: {row['term']}, per cent", 100 * rate)
