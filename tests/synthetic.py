"""Graphs and targets drawn from known parameters, for tests and benchmarks. Nothing here uses the engine's numerics."""

from dataclasses import replace

import numba
import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.spatial import cKDTree

from kinscore.data import Classification, Dataset, Features, MultiLabel, Regression
from kinscore.data.hierarchy import Hierarchy
from kinscore.graph import EdgeList


def nearest_pairs(size, random, neighbours=6):
    points = random.random((size, 2))
    found = cKDTree(points).query(points, neighbours + 1, workers=-1)[1][:, 1:]
    return np.repeat(np.arange(size), neighbours), found.ravel()


def community_pairs(size, random, members=100, links=4, crossing=0.1):
    """Communities with hubs, in shuffled order. Every node starts some links, and picks their ends by popularity."""
    popularity = np.cumsum(np.minimum(random.pareto(1.5, size) + 1, 1000))
    src = np.repeat(np.arange(size), links + (random.random(size) < 0.5))
    first = src // members * members
    low, high = np.append(0, popularity)[first], popularity[np.minimum(first + members, size) - 1]
    leaves = random.random(len(src)) < crossing
    dst = np.searchsorted(popularity, random.uniform(np.where(leaves, 0, low), np.where(leaves, popularity[-1], high)))
    order = random.permutation(size)
    return order[src], order[dst]


SHAPES = {"nearest": nearest_pairs, "communities": community_pairs}


def graph(shape, size, random, directed=False, weighted=False):
    src, dst = SHAPES[shape](size, random)
    weights = random.uniform(0.2, 3, len(src)) if weighted else None
    return EdgeList.from_pairs(size, src, dst, weights, directed=directed)


def from_links(size, links, directed=False):
    src, dst = np.array(links, int).reshape(-1, 2).T
    return EdgeList.from_pairs(size, src, dst, directed=directed)


def time_ordered(relation):
    """Direct each link from the later row to the earlier one."""
    links = sparse.tril(relation.to_scipy()).tocoo()
    return EdgeList.from_pairs(relation.size, links.row, links.col, links.data, directed=True)


def row_standardised(relation):
    matrix = relation.to_scipy().astype(float)
    sums = matrix.sum(axis=1)
    return sparse.diags_array(1 / np.where(sums > 0, sums, 1)) @ matrix


def normalised(relation):
    matrix = relation.to_scipy().astype(float)
    left, right = (sparse.diags_array(np.maximum(matrix.sum(axis=axis), 1e-300) ** -0.5) for axis in (1, 0))
    return (left @ matrix @ right).tocsr()


def autoregress(relation, rho, values):
    if np.ndim(values) == 2 and values.shape[1] > 16:
        # A few columns at a time stay in the cache.
        strips = np.split(values, range(16, values.shape[1], 16), axis=1)
        return np.hstack([autoregress(relation, rho, np.ascontiguousarray(each)) for each in strips])
    weights, result = row_standardised(relation), values
    for _ in range(int(np.log(1e-7) / np.log(max(abs(rho), 0.1))) + 1):
        result = values + rho * (weights @ result)
    return result


def dataset(relation, target, features=None, classes=None, weight=None):
    """Features are a matrix, whose columns become x0, x1, …, or a dict of Arrow arrays."""
    size, target = relation.size, np.array(target, float)
    if isinstance(features, np.ndarray):
        features = {f"x{at}": pa.array(np.ascontiguousarray(column)) for at, column in enumerate(features.T)}
    task = Regression("y") if classes is None else Classification("y", pa.array(range(classes)))
    weight = np.ones(size) if weight is None else weight
    keys, rows = pa.table({"id": np.arange(size)}), np.arange(size)
    return Dataset(
        keys, {"edges": relation}, Features(size, features or {}), task, target, weight, np.isnan(target), rows
    )


def multilabel(relation, marks, features=None, parents=None):
    """Marks are a 0/1 matrix, with NaN in unknown rows. Parents are pairs of its columns: child, parent."""
    marks = np.array(marks, float)
    hierarchy = Hierarchy.of(marks.shape[1], *np.array([] if parents is None else parents, int).reshape(-1, 2).T)
    labels, is_known = pa.array(range(marks.shape[1])), ~np.isnan(marks).any(axis=1)
    task, target = MultiLabel.of("y", labels, hierarchy, sparse.csr_array(np.nan_to_num(marks)), is_known)
    return replace(dataset(relation, target, features), task=task)


def hide(target, share_labelled, random):
    return np.where(random.random(len(target)) < share_labelled, target, np.nan)


