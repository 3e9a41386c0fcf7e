"""The coverage of 95% intervals at sizes where they take short cuts, which `coverage` is too small to reach.

A large graph's reference processes are simulated on a miniature, and `ising` averages fewer steps with many labels.
"""

from itertools import product

import numpy as np

import kinscore
from benchmarks.everything.shapes import hubs
from benchmarks.results import Figure
from kinscore.graph import EdgeList
from kinscore.linalg.blocks import signs
from kinscore.linalg.product import LANES
from kinscore.linalg.series import resolvent
from kinscore.resampling.community import CommunityBootstrap
from tests import synthetic

SHAPES = synthetic.SHAPES | {"hubs": hubs}
NODES, BLOCKS = 500_000, 40
ISING_NODES, DRAWS_PER_SHAPE = 200_000, 25
TRUTH = {"x0": 1, "x1": -0.5, "network_effect": 1.5}


def figures(label, errors, half_widths):
    """The bounds are three simulation errors from 95%."""
    slack = 300 * np.sqrt(0.95 * 0.05 / errors.size)
    yield Figure(f"{label}: per cent covered", 100 * np.mean(np.abs(errors) <= half_widths), 95 - slack, 95 + slack)
    yield Figure(f"{label}: width over the ideal", 1 / (1.96 * np.sqrt(np.mean((errors / half_widths) ** 2))))


def means(shape):
    """Three rows in ten are labelled, and a tenth of those are held out."""
    random = np.random.default_rng(0)
    graph, chance = EdgeList.from_pairs(NODES, *SHAPES[shape](NODES, random)), random.random(NODES)
    bootstrap = CommunityBootstrap(graph, chance < 0.3, 0)
    samples = {share: bootstrap.on(np.flatnonzero(chance < share)) for share in (0.3, 0.03)}
    for rho in 0.5, 0.9:
        found = {share: [] for share in samples}
        for _ in range(BLOCKS):
            fields = resolvent(graph.row_standardised, rho, signs(random, NODES, LANES), 1e-3)
            for share, sample in samples.items():
                values = fields[sample.rows].astype(float)
                found[share].append((values.mean(axis=0), sample.spread(values / len(values)).half_widths(0.95)))
        for share, each in found.items():
            yield from figures(f"a mean, {shape}, ρ = {rho}, {share:.0%} of the rows", *np.hstack(each))


def ising():
    found = []
    for shape, seed in product(synthetic.SHAPES, range(DRAWS_PER_SHAPE)):
        random = np.random.default_rng([2, seed])
        graph, features = synthetic.graph(shape, ISING_NODES, random), random.standard_normal((ISING_NODES, 2))
        own = features @ [[0, TRUTH["x0"]], [0, TRUTH["x1"]]]
        labels = synthetic.gibbs(graph, own, TRUTH["network_effect"], random, sweeps=30)
        data = synthetic.dataset(graph, synthetic.hide(labels, 0.3, random), features, 2)
        rows = [row for row in kinscore.fit(data, "ising", seed=seed).coefficients.to_pylist() if row["term"] in TRUTH]
        found += [(row["estimate"] - TRUTH[row["term"]], (row["upper"] - row["lower"]) / 2) for row in rows]
    yield from figures("ising's slopes and network effect", *np.transpose(found))


def run(_sizes):
    for shape in SHAPES:
        yield from means(shape)
    yield from ising()
