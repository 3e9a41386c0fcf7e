"""Draw data from known processes, and fit it, for the coverage benchmark and its slice in the tests."""

from dataclasses import dataclass
from functools import cache
from zlib import crc32

import numpy as np
import pyarrow.parquet as pq

from benchmarks.public_data import DATA
from kinscore.graph import EdgeList
from kinscore.models import build_model
from kinscore.validation.cross_fit import cross_fit
from kinscore.validation.folds import plan_folds
from tests import synthetic

SIZE, GROUP = 3000, 25
# The correlation within a latent group, and the Ising effect at ρ = 0.8; the model's critical point is near 2.
WITHIN_GROUP, ISING_EFFECT = 0.64, 1.5


@cache
def graph_named(name):
    random = np.random.default_rng(4)
    if name in synthetic.SHAPES:
        return synthetic.graph(name, SIZE, random)
    if name == "latent groups":
        src = np.repeat(np.arange(SIZE), 5)
        inside = src // GROUP * GROUP + random.integers(GROUP, size=len(src))
        dst = np.where(random.random(len(src)) < 0.1, random.integers(SIZE, size=len(src)), inside)
        return EdgeList.from_pairs(SIZE, src, dst)
    ids = np.sort(pq.read_table(DATA / name / "nodes.parquet", columns=["id"])["id"].to_numpy())
    edges = pq.read_table(DATA / name / "edges.parquet")
    return EdgeList.from_pairs(len(ids), *(np.searchsorted(ids, edges[end].to_numpy()) for end in ("src", "dst")))


@dataclass(frozen=True)
class Setting:
    graph: str
    rho: float
    share: float

    def dependent(self, draws, random):
        """Columns with the setting's dependence. On latent groups it is a group effect, not an autoregression."""
        relation = graph_named(self.graph)
        noise = random.standard_normal((relation.size, draws))
        if self.graph == "latent groups" and 0 < self.rho <= 0.8:
            effects = random.standard_normal((SIZE // GROUP, draws)).repeat(GROUP, axis=0)
            return np.sqrt(WITHIN_GROUP) * effects + np.sqrt(1 - WITHIN_GROUP) * noise
        return synthetic.autoregress(relation, self.rho, noise) if self.rho else noise


@dataclass(frozen=True)
class Drawn:
    """One statistic over the draws of a batch.

    :param found: a ``Term`` or a ``Metric`` for each draw.
    :param influence: of a term, a row per node and a column per draw.
    :param truth: None where it is the mean over draws.
    """

    found: list
    influence: np.ndarray | None = None
    truth: float | None = None


def terms(model, datasets, truths):
    """Fit each dataset, and keep the terms that ``truths`` names as {statistic: (term, value)}."""
    drawn = {
        name: Drawn([], np.zeros((len(datasets[0]), len(datasets)), np.float32), truth)
        for name, (_, truth) in truths.items()
    }
    for seed, data in enumerate(datasets):
        fitted = build_model(model, data.task).fit(data, seed)
        found, influence = fitted.terms(), fitted.influence(data, seed)
        values = np.zeros((len(influence.rows), len(found)))
        values[:, influence.terms] = influence.values(slice(None))
        for name, (term, _) in truths.items():
            at = [each.name for each in found].index(term)
            drawn[name].found.append(found[at])
            drawn[name].influence[influence.rows, seed] = values[:, at]
    return drawn


def metric(name, datasets):
    """The graph-blind model's, in ten folds. Its errors keep all the dependence, which is the hard case."""
    found = []
    for seed, data in enumerate(datasets):
        held = cross_fit(data, {"linear": build_model("linear", data.task)}, plan_folds(data, 10, seed), seed)
        found.append(data.task.metrics(data.target[held.rows], held.predictions["linear"], held.folds, 100)[name])
    return {name: Drawn(found)}


def draw_batch(family, setting, batch, draws):
    """Return which nodes are labelled, the same in all draws of a batch, and each of the family's statistics."""
    random = np.random.default_rng([crc32(f"{family} {setting}".encode()), batch])
    relation = graph_named(setting.graph)
    labelled = random.permutation(relation.size) < setting.share * relation.size
    feature, noise = setting.dependent(draws, random), setting.dependent(draws, random)
    feature /= np.sqrt(np.mean(feature**2))

    def datasets(targets, features=feature, classes=None):
        return [
            synthetic.dataset(relation, np.where(labelled, target, np.nan), own, classes)
            for target, own in zip(
                targets.T, [None] * draws if features is None else features.T[..., None], strict=True
            )
        ]

    if family == "linear":
        drawn = terms("linear", datasets(noise, None), {"mean": ("intercept", 0.0)})
        drawn |= terms("linear", datasets(noise), {"slope": ("x0", 0.0)})
        return labelled, drawn | metric("rmse", datasets(feature + noise))
    if family == "auc":
        return labelled, metric("auc", datasets(feature + noise / np.sqrt(np.mean(noise**2)) > 0.7, classes=2))
    if family == "lag":
        targets = synthetic.autoregress(relation, setting.rho, 0.5 * feature + random.standard_normal(noise.shape))
        return labelled, terms("lag", datasets(targets), {"lag slope": ("x0", 0.5), "rho": ("rho", setting.rho)})
    effect = ISING_EFFECT * setting.rho / 0.8
    targets = np.transpose(
        [synthetic.gibbs(relation, np.outer(own, [0, 0.5]), effect, random, 40) for own in feature.T]
    )
    truths = {"ising slope": ("x0", 0.5), "network_effect": ("network_effect", effect)}
    return labelled, terms("ising", datasets(targets, classes=2), truths)
