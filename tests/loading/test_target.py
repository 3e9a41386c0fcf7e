import numpy as np
import pyarrow as pa
import pytest

import kinscore
from kinscore.data import Classification, Regression
from kinscore.errors import DataError, JobError


def nodes(values, kind):
    return f"select generate_subscripts(v, 1) id, unnest(v)::{kind} y from (select [{values}] v)"


def test_null_and_nan_are_unknown_and_zero_is_not(load_sql):
    data = load_sql(nodes("'26', null, 'nan', '0', '1'", "double"))
    np.testing.assert_array_equal(data.target, [26, np.nan, np.nan, 0, 1])
    assert data.scored.tolist() == [False, True, True, False, False]
    assert (data.counts["labels"], data.counts["nan_targets"], data.counts["rows_to_score"]) == (3, 1, 2)


@pytest.mark.parametrize(
    ("kind", "keywords", "function"),
    [
        ("decimal(5,1)", {}, np.array),
        ("int", {"task": "regression"}, np.array),
        ("int", {"transform": "log"}, np.log),
        ("float", {"transform": "log1p"}, np.log1p),
    ],
)
def test_numbers(load_sql, kind, keywords, function):
    data = load_sql(nodes("26, null, 1, 3", kind), **keywords)
    assert isinstance(data.task, Regression)
    assert data.task.transform == keywords.get("transform")
    np.testing.assert_allclose(data.target, function([26, np.nan, 1, 3]))


@pytest.mark.parametrize(
    ("values", "kind", "positive", "classes"),
    [
        ("true, false", "boolean", None, pa.array([False, True])),
        ("true, false", "boolean", "no", pa.array([True, False])),
        ("1, 0", "tinyint", None, pa.array([0, 1], pa.int8())),
        ("1, 0", "hugeint", "0", pa.array([1, 0])),
        ("2, 1", "double", 1, pa.array([2.0, 1.0])),
        ("'churned', 'retained'", "enum('retained', 'churned')", "churned", pa.array(["retained", "churned"])),
        ("'yes', 'no'", "varchar", "yes", pa.array(["no", "yes"])),
        ("'yes', 'no'", "varchar", True, pa.array(["no", "yes"])),
        ("'Yes', 'No'", "varchar", False, pa.array(["Yes", "No"])),
        ("'007', '7'", "varchar", "007", pa.array(["7", "007"])),
    ],
)
def test_of_two_classes_the_positive_one_is_last(load_sql, values, kind, positive, classes):
    data = load_sql(nodes(f"{values}, {values}, null", kind), positive=positive)
    assert isinstance(data.task, Classification)
    assert data.task.classes.equals(classes)
    assert sorted(data.target[:2]) == [0, 1]
    assert np.isnan(data.target[4])


def test_codes_point_into_the_sorted_classes(load_sql):
    data = load_sql(nodes("30, 10, 20, 10", "int"), task="classification")
    assert (data.task.classes.to_pylist(), data.target.tolist()) == ([10, 20, 30], [2, 0, 1, 0])


def test_a_float_of_zeros_and_ones_draws_a_warning(load_sql, caplog):
    assert isinstance(load_sql(nodes("0, 1, 1", "double")).task, Regression)
    assert "task: classification" in caplog.text


@pytest.mark.parametrize(
    ("values", "kind", "keywords", "error", "message"),
    [
        ("1, 2, 3", "int", {}, JobError, "Add task: regression or task: classification"),
        ("'yes', 'no', 'no'", "varchar", {}, JobError, "'no' and 'yes'. Add positive"),
        ("1, 2, 2", "int", {}, JobError, "Add positive"),
        ("'a', 'b', 'b'", "varchar", {"positive": "c"}, JobError, "'c' is not one of"),
        ("'a', 'b', 'c'", "varchar", {"positive": "c"}, JobError, "is for two classes"),
        ("'a', 'b', 'c'", "varchar", {"transform": "log"}, JobError, "transform is for numbers"),
        ("null, null, null", "int", {}, DataError, "no labels"),
        ("1, 2, null", "double", {}, DataError, "2 labels, and a fit needs 3"),
        ("true, true, true, null", "boolean", {}, DataError, "one class, True.*positive_only"),
        ("5, 5, 5", "double", {}, DataError, "is 5.0 in every row"),
        ("'1', '2', 'inf'", "double", {}, DataError, "infinite.*id 3"),
        ("1, 0, 2", "double", {"transform": "log"}, DataError, "0 or less.*id 2, 0.0.*log1p"),
        ("1, -1, 2", "double", {"transform": "log1p"}, DataError, "-1 or less.*id 2"),
        (str(list(range(1001)))[1:-1], "varchar", {}, DataError, "over the limit of 1,000"),
        ("'2020-01-01'", "date", {}, DataError, "is DATE"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_target_that_cannot_be_learnt_is_explained(load_sql, values, kind, keywords, error, message):
    with pytest.raises(error, match=message):
        kinscore.fit(load_sql(nodes(values, kind), **keywords))
