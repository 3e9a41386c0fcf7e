import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax

from kinscore import artifacts
from kinscore.data.design import Design
from kinscore.models.learners import Examples, Network


def examples(features, target, classes, weight=None, is_sparse=False):
    size, ones = len(target), np.ones((len(target), 1))
    parts = (ones, features) if is_sparse else (np.hstack([ones, features]), features[:, :0])
    design = Design(parts[0], sparse.csr_array(parts[1]))
    return Examples(
        design, np.asarray(target, float), ones[:, 0] if weight is None else weight, classes, np.arange(size)
    )


@pytest.mark.parametrize(("classes", "is_sparse"), [(2, False), (4, True)])
def test_it_learns_classes_that_no_line_separates(classes, is_sparse, tmp_path):
    features = np.random.default_rng(0).standard_normal((800, 2))
    given = examples(features, features.prod(axis=1) > 0, classes, is_sparse=is_sparse)
    rule, rest = Network().cross_fit(given, np.where(np.arange(800) < 200, 0, -1), 0), given.take(np.arange(200))
    assert np.mean(rule.margins(rest.design).argmax(axis=1) == rest.codes) > 0.93
    artifacts.save(rule, tmp_path / "rule")
    assert np.array_equal(artifacts.restore(tmp_path / "rule").margins(rest.design), rule.margins(rest.design))


def test_it_learns_a_bent_number_in_any_unit():
    random = np.random.default_rng(0)
    features = random.standard_normal((300, 1))
    truth = 5e6 + 1e6 * np.abs(features[:, 0])
    given = examples(features, truth + 2e5 * random.standard_normal(300), 0)
    assert np.sqrt(np.mean((Network().fit(given, 0).margins(given.design)[:, 0] - truth) ** 2)) < 1e5


def test_weights_set_the_shares_and_noise_is_not_learnt():
    random = np.random.default_rng(0)
    target = np.arange(400) % 2
    given = examples(random.standard_normal((400, 10)), target, 2, np.where(target, 1.6, 0.4))
    assert softmax(Network().fit(given, 0).margins(given.design), axis=1)[:, 1] == pytest.approx(0.8, abs=0.05)
