from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

import kinscore
from benchmarks import dagan
from kinscore import artifacts
from kinscore.errors import JobError
from kinscore.graph import EdgeList, SharedEntities
from kinscore.job import parse_model
from kinscore.models.ising import Ising
from kinscore.validation import Scorer
from tests import synthetic
from tests.models.test_contract import mixed

OPTIONS = {
    "learner": ("linear", "network", "boosting"),
    "effect": ("single", "matrix"),
    "inference": ("mean_field", "gibbs"),
}
COMBINATIONS = [dict(zip(OPTIONS, values, strict=True)) for values in product(*OPTIONS.values())]


def drawn(size, share, effect=dagan.MATRIX, slopes=dagan.SLOPES, **graph):
    random = np.random.default_rng(0)
    relation, features = synthetic.graph("nearest", size, random, **graph), random.standard_normal((size, 2))
    labels = synthetic.gibbs(relation, features @ slopes, effect, random, sweeps=30)
    return synthetic.dataset(relation, synthetic.hide(labels, share, random), features, 3), features, labels


@pytest.mark.parametrize("options", COMBINATIONS, ids=lambda options: "-".join(options.values()))
def test_every_combination_learns_from_the_links_and_is_stored(options, tmp_path):
    data, _, labels = drawn(300, 0.7, 3.0, directed=True)
    fitted, rows = Ising(**parse_model({"name": "ising"} | options).options).fit(data), np.flatnonzero(data.scored)
    artifacts.save(fitted, tmp_path / "model")
    predictions = artifacts.restore(tmp_path / "model").predict(data, rows)
    assert np.array_equal(predictions, fitted.predict(data, rows))
    linked, own = (data.task.loss(labels[rows], each).value for each in (predictions, fitted.predict_own(data, rows)))
    assert linked < 0.8 * own
    assert all(term.name.startswith("predictive_") == (options["learner"] != "linear") for term in fitted.terms())


def awkward(kind):
    if kind == "panel":
        data = kinscore.load(**synthetic.panel(100, 4, 3, np.random.default_rng(0)))
        third = data.labelled & (np.arange(len(data)) % 3 == 0)
        return replace(data, target=np.where(third, 2, data.target), task=mixed("classification").task)
    if kind == "three labels":
        return synthetic.dataset(synthetic.from_links(5, []), [0, 1, 2, np.nan, np.nan], None, 3)
    return mixed(kind)


@pytest.mark.parametrize("learner", ["network", "boosting"])
@pytest.mark.parametrize("kind", ["panel", "positive_only", "three labels"])
def test_the_options_together_take_awkward_data(kind, learner):
    data = awkward(kind)
    fitted, rows = Ising(None, learner, "matrix", "gibbs").fit(data), np.flatnonzero(data.scored)
    assert fitted.predict(data, rows).sum(axis=1) == pytest.approx(1)
    assert fitted.influence(data, 0).values(slice(None)).shape[1] == len(fitted.terms())


def test_a_matrix_on_shared_entities_equals_one_on_their_pairs():
    data, random = drawn(150, 0.6)[0], np.random.default_rng(0)
    shared = SharedEntities.of(150, np.arange(300) % 150, random.integers(60, size=300))
    pairs = shared.to_scipy().tocoo()
    listed = EdgeList.from_pairs(150, pairs.row, pairs.col, pairs.data / 2)
    sets, rows = [replace(data, relations={"edges": each}) for each in (shared, listed)], np.flatnonzero(data.scored)
    one, other = (Ising(effect="matrix", inference="gibbs").fit(each).predict(each, rows) for each in sets)
    assert one == pytest.approx(other, abs=0.01)


@pytest.mark.parametrize("directed", [False, True])
def test_with_every_label_a_matrix_maximises_the_pseudo_likelihood(directed):
    data, features, labels = drawn(300, 1, dagan.MATRIX, directed=directed)
    coupling, observed, centring = synthetic.normalised(data.graph).toarray(), np.eye(3)[labels], np.eye(3) - 1 / 3
    votes = np.array([coupling @ observed, coupling.T @ observed][: 1 + directed])

    def matrices(parameters):
        free = centring @ parameters[9:].reshape(-1, 3, 3) @ centring
        return free if directed else free + free.transpose(0, 2, 1)

    def loss(parameters):
        own = parameters[:3] + features @ parameters[3:9].reshape(2, 3)
        return -np.sum(observed * log_softmax(own + np.einsum("ckl,cil->ik", matrices(parameters), votes), axis=1))

    found = [term.estimate for term in Ising(penalty=0, effect="matrix").fit(data).terms()[9:]]
    assert found == pytest.approx(matrices(minimize(loss, np.zeros(9 + 9 * len(votes))).x).ravel(), abs=1e-3)


