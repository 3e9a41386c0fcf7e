"""The dependency network, against enumeration, closed forms and draws from known parameters."""

import itertools
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import logsumexp

import kinscore
from kinscore import artifacts
from kinscore.data.companions import Companion
from kinscore.graph import EdgeList, SharedEntities
from kinscore.models import build_model
from kinscore.models.dependency import DependencyNetwork
from kinscore.models.dependency.gibbs import FittedGibbs, Sampler
from kinscore.models.dependency.inputs import Conditional, Inputs
from kinscore.models.learners import LEARNERS, Examples
from kinscore.models.learners.contract import as_predictions
from kinscore.models.learners.linear import LinearRule
from tests import synthetic

COPIES = 150
STATES = np.array(list(itertools.product((0, 1), repeat=12)))


def twelve(kind, random):
    """Many copies of one graph of twelve nodes, so that one chain is many."""
    shift = 12 * np.arange(COPIES)[:, None]
    if kind == "shared":
        nodes, entities = np.append(np.arange(12), [0, 5, 9]), np.append(np.arange(12) // 4, [3, 3, 3])
        return SharedEntities.of(12 * COPIES, (nodes + shift).ravel(), (entities + shift).ravel())
    src, dst = np.nonzero(np.triu(random.random((12, 12)) < 0.3, 1))
    weights = np.tile(random.uniform(0.5, 2, len(src)), COPIES)
    return EdgeList.from_pairs(12 * COPIES, (src + shift).ravel(), (dst + shift).ravel(), weights)


def sampler(log_odds, blocks):
    coefficients = np.column_stack([np.zeros(len(log_odds)), log_odds])
    return Sampler(Conditional(LinearRule(coefficients), np.ones(blocks)))


def gibbs_marginals(data, conditionals):
    """Conditionals are log-odds on the intercept, the feature, and each block, of values centred on a half."""
    inputs = replace(Inputs.of(data), centres=(np.full(2, 0.5),) * len(conditionals))
    samplers = tuple(sampler(each, len(each) - 2) for each in conditionals)
    starts = tuple(sampler(np.zeros(len(each)), len(each) - 2) for each in conditionals)
    rows = np.flatnonzero(~data.labelled)
    return FittedGibbs(inputs, starts, samplers, 0).predict(data, rows)[:, 1].reshape(COPIES, -1).mean(axis=0)


@pytest.mark.parametrize(("kind", "effect"), [("listed", 4.0), ("listed", -4.0), ("shared", 4.0)])
def test_gibbs_agrees_with_enumeration(kind, effect):
    random = np.random.default_rng(0)
    relation, labels = twelve(kind, random), np.array([1, 0, *[np.nan] * 10])
    data = synthetic.dataset(relation, np.tile(labels, COPIES), np.tile(random.random((12, 1)), (COPIES, 1)), 2)
    own = 0.2 + 0.3 * data.features.encoded[1].dense[:12, 1]
    coupling, states = synthetic.normalised(relation)[:12, :12].toarray(), STATES[(STATES[:, :2] == [1, 0]).all(axis=1)]
    energy = states @ own + effect / 2 * np.sum((states - 0.5) @ coupling * (states - 0.5), axis=1)
    exact = np.exp(energy - logsumexp(energy)) @ states
    assert gibbs_marginals(data, [[0.2, 0.3, effect]]) == pytest.approx(exact[2:], abs=0.01)


def test_gibbs_over_two_targets_agrees_with_enumeration():
    random = np.random.default_rng(1)
    relation = twelve("listed", random)
    first, second = (
        np.array([1, 0, 1, 0, *[np.nan] * 8]),
        np.array([np.nan, 1, np.nan, 0, 1, 1, 0, 1, 0, 0, *[np.nan] * 2]),
    )
    data = synthetic.dataset(relation, np.tile(first, COPIES), np.tile(random.random((12, 1)), (COPIES, 1)), 2)
    other = Companion(replace(data.task, target="z"), np.tile(second, COPIES), data.weight, data.labelled)
    states = np.tile(np.append(first, second), (len(STATES), 1))
    states[:, np.isnan(states[0])] = STATES
    coupling = synthetic.normalised(relation)[:12, :12].toarray()
    across = -1.0 * coupling + 2.0 * np.eye(12)
    pairs = np.block([[3.0 * coupling, across], [across, 1.5 * coupling]])
    energy = np.sum((states - 0.5) @ pairs * (states - 0.5), axis=1) / 2
    exact = np.exp(energy - logsumexp(energy)) @ states
    found = gibbs_marginals(replace(data, companions=(other,)), [[0, 0, 3.0, -1.0, 2.0], [0, 0, -1.0, 1.5, 2.0]])
    assert found == pytest.approx(exact[4:12], abs=0.01)


@pytest.fixture(scope="module")
def smooth():
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", 3000, random)
    features, numbers = synthetic.autoregressive("lag", relation, random, rho=0.9)
    classes = np.digitize(numbers, np.quantile(numbers, [0.3, 0.6]))
    return {
        "numbers": synthetic.dataset(relation, numbers, features),
        "classes": synthetic.dataset(relation, classes, features, 3),
    }


def hidden_loss(full, share, model):
    rows = np.flatnonzero(np.random.default_rng(1).random(len(full)) > share)
    data = full.hide(rows)
    predictions = model.fit(data).predict(data, rows)
    return full.task.loss(full.target[rows], predictions).value, predictions, full.target[rows]


@pytest.mark.parametrize("kind", ["numbers", "classes"])
@pytest.mark.parametrize("inference", ["iterative", "gibbs"])
def test_joint_inference_gains_most_with_few_labels(smooth, kind, inference):
    ratios = [
        hidden_loss(smooth[kind], share, DependencyNetwork(inference=inference))[0]
        / hidden_loss(smooth[kind], share, DependencyNetwork(joint=False))[0]
        for share in (0.1, 0.9)
    ]
    assert ratios[0] < 0.9
    assert ratios[0] < ratios[1] < 1.02


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_the_default_is_as_sure_as_it_is_right(smooth, share):
    _, predictions, truth = hidden_loss(smooth["classes"], share, DependencyNetwork())
    assert predictions.max(axis=1).mean() == pytest.approx(np.mean(predictions.argmax(axis=1) == truth), abs=0.05)


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_gains_from_links_and_can_be_stored(smooth, learner, tmp_path):
    full = smooth["classes"]
    rows = np.flatnonzero(np.arange(len(full)) % 4)
    data = full.hide(rows)
    fitted = DependencyNetwork(learner).fit(data)
    artifacts.save(fitted, tmp_path / "model")
    predictions = artifacts.restore(tmp_path / "model").predict(data, rows)
    assert np.array_equal(predictions, fitted.predict(data, rows))
    blind = build_model("linear", data.task).fit(data).predict(data, rows)
    assert data.task.loss(full.target[rows], predictions).value < 0.8 * data.task.loss(full.target[rows], blind).value


def test_gibbs_follows_nodes_and_not_positions(smooth, tmp_path):
    data = smooth["classes"].hide(np.arange(1500))
    artifacts.save(DependencyNetwork(inference="gibbs").fit(data), tmp_path / "model")
    fitted, order = artifacts.restore(tmp_path / "model"), np.random.default_rng(2).permutation(len(data))
    moved = fitted.predict(data.take(order), np.argsort(order)[:1500])
    assert moved == pytest.approx(fitted.predict(data, np.arange(1500)), abs=1e-6)


@pytest.mark.parametrize("inference", ["iterative", "gibbs"])
def test_each_relation_and_direction_has_its_own_effect(inference):
    """A row is the opposite of the one that points at it, and the shared entities say nothing."""
    random = np.random.default_rng(3)
    leaders = random.integers(2, size=400)
    follows = synthetic.from_links(800, [(at, 400 + at) for at in range(400)], directed=True)
    full = synthetic.dataset(follows, np.append(leaders, 1 - leaders), None, 2)
    noise = SharedEntities.of(800, np.arange(800), random.integers(20, size=800))
    rows = np.arange(700, 800)
    data = replace(full, relations={"noise": noise, "follows": follows}).hide(rows)
    predictions = DependencyNetwork(inference=inference).fit(data).predict(data, rows)
    assert np.array_equal(predictions.argmax(axis=1), full.target[rows])


def grouped(count, classes=None, effect=0.0):
    """A target that follows one feature, and entities that shift it by ``effect`` standard deviations."""
    random = np.random.default_rng(count)
    groups, (feature, noise) = random.integers(count, size=600), random.standard_normal((2, 600))
    target = feature + noise + effect * random.standard_normal(count)[groups]
    relation = SharedEntities.of(600, np.arange(600), groups)
    return synthetic.dataset(relation, target > 0 if classes else target, feature[:, None], classes), groups


def against_no_links(full, model):
    blind = replace(full, relations={"edges": EdgeList.from_pairs(len(full), np.empty(0, int), np.empty(0, int))})
    return hidden_loss(full, 0.5, model)[0] / hidden_loss(blind, 0.5, model)[0]


KINDS_OF_INFERENCE = pytest.mark.parametrize("options", [{"joint": False}, {}, {"inference": "gibbs"}], ids=str)


@KINDS_OF_INFERENCE
@pytest.mark.parametrize(("learner", "count", "classes"), [("linear", 1, None), ("linear", 1, 2), ("boosting", 3, 2)])
def test_a_large_entity_does_not_give_a_row_its_own_label(options, learner, count, classes):
    assert against_no_links(grouped(count, classes)[0], DependencyNetwork(learner, **options)) < 1.08


@KINDS_OF_INFERENCE
def test_a_listed_clique_does_not_give_a_row_its_own_label(options):
    full, _ = grouped(1)
    listed = EdgeList.from_pairs(600, *np.triu_indices(600, 1))
    assert against_no_links(replace(full, relations={"edges": listed}), DependencyNetwork(**options)) < 1.08


@KINDS_OF_INFERENCE
def test_an_entity_that_is_also_a_feature_does_not_give_a_row_its_own_label(options):
    full, groups = grouped(60)
    features = {"x": pa.array(full.features.encoded[1].dense[:, 1].copy()), "group": pa.array(groups.astype(str))}
    assert against_no_links(synthetic.dataset(full.graph, full.target, features), DependencyNetwork(**options)) < 1.08


@pytest.mark.parametrize("learner", ["linear", "boosting"])
def test_large_entities_that_matter_are_still_read(learner):
    assert against_no_links(grouped(6, effect=2.0)[0], DependencyNetwork(learner)) < 0.5


def test_small_entities_with_one_winner_each_are_still_read():
    rows = np.arange(1200)
    full = synthetic.dataset(SharedEntities.of(1200, rows, rows // 4), rows % 4 == 0, None, 2)
    assert against_no_links(full, DependencyNetwork()) < 0.8


def test_in_a_panel_it_learns_contagion_and_reads_no_later_outcome():
    data = kinscore.load(**synthetic.panel(1500, 5, 4.0, np.random.default_rng(4)))
    assert kinscore.validate(data, "dependency_network").lift["value"] > 0.03
    fitted, periods = DependencyNetwork().fit(data), np.unique(data.timeline.period)
    rows = np.flatnonzero(data.timeline.period == periods[2])
    without = data.hide(np.flatnonzero(data.timeline.period >= periods[2]))
    assert fitted.predict(without, rows) == pytest.approx(fitted.predict(data.hide(rows), rows))


@pytest.mark.parametrize("kind", ["numbers", "classes"])
def test_the_linear_learner_is_the_linear_model(smooth, kind):
    data, rows = smooth[kind].hide(np.arange(100)), np.arange(100)
    design = data.features.encoded[1]
    found = as_predictions(LEARNERS["linear"]().fit(Examples.of(data, design), 0).margins(design.take(rows)))
    assert found == pytest.approx(build_model("linear", data.task).fit(data).predict(data, rows), abs=1e-3)
