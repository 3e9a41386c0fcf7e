from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest

import kinscore
from kinscore.models.trees import Column
from kinscore.report.tree import of_tree
from tests.rules.trees import built

NODES = {
    "area": [1.5, 2.5],
    "rooms": [1, 2],
    "pool": [True, False],
    "built": [date(2024, 1, 1)] * 2,
    "seen": [datetime(2024, 1, 1, tzinfo=UTC)] * 2,
    "style": ["a", "b"],
    "zip": [1, 2],
    "tags": [["a"], []],
    "shape": [[1.0, 2.0]] * 2,
}
STYLE, NEW_YEAR = Column("style", "category", levels=("a", "b", 'c "d"')), 19723


@pytest.fixture(scope="module")
def data():
    features = [{name: "category"} if name == "zip" else name for name in NODES]
    return kinscore.load(nodes=pa.table(NODES | {"id": [1, 2], "y": [1.0, 2.0]}), target="y", features=features)


@pytest.mark.parametrize(
    ("column", "first", "second", "rules"),
    [
        ("area", 0.1 + 0.2, 1234567.5, ["area ≤ 0.3", "0.3 < area ≤ 1234568", "area > 1234568 or NULL"]),
        ("area", 47.1234, 47.12341, ["area ≤ 47.1234", "47.1234 < area ≤ 47.12341", "area > 47.12341 or NULL"]),
        ("rooms", -1.5, -0.5, ["rooms ≤ -2", "rooms = -1", "rooms ≥ 0 or NULL"]),
        ("rooms", 2.0, np.inf, ["rooms ≤ 2", "rooms ≥ 3", "rooms is NULL"]),
        ("pool", 0.5, np.inf, ["pool is false", "pool is true", "pool is NULL"]),
        ("built", NEW_YEAR + 0.5, np.inf, ["built ≤ 2024-01-01", "built > 2024-01-01", "built is NULL"]),
        (
            "seen",
            NEW_YEAR + 1 / 3,
            np.inf,
            ["seen ≤ 2024-01-01 08:00:00 UTC", "seen > 2024-01-01 08:00:00 UTC", "seen is NULL"],
        ),
        (STYLE, [2], [0, 2], [r'style is "c \"d\""', 'style is "a"', r'style is not in ("a", "c \"d\"") or NULL']),
        (
            Column("zip", "category", levels=("1", "2")),
            [0],
            [1],
            ["zip is 1", "zip is 2", "zip is not in (1, 2) or NULL"],
        ),
        (Column("tags", "categories", "a"), 0.5, np.inf, ['tags lacks "a"', 'tags has "a"', "tags is NULL"]),
        (Column("shape", "vector", 1, width=2), 3.0, np.inf, ["shape[2] ≤ 3", "shape[2] > 3", "shape[2] is NULL"]),
    ],
)
def test_conditions_on_one_feature_are_merged_and_in_its_own_units(data, column, first, second, rules):
    column = Column(column, "number") if isinstance(column, str) else column
    tree = built(data, [column], {0: (0, first, False), 2: (0, second, False)})
    assert tree.rules()["rule"].to_pylist() == rules


def test_a_rule_joins_its_features_and_a_lone_leaf_takes_every_row(data):
    tree = built(data, [Column("area", "number"), STYLE], {0: (0, 2.0, True), 1: (1, [0], False)})
    assert tree.rules().select(["leaf", "rule"]).to_pydict() == {
        "leaf": [3, 4, 2],
        "rule": [
            '(area ≤ 2 or NULL) and style is "a"',
            '(area ≤ 2 or NULL) and (style is not "a" or NULL)',
            "area > 2",
        ],
    }
    lone = built(data, [STYLE], {})
    assert (lone.rules()["rule"].to_pylist(), lone.sql("postgres", "leaf")) == (["every row"], "0")


def test_the_report_of_a_large_tree_is_bounded_and_accounts_for_every_leaf(data):
    found = of_tree(built(data, [Column("area", "number")], {node: (0, node, False) for node in range(2047)}))

    def endings(box):
        return [each for child in box["children"] for each in endings(child)] or [box["ending"]]

    drawn = [
        1 if each.startswith("leaf") else int(each.split()[0].replace(",", "")) for each in endings(found["drawing"])
    ]
    assert (len(drawn), sum(drawn), found["leaves"], len(found["rules"])) == (32, 2048, 2048, 200)
    assert "sql" not in found
