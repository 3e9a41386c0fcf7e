"""The case-control fit beside the exact one, and the recovery of planted spaces and coefficients."""

import time

import numpy as np
from scipy.spatial import procrustes
from sklearn.metrics import roc_auc_score

from benchmarks.link_accuracy import split
from benchmarks.results import Figure
from kinscore.models.links.latent import LatentSpace
from tests.links.graphs import communities
from tests.links.spaces import COEFFICIENTS, planted

# Nodes, graphs, whether they are directed, and the model's options.
PLANTED = [
    (100, 40, False, {}),
    (500, 30, False, {}),
    (500, 15, True, {}),
    (500, 15, False, {"geometry": "projection"}),
    (500, 15, True, {"geometry": "projection"}),
    (2000, 10, False, {}),
    (5000, 4, False, {}),
    (50, 10, False, {"estimator": "bayes", "draws": 200}),
]


def against_exact(seeds=(0, 1, 2)):
    LatentSpace().fit(communities(1000))
    found = []
    for seed in seeds:
        seen, src, dst, is_link = split(communities(2000, seed), seed)
        for likelihood in ("exact", "case_control"):
            start = time.process_time()
            fit = LatentSpace(likelihood=likelihood).fit(seen, seed)
            found.append((time.process_time() - start, roc_auc_score(is_link, fit.log_odds(seen, src, dst))))
    exact, sampled = np.reshape(found, (-1, 2, 2)).mean(axis=0)
    yield Figure("2,000 nodes: CPU time of the exact fit over that of case-control", exact[0] / sampled[0], at_least=20)
    yield Figure("AUC of the exact fit", exact[1])
    yield Figure("AUC that case-control loses", exact[1] - sampled[1], at_most=0.01)


def recovery(size, graphs, directed, options):
    found, misfits, dimensions = [], [], []
    for seed in range(graphs):
        data, positions, _ = planted(size, seed, directed, options.get("geometry", "distance"))
        fit = LatentSpace(**options).fit(data, seed)
        found += [(term.estimate, COEFFICIENTS[term.name], term.classical_std_error) for term in fit.terms()[1:]]
        misfits.append(procrustes(positions, fit.layout().positions[:, :2])[2])
        dimensions.append(fit.statistics()["dimensions"])
    estimates, truths, errors = np.transpose(found)
    name = f"{size:,} nodes, {'directed' if directed else 'undirected'}, {options or 'defaults'}"
    yield Figure(f"{name}: share with 2 dimensions", np.mean(np.equal(dimensions, 2)))
    yield Figure("correlation of the aligned positions with the planted ones", np.sqrt(1 - np.mean(misfits)), 0.85)
    yield Figure("mean estimate over the true coefficient", np.mean(estimates / truths), 0.85, 1.15)
    yield Figure("coverage of 95% intervals", np.mean(np.abs(estimates - truths) < 1.96 * errors), at_least=0.85)


def run(sizes):
    yield from against_exact()
    for case in PLANTED:
        yield from recovery(*case)