def autoregressive(model, relation, random, rho=0.8, slopes=(1.0, -0.5), intercept=2.0, lam=0.4):
    """Return features and a target of an autoregression, with σ = 1. A feature's lag has half its slope.

    ``rho`` is also the error model's parameter, and ``lam`` is the combined model's second.
    """
    features, noise = random.standard_normal((relation.size, len(slopes))), random.standard_normal(relation.size)
    mean = intercept + features @ np.array(slopes)
    if model in ("durbin", "slx"):
        mean += row_standardised(relation) @ features @ np.array(slopes) / 2
    if model in ("error", "combined"):
        noise = autoregress(relation, rho if model == "error" else lam, noise)
    return features, mean + noise if model in ("error", "slx") else autoregress(relation, rho, mean + noise)


def general_autoregressive(relation, random, rho, lam, lagged=0.0, slopes=(1.0, -0.5)):
    """Return features and y = ρWy + 2 + Xβ + WXθ + u, with u = λWu + ε, σ = 1 and θ = ``lagged`` · β."""
    features, own = autoregressive("error", relation, random, lam, slopes)
    return features, autoregress(relation, rho, own + lagged * (row_standardised(relation) @ (features @ slopes)))


def gibbs(relation, own, effect, random, sweeps=100):
    """Draw classes from the Ising model with a row of own logits per node. The effect is β, or a symmetric matrix."""
    coupling = normalised(relation)
    if relation.directed:
        coupling = (coupling + coupling.T).tocsr()
    labels = random.integers(own.shape[1], size=len(own))
    matrix = np.array(effect, float) if np.ndim(effect) else effect * np.eye(own.shape[1])
    for _ in range(sweeps):
        _sweep(coupling.indptr, coupling.indices, coupling.data, matrix, own + random.gumbel(size=own.shape), labels)
    return labels


@numba.njit(cache=True)
def _sweep(starts, neighbours, weights, matrix, perturbed, labels):
    for node in range(len(labels)):
        for link in range(starts[node], starts[node + 1]):
            for label in range(len(matrix)):
                perturbed[node, label] += weights[link] * matrix[label, labels[neighbours[link]]]
        labels[node] = np.argmax(perturbed[node])


def panel(size, periods, contagion, random):
    """Monthly outcomes that depend on a feature, a lasting trait, and last month's outcomes of those called then.

    Return the keywords of ``kinscore.load``. Every outcome is in the table, and ``as_of`` is the last month's start.
    """
    months = (np.datetime64("2024-01") + np.arange(periods + 1)).astype("datetime64[us]")
    src, dst = community_pairs(size, random)
    trait, feature = random.standard_normal(size), random.standard_normal((periods, size))
    outcomes, pressure, calls = [], np.zeros(size), []
    for month in range(periods):
        outcomes.append(0.7 * (trait + feature[month]) + contagion * pressure + random.logistic(size=size) > 2)
        made = random.random(len(src)) < 0.6
        times = months[month] + (random.random(made.sum()) * (months[month + 1] - months[month])).astype(
            "timedelta64[us]"
        )
        calls.append(pa.table({"src": src[made], "dst": dst[made], "at": times}))
        pressure = row_standardised(EdgeList.from_pairs(size, src[made], dst[made])) @ outcomes[-1]
    nodes = {"id": np.tile(np.arange(size), periods), "month": np.repeat(months[:-1], size)}
    return {
        "nodes": {"table": pa.table(nodes | {"x": feature.ravel(), "y": np.concatenate(outcomes)}), "time": "month"},
        "edges": {"table": pa.concat_tables(calls), "time": "at", "window": "1 month"},
        "target": "y",
        "horizon": "1 month",
        "features": ["x"],
        "as_of": str(months[-2]),
    }


def tags(size, labels, random, pull=3.5, opposed=False):
    """Return links within communities, or between pairs of them, and features and 0/1 marks that depend on both.

    A community raises the log-odds of an eighth of the labels by ``pull``.
    """
    count = 2 * min(30, size // 100)
    community, features = np.arange(size) % count, random.standard_normal((size, 10))
    slopes = 0.8 * random.standard_normal((10, labels)) * (random.random((10, labels)) < 0.3)
    margins = random.normal(-2.5, 0.7, labels) + features @ slopes
    margins += pull * (random.random((count, labels)) < 1 / 8)[community]
    src = random.integers(size, size=4 * size)
    dst = random.integers(size // count, size=len(src)) * count + (community[src] ^ opposed)
    return EdgeList.from_pairs(size, src, dst), features, (random.logistic(size=margins.shape) < margins).astype(float)
