from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import fisher_exact

import kinscore
from benchmarks import tree_bias
from kinscore import artifacts
from kinscore.errors import DataError, JobError
from kinscore.graph import SharedEntities
from kinscore.models.dependency import DependencyNetwork
from kinscore.models.trees import Column
from kinscore.models.trees.probability import ProbabilityTree
from kinscore.models.trees.probability.aggregates import Aggregate
from kinscore.models.trees.probability.null import Smoothing
from kinscore.models.trees.probability.randomisation import p_values
from tests import synthetic
from tests.models.test_contract import mixed
from tests.models.test_dependency_network import against_no_links, grouped


def asked(fitted):
    return [fitted.tree.columns[at].feature for at in fitted.tree.asks if at >= 0]


def unlinked(label, features, classes=2, weight=None):
    return synthetic.dataset(synthetic.from_links(len(label), []), label, features, classes, weight)


@pytest.mark.parametrize("backwards", [None, False, True], ids=["entities, with copies", "outgoing", "incoming"])
def test_aggregates_equal_a_loop_over_the_pairs(backwards):
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", 40, random, directed=True, weighted=True)
    if backwards is None:
        relation = SharedEntities.of(40, random.integers(40, size=60), random.integers(12, size=60))
    missing = random.random(40) < 0.3
    features = {
        "x": pa.array(random.normal(size=40), mask=missing),
        "c": pa.array(random.choice(["a", "b"], 40), mask=missing),
    }
    data = synthetic.dataset(relation, np.zeros(40), features).take(np.sort(random.integers(40, size=50)))
    pairs, (x, c) = data.graph.to_scipy().toarray().astype(float), data.features.columns.values()
    x, is_b = x.to_numpy(zero_copy_only=False), c.to_numpy(zero_copy_only=False) == "b"
    number, level = Column("x", "number"), Column("c", "category", levels=("b",))
    oracles = {
        ("mean", number): lambda own: np.average(x[own > 0], weights=own[own > 0]),
        ("min", number): lambda own: x[own > 0].min(),
        ("max", number): lambda own: x[own > 0].max(),
        ("proportion", level): lambda own: own @ is_b / own.sum(),
        ("count", level): lambda own: own @ is_b,
        ("exists", level): lambda own: float(own @ is_b > 0),
        ("mode", replace(level, levels=("a", "b"))): lambda own: "b" if own @ is_b > own.sum() / 2 else "a",
    }
    for (function, source), oracle in oracles.items():
        rows = (pairs.T if backwards else pairs) * ~np.isnan(x)
        expected = [oracle(own) if own.any() or function in ("count", "exists") else None for own in rows]
        found = Aggregate(function, ("edges", bool(backwards)), source).read(data)
        assert found.to_pylist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("case", ["30 studios", "30 studios as nodes", "latent groups"])
def test_only_the_uncorrected_tree_splits_on_random_attributes_of_groups(case):
    options = {"case": f"{case}, nothing real", "neighbour_labels": False, "depth": 1}
    assert tree_bias.rates(draws=15, **options)[0] <= 7
    assert tree_bias.rates(draws=4, correction=False, **options)[0] >= 75


def test_a_real_attribute_is_found_whether_it_is_the_studios_or_the_films():
    data = tree_bias.studios(np.random.default_rng(0), as_nodes=True, studio_effect=True)
    assert asked(ProbabilityTree(depth=1).fit(data)) == ["mean of signal over edges"]
    # With so few studios the test misses a film's own attribute in about one draw in ten.
    draws = [tree_bias.studios(np.random.default_rng(seed), count=6, as_nodes=True) for seed in range(8)]
    assert sum(asked(ProbabilityTree(depth=1).fit(each)) == ["signal"] for each in draws) >= 6


def test_a_strong_feature_that_loses_the_root_to_the_neighbours_labels_is_still_found():
    false, real = tree_bias.rates("30 studios, a fifth labelled", 10, depth=2)
    assert false == 0
    assert real >= 50


def test_the_passes_over_the_links_do_not_grow_with_the_nodes(monkeypatch):
    random, calls, local = np.random.default_rng(0), [], Smoothing.local
    monkeypatch.setattr(Smoothing, "local", lambda *given: calls.append(1) or local(*given))
    x = random.random((400, 1))
    data = synthetic.dataset(synthetic.graph("nearest", 400, random), x[:, 0], x)
    tree = ProbabilityTree(significance=1, depth=7, min_leaf=2, neighbour_labels=False).fit(data).tree
    assert len(calls) <= 1 + 2 + 4 + 8 + 3 * 16 < np.sum(tree.asks >= 0)


