import math
import uuid
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError

from kinscore.errors import DataError, JobError
from kinscore.job.tables import Table
from kinscore.loading import tables
from kinscore.loading.ids import Ids
from kinscore.loading.times import microseconds
from kinscore.warehouse.source import Column

START = datetime(2025, 1, 1, tzinfo=UTC)
AS_OF = START + timedelta(days=50)
STATIC = [(node, AS_OF) for node in range(12)]
PANEL = [(node, START + timedelta(days=day)) for node in range(12) for day in range(0, 51, 10) if (node + day) % 7]


def aggregate(spec, rows=STATIC, ids=None, id_type="BIGINT"):
    entity, times = np.array([(node, microseconds(time)) for node, time in rows]).T
    ids = Ids(Column("nodes.id", "id", id_type), pa.array(range(entity.max() + 1)) if ids is None else ids)
    features, counts = tables.aggregate({"t": Table.model_validate(spec)}, ids, entity, times, AS_OF, None)
    return {name.removeprefix("t."): values.to_pylist() for name, values in features.items()}, counts


def drawn(random, size, **choices):
    return [{name: values[random.integers(len(values))] for name, values in choices.items()} for _ in range(size)]


def counts_at(row, time, is_dated, days):
    if not is_dated:
        return True
    return row["at"] is not None and time - timedelta(days=days or 999) <= row["at"] < time


def summarise(rows, time):
    result = {"count": len(rows), "exists": bool(rows)}
    amounts = [row["amount"] for row in rows if row["amount"] is not None and not math.isnan(row["amount"])]
    ages = [(time.date() - row["due"]).days for row in rows if row["due"]]
    for name, values in ("amount", amounts), ("due", ages):
        result[f"{name}.mean"] = pytest.approx(math.fsum(values) / len(values), abs=1e-9) if values else None
        result |= {f"{name}.min": min(values, default=None), f"{name}.max": max(values, default=None)}
    tally = Counter(sorted(row["channel"] for row in rows if row["channel"] is not None))
    result["channel.mode"] = tally.most_common(1)[0][0] if tally else None
    return result | {"channel.proportions": [(level, number / tally.total()) for level, number in tally.items()]}


@pytest.mark.parametrize("rows", [STATIC, PANEL], ids=["static", "panel"])
@pytest.mark.parametrize(
    ("is_dated", "through", "days"),
    [
        (is_dated, through, days)
        for is_dated in (False, True)
        for through in (None, "undated", "dated")
        for days in ((None, 15) if is_dated or through == "dated" else (None,))
    ],
)
def test_aggregates_are_those_of_brute_force(rows, is_dated, through, days):
    random = np.random.default_rng(0)
    moments = [None, *(START + timedelta(days=day / 2) for day in range(-10, 120, 5))]
    related = drawn(
        random,
        150,
        id=[None, *range(1, 14)],
        at=moments,
        amount=[None, math.nan, *random.normal(size=30)],
        due=[None, date(2024, 5, 1), date(2025, 1, 20), date(1960, 1, 1)],
        channel=[None, "web", "shop", "Web", "o'clock", ""],
    )
    bridge = drawn(random, 70, id=[None, *range(1, 14)], via=[None, *range(1, 6), 20], at=moments)
    spec = {"table": pa.Table.from_pylist(related), "features": ["amount", "due", "channel"]}
    spec |= {"time": "at" if is_dated else None, "window": days and f"{days} days"}
    if through:
        in_between = {"table": pa.Table.from_pylist(bridge), "via": "via", "time": "at" if through == "dated" else None}
        spec |= {"key": "id", "through": in_between}
    found, _ = aggregate(spec, rows)
    for row, (node, time) in enumerate(rows):
        ties = [tie for tie in bridge if counts_at(tie, time, through == "dated", None if is_dated else days)]
        owners = {tie["via"] for tie in ties if tie["id"] == node} - {None} if through else {node}
        own = [item for item in related if item["id"] in owners and counts_at(item, time, is_dated, days)]
        assert {name: values[row] for name, values in found.items()} == summarise(own, time)


def test_sums_are_exact_in_any_order():
    random = np.random.default_rng(0)
    large = random.normal(size=150_000) * 1e9
    table = pa.table({"id": np.zeros(300_001, int), "x": np.concatenate([large, -large, [0.125]])})
    for order in np.arange(len(table)), random.permutation(len(table)):
        assert aggregate({"table": table.take(order), "features": ["x"]})[0]["x.mean"][0] == 0.125 / len(table)


def test_a_date_counts_once_its_day_has_ended():
    spec = {"table": pa.table({"id": [0], "on": [START.date()]}), "time": "on"}
    assert aggregate(spec, [(0, START + timedelta(hours=hours)) for hours in (0, 23, 24)])[0]["count"] == [0, 0, 1]


