"""The lag fit, classical errors included, beside R's lagsarlm(method = "MC"). Needs Debian's r-cran-spatialreg.

Each side starts from its own graph in memory, and neither side's start-up is counted.
"""

import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.sparse.linalg import splu

import kinscore
from benchmarks.results import Figure
from tests import synthetic

SLOPES = (1.0, -0.5, 0.3, 0.2, -0.1)
GRAPHS = {"nearest": ("nearest", False), "directed nearest": ("nearest", True), "communities": ("communities", False)}
# Exact determinants need a sparse factorisation, which fills in on a large graph with hubs.
LARGEST_EXACT = {"nearest": 1_000_000, "communities": 10_000}


def time_ours(relation, target, features):
    """The median of three fits, each on new objects so that nothing is cached."""
    seconds = []
    for _ in range(3):
        data, start = synthetic.dataset(replace(relation), target, features), time.perf_counter()
        fitted = kinscore.fit(data, "lag")
        rho, error = fitted.estimates["rho"], fitted.classical_std_errors["rho"]
        seconds.append(time.perf_counter() - start)
    return np.median(seconds), rho, error


def time_r(relation, target, features):
    arrays = {"starts": relation.starts, "neighbours": relation.neighbours, "target": target, "features": features}
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            array.tofile(Path(folder) / name)
        script, kind = Path(__file__).with_name("lagsarlm.R"), "directed" if relation.directed else "undirected"
        seconds, rho, _ = subprocess.check_output(["Rscript", script, folder, kind], text=True).split()[-3:]
    return float(seconds), float(rho)


def exact_rho(relation, target, features, near, step=0.002):
    """Maximise the likelihood, with the log-determinant a parabola through three exact values around ``near``."""
    weights, size = synthetic.row_standardised(relation).tocsc(), relation.size
    options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    factors = (
        splu(sparse.eye_array(size, format="csc") - (near + at * step) * weights, **options) for at in (-1, 0, 1)
    )
    below, centre, above = (np.log(np.abs(factor.U.diagonal())).sum() for factor in factors)
    design, both = np.column_stack([np.ones(size), features]), np.column_stack([target, weights @ target])
    plain, lagged = (both - design @ np.linalg.lstsq(design, both)[0]).T

    def score(rho):
        residual = plain - rho * lagged
        slope = (above - below) / (2 * step) + (rho - near) * (above - 2 * centre + below) / step**2
        return slope + size * (residual @ lagged) / (residual @ residual)

    return brentq(score, near - 10 * step, near + 10 * step)


def run(sizes):
    for size in (10_000, *sizes):
        for name, (shape, directed) in GRAPHS.items():
            random = np.random.default_rng(size)
            relation, label = synthetic.graph(shape, size, random, directed), f"{name}, {size:,} nodes"
            features, target = synthetic.autoregressive("lag", relation, random, 0.8, SLOPES)
            seconds, rho, error = time_ours(relation, target, features)
            peer_seconds, peer_rho = time_r(relation, target, features)
            partial_seconds = time_ours(relation, synthetic.hide(target, 0.3, random), features)[0]
            has_target = size >= 100_000
            yield Figure(f"{label}: R, seconds", peer_seconds)
            yield Figure(f"{label}: all labelled, seconds", seconds)
            yield Figure(
                f"{label}: all labelled, times faster than R", peer_seconds / seconds, 20 if has_target else None
            )
            yield Figure(f"{label}: 30% labelled, seconds", partial_seconds)
            yield Figure(
                f"{label}: 30% labelled, times faster than R", peer_seconds / partial_seconds, 1 if has_target else None
            )
            if size <= LARGEST_EXACT[shape]:
                exact = exact_rho(relation, target, features, rho)
                yield Figure(f"{label}: standard errors from the exact ρ", abs(rho - exact) / error, at_most=0.25)
                yield Figure(f"{label}: the same for R", abs(peer_rho - exact) / error)
