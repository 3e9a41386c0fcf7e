"""The standard errors of autoregressions with a third of the labels, beside their estimates' spread over draws."""

import numpy as np

import kinscore
from benchmarks.results import Figure
from tests import synthetic

SIZE, DRAWS = 400, 60


def run(sizes):
    for model in "lag", "error":
        random = np.random.default_rng(0)
        relation, tables = synthetic.graph("nearest", SIZE, random), []
        for seed in range(DRAWS):
            features, target = synthetic.autoregressive(model, relation, random, 0.7)
            data = synthetic.dataset(relation, np.where(np.arange(SIZE) % 3, np.nan, target), features)
            tables.append(kinscore.fit(data, model, seed=seed).coefficients)
        estimates, errors = (np.array([each[name].to_numpy() for each in tables]) for name in ("estimate", "std_error"))
        ratios = np.sqrt(np.mean(errors**2, axis=0)) / estimates.std(axis=0, ddof=1)
        yield Figure(f"{model}: lowest standard error over the spread", ratios.min(), at_least=0.7)
        yield Figure(f"{model}: highest standard error over the spread", ratios.max(), at_most=1.3)
