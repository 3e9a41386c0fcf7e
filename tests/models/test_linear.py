import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge

from kinscore.models.least_squares import plan_mean
from kinscore.models.linear import Linear
from tests import synthetic


def unlinked(target, features, weight=None):
    return synthetic.dataset(synthetic.from_links(len(target), []), target, features, weight=weight)


def test_estimates_and_errors_are_weighted_least_squares():
    random = np.random.default_rng(0)
    features, weight = random.normal([5, -300], [1, 40], (80, 2)), random.uniform(0.5, 2, 80)
    target = features @ [2, 0.1] + random.standard_normal(80)
    design = np.column_stack([np.ones(80), features])
    inverse = np.linalg.inv(design.T * weight @ design)
    expected = inverse @ (design.T * weight @ target)
    variance = weight @ (target - design @ expected) ** 2 / 77
    terms = Linear().fit(unlinked(target, features, weight)).terms()
    assert [term.estimate for term in terms] == pytest.approx(expected)
    assert [term.classical_std_error for term in terms] == pytest.approx(np.sqrt(variance * np.diag(inverse)))


def test_a_given_penalty_is_ridge_on_standardised_features():
    random = np.random.default_rng(0)
    features, target = random.normal(3, 5, (40, 60)), random.standard_normal(40)
    data, standard = unlinked(target, features), (features - features.mean(axis=0)) / features.std(axis=0)
    expected = Ridge(alpha=7).fit(standard, target).predict(standard)
    assert Linear(penalty=7).fit(data).predict(data, np.arange(40)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("rows", "columns"), [(400, 600), (900, 300)])
def test_the_chosen_penalty_is_near_the_ratio_of_the_true_variances(rows, columns):
    random = np.random.default_rng(0)
    features = random.standard_normal((rows, columns))
    target = features @ random.normal(0, 0.05, columns) + random.standard_normal(rows)
    column = pa.FixedSizeListArray.from_arrays(features.astype(np.float32).ravel(), columns)
    design = unlinked(target, {"x": column}).features.encoded[1]
    assert 200 < plan_mean(design, target, np.ones(rows), None)[1] < 800
