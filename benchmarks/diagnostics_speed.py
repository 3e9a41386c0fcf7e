"""Global and local Moran with 999 permutations at 100,000 nodes, beside esda at its best settings.

Each side starts from its own graph in memory, and has compiled its kernels on a small one. esda's time is the least
over its two kinds of weights and, for local Moran, over one process and all cores, without keeping the simulations.
"""

import warnings
from dataclasses import replace
from itertools import product

import esda
import libpysal
import numpy as np

import kinscore
from benchmarks.results import Figure
from benchmarks.timing import timed
from tests import synthetic

SIZE, PERMUTATIONS = 100_000, 999


def time_ours(function, relation, values):
    """The median of three runs, each on a new graph so that nothing is cached."""
    runs = [timed(function, replace(relation), values, PERMUTATIONS) for _ in range(3)]
    return np.median([seconds for seconds, _ in runs]), runs[0][1]


def time_esda(relation, values):
    """Return the seconds and the result of the fastest global run, and of the fastest local one."""
    matrix = synthetic.row_standardised(relation).tocsr()
    kinds = libpysal.weights.W.from_sparse(matrix), libpysal.graph.Graph.from_sparse(matrix).transform("r")
    kinds[0].transform = "r"
    for weights in kinds:
        # Let each fill its caches.
        esda.Moran(values, weights, permutations=0)
    whole = [timed(esda.Moran, values, weights, permutations=PERMUTATIONS) for weights in kinds]
    local = [
        timed(esda.Moran_Local, values, weights, permutations=PERMUTATIONS, n_jobs=jobs, keep_simulations=False, seed=0)
        for weights, jobs in product(kinds, (1, -1))
    ]
    return [min(runs, key=lambda run: run[0]) for runs in (whole, local)]


def compare(shape, size):
    random = np.random.default_rng(size)
    relation = synthetic.graph(shape, size, random)
    values = synthetic.autoregress(relation, 0.5, random.standard_normal(size))
    with warnings.catch_warnings(action="ignore"):
        (peer_seconds, peer), (local_peer_seconds, local_peer) = time_esda(relation, values)
    for name, function, theirs, their_seconds, target in (
        ("global", kinscore.moran, peer.I, peer_seconds, 10),
        ("local", kinscore.local_moran, local_peer.Is, local_peer_seconds, 20),
    ):
        (seconds, found), label = time_ours(function, relation, values), f"{shape}, {size:,} nodes, {name} Moran"
        yield Figure(f"{label}: esda, seconds", their_seconds)
        yield Figure(f"{label}: seconds", seconds)
        yield Figure(f"{label}: times faster than esda", their_seconds / seconds, target)
        yield Figure(f"{label}: greatest difference from esda", np.max(np.abs(found.value - theirs)), at_most=1e-6)
    # esda's p-values are one-sided. Two runs of 999 permutations differ by about 0.03 by chance.
    gap = np.mean(np.abs(found.p_value - 2 * local_peer.p_sim))
    yield Figure(f"{label}: mean difference from twice esda's p", gap, at_most=0.05)


def run(sizes):
    list(compare("nearest", 500))
    for shape in synthetic.SHAPES:
        yield from compare(shape, SIZE)
