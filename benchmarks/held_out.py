"""Whether the default validation tells the truth about the scored rows: their loss, intervals and probabilities."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow.parquet as pq
from scipy.spatial import cKDTree

import kinscore
from benchmarks.public_data import DATA, HOUSE_FEATURES, has_data, with_hidden
from benchmarks.results import Figure
from kinscore.graph import EdgeList
from kinscore.validation import Settings, Trainer
from kinscore.validation.training import published
from tests import synthetic

SIZE = 2000
DRAWS = {"lag": 10, "error": 20, "two classes": 10, "rare class": 30, "three classes": 10}
HOUSE_DRAWS = {"scattered": 4, "region": 10}
CLASS_SETS = {
    "cora": ("topic", ["features"]),
    "minesweeper": ("is_mine", [f"x{at}" for at in range(7)]),
    "tolokers": ("banned", [f"x{at}" for at in range(10)]),
}
# One split of so few nodes says little.
CLASS_DRAWS = {"cora": 8}
SHAPES = ("nearest", "communities")
LAYOUTS = ("scattered", "region", "both")


@dataclass(frozen=True)
class Outcome:
    """One draw's loss as validation gave it and as it was, and the scored rows' truth, scores and evidence."""

    reported: float
    actual: float
    truth: np.ndarray
    predictions: np.ndarray
    bounds: np.ndarray | None
    is_remote: np.ndarray


def world(shape, size, random):
    """Return a graph, and a position for each node such that the lowest positions are one region."""
    if shape == "nearest":
        points = random.random((size, 2))
        nearest = cKDTree(points).query(points, 7)[1][:, 1:]
        return EdgeList.from_pairs(size, np.repeat(np.arange(size), 6), nearest.ravel()), points[:, 0]
    src, dst = synthetic.community_pairs(size, random)
    # The links come in the order of their first nodes, community by community.
    position = np.empty(size)
    position[src] = np.arange(len(src))
    return EdgeList.from_pairs(size, src, dst), position


def hidden_rows(layout, position, random):
    """Half of the rows at random; a region with three tenths; or a region with a fifth and a quarter of the rest."""
    region, scattered = {"scattered": (0, 0.5), "region": (0.3, 0), "both": (0.2, 0.25)}[layout]
    return (position < np.quantile(position, region)) | (random.random(len(position)) < scattered)


def simulated(kind, shape, layout, seed, size=SIZE):
    """Return a dataset and its whole target."""
    random = np.random.default_rng([seed, size])
    relation, position = world(shape, size, random)
    classes = {"two classes": 2, "rare class": 2, "three classes": 3}.get(kind)
    if kind in ("lag", "error"):
        features, target = synthetic.autoregressive(kind, relation, random, 0.8 if kind == "lag" else 0.9)
    elif kind == "three classes":
        features = random.standard_normal((size, 2))
        target = synthetic.gibbs(relation, features @ [[0, 1, 0], [0, 0, 1]], 2.5, random, 40)
    else:
        # A hidden trait that linked nodes share, so that no model is the true one.
        features, trait = synthetic.autoregressive("error", relation, random, 0.9)
        target = trait > np.quantile(trait, 0.95 if kind == "rare class" else 0.5)
    known = np.where(hidden_rows(layout, position, random), np.nan, target)
    return synthetic.dataset(relation, known, features, classes), target.astype(float)


def public(name, target, features, hide, **keywords):
    """Return a public set with the rows hidden that ``hide`` marks, and its whole target as the task codes it."""
    nodes = pq.read_table(DATA / name / "nodes.parquet").sort_by("id")
    keywords = (
        {"task": "classification"}
        | keywords
        | {"edges": DATA / name / "edges.parquet", "target": target, "features": features}
    )
    whole, is_hidden = kinscore.load(nodes=nodes, **keywords), hide(nodes)
    return kinscore.load(nodes=with_hidden(nodes, target, is_hidden), **keywords), whole.target


def house(layout, seed, transform=None):
    """A region is the part of the county that lies furthest in one of ten directions."""
    random, angle = np.random.default_rng(seed), 2 * np.pi * (3 * seed % 10) / 10

    def hide(nodes):
        return hidden_rows(
            layout, np.cos(angle) * nodes["x"].to_numpy() + np.sin(angle) * nodes["y"].to_numpy(), random
        )

    features = HOUSE_FEATURES["11 numbers, 3 categories"]
    return public("house", "price", features, hide, task="regression", transform=transform)


def outcome(data, target, model="auto", seed=0):
    trainer = Trainer(data, model, {}, Settings(seed=seed))
    scorer, held_out, rows = trainer.scorer, trainer.held_out, np.flatnonzero(data.scored)
    reported = held_out.loss(data, published(data, held_out).predictions[scorer.name]).value
    predictions, evidence, bounds = scorer.fitted.predict(data, rows), data.evidence[rows], None
    if data.task.kind == "regression":
        bounds = np.array(scorer.calibration.bounds(predictions, evidence, 0.9))
    else:
        predictions = scorer.calibration.apply(predictions, evidence)
    actual = data.task.loss(target[rows], predictions).value
    return Outcome(reported, actual, target[rows], predictions, bounds, evidence <= 0)


def deciles(values):
    return np.argsort(np.argsort(values, kind="stable")) * 10 // len(values)


def figures(name, outcomes):
    """Yield the figures of one cell, each averaged over its draws."""
    reported, actual = np.mean([(each.reported, each.actual) for each in outcomes], axis=0)
    yield Figure(f"{name}: validation's loss over the true loss", reported / actual, 0.9, 1.1)
    if outcomes[0].bounds is None:
        yield Figure(f"{name}: calibration error, points", 100 * calibration_error(outcomes))
        return
    covered = np.concatenate([(each.bounds[0] <= each.truth) & (each.truth <= each.bounds[1]) for each in outcomes])
    decile = np.concatenate([deciles(each.predictions) for each in outcomes])
    is_remote = np.concatenate([each.is_remote for each in outcomes])
    yield Figure(f"{name}: 90% intervals cover, per cent", 100 * covered.mean(), 88, 92)
    yield Figure(f"{name}: with no labelled neighbour", 100 * covered[is_remote].mean(), 85)
    yield Figure(f"{name}: in the worst decile", 100 * min(np.bincount(decile, covered) / np.bincount(decile)), 85)


def calibration_error(outcomes):
    """The mean gap between a class's probability and its frequency, over the deciles of each class's probability."""
    truth, predictions = (np.concatenate([getattr(each, key) for each in outcomes]) for key in ("truth", "predictions"))
    gaps = [np.bincount(deciles(own), (truth == code) - own) for code, own in enumerate(predictions.T)]
    return np.abs(gaps).sum(axis=1).mean() / len(truth)


def simulated_cell(kind, shape, layout, draws, size=SIZE):
    model = kind if kind in ("lag", "error") else "ising"
    outcomes = [outcome(*simulated(kind, shape, layout, seed, size), model, seed) for seed in range(draws)]
    return list(figures(f"{kind}, {shape}, {layout}", outcomes))


def public_classes(name, draws):
    def half(seed):
        return public(name, *CLASS_SETS[name], lambda nodes: np.random.default_rng(seed).random(len(nodes)) < 0.5)

    return list(figures(f"{name}, scattered", [outcome(*half(seed), seed=seed) for seed in range(draws)]))


def run(sizes):
    for kind, shape, layout in product(DRAWS, SHAPES, LAYOUTS):
        if layout != "both" or kind in ("error", "three classes"):
            yield from simulated_cell(kind, shape, layout, DRAWS[kind])
    if not has_data():
        return
    yield from public_cells()


def public_cells():
    for (layout, draws), (transform, model) in product(HOUSE_DRAWS.items(), ((None, "auto"), ("log", "error"))):
        outcomes = [outcome(*house(layout, seed, transform), model, seed) for seed in range(draws)]
        yield from figures(f"house, {transform or 'raw'} price by {model}, {layout}", outcomes)
    for name in CLASS_SETS:
        yield from public_classes(name, CLASS_DRAWS.get(name, 1))
