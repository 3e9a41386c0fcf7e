"""Eldardiry and Neville's second experiment: the AUC error of one probability tree, and of two kinds of bagging."""

from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_auc_score

import kinscore
from benchmarks.public_data import has_data, sources
from benchmarks.results import Figure
from kinscore.data import Features
from kinscore.data.columns import as_matrix
from kinscore.models.trees.probability import ProbabilityTree
from kinscore.validation.bagging import Bagging

MEMBERS, DRAWS, WORDS = 10, 10, 100
# The autocorrelation, and the number of random attributes.
SETTINGS = ((0.25, 3), (0.5, 3), (0.75, 3), (0.75, 0), (0.75, 12))
# As in the poster, the tree reads attributes and no labels.
TREE = ProbabilityTree(neighbour_labels=False)


def errors(training, later, rows, truth, seed):
    """Return 1 − AUC for the tree, iid and subgraph bagging. Over classes it is weighted by their sizes."""
    classes, counts = np.unique(truth.astype(int), return_counts=True)
    found = []
    for model in (TREE, Bagging(TREE, "iid", MEMBERS), Bagging(TREE, "subgraph", MEMBERS)):
        chances = model.fit(training, seed).predict(later, rows)
        found.append(1 - np.average([roc_auc_score(truth == at, chances[:, at]) for at in classes], weights=counts))
    return found


def on_groups(autocorrelation, attributes, seed):
    """Train on 270 nodes, and score another graph of 2,700. The attributes are as autocorrelated as the label."""
    purity = (1 + np.sqrt(autocorrelation)) / 2
    training, later = (
        kinscore.latent_groups(size, purity=purity, noise_features=attributes, noise_purity=purity, seed=size + seed)
        for size in (270, 2700)
    )
    rows = np.arange(len(later))
    return errors(training, later.hide(rows), rows, later.target, seed)


def on_pages(data, attributes, seed):
    """Hide three labels in ten. The features are the words that vary most, and the random ones are coins."""
    random, words = np.random.default_rng(seed), as_matrix(data.features.columns["features"])
    rows = np.sort(random.choice(len(data), round(0.3 * len(data)), replace=False))
    kept = np.argsort(-words.var(axis=0), kind="stable")[:WORDS]
    values = np.column_stack([words[:, kept], random.random((len(data), attributes)) < 0.5]).astype(np.float32)
    features = Features(len(data), {"words": pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])})
    seen = replace(data.hide(rows), features=features)
    return errors(seen, seen, rows, data.target[rows], seed)


def figure(name, draws):
    (single, iid, subgraph), gaps = np.mean(draws, axis=0), np.diff(draws)[:, 1]
    doubt = gaps.std(ddof=1) / np.sqrt(len(gaps))
    return Figure(f"{name}: subgraph (one tree {single:.3f}; iid {iid:.3f}, the gap ± {doubt:.3f})", subgraph)


def run(sizes):
    for autocorrelation, attributes in SETTINGS:
        draws = [on_groups(autocorrelation, attributes, seed) for seed in range(DRAWS)]
        yield figure(f"latent groups, r = {autocorrelation}, {attributes} random", draws)
    if not has_data():
        return
    for name, attributes in product(("webkb_cornell", "webkb_texas"), (0, 100)):
        data = kinscore.load(**sources(name), target="label", task="classification", features=["features"])
        yield figure(f"{name}, {attributes} random", [on_pages(data, attributes, seed) for seed in range(DRAWS)])
