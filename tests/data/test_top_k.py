import numpy as np
import pytest
from scipy.special import expit

from kinscore.data.top_k import precision_and_recall


def draw(random, size):
    scores = random.standard_normal(size)
    return random.random(size) < expit(2 * scores - 2), scores


def test_on_the_whole_pool_they_are_the_plain_counts():
    is_positive, scores = draw(np.random.default_rng(0), 500)
    found = is_positive[np.argsort(-scores)[:40]].sum()
    precision, recall = precision_and_recall(is_positive, scores, np.zeros(500), 40, 500)
    assert (precision.value, recall.value) == pytest.approx((found / 40, found / is_positive.sum()))


@pytest.mark.parametrize("k", [100, 5000])
def test_tied_scores_or_a_k_past_the_pool_give_the_base_rate(k):
    is_positive, folds = np.arange(500) % 5 == 0, np.arange(500) // 100
    precision, recall = precision_and_recall(is_positive, folds * 0.1, folds, k, 1000)
    assert (precision.value, recall.value) == pytest.approx((0.2, min(1, k / 1000)))


def test_a_top_too_small_for_the_labels_is_undefined_with_a_reason():
    precision, _ = precision_and_recall(*draw(np.random.default_rng(0), 500), np.zeros(500), 100, 1_000_000)
    assert np.isnan(precision.value)
    assert "Raise validation.k" in precision.note


@pytest.mark.parametrize("k", [1000, 6000])
def test_folds_estimate_the_pools_top_and_influence_values_give_the_spread(k):
    random, folds = np.random.default_rng(0), np.arange(2000) % 5
    is_positive, scores = draw(random, 400_000)
    top = is_positive[np.argsort(-scores)[: 20 * k]]
    draws = [precision_and_recall(*draw(random, 2000), folds, k, 20_000) for _ in range(400)]
    for found, actual in zip(zip(*draws, strict=True), (top.mean(), top.sum() / is_positive.sum()), strict=True):
        values = [each.value for each in found]
        assert np.mean(values) == pytest.approx(actual, abs=0.012)
        assert np.mean([np.linalg.norm(each.influence) for each in found]) == pytest.approx(np.std(values), rel=0.1)
