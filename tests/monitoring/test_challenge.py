from dataclasses import replace

import numpy as np
import pytest

from kinscore.monitoring import Standing, challenge
from kinscore.resampling import make_bootstrap
from kinscore.validation import Settings, assess, train
from tests import synthetic

SETTINGS = Settings(folds=2, bootstrap="iid")
SIZE = 1500


def trained(data):
    training = train(data, "linear", {}, SETTINGS)
    return training, Standing.of(data, assess(data, training, SETTINGS).metrics)


def contest(before, after):
    (old, standing), (new, own) = trained(before), trained(after)
    return challenge(after, new, own, old.scorer, standing, make_bootstrap(after, "iid"), SETTINGS, 0.05)


@pytest.fixture(scope="module")
def world():
    random = np.random.default_rng(0)
    graph, x, noise = synthetic.graph("nearest", SIZE, random), *random.normal(size=(2, SIZE))
    return lambda slope, spread, labels: synthetic.dataset(
        graph, np.where(np.arange(SIZE) < labels, slope * x + spread * noise, np.nan), x[:, None]
    )


def test_no_label_that_a_model_had_passes_for_new_and_most_others_do(world):
    _, standing = trained(world(1, 1, 1000))
    is_new = standing.has_not_seen(world(1, 1, SIZE), np.arange(SIZE))
    assert not is_new[:1000].any()
    assert is_new[1000:].mean() == pytest.approx(np.exp(-1 / 4), abs=0.06)


def test_a_harder_week_does_not_count_against_a_model_that_is_as_good(world):
    spread = np.where(np.arange(SIZE) < 1000, 1, 3)
    result = contest(world(1, 1, 1000), world(1, spread, SIZE))
    assert not result.is_lost and "new labels" in result.account


def test_a_model_whose_old_labels_were_spoilt_loses_on_the_new_ones(world):
    slope = np.where(np.arange(SIZE) < 1000, 5, 1)
    result = contest(world(1, 1, 1000), world(slope, 1, SIZE))
    assert result.is_lost and "validations its loss is" in result.account and "below" in result.account


def test_without_new_labels_the_two_validations_decide(world):
    assert contest(world(1, 1, 1000), world(1, 2, 1000)).is_lost
    assert not contest(world(1, 2, 1000), world(1, 1, 1000)).is_lost


def test_other_folds_and_no_new_labels_allow_no_comparison(world):
    data = world(1, 1, 1000)
    training, own = trained(data)
    better = replace(own, loss_left=0.01, scheme="blocked")
    assert not challenge(data, training, own, training.scorer, better, None, SETTINGS, 0.05).is_lost
