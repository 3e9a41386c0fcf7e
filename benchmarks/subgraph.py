"""The subgraph bootstrap: its variance of feature scores on latent groups, and what its pseudo-graphs keep."""

import numpy as np
from scipy import sparse

import kinscore
from benchmarks.public_data import DATA
from benchmarks.results import Figure
from kinscore.graph import SharedEntities
from kinscore.resampling.iid import IidBootstrap
from kinscore.resampling.subgraph import SubgraphBootstrap
from tests import synthetic

GROUP = 15
SIZES = (1, 5, 10, 15, 20, 30, 45, 90)
FEATURES = ("signal", "noise_1")
SCORES = ("signal", "noise", "neighbours' signal", "neighbours' noise")
# Links between groups for each node, and the noise feature's purity, at which 0.5 is a fair coin.
SETTINGS = ((0.2, 0.9), (1, 0.9), (3, 0.9), (0.2, 0.5))


def groups(seed, between, noise_purity):
    return kinscore.latent_groups(270, GROUP, between=between, noise_features=1, noise_purity=noise_purity, seed=seed)


def feature_scores(data):
    """Chi-square with the label, of each feature and then of its neighbours' majority; below, the signed roots."""
    own = np.column_stack([data.features.columns[name] for name in FEATURES])
    values = np.column_stack([own, data.graph.to_scipy() @ (own - 0.5) > 0])
    values, label = values - values.mean(axis=0), data.target - data.target.mean()
    roots = label @ values / np.sqrt(np.maximum(label.var() * (values**2).sum(axis=0), 1e-12))
    return np.array([roots**2, roots])


def variance_ratios(between, noise_purity=0.9, sizes=SIZES, datasets=100, replicates=20, population=2000):
    """Return, by method, the estimated variance of each score over the true one, for each data set."""
    others = (groups(10_000 + seed, between, noise_purity) for seed in range(population))
    truth = np.var([feature_scores(each) for each in others], axis=0, ddof=1)
    ratios = {}
    for seed in range(datasets):
        data = groups(seed, between, noise_purity)
        methods = {size: SubgraphBootstrap(data, seed, size) for size in sizes}
        for name, method in (
            methods | {"iid": IidBootstrap(data, seed), "auto": SubgraphBootstrap(data, seed)}
        ).items():
            scores = [feature_scores(method.pseudosample(replicate)) for replicate in range(replicates)]
            ratios.setdefault(name, []).append(np.var(scores, axis=0, ddof=1) / truth)
    return {name: np.array(rows) for name, rows in ratios.items()}


def error(ratios):
    """The mean of |log(estimated ÷ true)| over the scores and the data sets."""
    return np.abs(np.log(ratios)).mean()


def autocorrelation(data):
    """Moran's I among the labelled rows, summed over the classes' indicators if there are classes."""
    rows = np.flatnonzero(data.labelled)
    values = data.task.as_columns(data.target[rows]).reshape(len(rows), -1).astype(float)
    values -= values.mean(axis=0)
    links = data.graph.to_scipy()[rows][:, rows]
    sums = links.sum(axis=1)
    lagged = sparse.diags_array(1 / np.where(sums > 0, sums, 1)) @ (links @ values)
    return len(rows) / np.count_nonzero(sums) * (values * lagged).sum() / (values**2).sum()


def fidelity(data, replicates=20, **options):
    """Return the size used, the mean degree's relative change, and the autocorrelation before and after."""
    method = SubgraphBootstrap(data, 0, **options)
    samples = map(method.pseudosample, range(replicates))
    degree, kept = np.mean([(each.graph.degrees.mean(), autocorrelation(each)) for each in samples], axis=0)
    return method.size, degree / data.graph.degrees.mean() - 1, autocorrelation(data), kept


def simulated(shape, rho=0.8, size=3000, labelled=1.0, **kind):
    random = np.random.default_rng(size)
    if shape == "entities":
        nodes = np.repeat(np.arange(size), 2)
        relation = SharedEntities.of(size, nodes, nodes // 100 * 40 + random.geometric(0.1, len(nodes)) % 40)
    else:
        relation = synthetic.graph(shape, size, random, **kind)
    features, target = synthetic.autoregressive("lag", relation, random, rho)
    return synthetic.dataset(relation, synthetic.hide(target, labelled, random), features)


def public(name, folder=DATA):
    files = {part: folder / name / f"{part}.parquet" for part in ("nodes", "edges")}
    return kinscore.load(**files, **PUBLIC[name])


SIMULATED = {
    "latent groups": lambda: kinscore.latent_groups(3000, GROUP),
    "latent groups, 3 links between": lambda: kinscore.latent_groups(3000, GROUP, between=3),
    "nearest neighbours": lambda: simulated("nearest"),
    "nearest neighbours, directed and weighted": lambda: simulated("nearest", directed=True, weighted=True),
    "nearest neighbours, 30% labelled": lambda: simulated("nearest", labelled=0.3),
    "nearest neighbours, no dependence": lambda: simulated("nearest", rho=0),
    "nearest neighbours, ρ = 0.95": lambda: simulated("nearest", rho=0.95),
    "communities with hubs": lambda: simulated("communities"),
    "communities with hubs, no dependence": lambda: simulated("communities", rho=0),
    "shared entities": lambda: simulated("entities"),
}
PUBLIC = {
    "cora": {"target": "topic", "task": "classification", "features": ["features"]},
    "citeseer": {"target": "topic", "task": "classification", "features": ["features"]},
    "us_county_2016": {"target": "gop_margin", "features": ["median_income", "bachelor_rate", "unemployment_rate"]},
    "boston": {"target": "cmedv", "features": ["rm", "lstat"]},
    "polblogs": {"target": "leaning", "positive": "liberal", "features": []},
    "tolokers": {"target": "banned", "features": ["x0", "x1"]},
}


def variances():
    for between, noise_purity in SETTINGS:
        both = variance_ratios(between, noise_purity)
        for at, kind in enumerate(("χ²", "signed χ")):
            setting = f"{between} between, noise {noise_purity}, {kind}"
            errors = {name: error(each[:, at]) for name, each in both.items()}
            for name in "iid", GROUP:
                for score, ratio in zip(SCORES, both[name][:, at].mean(axis=0), strict=True):
                    yield Figure(f"{setting}, {name}: variance for {score}, over the truth", ratio)
            for name, value in errors.items():
                limit = errors["iid"] if name in (GROUP, "auto") else None
                yield Figure(f"{setting}, {name}: error", value, at_most=limit)
            yield Figure(f"{setting}: best size, for groups of {GROUP}", min(SIZES, key=errors.get), 10, 20)


def run(sizes):
    yield from variances()
    graphs = {name: make() for name, make in SIMULATED.items()}
    for name, data in (graphs | {name: public(name) for name in PUBLIC if DATA.is_dir()}).items():
        size, degree, before, after = fidelity(data)
        yield Figure(f"{name}, size {size}: relative change in the mean degree", degree, -0.1, 0.1)
        yield Figure(f"{name}: change in Moran's I, from {before:.3f}", after - before, -0.05, 0.05)
    for name in "nearest neighbours", "communities with hubs":
        method = SubgraphBootstrap(graphs[name])
        refitted = [kinscore.fit(method.pseudosample(replicate), "lag").estimates["rho"] for replicate in range(10)]
        rho = kinscore.fit(graphs[name], "lag").estimates["rho"]
        yield Figure(f"{name}: change in the fitted ρ, from {rho:.3f}", np.mean(refitted) - rho)
