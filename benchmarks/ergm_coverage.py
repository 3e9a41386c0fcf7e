"""How often the ergm's 95% intervals hold the coefficients that graphs were simulated from."""

from unittest.mock import patch

import numpy as np

from benchmarks.ergm_peer import MODELS
from benchmarks.results import Figure
from kinscore.errors import DataError
from kinscore.models.links.ergm import Ergm, estimation
from tests.links.graphs import ergm_draws

REPEATS = 300
SOCIAL, DIRECTED = "nodematch, gwesp, gwdegree", "directed, mutual, gwesp"
# The model, the nodes, the estimator, and how many unlinked dyads are drawn, if they are sampled.
CASES = [
    ("edges, nodecov", 1000, "mple", 1500),
    ("edges, mutual", 1000, "mple", 1500),
    (SOCIAL, 50, "mcmc", None),
    (SOCIAL, 50, "mple", None),
    (SOCIAL, 120, "mple", None),
    (SOCIAL, 3000, "mple", 30_000),
    (DIRECTED, 120, "mple", None),
    (DIRECTED, 3000, "mple", 30_000),
]


def coverage(name, size, estimator, sampled, repeats=REPEATS):
    terms, _, directed, (first, *rest) = MODELS[name]
    truth, fits = np.array([first - np.log(size), *rest]), []
    with patch.object(estimation, "_MOST", sampled or estimation._MOST):
        for seed, data in zip(range(repeats), ergm_draws(terms, truth, size, directed), strict=False):
            try:
                fits.append(Ergm(terms, estimator).fit(data, seed).terms())
            except DataError:
                continue
    title = f"{name}, {size:,} nodes, {estimator}{', sampled' if sampled else ''}"
    yield Figure(f"{title}: share refused", 1 - len(fits) / repeats, at_most=0.05)
    for true, terms in zip(truth, zip(*fits, strict=True), strict=True):
        held = np.mean([abs(term.estimate - true) < 1.96 * term.best_std_error for term in terms])
        yield Figure(f"{title}: {terms[0].name}", held, 0.9, 0.99)


def run(sizes):
    for case in CASES:
        yield from coverage(*case)
