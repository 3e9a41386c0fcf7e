import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics as peer

from kinscore.data import Classification, Regression
from kinscore.data.intervals import ErrorProfile


def examples(size=400):
    random = np.random.default_rng(0)
    numbers, chances = random.standard_normal(size), random.uniform(0.06, 0.94, size).round(1)
    classes = (random.random(size) < chances).astype(float)
    return [
        (Regression("y"), numbers + random.standard_normal(size), numbers),
        (Classification("y", pa.array([False, True])), classes, np.column_stack([1 - chances, chances])),
    ]


def test_values_match_scikit_learn():
    (_, *numbers), (_, classes, chances) = examples()
    is_top = chances[:, 1] > 0.65
    k, folds = int(is_top.sum()), np.zeros(400)
    found = {name: each.value for task, *pair in examples() for name, each in task.metrics(*pair, folds, k).items()}
    assert found == pytest.approx(
        {
            "rmse": peer.root_mean_squared_error(*numbers),
            "mae": peer.mean_absolute_error(*numbers),
            "r2": peer.r2_score(*numbers),
            "log_loss": peer.log_loss(classes, chances),
            "accuracy": peer.accuracy_score(classes, chances.argmax(axis=1)),
            "auc": peer.roc_auc_score(classes, chances[:, 1]),
            f"precision_at_{k}": peer.precision_score(classes, is_top),
            f"recall_at_{k}": peer.recall_score(classes, is_top),
        }
    )


@pytest.mark.parametrize(("task", "truth", "predictions"), examples())
def test_an_influence_value_is_the_effect_of_leaving_its_row_out(task, truth, predictions):
    whole = task.metrics(truth, predictions, np.zeros(400), 1)
    # A quantile has no such derivative row by row. The spread of the metrics at k is tested by simulation.
    whole = {name: metric for name, metric in whole.items() if "_at_" not in name}
    for row in range(5):
        without = task.metrics(np.delete(truth, row), np.delete(predictions, row, axis=0), np.zeros(399), 1)
        for name, metric in whole.items():
            assert metric.value - without[name].value == pytest.approx(metric.influence[row], rel=0.05, abs=2e-5)


def test_intervals_cover_in_every_decile_of_a_skewed_target_and_at_each_level_of_evidence():
    random = np.random.default_rng(0)
    predictions, evidence = np.exp(random.standard_normal(60_000)), random.integers(3, size=60_000)
    truth = predictions * np.exp(random.standard_normal(60_000) * np.where(evidence, 0.2, 0.4))
    lower, upper = ErrorProfile.fit(truth[:20_000], predictions[:20_000], evidence[:20_000]).bounds(
        predictions, evidence, 0.9
    )
    covered = ((lower <= truth) & (truth <= upper))[20_000:]
    for groups in (np.argsort(np.argsort(predictions[20_000:])) // 4000, evidence[20_000:]):
        assert np.bincount(groups, covered) / np.bincount(groups) == pytest.approx(0.9, abs=0.03)
