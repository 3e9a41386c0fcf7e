import numpy as np
import pyarrow as pa
import pytest

import kinscore
from kinscore.validation import refusals
from kinscore.validation.leaks import leaking_features
from tests import synthetic

SIZE = 1500
RELATION = synthetic.graph("nearest", SIZE, np.random.default_rng(0))
IS_HIDDEN = np.arange(SIZE) % 2 == 0


def half_labelled(target, features, classes=None, weight=None):
    return synthetic.dataset(RELATION, np.where(IS_HIDDEN, np.nan, target), features, classes, weight)


@pytest.mark.parametrize("model", ["lag", "error"])
@pytest.mark.parametrize("seed", range(3))
def test_a_feature_and_its_rounded_multiple_predict_as_well_as_one(model, seed):
    random = np.random.default_rng(seed)
    net = random.uniform(10, 400, SIZE).round(2)
    target = synthetic.autoregress(RELATION, 0.6, net / 100 + random.standard_normal(SIZE))
    one, both = (half_labelled(target, np.column_stack(each)) for each in ([net], [net, (net * 1.19).round(2)]))
    plain, padded = (kinscore.fit(data, model, folds=2).score(data)["prediction"].to_numpy() for data in (one, both))
    assert np.std(plain - padded) < 0.15


@pytest.mark.parametrize("model", ["linear", "lag"])
def test_a_category_without_labels_is_scored_like_the_commonest_with_them(model, caplog):
    random = np.random.default_rng(0)
    level = np.where(IS_HIDDEN, "new", random.choice(["a", "b", "vip"], SIZE, p=[0.6, 0.39, 0.01]))
    data = half_labelled(10 + 50 * (level == "vip") + random.standard_normal(SIZE), {"c": pa.array(level)})
    assert kinscore.fit(data, model, folds=2).score(data)["prediction"].to_numpy().mean() == pytest.approx(10, abs=0.5)
    assert '"c" has a category with no label' in caplog.text


@pytest.mark.parametrize("model", ["lag", "ising"])
def test_a_placeholder_in_an_unlabelled_row_barely_moves_the_fit(model, caplog):
    random = np.random.default_rng(0)
    age = random.uniform(20, 80, (SIZE, 1))
    target, classes = (
        synthetic.autoregress(RELATION, 0.5, (age[:, 0] - 50) / 20 + random.standard_normal(SIZE)),
        2 if model == "ising" else None,
    )
    clean, spoilt = (
        half_labelled(target > 0 if classes else target, each, classes)
        for each in (age, np.vstack([[99_999], age[1:]]))
    )
    fitted = kinscore.fit(spoilt, model, folds=2)
    assert fitted.estimates["x0"] == pytest.approx(kinscore.fit(clean, model).estimates["x0"], rel=0.1)
    fitted.score(spoilt)
    assert '"x0" has 1 values far outside' in caplog.text


def test_a_copy_of_the_target_with_gaps_is_a_leak_and_a_rare_tag_on_an_outlier_is_not():
    random = np.random.default_rng(0)
    target = random.standard_normal(SIZE)
    assert "x" in leaking_features(half_labelled(target, {"x": pa.array(target, mask=random.random(SIZE) < 0.1)}), [])
    target[1] = 1e6
    assert not leaking_features(half_labelled(target, {"x": pa.array([["a"], ["odd"], *[["a"]] * (SIZE - 2)])}), [])


def test_the_intervals_of_rare_categories_cover():
    random, level, covered = np.random.default_rng(0), np.array(["common"] * 300, object), []
    level[:6] = ["one", "two", "two", "three", "three", "three"]
    relation = synthetic.graph("nearest", 300, random)
    for _ in range(60):
        rows = kinscore.fit(
            synthetic.dataset(relation, random.standard_normal(300), {"c": pa.array(level)}), "linear"
        ).coefficients
        covered += [row["lower"] < 0 < row["upper"] for row in rows.to_pylist()[1:]]
    assert np.mean(covered) > 0.9


def test_rows_with_next_to_no_weight_do_not_sway_the_gate():
    random = np.random.default_rng(0)
    feature, is_corrupt = random.standard_normal((SIZE, 1)), random.random(SIZE) < 0.3
    target = np.where(is_corrupt, -6, 2) * feature[:, 0] + random.standard_normal(SIZE)
    data = half_labelled(target, feature, weight=np.where(is_corrupt, 1e-6, 1))
    assert refusals(data, kinscore.validate(data, "linear").metrics, [], None) == []


def test_a_rare_clustered_class_gives_the_same_network_effect_with_any_seed():
    random = np.random.default_rng(0)
    risk = synthetic.autoregress(RELATION, 0.97, random.standard_normal(SIZE))
    data = synthetic.dataset(RELATION, synthetic.hide(risk > np.quantile(risk, 0.92), 0.25, random), classes=2)
    effects = [kinscore.fit(data, "ising", seed=seed).estimates["network_effect"] for seed in range(5)]
    assert min(effects) > 2
    assert np.ptp(effects) < 0.2 * np.mean(effects)
