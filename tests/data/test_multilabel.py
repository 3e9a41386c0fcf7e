import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import metrics as peer

from kinscore.data.hierarchy import Hierarchy
from kinscore.data.label_calibration import LabelCurve
from kinscore.data.task import HeldOut
from kinscore.validation.leaks import leaking_features
from tests import synthetic


def labelled(marks, features=None, parents=None):
    return synthetic.multilabel(synthetic.from_links(len(marks), []), marks, features, parents)


def test_closure_caps_and_importance_follow_the_ancestors_of_any_acyclic_graph():
    random = np.random.default_rng(0)
    links = random.permutation(30)[np.argwhere(np.tril(random.random((30, 30)) < 0.1, -1))]
    hierarchy, graph = Hierarchy.of(30, *links.T), nx.DiGraph(links.tolist())
    graph.add_nodes_from(range(30))
    marks, scores = random.random((20, 30)) < 0.1, random.random((20, 30))
    closed, capped = hierarchy.closed(sparse.csr_array(marks.astype(float))).toarray(), hierarchy.capped(scores)
    for label in range(30):
        assert np.array_equal(closed[:, label], marks[:, [label, *nx.ancestors(graph, label)]].any(axis=1))
        assert np.array_equal(capped[:, label], scores[:, [label, *nx.descendants(graph, label)]].min(axis=1))
        above = hierarchy.importance[list(graph[label])]
        assert hierarchy.importance[label] == pytest.approx(0.75 * above.mean() if len(above) else 1)


def test_metrics_and_each_rows_influence_are_scikit_learns():
    random = np.random.default_rng(1)
    scores = random.uniform(0.05, 0.95, (60, 4)).round(1).clip(0.1, 0.9)
    marks = random.random(scores.shape) < scores * [1, 1, 1, 0.1]
    data, chosen = labelled(marks), scores >= 0.5

    def theirs(weight):
        options = {"average": "micro", "sample_weight": weight}
        return {
            "log_loss": peer.log_loss(marks.ravel(), scores.ravel(), sample_weight=weight.repeat(4)),
            "average_precision": peer.average_precision_score(marks, scores, **options),
            "macro_average_precision": peer.average_precision_score(marks[:, :3], scores[:, :3], sample_weight=weight),
            "precision": peer.precision_score(marks, chosen, **options),
            "recall": peer.recall_score(marks, chosen, **options),
            "f1": peer.f1_score(marks, chosen, **options),
        }

    found, expected = data.task.metrics(data.target, scores, np.zeros(60), 100), theirs(np.ones(60))
    assert {name: each.value for name, each in found.items()} == pytest.approx(expected)
    for row in range(3):
        slopes = {name: (value - expected[name]) / 1e-6 for name, value in theirs(1 + 1e-6 * np.eye(60)[row]).items()}
        assert {name: each.influence[row] for name, each in found.items()} == pytest.approx(slopes, abs=1e-7)


def test_calibration_undoes_a_distortion_and_leaves_true_probabilities_alone():
    random = np.random.default_rng(2)
    odds = random.normal(-2, 1.5, (3000, 20))
    marks, weight = sparse.csr_array((random.random(odds.shape) < expit(odds)).astype(float)), np.ones(3000)
    assert LabelCurve.fit(marks, expit(odds), weight) == LabelCurve()
    curve = LabelCurve.fit(marks, expit(2 * odds + 1), weight)
    assert (curve.slope, curve.shift) == pytest.approx((0.5, -0.5), abs=0.04)


def test_published_probabilities_are_never_certain_nor_above_a_parents():
    random = np.random.default_rng(3)
    data = labelled(random.random((200, 3)) < 0.3, parents=[(1, 0), (2, 1)])
    held_out = HeldOut(data.target, random.integers(3, size=(200, 3)) / 2, np.ones(200), np.ones(200))
    published = data.task.as_published(held_out, held_out)
    assert 0 < published.min() < published.max() < 1
    assert (np.diff(published, axis=1) <= 0).all()


def test_a_feature_that_gives_one_label_away_is_a_leak_and_a_match_with_a_rare_label_is_not():
    random = np.random.default_rng(4)
    marks, noise = random.random((300, 40)) < 0.2, random.random(300)
    marks[:, 0] = noise == noise.max()
    features = {
        "noise": pa.array(noise),
        "flag": pa.array(marks[:, 7] + 0.0, mask=noise < 0.2),
        "copy": pa.array([[str(label) for label in np.flatnonzero(row[:2])] for row in marks]),
    }
    found = {name: outcome for name, (_, outcome) in leaking_features(labelled(marks, features), []).items()}
    assert found == {"flag": 'the label "7" of "y"', "copy": 'the label "1" of "y"'}
