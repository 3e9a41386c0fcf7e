from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import kinscore
from kinscore.data import Features
from kinscore.errors import DataError
from kinscore.models.links.auto import AutoLinks
from kinscore.models.links.auto.walks import LENGTHS, walks
from kinscore.models.links.neighbours import simple_scores
from tests import synthetic
from tests.links.graphs import communities, link_data

pytestmark = pytest.mark.usefixtures("few_trees")


@pytest.fixture(autouse=True)
def _few_folds(monkeypatch):
    monkeypatch.setattr("kinscore.models.links.auto.model._MAX_FOLDS", 2)


def held_out(data, hidden):
    seen, others = data.hide(hidden), data.non_links(3000, np.random.default_rng(1))
    pairs = np.append(data.src[hidden], others[0]), np.append(data.dst[hidden], others[1])
    return seen, pairs, np.arange(len(pairs[0])) < len(hidden)


def auc_of_auto(seen, pairs, is_link):
    return roc_auc_score(is_link, AutoLinks().fit(seen, final=False).log_odds(seen, *pairs))


def test_walks_are_powers_of_the_normalised_matrix():
    data = link_data(80, *np.random.default_rng(0).integers(80, size=(2, 95)))
    src, dst = data.non_links(data.pairs, np.random.default_rng(0))
    matrix, found = synthetic.normalised(data.graph).toarray(), walks(data, src, dst)
    exact = np.column_stack([np.linalg.matrix_power(matrix, length)[src, dst] for length in LENGTHS])
    # The walks stop at the first even length, from four, by which the ends have met.
    exact[exact[:, :3].any(axis=1), 3:] = 0
    exact[exact[:, :5].any(axis=1), 5:] = 0
    assert exact.any(axis=0).all()
    assert found == pytest.approx(exact, abs=1e-6)


def test_it_beats_the_simple_scores_on_communities():
    data = communities(600, members=40)
    seen, pairs, is_link = held_out(data, np.arange(0, data.links, 10))
    best = max(roc_auc_score(is_link, each) for each in simple_scores(seen, *pairs).values())
    assert 1 - auc_of_auto(seen, pairs, is_link) < 0.7 * (1 - best)


def test_on_a_random_graph_it_finds_nothing_and_gives_the_density():
    data = link_data(300, *np.random.default_rng(0).integers(300, size=(2, 3000)))
    seen, pairs, is_link = held_out(data, np.arange(0, data.links, 5))
    log_odds = AutoLinks().fit(seen, final=False).log_odds(seen, *pairs)
    assert roc_auc_score(is_link, log_odds) == pytest.approx(0.5, abs=0.05)
    assert expit(log_odds).mean() == pytest.approx(seen.density, rel=0.15)


def test_it_reads_features_and_direction():
    random = np.random.default_rng(2)
    town, src = random.integers(40, size=400), random.integers(400, size=700)
    dst = np.array([random.choice(np.flatnonzero(town == town[each])) for each in src])
    data = link_data(400, src, random.permutation(dst), True, {"town": pa.array(town.astype(str))})
    both_ways = data.with_links(np.append(data.src, data.dst), np.append(data.dst, data.src))
    assert auc_of_auto(*held_out(both_ways, random.choice(both_ways.links, 120, replace=False))) > 0.9
    seen, *rest = held_out(local := data.with_links(src[:200], dst[:200]), np.arange(0, local.links, 4))
    fit = AutoLinks().fit(seen, final=False)
    assert roc_auc_score(rest[1], fit.log_odds(seen, *rest[0])) > 0.95
    with pytest.raises(DataError, match="town"):
        fit.rule.on(bare := replace(seen, features=Features(400, {}))).log_odds(bare, *rest[0])


def drifting(links):
    """Return a graph whose links move from its first nodes to its last as time passes."""
    random = np.random.default_rng(3)
    data = link_data(links // 5, *(np.arange(links) // 8 + random.integers(links * 3 // 40, size=(2, links))))
    return replace(data, time=(data.src + data.dst + random.integers(60, size=data.links)).astype(np.int64))


def test_a_link_is_not_unexpected_for_being_old(monkeypatch, tmp_path):
    monkeypatch.setattr("kinscore.models.links.auto.model.MEMBERS", {})
    monkeypatch.setattr("kinscore.validation.links.folds._ENOUGH", 1)
    fitted = kinscore.fit(data := drifting(800))
    chances = fitted.score(data, least_expected=data.links).sort_by([("src", "ascending"), ("dst", "ascending")])
    old, new = (np.median(each) for each in np.array_split(chances["probability"].to_numpy()[data.time.argsort()], 2))
    assert 0.5 < old / new < 2
    fitted.save(tmp_path / "model")
    with pytest.raises(DataError, match="any old one would look unexpected"):
        kinscore.load_model(tmp_path / "model").score(data, least_expected=5)
    with pytest.raises(DataError, match=r"edges\.time: the model was fitted to dated links"):
        fitted.score(replace(data, time=None))


def test_with_dated_links_it_favours_the_nodes_that_were_active_lately():
    data = drifting(2000)
    seen, pairs, is_link = held_out(data, np.argsort(data.time)[-190:])
    assert auc_of_auto(seen, pairs, is_link) > 0.3 + max(0.5, auc_of_auto(replace(seen, time=None), pairs, is_link))


@pytest.mark.parametrize("links", [[], [(0, 1)], [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3)]])
def test_the_smallest_graphs_get_finite_scores(links):
    data = link_data(4, *np.reshape(links, (-1, 2)).T)
    assert np.isfinite(AutoLinks().fit(data).log_odds(data, np.array([2]), np.array([3]))).all()


def test_a_new_node_without_links_is_not_taken_to_be_missing_one():
    random = np.random.default_rng(4)
    tree = link_data(500, np.arange(1, 500), random.integers(np.arange(1, 500)))
    later = link_data(501, tree.src, tree.dst)
    fit = AutoLinks().fit(tree, final=False).rule.on(later)
    assert expit(fit.log_odds(later, np.full(500, 500), np.arange(500))).sum() < 2.5