def test_a_count_gets_no_credit_for_the_degree():
    draws = [tree_bias.only_noise(tree_bias.disparity(np.random.default_rng(seed), 200)) for seed in range(6)]
    roots = [[asked(ProbabilityTree(depth=1, correction=on).fit(each))[0] for each in draws] for on in (True, False)]
    assert set(roots[0]) == {"degree over edges"}
    assert any(name.startswith("count of noise") for name in roots[1])


def test_without_links_the_p_value_is_that_of_fishers_exact_test():
    flag, label = np.repeat([0.0, 1.0], 40), np.repeat([0, 1, 0, 1], [23, 17, 17, 23])
    fits = [ProbabilityTree(significance=1).fit(unlinked(label, flag[:, None]), seed) for seed in range(10)]
    found = np.mean([each.tree.figures["p_value"][0] for each in fits])
    assert found == pytest.approx(fisher_exact([[23, 17], [17, 23]]).pvalue, abs=0.03)


def test_p_values_past_the_last_randomisation_keep_their_level():
    random = np.random.default_rng(0)
    found = [p_values(random.chisquare(1, 1000), random.chisquare(1, 199)) for _ in range(300)]
    assert np.mean(np.array(found) <= 0.002) == pytest.approx(0.002, rel=0.3)


@pytest.mark.parametrize("kind", ["regression", "classification"])
def test_the_training_rows_end_in_the_leaves_that_counted_them(kind):
    data = mixed(kind)
    fitted = ProbabilityTree(significance=1, depth=4, neighbour_labels=False).fit(data)
    tree, leaves = fitted.tree, fitted.tree.leaves(fitted.inputs(data), data.training_rows)
    assert len(tree) > 15
    assert np.array_equal(np.bincount(leaves, minlength=len(tree)), np.where(tree.asks < 0, tree.sizes, 0))


def test_it_splits_on_a_category_and_on_being_null_in_any_unit():
    random = np.random.default_rng(0)
    plan, is_null = random.choice(["a", "b", "c"], 200), random.random(200) < 0.4
    target = 1e30 * (2.0 * (plan == "b") + is_null)
    data = unlinked(target, {"plan": pa.array(plan), "x": pa.array(random.random(200), mask=is_null)}, None)
    assert ProbabilityTree().fit(data).predict(data, np.arange(200)) == pytest.approx(target, abs=1e29)


def test_leaves_follow_the_training_weights():
    data = unlinked(np.tile([0, 1], 100), None, weight=np.tile([1.0, 3.0], 100))
    assert ProbabilityTree().fit(data).tree.predictions[0] == pytest.approx([0.25, 0.75], abs=0.01)


def test_row_order_changes_nothing_and_other_relations_are_refused():
    data, rows = mixed("classification"), np.arange(240)
    fitted, moved = ProbabilityTree().fit(data), ProbabilityTree().fit(data.take(rows[::-1]))
    assert moved.predict(data, rows) == pytest.approx(fitted.predict(data, rows))
    with pytest.raises(DataError, match="other relations"):
        fitted.predict(replace(data, relations={"calls": data.graph}), rows)


@pytest.mark.parametrize(
    "model", [ProbabilityTree(), DependencyNetwork("probability_tree", joint=False)], ids=["alone", "network"]
)
def test_a_rows_label_is_not_read_out_of_its_entitys_mean_but_a_real_effect_is(model):
    assert against_no_links(grouped(3, 2)[0], model) < 1.05
    assert against_no_links(grouped(6, effect=2.0)[0], model) < 0.6


@pytest.mark.parametrize("inference", ["iterative", "gibbs"])
def test_it_is_the_conditional_of_a_dependency_network(inference, tmp_path):
    data = kinscore.latent_groups(labelled=0.7, signal=0.5, noise_features=0)
    rows = np.flatnonzero(data.scored)
    artifacts.save(DependencyNetwork("probability_tree", inference).fit(data), tmp_path / "model")
    chances = artifacts.restore(tmp_path / "model").predict(data, rows)
    assert np.mean(chances.argmax(axis=1) == data.kept["true_label"].to_numpy()[rows]) > 0.75
    with pytest.raises(JobError, match="ising has no learner"):
        kinscore.fit(data, {"name": "ising", "learner": "probability_tree"})


def test_in_a_panel_it_finds_the_contagion():
    data = kinscore.load(**synthetic.panel(300, 5, 4.0, np.random.default_rng(0)))
    assert any(" of y" in name for name in asked(ProbabilityTree(depth=2).fit(data)))