def test_a_matrix_follows_neighbours_that_differ_and_its_reasons_name_them():
    random = np.random.default_rng(0)
    labels, (src, dst) = np.arange(900) % 3, random.integers(900, size=(2, 30_000))
    is_kept = (np.array([1, 0, 2])[labels[src]] == labels[dst]) & (random.random(30_000) < 0.25)
    is_kept |= random.random(30_000) < 0.02
    relation = EdgeList.from_pairs(900, src[is_kept], dst[is_kept])
    data = synthetic.dataset(relation, synthetic.hide(labels, 0.6, random), None, 3)
    rows, (single, matrix) = np.flatnonzero(data.scored), (Ising(effect=each).fit(data) for each in OPTIONS["effect"])
    losses = [data.task.loss(labels[rows], each.predict(data, rows)).value for each in (single, matrix)]
    assert losses[1] < 0.5 * losses[0]
    lines = Scorer("ising", data.task, matrix, None).reasons(data, 1).to_pylist()
    pairs = {(line["label"], line["neighbour_label"]) for line in lines if line["from_links"] > 0 and line["share"]}
    assert pairs == {(0, 1), (1, 0), (2, 2)}


@pytest.mark.parametrize("learner", ["linear", "network"])
def test_the_intervals_of_a_matrix_hold_its_cells(learner):
    table = kinscore.fit(drawn(1500, 0.6, dagan.MATRIX)[0], {"name": "ising", "effect": "matrix", "learner": learner})
    cells = table.coefficients.to_pylist()[-9:]
    assert (cells[1]["term"].removeprefix("predictive_"), cells[1]["label"]) == ("network_effect[1]", "0")
    for cell, truth in zip(cells, dagan.MATRIX.ravel(), strict=True):
        assert abs(cell["estimate"] - truth) < 3 * cell["std_error"]
        # Over 25 such draws, the cells' estimates had standard deviations from 0.2 to 0.5.
        assert 0.15 < cell["std_error"] < 0.6


def test_a_learner_that_memorises_does_not_hide_the_network_effect():
    data, _, _ = drawn(600, 1, 2.0, 0 * dagan.SLOPES)
    noise = synthetic.dataset(data.graph, data.target, np.random.default_rng(1).standard_normal((600, 60)), 3)
    assert Ising(learner="network").fit(noise).terms()[0].estimate == pytest.approx(2, abs=0.4)


def test_own_features_alone_keep_a_rare_class_rare():
    data, features, _ = drawn(2000, 1, 4.0)
    data = synthetic.dataset(
        data.graph, data.target == np.bincount(data.target.astype(int)).argmin(), features[:, :0], 2
    )
    assert Ising().fit(data).predict_own(data, np.arange(1))[0, 1] < 1.5 * data.target.mean()


def test_options_that_cannot_work_are_refused():
    with pytest.raises(JobError, match="mean_field, gibbs"):
        parse_model({"name": "ising", "inference": "iterative"})
    with pytest.raises(JobError, match="penalty is for the linear learner"):
        parse_model({"name": "ising", "learner": "network", "penalty": 1})
    with pytest.raises(JobError, match="at most 50 classes"):
        Ising(effect="matrix").fit(synthetic.dataset(synthetic.from_links(51, []), range(51), None, 51))


@pytest.mark.parametrize("effect", dagan.EFFECTS)
def test_gibbs_agrees_with_enumeration_and_so_does_mean_field_at_weak_effects(effect):
    assert dagan.inference_errors(effect, 0.5, 2).max() < 0.01
    gibbs, mean_field = dagan.inference_errors(effect, 3, 2)
    assert gibbs < 0.05 < mean_field


@pytest.mark.parametrize("effect", dagan.EFFECTS)
def test_the_error_falls_as_one_over_the_root_of_n(effect):
    assert dagan.rates(effect, 1, (250, 2000), 15)[0] == pytest.approx(-0.5, abs=0.2)


def test_on_cora_the_network_effect_adds_eight_points_to_the_network(shared):
    alone, linked = dagan.cora_accuracies(0, [{"learner": "network"}])
    assert linked - alone >= 0.08
