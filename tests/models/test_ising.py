from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression

import kinscore
from kinscore.graph import EdgeList, SharedEntities
from kinscore.models.ising import Ising, Logistic
from kinscore.models.ising.field import Field
from tests import synthetic

SLOPES = {2: np.array([[0, 1.0], [0, -0.5]]), 3: np.array([[1.0, -0.5, -0.5], [0.4, 0.4, -0.8]])}


def drawn(size, classes, share, seed=0, effect=1.0, shape="nearest", **graph):
    random = np.random.default_rng(seed)
    relation = synthetic.graph(shape, size, random, **graph)
    features = random.standard_normal((size, 2))
    labels = synthetic.gibbs(relation, features @ SLOPES[classes], effect, random, sweeps=40)
    return synthetic.dataset(relation, synthetic.hide(labels, share, random), features, classes), features


def estimates(fitted):
    return np.array([term.estimate for term in fitted.terms()])


@pytest.mark.parametrize("classes", [2, 3])
def test_without_links_it_is_weighted_logistic_regression(classes):
    data, features = drawn(400, classes, 1)
    weight = np.random.default_rng(0).uniform(0.2, 2, 400)
    fitted = Logistic(penalty=0).fit(synthetic.dataset(data.graph, data.target, features, classes, weight=weight))
    peer = LogisticRegression(C=np.inf, tol=1e-10).fit(features, data.target, weight)
    assert estimates(fitted) == pytest.approx(np.vstack([peer.intercept_, peer.coef_.T]).ravel(), abs=1e-4)
    assert fitted.predict(data, np.arange(400)) == pytest.approx(peer.predict_proba(features), abs=1e-4)


@pytest.mark.parametrize("graph", [{}, {"directed": True, "weighted": True}])
def test_with_every_label_it_maximises_the_pseudo_likelihood(graph):
    data, features = drawn(300, 3, 1, **graph)
    coupling, observed = synthetic.normalised(data.graph).toarray(), np.eye(3)[data.target.astype(int)]
    votes = [coupling @ observed, coupling.T @ observed][: 1 + data.graph.directed]

    def unpack(parameters):
        own = np.column_stack([parameters[:6].reshape(3, 2), -parameters[:6].reshape(3, 2).sum(axis=1)])
        return own, parameters[6:]

    def loss(parameters):
        own, effects = unpack(parameters)
        return -np.sum(observed * log_softmax(own[0] + features @ own[1:] + np.tensordot(effects, votes, 1), axis=1))

    own, effects = unpack(minimize(loss, np.zeros(6 + len(votes))).x)
    assert estimates(Ising(penalty=0).fit(data)) == pytest.approx([*own.ravel(), *effects], abs=1e-4)


@pytest.mark.parametrize(("classes", "shape", "effect"), [(2, "nearest", 1.0), (3, "communities", 2.0)])
def test_estimates_are_unbiased_with_three_labels_in_ten(classes, shape, effect):
    fits = [Ising().fit(drawn(20_000, classes, 0.3, seed, effect, shape)[0], seed) for seed in range(10)]
    slopes = SLOPES[2][:, 1] if classes == 2 else SLOPES[3].ravel()
    mean = np.mean([estimates(fitted) for fitted in fits], axis=0)
    assert mean[-len(slopes) - 1 :] == pytest.approx([*slopes, effect], rel=0.05)


@pytest.mark.parametrize("effect", [1.0, 4.0])
def test_predictions_solve_the_dense_mean_field_equations(effect):
    data, features = drawn(200, 3, 0.5, effect=effect, weighted=True)
    fitted, rows = Ising().fit(data), np.flatnonzero(data.scored)
    *own, fitted_effect = estimates(fitted)
    beliefs = np.eye(3)[np.nan_to_num(data.target).astype(int)]
    beliefs[rows] = fitted.predict(data, rows)
    logits = np.column_stack([np.ones(200), features]) @ np.reshape(own, (3, 3))
    expected = softmax(logits + fitted_effect * (synthetic.normalised(data.graph) @ beliefs), axis=1)
    assert beliefs[rows] == pytest.approx(expected[rows], abs=1e-6)


def test_gibbs_draws_follow_the_enumerated_distribution():
    relation = synthetic.from_links(4, [(0, 1), (1, 2), (2, 3), (1, 3)])
    field, random = Field([relation.normalised], np.array([1, -1, -1, -1], np.int16), 2), np.random.default_rng(0)
    own, coupling = random.standard_normal((3, 2)), synthetic.normalised(relation).toarray()
    states = np.array([[1, *np.unravel_index(code, (2, 2, 2))] for code in range(8)])
    energies = [own[range(3), y[1:]].sum() + 2 * np.sum(coupling * (y[:, None] == y)) / 2 for y in states]
    labels, counts = field.labels.copy(), np.zeros(8)
    for _ in range(20_000):
        field.sweep(labels, own, np.array([2.0]), random)
        counts[labels[1:] @ [4, 2, 1]] += 1
    assert counts / counts.sum() == pytest.approx(softmax(energies), abs=0.015)


