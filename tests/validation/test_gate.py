from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import kinscore
from kinscore.validation import refusals
from kinscore.validation.leaks import leaking_features
from tests import synthetic

pytestmark = pytest.mark.usefixtures("few_trees")

RANDOM = np.random.default_rng(0)
RELATION = synthetic.graph("nearest", 400, RANDOM)
FEATURES, NUMBERS = synthetic.autoregressive("lag", RELATION, RANDOM)
CLASSES = (np.quantile(NUMBERS, 0.9) < NUMBERS).astype(int)


def test_the_target_in_disguise_is_refused_by_name_unless_trusted(shared):
    folder = shared / "data/boston"
    data = kinscore.load(
        nodes=folder / "nodes.parquet",
        edges=folder / "edges.parquet",
        target="cmedv",
        features=["medv", "rm", "lstat", "town"],
    )
    metrics = kinscore.validate(data, "linear").metrics
    (reason,) = refusals(data, metrics, [], None)
    assert '"medv"' in reason
    assert refusals(data, metrics, ["medv"], None) == []


@pytest.mark.parametrize(
    ("target", "column", "leaks"),
    [
        (NUMBERS, pa.array(np.exp(-NUMBERS)), True),
        (NUMBERS, pa.array(NUMBERS + 0.3 * NUMBERS.std() * RANDOM.standard_normal(400)), False),
        (NUMBERS, pa.array(np.column_stack([FEATURES, NUMBERS]).tolist(), pa.list_(pa.float32(), 3)), True),
        (CLASSES, pa.array(NUMBERS), True),
        (CLASSES, pa.array(RANDOM.random(400), mask=CLASSES == 0), True),
        (CLASSES, pa.array(np.where(CLASSES, "closed", RANDOM.choice(["open", "new"], 400))), True),
        (CLASSES, pa.array([["x", "gone"] if each else ["x"] for each in CLASSES]), True),
        (CLASSES, pa.array([f"name {row}" for row in range(400)]), False),
        (CLASSES, pa.array(np.ones(400)), False),
        (CLASSES, pa.array(FEATURES[:, 0]), False),
    ],
)
def test_leaks_of_every_feature_type_are_told_from_good_features(target, column, leaks):
    data = synthetic.dataset(RELATION, target, {"x": column}, 2 if target is CLASSES else None)
    assert ("x" in leaking_features(data, [])) == leaks


def test_noise_is_no_leak_where_most_classes_are_missing_from_the_training_rows():
    target = np.zeros(400)
    target[[5, 50]] = 1, 2
    assert leaking_features(synthetic.dataset(RELATION, target, FEATURES, 8), []) == {}


@pytest.mark.parametrize("seed", range(8))
def test_a_leak_is_told_from_a_good_feature_where_a_sample_would_have_one_case_or_none(monkeypatch, seed):
    monkeypatch.setattr("kinscore.validation.leaks._MAX_ROWS", 40)
    place = np.random.default_rng(seed).permutation(400)
    # Half of the cases lead in the good feature, and the others lie anywhere.
    is_case = (place >= 395) | (place % 80 == 40)
    columns = {"good": place, "leak": is_case, "constant": np.ones(400)}
    data = synthetic.dataset(RELATION, is_case, {name: pa.array(1.0 * each) for name, each in columns.items()}, 2)
    assert list(leaking_features(data, [])) == ["leak"]


@pytest.mark.parametrize("model", ["linear", "lag"])
def test_a_model_no_better_than_the_constant_is_refused(model):
    data = synthetic.dataset(synthetic.from_links(400, []), NUMBERS)
    (reason,) = refusals(data, kinscore.validate(data, model).metrics, [], None)
    assert "constant" in reason


@pytest.mark.parametrize("key", ["links", "labels", "rows_to_score"])
def test_a_count_under_half_of_the_last_is_refused(key):
    data = synthetic.dataset(RELATION, [np.nan, *NUMBERS[1:]], FEATURES)
    data, metrics = replace(data, counts={key: 100}), kinscore.validate(data, "linear").metrics
    assert refusals(data, metrics, [], {key: 200}) == []
    assert "201" in refusals(data, metrics, [], {key: 201})[0]
