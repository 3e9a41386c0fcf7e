"""The whole blend, on graphs whose truth is known."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import kinscore
from kinscore.data import Features
from kinscore.errors import DataError
from kinscore.graph import EdgeList, SharedEntities
from kinscore.models import build_model
from tests import synthetic


def loss(data, truth, model, fitted_on=None):
    rows = np.flatnonzero(data.scored)
    fitted = build_model(model, data.task).fit(fitted_on or data, final=False)
    return data.task.loss(truth[rows].astype(float), fitted.predict(data, rows)).value


def regression(seed, size=1500, share=0.4, kind="lag", **graph):
    random = np.random.default_rng(seed)
    relation = synthetic.graph("nearest", size, random, **graph)
    features, truth = synthetic.autoregressive(kind, relation, random)
    return synthetic.dataset(relation, synthetic.hide(truth, share, random), features), truth


def planted(size, classes, shift, random, links=4):
    """Each node links to nodes whose class is ``shift`` on from its own, or, one time in five, to any."""
    src = np.arange(size).repeat(links)
    dst = random.integers(size // classes, size=len(src)) * classes + (src + shift) % classes
    dst = np.where(random.random(len(src)) < 0.2, random.integers(size, size=len(src)), dst)
    return EdgeList.from_pairs(size, src, dst), np.arange(size) % classes


@pytest.mark.parametrize(("kind", "graph"), [("lag", {"directed": True, "weighted": True}), ("error", {})])
def test_it_is_nearly_as_good_as_the_model_that_made_the_data(kind, graph):
    data, truth = regression(0, kind=kind, **graph)
    assert loss(data, truth, "auto") < 1.1 * loss(data, truth, kind) < 0.85 * loss(data, truth, "linear")


@pytest.mark.parametrize(("classes", "shift", "share"), [(2, 1, 0.3), (5, 1, 0.3), (40, 0, 0.4), (2, 0, 25 / 1200)])
def test_without_features_it_learns_from_neighbours_that_agree_or_differ(classes, shift, share):
    random = np.random.default_rng(0)
    relation, truth = planted(1200, classes, shift, random)
    data = synthetic.dataset(relation, synthetic.hide(truth, share, random), None, classes)
    assert loss(data, truth, "auto") < 0.6 * np.log(classes)


def test_links_that_say_nothing_cost_under_two_per_cent():
    random = np.random.default_rng(0)
    features = random.standard_normal((4000, 5))
    truth = synthetic.gibbs(synthetic.from_links(4000, []), features[:, :3], 0, random, 1)
    data = synthetic.dataset(
        synthetic.graph("communities", 4000, random), synthetic.hide(truth, 0.3, random), features, 3
    )
    assert loss(data, truth, "auto") < 1.02 * loss(data, truth, "linear")


def test_with_labels_enough_for_one_inner_fold_the_blends_are_still_compared(monkeypatch):
    monkeypatch.setattr("kinscore.models.learners.trees._HELD_OUT", 200)
    data, truth = regression(0, 4000, 0.5)
    assert kinscore.fit(data).estimates["gain from neighbours' labels"] > 0.05
    assert loss(data, truth, "auto") < 1.1 * loss(data, truth, "lag")


def test_additive_categories_with_little_noise_are_fitted_nearly_as_by_least_squares():
    random = np.random.default_rng(0)
    many, few = random.integers(80, size=1500), random.integers(4, size=1500)
    truth = random.standard_normal(80)[many] + few + random.normal(0, 0.2, 1500)
    features = {"many": pa.array(many.astype(str)), "few": pa.array(few.astype(str))}
    data = synthetic.dataset(synthetic.graph("nearest", 1500, random), synthetic.hide(truth, 0.7, random), features)
    assert loss(data, truth, "auto") < 1.05 * loss(data, truth, "linear")


def test_a_later_graphs_wild_values_stay_near_home():
    data, _ = regression(0, 800)
    rows, order = np.flatnonzero(data.scored), np.arange(800)

    def with_columns(day, flag):
        columns = data.features.columns | {"day": pa.array(np.full(800, day)), "flag": pa.array(flag)}
        return replace(data, features=Features(800, columns))

    first, later = (
        with_columns(19000.0, order % 2 * 1.0),
        with_columns(19030.0, np.where(order == rows[0], 1e30, order % 2)),
    )
    later = replace(later, target=np.where(order == data.training_rows[0], 9999, data.target))
    fitted = build_model("auto", data.task).fit(first)
    assert np.median(np.abs(fitted.predict(later, rows) - fitted.predict(first, rows))) < 0.03


@pytest.mark.usefixtures("few_trees")
def test_in_a_panel_later_periods_change_no_earlier_prediction():
    data = kinscore.load(**synthetic.panel(150, 6, 2.5, np.random.default_rng(0)))
    fitted, period = build_model("auto", data.task).fit(data), data.timeline.period
    is_late, rows = period >= np.unique(period)[3], np.flatnonzero(period == np.unique(period)[3])
    changed = replace(data, target=np.where(is_late, 1 - data.target, data.target))
    assert np.array_equal(fitted.predict(changed, rows), fitted.predict(data, rows))


def test_it_smooths_wide_sparse_features_when_labels_are_few():
    random = np.random.default_rng(0)
    relation, truth = planted(1500, 3, 0, random, 2)
    words = random.random((1500, 300)) < np.where(np.arange(300) % 3 == truth[:, None], 0.04, 0.015)
    features = {"words": pa.FixedSizeListArray.from_arrays(words.ravel().astype(np.float32), 300)}
    data = synthetic.dataset(relation, synthetic.hide(truth, 0.06, random), features, 3)
    assert loss(data, truth, "auto") < 0.8 * min(loss(data, truth, each) for each in ("linear", "neighbour_vote"))


def test_it_credits_the_relation_that_matters_and_finds_a_rare_class():
    random, size = np.random.default_rng(0), 6000
    devices = random.integers(500, size=size)
    truth = random.random(size) < np.where(devices < 12, 0.7, 0.003)
    relations = {
        "calls": synthetic.graph("communities", size, random),
        "device": SharedEntities.of(size, np.arange(size), devices),
    }
    data = synthetic.dataset(relations["calls"], synthetic.hide(truth, 0.5, random), random.random((size, 2)), 2)
    data = replace(data, relations=relations)
    fitted = kinscore.fit(data)
    gains = {term: value for term, value in fitted.estimates.items() if term.startswith("gain")}
    assert gains.pop("gain from neighbours' labels:device") > 0.4
    assert max(gains.values()) < 0.1
    assert loss(data, truth, "auto") < 0.6 * loss(data, truth, "constant")


def test_a_later_graph_is_scored_as_well_as_by_a_fit_of_its_own_with_labels_or_none():
    (first, _), (later, truth) = regression(1), regression(2)
    assert loss(later, truth, "auto", first) < 1.1 * loss(later, truth, "lag", first)
    bare = later.hide(np.arange(len(later)))
    assert loss(bare, truth, "auto", first) < 1.1 * loss(bare, truth, "lag", first)


@pytest.mark.usefixtures("few_trees")
def test_other_relations_are_refused():
    (data, _), (directed, _) = regression(0, 100), regression(0, 100, directed=True)
    fitted = build_model("auto", data.task).fit(data)
    for later in (directed, replace(data, relations={"other": data.graph})):
        with pytest.raises(DataError, match="other relations"):
            fitted.predict(later, np.arange(3))


@pytest.mark.parametrize("folds", [2, {"scheme": "blocked", "count": 2}])
@pytest.mark.usefixtures("few_trees")
def test_no_layer_sees_the_label_of_a_row_that_is_validated_or_scored(folds):
    data, _ = regression(0, 200, 0.6)
    row = data.training_rows[7]
    data = replace(data, scored=np.arange(200) == row)
    changed = replace(data, target=np.where(data.scored, 50, data.target))
    first, second = (kinscore.fit(each, folds=folds).score(each)["prediction"] for each in (data, changed))
    assert first.equals(second)


@pytest.mark.usefixtures("few_trees")
def test_predictions_do_not_depend_on_how_the_rows_are_batched(monkeypatch):
    random = np.random.default_rng(0)
    relation = synthetic.graph("communities", 600, random)
    features, target = synthetic.autoregressive("lag", relation, random)
    data = synthetic.dataset(relation, synthetic.hide(target, 0.4, random), features)
    fitted, rows = build_model("auto", data.task).fit(data), np.flatnonzero(~data.labelled)
    whole = fitted.predict(data, rows)
    for name, cells in ("_BATCH_CELLS", 4000), ("_CELLS_PER_NODE", 1), ("_STRIP_CELLS", 1000):
        monkeypatch.setattr(f"kinscore.models.auto.model.{name}", cells)
    assert fitted.predict(data, rows) == pytest.approx(whole, abs=1e-5)