def test_the_quick_sweep_for_two_classes_draws_what_the_general_one_does():
    random = np.random.default_rng(0)
    relation = synthetic.graph("communities", 500, random, directed=True, weighted=True)
    field = Field([relation.normalised, relation.normalised.transposed], random.integers(-1, 2, 500, np.int8), 2)
    own, effects = random.standard_normal((len(field.unknown), 2)), np.array([1.5, -0.7])
    quick, general = field.labels.copy(), field.labels.copy()
    for seed in range(3):
        field.sweep(quick, own, effects, np.random.default_rng(seed))
        field.sweep(general, own, effects, np.random.default_rng(seed), np.zeros(own.shape))
        assert quick.tolist() == general.tolist()


@pytest.mark.parametrize("classes", [2, 3])
def test_visiting_nodes_by_degree_changes_no_vote_and_no_prediction(classes, monkeypatch):
    data = drawn(600, classes, 0.3, 0, 1.0, "communities")[0]
    fitted, rows = Ising().fit(data, final=False), np.flatnonzero(data.scored)
    sampling = replace(fitted, gibbs_seed=0)
    votes, chances, drawn_chances = (
        fitted.imputation(data).likelihood.votes,
        *(each.predict(data, rows) for each in (fitted, sampling)),
    )
    monkeypatch.setattr("kinscore.models.ising.stack._FEW_NODES", 0)
    imputation = fitted.imputation(data)
    assert (np.diff(imputation.field.unknown) < 0).any()
    assert imputation.likelihood.votes == pytest.approx(votes)
    assert fitted.predict(data, rows) == pytest.approx(chances, abs=1e-6)
    assert sampling.predict(data, rows) == pytest.approx(drawn_chances, abs=0.02)


@pytest.mark.parametrize("directed", [False, True])
def test_chains_abreast_draw_what_each_would_alone(directed, monkeypatch):
    data = drawn(600, 2, 0.3, 0, 1.0, "communities")[0]
    if directed:
        links = data.graph.to_scipy().tocoo()
        is_kept = np.random.default_rng(0).random(links.nnz) < 0.6
        graph = EdgeList.from_pairs(600, links.row[is_kept], links.col[is_kept], directed=True)
        data = replace(data, relations={"edges": graph})
    fitted = Ising().fit(data, final=False)
    imputation = fitted.imputation(data)
    places = fitted.parameters + np.random.default_rng(1).normal(0, 0.3, (20, len(fitted.parameters)))
    alone = imputation.expected_scores(places, 0, 3)
    monkeypatch.setattr("kinscore.models.ising.field._ABREAST_NODES", 0)
    assert imputation.field.runs_abreast
    assert len(imputation.field.couplings) == 1 + directed
    assert imputation.expected_scores(places, 0, 3) == pytest.approx(alone)


def test_copies_of_a_row_do_not_vote_for_each_other():
    random = np.random.default_rng(0)
    graph = SharedEntities.of(40, np.arange(80) % 40, random.integers(6, size=80)).take(random.integers(40, size=60))
    labels = random.integers(-1, 3, 60, np.int8)
    votes = Field([graph.normalised], labels, 3, np.arange(60)).votes(labels)
    assert pytest.approx(graph.normalised @ np.eye(4)[labels, :3], abs=1e-6) == votes[0].T


def test_separable_labels_give_finite_estimates():
    cliques = [(a + start, b + start) for start in (0, 5) for a in range(5) for b in range(a)]
    data = synthetic.dataset(synthetic.from_links(10, cliques), [0, 0, 0, 0, np.nan, 1, 1, 1, 1, np.nan], classes=2)
    fitted = Ising().fit(data)
    assert np.abs(estimates(fitted)).max() < 30
    assert fitted.predict(data, np.array([4, 9])).argmax(axis=1).tolist() == [0, 1]


def test_a_dense_graph_with_few_labels_does_not_tip_into_one_class():
    size, random = 15_000, np.random.default_rng(0)
    region, feature = np.arange(size) % 3, random.standard_normal((size, 1))
    target = region + feature[:, 0] + random.logistic(size=size) > 1
    data = synthetic.dataset(
        SharedEntities.of(size, np.arange(size), region), synthetic.hide(target, 0.1, random), feature, 2
    )
    rows = np.flatnonzero(data.scored)
    chance = Ising().fit(data).predict(data, rows)[:, 1]
    assert np.bincount(region[rows], chance - target[rows]) / np.bincount(region[rows]) == pytest.approx(0, abs=0.06)


def test_intervals_cover_where_the_penalty_shrinks_a_slope():
    random, covered = np.random.default_rng(0), []
    relation = synthetic.graph("nearest", 200, random)
    for _ in range(100):
        feature = random.standard_normal((200, 1))
        data = synthetic.dataset(relation, feature[:, 0] + random.logistic(size=200) > 0, feature, 2)
        row = kinscore.fit(data, {"name": "linear", "penalty": 30}).coefficients.to_pylist()[1]
        assert row["lower"] <= row["estimate"] < 0.9
        covered.append(row["lower"] < 1 < row["upper"])
    assert np.mean(covered) >= 0.85


def test_the_products_for_many_classes_give_the_same_fit(monkeypatch):
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", 200, random)
    data = synthetic.dataset(relation, random.integers(0, 5, 200), random.normal(size=(200, 3)), 5)
    few = Ising().fit(data).parameters
    monkeypatch.setattr("kinscore.models.logit.likelihood._FEW_CLASSES", 2)
    assert Ising().fit(data).parameters == pytest.approx(few, abs=1e-8)
