"""Weights learnt from house's coordinates beside its published neighbours, on labels that neither fit was given."""

import numpy as np

from benchmarks.public_data import HOUSE_FEATURES, has_data
from benchmarks.real_data import hidden_and_predicted
from benchmarks.results import Figure

CANDIDATES = {"coordinates": ["x", "y"], "nearest": [5, 10, 20, 40], "kernel": ["binary", "inverse_distance"]}


def squared_errors(**links):
    features = HOUSE_FEATURES["11 numbers, 3 categories"]
    truth, predicted = hidden_and_predicted(
        "house", "price", features, "error", transform="log", task="regression", **links
    )
    return np.log(truth / predicted) ** 2


def run(sizes):
    if not has_data():
        return
    published, learned = squared_errors().mean(), squared_errors(edges=None, relations={"nearby": CANDIDATES}).mean()
    yield Figure("house, error model: squared error of the log price with the published neighbours", published)
    yield Figure("with learned weights", learned)
    yield Figure("learned over published", learned / published, at_most=1)
