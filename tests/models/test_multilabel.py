"""The models of a set of labels, against peers and on graphs whose truth is known."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from kinscore.graph import SharedEntities
from kinscore.models import build_model
from kinscore.models.multilabel import auto, marks, ridge, trees
from kinscore.models.multilabel.first_layer import as_design
from tests import synthetic


def posed(relation, features, truth, parents=None):
    """Return the data with every third row unknown, and the same with none."""
    hidden = np.where(np.arange(len(truth))[:, None] % 3 == 0, np.nan, truth)
    return [synthetic.multilabel(relation, each, features, parents) for each in (hidden, truth)]


def predicted(name, data):
    return build_model(name, data.task).fit(data).predict(data, np.flatnonzero(data.scored))


def loss(predictions, whole):
    return whole.task.loss(whole.target[::3], predictions).value


def test_the_ridge_and_its_left_out_scores_equal_scikit_learns():
    random = np.random.default_rng(0)
    relation, features, _ = synthetic.tags(100, 1, random)
    truth = (features[:, :3] > random.standard_normal((100, 3))).astype(float)
    given = marks.Marks.of(replace(synthetic.multilabel(relation, truth), weight=random.uniform(0.5, 2, 100)))
    design, peer, weight = as_design(features.astype(np.float32)), Ridge(7.0), given.weight
    slopes = ridge.fit_ridge(design, given, 7.0).coefficients[1:, 0]
    expected = peer.fit(features, truth[:, 0], weight).coef_
    assert slopes / np.linalg.norm(slopes) == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)
    spectrum, rows = ridge._Spectrum.of(design, given), np.arange(100)
    leverage = spectrum.leverage(spectrum.turned(rows), rows, 7.0)
    left_out = ridge._left_out(peer.fit(features, truth, weight).predict(features), truth, leverage)
    assert left_out[0] == pytest.approx(peer.fit(features[1:], truth[1:], weight[1:]).predict(features[:1])[0], 1e-4)


def test_stored_trees_send_rows_to_scikit_learns_leaves():
    _, features, truth = synthetic.tags(200, 3, np.random.default_rng(0))
    design = as_design(features.astype(np.float32))
    peers = [DecisionTreeRegressor(max_leaf_nodes=count, random_state=0).fit(design.dense, truth) for count in (9, 4)]
    forest, bounds = trees._as_forest([each.tree_ for each in peers])
    for leaves, first, peer in zip(forest.margins(design).T, bounds, peers, strict=False):
        assert np.array_equal(leaves - first, np.unique(peer.apply(design.dense), return_inverse=True)[1])


def test_the_baselines_find_a_slope_and_a_corner():
    random = np.random.default_rng(0)
    relation, features, _ = synthetic.tags(3000, 1, random)
    shapes = {"linear": 1.5 * features[:, :4] - 1, "boosting": 4.0 * (features[:, :4] * features[:, 4:5] > 0.3) - 2}
    for (name, margins), allowed in zip(shapes.items(), (1.02, 1.2), strict=True):
        data, whole = posed(relation, features, random.logistic(size=margins.shape) < margins)
        assert loss(predicted(name, data), whole) < allowed * loss(expit(margins[::3]), whole)


def test_the_vote_is_each_labels_own():
    relation, _, truth = synthetic.tags(200, 3, np.random.default_rng(0))
    data, _ = posed(relation, None, truth)
    alone = synthetic.dataset(relation, np.where(data.labelled, truth[:, 2], np.nan), classes=2)
    assert predicted("neighbour_vote", data)[:, 2] == pytest.approx(predicted("neighbour_vote", alone)[:, 1], abs=1e-6)


@pytest.fixture(scope="module")
def opposed():
    """Links join unlike communities. The last label is a child of the first, and no row has the one before it."""
    relation, features, truth = synthetic.tags(450, 12, np.random.default_rng(0), opposed=True)
    data, whole = posed(relation, features, truth * (np.arange(12) != 10), [(11, 0)])
    return data, whole, build_model("auto", data.task).fit(data)


def test_auto_learns_from_unlike_neighbours_and_keeps_the_hierarchy(opposed):
    data, whole, fitted = opposed
    found = fitted.predict(data, np.flatnonzero(data.scored))
    assert loss(found, whole) < 0.9 * min(loss(predicted(name, data), whole) for name in ("linear", "neighbour_vote"))
    assert (found[:, 11] <= found[:, 0]).all()
    assert found[:, 10].max() < 0.05


def test_auto_falls_back_on_features_where_no_label_is_known(opposed):
    data, whole, fitted = opposed
    found = fitted.predict(data.hide(np.arange(len(data))), np.flatnonzero(data.scored))
    assert loss(found, whole) < 1.03 * loss(predicted("linear", data), whole)


def test_blocks_of_labels_change_nothing_and_autos_baselines_are_the_models_own(opposed, monkeypatch):
    data, _, fitted = opposed
    rows = np.flatnonzero(data.scored)
    expected = fitted.predict(data, rows)
    monkeypatch.setattr(marks, "_BLOCK_CELLS", 1)
    assert fitted.predict(data, rows) == pytest.approx(expected, abs=1e-5)
    for name, baseline in fitted.baselines().items():
        assert baseline.predict(data, rows) == pytest.approx(predicted(name, data), abs=1e-4)


def test_auto_on_samples_loses_nothing_to_links_that_say_nothing(monkeypatch):
    for name, value in {"_LABELS": 20, "_PAIRS": 3000, "_HELD_OUT": 150}.items():
        monkeypatch.setattr(auto, name, value)
    data, whole = posed(*synthetic.tags(600, 30, np.random.default_rng(1), pull=0))
    assert loss(predicted("auto", data), whole) < 1.02 * loss(predicted("linear", data), whole)


@pytest.mark.usefixtures("few_trees")
def test_auto_reads_shared_entities_and_wide_sets():
    random = np.random.default_rng(0)
    group, word = np.arange(300) // 10, random.integers(4, size=300)
    words = pa.array([[f"w{own}", *map(str, random.integers(100, size=3))] for own in word])
    relation = SharedEntities.of(300, np.arange(300), group)
    data, whole = posed(relation, {"words": words}, np.column_stack([group % 2, word == 0, word < 2]))
    assert np.mean((predicted("auto", data) > 0.5) == whole.task.as_columns(whole.target[::3])) > 0.98
