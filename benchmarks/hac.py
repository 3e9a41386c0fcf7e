"""How often the 95% intervals of network HAC hold the truth, beside the community bootstrap's.

It reads the data sets in ../shared/data, and prints the cells that docs/performance.md summarises.
"""

from itertools import product

import numpy as np

from benchmarks.coverage import GRAPHS, summarise
from benchmarks.coverage_draws import Setting, graph_named
from benchmarks.results import Figure
from kinscore.resampling import make_bootstrap
from tests import synthetic

DRAWS = 1000
METHODS = ("hac", "community")


def measure(setting):
    """Return the bandwidth, and by statistic and method the per cent given and covered, and the relative width."""
    random, relation = np.random.default_rng(0), graph_named(setting.graph)
    data = synthetic.dataset(relation, synthetic.hide(np.zeros(relation.size), setting.share, random))
    rows, bootstraps = data.training_rows, {method: make_bootstrap(data, method) for method in METHODS}
    target, feature = (setting.dependent(DRAWS, random)[rows] for _ in range(2))
    mean, feature = target.mean(axis=0), feature - feature.mean(axis=0)
    leverage = feature / np.sum(feature**2, axis=0)
    slope = np.sum(leverage * target, axis=0)
    drawn = {
        "mean": (mean, (target - mean) / len(rows)),
        "slope": (slope, leverage * (target - mean - slope * feature)),
    }
    found = {}
    for (name, (estimate, influence)), method in product(drawn.items(), METHODS):
        reach = bootstraps[method].on(rows).spread(influence, contrasts=name == "slope").half_widths(0.95)
        found[name, method] = summarise(
            np.column_stack([np.zeros(DRAWS), estimate, estimate - reach, estimate + reach])
        )
    return bootstraps["hac"].bandwidth, found


def run(sizes):
    covered = {method: [] for method in METHODS}
    print("| Graph | Bandwidth | ρ | Labelled | mean | slope |\n" + "|---" * 6 + "|")
    for graph, (rho, share) in product(GRAPHS, ((0, 1), (0.8, 1), (0.8, 0.3))):
        bandwidth, found = measure(Setting(graph, rho, share))
        cells = [
            " / ".join("{1:.0f} ×{2:.2f}".format(*found[name, method]) for method in METHODS)
            for name in ("mean", "slope")
        ]
        print(f"| {graph} | {bandwidth} | {rho} | {share:.0%} | {' | '.join(cells)} |", flush=True)
        for (_, method), cell in found.items():
            covered[method].append(cell[1])
    for method, each in covered.items():
        yield Figure(f"{method}: median coverage", np.median(each))
        yield Figure(f"{method}: lowest coverage", min(each))
