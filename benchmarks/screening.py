"""How often screening takes an unrelated feature for a related one at the 5% level, beside the usual test."""

from itertools import product
from zlib import crc32

import numpy as np
import pyarrow as pa

import kinscore
from benchmarks.coverage import GRAPHS, SHARES
from benchmarks.coverage_draws import Setting, graph_named
from benchmarks.results import Figure
from kinscore.resampling.methods import community_bootstrap
from tests import synthetic

# Each target is screened against this many features, which are independent of it and of each other.
FEATURES = 10


def rejections(setting, kind, targets):
    """Return the per cent of features that screening rejects, and that the usual test does."""
    random, relation = np.random.default_rng(crc32(f"{setting} {kind}".encode())), graph_named(setting.graph)
    labelled, p_values = random.random(relation.size) < setting.share, []
    bootstrap = community_bootstrap(synthetic.dataset(relation, np.where(labelled, 0, np.nan)), 0)
    for _ in range(targets):
        drawn = setting.dependent(1 + FEATURES, random)
        target, features = drawn[:, 0], drawn[:, 1:]
        if kind == "categories":
            target = target > 0.5 * target.std()
            levels = np.digitize(features, np.quantile(features, [0.2, 0.5, 0.8])).T
            features = {f"x{at}": pa.array(each).cast("string") for at, each in enumerate(levels)}
        data = synthetic.dataset(
            relation, np.where(labelled, target, np.nan), features, 2 if kind == "categories" else None
        )
        table = kinscore.screen(data, bootstrap=bootstrap)
        p_values.append([table[name].to_numpy() for name in ("p_value", "naive_p_value")])
    return 100 * np.mean(np.array(p_values) < 0.05, axis=(0, 2))


def run(sizes):
    for kind, graph, rho, share in product(("numbers", "categories"), GRAPHS, (0, 0.8), SHARES):
        robust, naive = rejections(Setting(graph, rho, share), kind, 300)
        yield Figure(f"{kind}, {graph}, ρ = {rho}, {share:.0%} labelled (usual test: {naive:.0f})", robust, 3.5, 6.5)
