import lightgbm
import numpy as np
import pytest
from scipy.sparse import csr_array

from kinscore.data.design import Design
from kinscore.models import build_model
from kinscore.models.learners import BoostedTrees, Examples
from kinscore.models.learners.forest import Forest
from tests import synthetic


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_arrays_predict_as_lightgbm_does(classes):
    random = np.random.default_rng(classes)
    table = (random.standard_normal((5000, 12)) * (random.random((5000, 12)) < 0.6)).astype(np.float32)
    signal = table[:, 0] * table[:, 7] + np.sin(3 * table[:, 11]) + random.standard_normal(5000)
    # The last class has no rows, so its trees are single leaves.
    target = np.digitize(signal, [0, 1][: classes - 1]) if classes else signal
    objective = {0: {"objective": "l2"}, 2: {"objective": "binary"}, 4: {"objective": "multiclass", "num_class": 4}}
    settings = objective[classes] | {"verbose": -1, "num_threads": 1, "use_missing": False}
    booster = lightgbm.train(settings, lightgbm.Dataset(table, target), 8)
    forest = Forest.parse(booster.model_to_string(), np.ones(max(1, classes)), 2.0)
    expected = 1 + 2 * booster.predict(table, raw_score=True, num_threads=1).reshape(5000, -1)
    found = forest.margins(Design(table[:, :5], csr_array(table[:, 5:])))
    assert found[:, -expected.shape[1] :] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_it_learns_an_interaction_of_two_features_in_any_unit(unit):
    random = np.random.default_rng(0)
    features = random.uniform(-1, 2, (2000, 2))
    truth = np.sign(features[:, 0] * features[:, 1])
    labels = synthetic.hide(unit * (1000 + truth + random.normal(0, 0.3, 2000)), 0.6, random)
    data = synthetic.dataset(synthetic.from_links(2000, []), labels, features)
    predicted = build_model("boosting", data.task).fit(data).predict(data, np.flatnonzero(data.scored))
    assert np.mean((predicted / unit - 1000 - truth[data.scored]) ** 2) < 0.1


def test_a_sample_of_a_dominant_class_stands_for_all_of_it():
    random, size = np.random.default_rng(0), 100_000
    feature = random.random(size) < 0.5
    target = (random.random(size) < np.where(feature, 0.012, 0.002)).astype(float)
    design = Design(np.column_stack([np.ones(size), feature]), csr_array((size, 0)))
    examples = Examples(design, target, np.ones(size), 2, np.arange(size))
    assert len(examples.thinned(0)[1]) < size / 4
    odds = np.exp(np.diff(BoostedTrees().fit(examples, 0).margins(design))[:, 0])
    assert odds[feature].mean() == pytest.approx(target[feature].mean(), rel=0.15)
