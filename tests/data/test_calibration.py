import numpy as np
import pytest
from scipy.special import softmax

from kinscore.data.calibration import Tempering


def drawn(intercepts, size=20_000):
    random = np.random.default_rng(0)
    logits = random.standard_normal((size, len(intercepts))) + intercepts
    return np.argmax(logits + random.gumbel(size=logits.shape), axis=1), logits, np.ones(size)


@pytest.mark.parametrize(
    ("intercepts", "power", "shifts"),
    [([0, 0], 1, [0, 1]), ([0, -5], 1, [0, -1]), ([0, -5], 2.5, [0, 3]), ([0, 1, -3], 0.5, [1, 0, 0])],
)
def test_a_wrong_slope_and_wrong_intercepts_are_undone_also_for_a_rare_class(intercepts, power, shifts):
    classes, logits, evidence = drawn(intercepts)
    claimed = softmax(power * logits + shifts, axis=1)
    ratios = Tempering.fit(classes, claimed, evidence).apply(claimed, evidence) / softmax(logits, axis=1)
    assert np.abs(np.log(ratios)).mean(axis=0).max() < 0.1


def test_training_weights_that_undo_sampling_are_respected():
    classes, logits, evidence = drawn([0, -3])
    kept, true = (classes == 1) | (np.arange(len(classes)) % 10 == 0), softmax(logits, axis=1)
    tempering = Tempering.fit(classes[kept], true[kept], evidence[kept], np.where(classes[kept], 1.0, 10.0))
    assert tempering.apply(true, evidence)[:, 1].mean() == pytest.approx(classes.mean(), rel=0.05)


@pytest.mark.parametrize("classes", [np.zeros(200, int), np.arange(200) % 2, 1 - np.arange(200) % 2])
def test_perfect_or_hopeless_predictions_stay_finite_and_get_no_worse(classes):
    claimed, rows = np.eye(2)[np.arange(200) % 2], np.arange(200)
    found = Tempering.fit(classes, claimed, np.ones(200)).apply(claimed, np.ones(200))
    assert np.log(found[rows, classes]).mean() >= np.log(np.maximum(claimed[rows, classes], 1e-12)).mean() - 1e-9
