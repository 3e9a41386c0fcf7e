from dataclasses import replace

import numpy as np
import pytest

import kinscore
from kinscore.validation import Settings, Trainer, score_schema
from kinscore.validation.cross_fit import CrossFit
from kinscore.validation.folds import plan_folds
from tests import synthetic


def drawn(model, size=600, share=0.6, seed=0):
    random = np.random.default_rng(seed)
    relation = synthetic.graph("nearest", size, random)
    if model == "ising":
        features = random.standard_normal((size, 2))
        target = synthetic.gibbs(relation, features @ [[0, 1], [0, -0.5]], 2.0, random)
    else:
        features, target = synthetic.autoregressive(model, relation, random)
    return synthetic.dataset(
        relation, synthetic.hide(target, share, random), features, 2 if model == "ising" else None
    ), target


@pytest.mark.parametrize("model", ["lag", "ising"])
@pytest.mark.usefixtures("few_trees")
def test_changing_a_folds_labels_leaves_its_predictions_unchanged(model):
    data, _ = drawn(model, 300)
    before = Trainer(data, "auto", {}, Settings(folds=3)).cross_fit
    target, is_first = data.target.copy(), before.folds == 0
    target[before.rows[is_first]] = 1 - target[before.rows[is_first]]
    after = Trainer(replace(data, target=target), "auto", {}, Settings(folds=3)).cross_fit
    for name, predictions in before.predictions.items():
        assert np.array_equal(predictions[is_first], after.predictions[name][is_first])
        assert not np.array_equal(predictions[~is_first], after.predictions[name][~is_first])


@pytest.mark.parametrize(
    ("labels", "folds", "sizes"),
    [(1000, "auto", [100] * 10), (20_000, "auto", [2000] * 3), (60_000, "auto", [6000]), (60_000, 3, [20_000] * 3)],
)
def test_folds_follow_the_size_rule(labels, folds, sizes):
    plan = plan_folds(synthetic.dataset(synthetic.from_links(labels, []), np.zeros(labels)), folds, 0).folds
    assert [len(fold.rows) for fold in plan] == sizes
    assert len(np.unique(np.concatenate([fold.rows for fold in plan]))) == sum(sizes)


@pytest.mark.parametrize("model", ["lag", "ising"])
def test_auto_beats_both_baselines_and_reports_its_true_loss(model):
    data, truth = drawn(model, 4000)
    fitted = kinscore.fit(data)
    metrics = {(row["model"], row["metric"], row["baseline"]): row for row in fitted.metrics.to_pylist()}
    scores, truth = fitted.score(data), truth[data.scored]
    assert scores.schema == score_schema(data)
    assert min(metrics["auto", "loss_reduction", each]["lower"] for each in ("linear", "boosting")) > 0
    if model == "ising":
        assert metrics["constant", "auc", None]["value"] == 0.5
        assert np.mean(scores["prediction"].to_numpy() == truth) == pytest.approx(
            metrics["auto", "accuracy", None]["value"], abs=0.03
        )
    else:
        rmse = np.sqrt(np.mean((scores["prediction"].to_numpy() - truth) ** 2))
        assert rmse == pytest.approx(metrics["auto", "rmse", None]["value"], rel=0.06)
        assert np.mean((scores["lower"].to_numpy() <= truth) & (truth <= scores["upper"].to_numpy())) == pytest.approx(
            0.9, abs=0.025
        )


@pytest.mark.parametrize("is_fitted_data", [True, False])
def test_a_labelled_rows_score_does_not_use_its_label(is_fitted_data):
    data, _ = drawn("lag", 200)
    data, row = replace(data, scored=np.ones(200, bool)), data.training_rows[0]
    changed = replace(data, target=np.where(np.arange(200) == row, 99, data.target))
    first, second = (
        kinscore.fit(each if is_fitted_data else data, "lag").score(each if is_fitted_data else replace(each))
        for each in (data, changed)
    )
    assert first["is_labelled"].to_pylist() == data.labelled.tolist()
    assert first["prediction"][row] == second["prediction"][row]
    assert first["prediction"] != second["prediction"]


def test_the_threshold_moves_the_prediction_and_rank_follows_the_probability():
    data, _ = drawn("ising", 300)
    scores = kinscore.fit(data, "ising").score(data, threshold=0.2).sort_by("rank")
    probability, prediction = scores["probability"].to_numpy(), scores["prediction"].to_numpy()
    assert np.all(np.diff(probability) <= 0)
    assert np.array_equal(prediction, probability >= 0.2)
    assert scores["confidence"].to_numpy() == pytest.approx(np.where(prediction, probability, 1 - probability))


def test_later_data_with_other_classes_is_matched_by_value():
    data, _ = drawn("ising", 300)
    fitted = kinscore.fit(data, "ising")
    later = replace(data, task=replace(data.task, classes=data.task.classes.take([1, 0])), target=1 - data.target)
    assert fitted.score(later) == fitted.score(data)


def test_calibration_does_not_double_the_opposite_errors_of_two_random_folds():
    """Each fold is predicted at the other's share of positives, as a constant would be."""
    random, rows = np.random.default_rng(0), np.arange(400)
    folds = random.permutation(rows % 2)
    shares = np.where(folds, 0.58, 0.42)
    data = synthetic.dataset(synthetic.from_links(400, []), random.random(400) < shares, classes=2)
    raw = np.column_stack([shares, 1 - shares])
    held_out = CrossFit(rows, folds, np.ones(400), {"constant": raw}, "random", "")
    assert held_out.loss(data, held_out.as_published(data, "constant")).value < held_out.loss(data, raw).value + 0.01
