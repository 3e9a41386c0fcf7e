"""Calibration, and the three kinds of request."""

import numpy as np
import pytest
from scipy.special import expit, logit

from benchmarks.link_validation import recall
from kinscore.validation.links import LeastExpected, LinkScorer, Pairs, Top, score_links, shortlists
from kinscore.validation.links.calibration import LinkCalibration
from tests.links.graphs import communities, link_data
from tests.links.known import Neighbourly, Told, known_graph, trainer_of


def scored(data, request, model=None):
    scorer = LinkScorer("plain", model or Neighbourly(), LinkCalibration(), data.directed, {}, ())
    return {name: np.array(each) for name, each in score_links(scorer, data, request).to_pydict().items()}


@pytest.mark.parametrize(
    "distort",
    [lambda x: x, lambda x: x + 4, lambda x: 3 * x, lambda x: x / 3, lambda x: x + 2 * np.maximum(x + 2, 0)],
    ids=["right", "at the density of a sample", "too sure", "too shy", "too sure at the top"],
)
def test_calibration_recovers_known_probabilities(distort):
    data, chance = known_graph(400, np.random.default_rng(0))
    scorer = trainer_of(data, Told(distort(logit(chance)), data.density), folds=5).scorer
    upper = np.triu_indices(400, 1)
    truth = np.sort(chance[upper])
    found = expit(logit(data.density) + scorer.calibration.apply(distort(logit(truth)) - logit(data.density)))
    assert (np.diff(found) >= 0).all()
    assert found.mean() == pytest.approx(data.density, rel=0.04)
    # The errors are the standard deviations over graphs.
    for top, error in (100, 0.05), (1000, 0.03), (10_000, 0.02):
        assert found[-top:].mean() == pytest.approx(truth[-top:].mean(), rel=2 * error)
    assert np.abs(found - truth).sum() < 0.08 * truth.sum()


def test_the_level_is_that_of_the_fit_to_all_links():
    class Growing(Told):
        def log_odds(self, graph, src, dst):
            return super().log_odds(graph, src, dst) + (graph is data)

    data, chance = known_graph(300, np.random.default_rng(0), degree=8)
    trainer = trainer_of(data, Growing(logit(chance), data.density), folds=4)
    found = score_links(trainer.scorer, data, Pairs(*np.triu_indices(300, 1)))["probability"].to_numpy()
    assert found.mean() == pytest.approx(data.density, rel=0.03)


def test_a_few_links_leave_a_right_model_as_it_is():
    data, chance = known_graph(16, np.random.default_rng(0), degree=2.5)
    src, dst = data.non_links(50, np.random.default_rng(0))
    scorer = trainer_of(data, Told(logit(chance), data.density)).scorer
    assert score_links(scorer, data, Pairs(src, dst))["probability"].to_numpy() == pytest.approx(chance[src, dst])


def test_a_model_that_is_upside_down_is_flattened_and_not_turned():
    excess, is_link = np.linspace(-3, 3, 2000), np.arange(2000) < 500
    found = LinkCalibration.fit(excess, is_link, np.ones(2000), 0.25).apply(excess)
    assert (np.diff(found) > 0).all()
    assert np.abs(found).max() < 0.1


@pytest.mark.parametrize("directed", [False, True])
def test_a_small_graphs_lists_are_the_best_of_all_pairs(directed, monkeypatch):
    monkeypatch.setattr(shortlists, "STRIP", 500)
    data, table = communities(60, directed=directed), np.random.default_rng(0).normal(size=(60, 60))
    found = scored(data, Top(3), Told(table, data.density))
    best = np.argsort(np.where(data.graph.to_scipy().toarray() + np.eye(60), np.inf, -table))[:, :3]
    assert found["dst"].tolist() == best.ravel().tolist()
    assert found["probability"] == pytest.approx(expit(table[found["src"], found["dst"]]))
    assert found["rank"].tolist() == [1, 2, 3] * 60


@pytest.mark.parametrize("directed", [False, True])
def test_shortlists_find_nearly_all_of_the_true_lists(directed):
    assert recall(communities(3000, directed=directed), Neighbourly(), nodes=40)[0] > 0.9


def test_lists_reach_three_hops_where_links_join_two_kinds_of_node():
    random, node = np.random.default_rng(0), np.arange(1200)
    is_open = (node[:, None] // 40 == node // 40) & (node[:, None] % 2 != node % 2)
    data = link_data(1200, *np.nonzero(is_open & (random.random(is_open.shape) < 0.15)))
    assert recall(data, Told(is_open * 5.0, data.density), nodes=40)[0] > 0.95


def test_every_node_gets_as_many_new_links_as_there_are():
    # Node 0 is linked to all the hubs and has nothing two hops away. The last nodes have no link.
    data = link_data(1200, np.zeros(1195), np.arange(1, 1196))
    found = scored(data, Top(10, np.array([0, 5, 1199])))
    assert np.unique(found["src"], return_counts=True)[1].tolist() == [4, 10, 10]
    assert len(set(zip(found["src"], found["dst"], strict=True))) == 24
    assert (data.find(found["src"], found["dst"]) < 0).all()
    assert len(scored(data, Top(10, np.arange(0)))["src"]) == 0


def test_a_link_is_scored_with_itself_hidden_and_the_same_however_it_is_asked_for():
    class Peeking(Neighbourly):
        def log_odds(self, data, src, dst):
            assert (data.find(src, dst) < 0).all()
            return super().log_odds(data, src, dst)

    data = communities(100)
    links = scored(data, LeastExpected(10**6), Peeking())
    assert len(links["src"]) == data.links
    assert (np.diff(links["probability"]) >= 0).all()
    src, dst = data.non_links(2, np.random.default_rng(0))
    found = scored(data, Pairs(np.append(links["dst"][-3:], src), np.append(links["src"][-3:], dst)), Peeking())
    assert found["probability"][:3].tolist() == links["probability"][-3:].tolist()
    assert found["src"][:3].tolist() == links["dst"][-3:].tolist()
    assert found["is_linked"].tolist() == [True, True, True, False, False]
    assert found["rank"][:3].tolist() == [3, 2, 1]


def test_planted_false_links_are_the_least_expected():
    random, group = np.random.default_rng(0), np.arange(500) // 25
    data = link_data(500, *np.nonzero((group[:, None] == group) & (random.random((500, 500)) < 0.4)))
    src, dst = data.non_links(40, random)
    found = scored(data.with_links(np.append(data.src, src), np.append(data.dst, dst)), LeastExpected(40))
    assert np.mean(data.find(found["src"], found["dst"]) < 0) > 0.8
