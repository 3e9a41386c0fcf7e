import pyarrow as pa
import pytest

from kinscore.errors import DataError

NUMBER, TEXT, VECTOR, SET = pa.float64(), pa.string(), pa.list_(pa.float32(), 2), pa.list_(pa.string())


def nodes(first, last):
    return f"from (values (3, 3.0, {last}), (2, 2.0, null), (1, 1.0, {first})) t(id, y, x)"


@pytest.mark.parametrize(
    ("first", "last", "feature", "kind", "expected"),
    [
        ("1", "2::hugeint", "x", NUMBER, [1, None, 2]),
        ("1.25::decimal(9,2)", "2", "x", NUMBER, [1.25, None, 2]),
        ("0.5::float", "'nan'::float", "x", NUMBER, [0.5, None, None]),
        ("true", "false", "x", NUMBER, [1, None, 0]),
        ("date '1970-01-11'", "date '1969-12-31'", "x", NUMBER, [10, None, -1]),
        ("timestamptz '1970-01-02 14:00:00+02'", "null", "x", NUMBER, [1.5, None, None]),
        ("null", "null", "x", NUMBER, [None] * 3),
        ("'<b>'", "''", "x", TEXT, ["<b>", None, ""]),
        ("'a'::enum('b', 'a')", "'b'::enum('b', 'a')", "x", TEXT, ["a", None, "b"]),
        ("2134", "90210", {"x": "category"}, TEXT, ["2134", None, "90210"]),
        ("1.5::double", "'nan'::double", {"x": "category"}, TEXT, ["1.5", None, None]),
        ("[1, 2]::float[]", "[3, 'nan'::float]", "x", VECTOR, [[1, 2], None, [3, None]]),
        ("[1, null]::int[2]", "[3, 4]::int[2]", "x", VECTOR, [[1, None], None, [3, 4]]),
        ("null::float[]", "null", "x", NUMBER, [None] * 3),
        ("['b', 'a', null, 'b']", "[]", "x", SET, [["a", "b"], None, []]),
        ("[7]", "[8, 9]", {"x": "category"}, SET, [["7"], None, ["8", "9"]]),
    ],
)
def test_each_kind_of_column_becomes_one_of_four_types(load_sql, first, last, feature, kind, expected):
    column = load_sql(nodes(first, last), features=[feature]).features.columns["x"]
    assert (column.type, column.to_pylist()) == (kind, expected)


def test_nans_are_counted(load_sql):
    assert load_sql(nodes("'nan'::double", "1"), features=["x"]).counts["nan_features"] == 1


@pytest.mark.parametrize(
    ("first", "last", "message"),
    [
        ("1", "'-inf'::double", "1 value infinite.*first: id 3"),
        ("1e300", "1", "beyond ±3.4e38.*first: id 1"),
        ("[1, 2]", "[1, 1e300]", "beyond ±3.4e38.*first: id 3"),
        ("date '2020-01-01'", "date 'infinity'", "infinite.*first: id 3"),
        ("[1, 2]", "[1]", "2 at id 1 and 1 at id 3.*{x: category}"),
        ("{'a': 1}", "null", "is STRUCT"),
        ("[[1]]", "null", r"is INTEGER\[\]\[\]"),
    ],
)
def test_a_bad_feature_is_named(load_sql, first, last, message):
    with pytest.raises(DataError, match=f'features: column "x" .*{message}'):
        load_sql(nodes(first, last), features=["x"])
