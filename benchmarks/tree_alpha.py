"""The clustering tree at α = 0.5 beside α = 1 on public data: held-out loss, and autocorrelation of the residuals."""

import numpy as np

import kinscore
from benchmarks.multilabel import yeast
from benchmarks.public_data import DATA, HOUSE_FEATURES, has_data
from benchmarks.results import Figure
from kinscore.models.trees.clustering import ClusteringTree

DRAWS = 10
COUNTY = ["median_income", "bachelor_rate", "unemployment_rate", "net_migration_rate", "birth_rate", "death_rate"]


def cases():
    def load(name, edges="edges", **keywords):
        links = {"edges": DATA / name / f"{edges}.parquet"} if edges else {}
        return kinscore.load(nodes=DATA / name / "nodes.parquet", **links, **keywords)

    house = {"target": "price", "transform": "log", "features": HOUSE_FEATURES["11 numbers, 3 categories"]}
    yield "house, its neighbours", load("house", **house)
    nearby = {"coordinates": ["x", "y"], "nearest": 20, "kernel": "bisquare"}
    yield "house, a bisquare kernel", load("house", None, relations={"nearby": nearby}, **house)
    yield "us_county_2016", load("us_county_2016", target="gop_margin", features=COUNTY)
    for name in ("yeast_eisen_funcat", "yeast_eisen_go"):
        for edges in ("edges", "edges_krogan", "edges_von_mering"):
            yield f"{name}, {edges}", yeast(name, edges=edges)


def measured(data, hidden, alpha):
    """Return the loss on the hidden rows, and Moran's I of their residuals, pooled over the labels."""
    predictions = ClusteringTree(alpha).fit(data.hide(hidden), final=False).predict(data, hidden)
    residuals = data.task.as_columns(data.target[hidden]) - predictions.reshape(len(hidden), -1)
    residuals, graph = residuals - residuals.mean(axis=0), data.graph.take(hidden)
    moran = np.sum(residuals * (graph.row_standardised @ residuals)) / np.sum(residuals**2) / np.mean(graph.degrees > 0)
    return data.task.loss(data.target[hidden], predictions).value, moran


def run(sizes):
    if not has_data():
        return
    for name, data in cases():
        draws = [np.random.default_rng(seed).random(len(data)) < 1 / 3 for seed in range(DRAWS)]
        found = np.array(
            [[measured(data, np.flatnonzero(data.labelled & each), alpha) for alpha in (1, 0.5)] for each in draws]
        )
        for at, figure in enumerate((data.task.loss_name, "residual Moran")):
            yield Figure(f"{name}: {figure} at α = 1", found[:, 0, at].mean())
            yield Figure("at α = 0.5", found[:, 1, at].mean())
            yield Figure("standard error of the difference", np.diff(found[:, :, at]).std(ddof=1) / np.sqrt(DRAWS))
