"""Graphs whose pairs' probabilities are known, and two plain models with which to test validation itself."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from kinscore.models.links import LinkFit, LinkModel, LinkRule
from kinscore.models.links.constant import base_log_odds
from kinscore.models.links.neighbours import simple_scores
from kinscore.validation import Settings
from kinscore.validation.links import LinkTrainer
from tests.links.graphs import link_data


def known_graph(size, random, degree=16):
    """Return a graph of nodes on a circle, some much more active than others, and each pair's probability."""
    place, activity = random.random(size), random.lognormal(0, 0.7, size)
    apart = np.abs((place[:, None] - place + 0.5) % 1 - 0.5)
    rate = np.outer(activity, activity) * (np.exp(-apart * size / degree) + 0.003) * (1 - np.eye(size))
    for _ in range(12):
        rate *= degree * size / np.sum(rate / (1 + rate))
    chance = rate / (1 + rate)
    return link_data(size, *np.nonzero(np.triu(random.random(chance.shape) < chance))), chance


class Plain(LinkModel, LinkRule, LinkFit):
    """Its own rule and its own fit."""

    @property
    def rule(self):
        return self

    def fit(self, data, seed=0, *, final=True):
        return self

    def on(self, data, seed=0):
        return self


@dataclass(frozen=True, eq=False)
class Told(Plain):
    """Is told every pair's log-odds in the whole graph, and lowers them as links are hidden."""

    table: np.ndarray
    density: float

    def log_odds(self, data, src, dst):
        ids = data.ids.to_numpy()
        return self.table[ids[src], ids[dst]] + base_log_odds(data) - logit(self.density)


class Neighbourly(Plain):
    """Goes by shared neighbours, and then by degrees."""

    def log_odds(self, data, src, dst):
        scores = simple_scores(data, src, dst)
        by_degree = np.log1p(scores["preferential_attachment"]) / 2 - 3
        return base_log_odds(data) + np.log1p(200 * scores["adamic_adar"]) + by_degree


def trainer_of(data, model, **settings):
    trainer = LinkTrainer(data, "constant", {}, Settings(**settings))
    trainer.name, trainer._model = "plain", model
    return trainer