def test_the_future_changes_no_feature_count_or_error():
    past = [{"id": 1, "at": START, "x": 1.0, "kind": "b"}]
    future = [{"id": node, "at": AS_OF, "x": math.inf, "kind": "a"} for node in (1, 99)]
    spec = {"time": "at", "features": ["x", "kind"]}
    results = [aggregate(spec | {"table": pa.Table.from_pylist(rows)}, PANEL) for rows in (past, past + future)]
    assert results[0] == results[1]


def test_rows_that_are_left_out_are_counted():
    table = pa.table({"id": [1, 1, 99, None], "at": [START, None, START, START]})
    counts = aggregate({"table": table, "time": "at"})[1]
    assert counts == {"tables.t.rows": 3, "tables.t.null_times": 1, "tables.t.unmatched": 2}


def test_ids_match_only_where_that_is_exact():
    assert aggregate({"table": pa.table({"id": ["1", "01", "1.0", "x"]})}, STATIC[:2])[0]["count"] == [0, 1]
    assert aggregate({"table": pa.table({"id": [7]})}, STATIC[:2], pa.array(["007", "7"]), "VARCHAR")[0]["count"] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("via", "key"), [("7::DOUBLE", "7"), ("7::HUGEINT", "7"), ("7", "'7'"), (f"'{uuid.UUID(int=7)}'::UUID",) * 2]
)
def test_the_two_tables_may_be_in_different_stores(tmp_path, via, key):
    with duckdb.connect(tmp_path / "w.duckdb") as connection:
        connection.execute(f'CREATE TABLE b AS SELECT 1 AS id, {via} AS "the ""key"')
        connection.sql(f'SELECT {key} AS "the ""key", 2.5 AS "{{row}}", 3 AS owner').write_parquet(
            str(tmp_path / "t.parquet")
        )
    through = {"database": str(tmp_path / "w.duckdb"), "table": "b", "via": 'the "key'}
    spec = {"path": tmp_path / "t.parquet", "through": through, "features": ["{row}", {"owner": "category"}]}
    found, _ = aggregate(spec, STATIC[:2])
    assert (found["{row}.max"], found["owner.mode"]) == ([None, 2.5], [None, "3"])


@pytest.mark.parametrize("rows", [STATIC, PANEL], ids=["static", "panel"])
def test_an_empty_table_gives_zero_counts_and_nulls(tmp_path, rows):
    pq.write_table(pa.table({"id": [1], "x": [1.0], "kind": ["a"]}).slice(0, 0), path := tmp_path / "t.parquet")
    for through in None, {"path": path, "via": "id"}:
        found, _ = aggregate({"path": path, "features": ["x", "kind"], "through": through}, rows)
        assert {*found["count"], *found["exists"]} == {0}
        assert {*found["x.mean"], *found["kind.mode"]} == {None}
        assert not any(found["kind.proportions"])


def test_a_key_with_many_nodes_and_many_rows_is_not_expanded():
    many = pa.table({"id": np.arange(100_000), "shop": np.zeros(100_000, int)})
    spec = {"table": many, "through": {"table": many, "via": "shop"}, "features": ["id"]}
    assert set(aggregate(spec, [(node, AS_OF) for node in range(100_000)])[0]["id.mean"]) == {49_999.5}


def test_a_running_history_lists_only_the_commonest_categories_but_finds_any_mode(monkeypatch):
    monkeypatch.setattr(tables, "MAX_RUNNING_PROPORTIONS", 1)
    table = pa.table({"id": [0, 0, 0, 1, 1], "kind": ["rare", "rare", "usual", "usual", "usual"]})
    found, _ = aggregate({"table": table, "features": ["kind"]}, [(0, START), (0, AS_OF), (1, AS_OF)])
    assert (found["kind.mode"][1], found["kind.proportions"][1]) == ("rare", [("usual", 1 / 3)])


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({"features": ["x"]}, DataError, 'tables.t.features: column "x" has 1 value infinite'),
        ({"features": ["tags"]}, DataError, "is a list"),
        ({"features": ["tag"]}, JobError, 'Did you mean "tags"'),
        ({"node": "idd"}, JobError, "tables.t.node: "),
        ({"time": "x"}, DataError, 'tables.t.time: column "x" is DOUBLE'),
        ({"window": "1 day"}, ValidationError, "window needs time"),
        ({"key": "id"}, ValidationError, "key goes with through"),
        ({"node": "id", "through": {"path": "b", "via": "v"}}, ValidationError, "node goes inside it"),
        ({"features": ["x", "X"]}, ValidationError, "listed twice"),
    ],
)
def test_bad_input_is_refused(keys, error, message):
    with pytest.raises(error, match=message):
        aggregate({"table": pa.table({"id": [1], "x": [math.inf], "tags": [["a"]]})} | keys)
