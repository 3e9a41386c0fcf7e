from datetime import UTC, date, datetime

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from kinscore import fit
from kinscore.data.timeline import NEVER, past_feature
from kinscore.errors import DataError, JobError
from kinscore.loading import load
from tests.loading.panels import (
    AS_OF,
    MONTHS,
    RELATIONS,
    assert_identical,
    expected_links,
    is_known,
    keywords,
    latest_known,
    world,
)

ROWS = world()
VISIBLE = [row for row in ROWS["nodes"] if row["month"] <= AS_OF]
PANEL = "select id, date '2024-01-01' + to_months(m) as t, (id + m) / 2 y from range(3) a(id), range(4) b(m)"


@pytest.fixture(scope="module", params=["horizon", "known_at", "static"])
def loaded(request):
    options = {"known_at": request.param == "known_at", "panel": request.param != "static"}
    if options["panel"]:
        return load(**keywords(ROWS, options["known_at"], relations=RELATIONS)), options
    one_month = ROWS | {"nodes": [row for row in ROWS["nodes"] if row["month"] == MONTHS[3]]}
    return load(**keywords(one_month, relations=RELATIONS, nodes={"table": "nodes"}, horizon=None)), options


@pytest.mark.parametrize("name", RELATIONS)
def test_links_are_those_found_pair_by_pair(loaded, name):
    data, options = loaded
    relation, expected = data.relations[name], expected_links(ROWS, RELATIONS[name], **options)
    assert np.count_nonzero(expected) >= 10
    np.testing.assert_allclose(relation.to_scipy().toarray(), expected, rtol=1e-5)
    assert relation.directed == (expected != expected.T).any()


@pytest.mark.parametrize("known_at", [False, True])
@pytest.mark.parametrize("labels", [None, "positive_only"])
def test_outcomes_count_only_once_they_are_known(known_at, labels):
    data = load(**keywords(ROWS, known_at, labels=labels))
    settled = [is_known(row, AS_OF, known_at) and bool(labels or row["y"] is not None) for row in VISIBLE]
    target = [
        row["y"] if known and (row["y"] or not labels) else None for row, known in zip(VISIBLE, settled, strict=True)
    ]
    past = [latest_known(VISIBLE, row["month"], known_at, bool(labels)).get(row["id"]) for row in VISIBLE]
    assert data.keys.to_pylist() == [{"id": row["id"], "month": row["month"]} for row in VISIBLE]
    np.testing.assert_array_equal(data.target, np.array(target, float))
    assert (~data.scored).tolist() == (data.timeline.known_from < NEVER).tolist() == settled
    months = np.array([row["month"] for row in VISIBLE])
    shares = {month: np.mean(np.array(settled)[months == month]) for month in months}
    last = max(month for month, share in shares.items() if not known_at or share >= 0.9 * max(shares.values()))
    assert np.array_equal(data.weight > 0, settled & (months <= last))
    assert (data.timeline.known_from > data.timeline.period).all()
    own = data.features.columns[past_feature("y")].to_pylist()
    assert own == [None if at is None else str(bool(VISIBLE[at]["y"])).lower() for at in past]
    assert (data.counts["entities"], data.counts["periods"]) == (30, 7)


def test_the_order_of_rows_changes_nothing():
    rng = np.random.default_rng(1)
    shuffled = {name: [rows[at] for at in rng.permutation(len(rows))] for name, rows in ROWS.items()}
    assert_identical(*(load(**keywords(rows, True, relations=RELATIONS)) for rows in (ROWS, shuffled)))


@pytest.fixture
def load_panel(database):
    def load_panel(sql=PANEL, nodes=None, **changes):
        source = {"database": database, "sql": sql, "time": "t"} | (nodes or {})
        defaults = {"target": "y", "features": [], "horizon": "1 month", "as_of": "2024-04-01"}
        return load(nodes=source, **defaults | changes)

    return load_panel


@pytest.mark.parametrize(
    ("as_of", "rows", "labels"), [("2024-04-01", 12, 9), ("2024-03-31T23:59:59.999999", 9, 6), ("2024-05-01", 12, 12)]
)
def test_a_run_sees_a_period_that_starts_at_as_of_and_a_horizon_that_ends_at_it(load_panel, as_of, rows, labels):
    data = load_panel(as_of=as_of)
    assert (len(data), data.counts["labels"], data.counts["rows_to_score"]) == (rows, labels, rows - labels)


@pytest.mark.parametrize(
    ("kind", "first"),
    [
        ("date", date(2024, 1, 1)),
        ("timestamp_s", datetime(2024, 1, 1)),
        ("timestamp_ns", datetime(2024, 1, 1)),
        ("timestamptz", datetime(2024, 1, 1, tzinfo=UTC)),
        ("timestamptz_ns", datetime(2024, 1, 1, tzinfo=UTC)),
    ],
)
def test_the_time_keeps_its_type_and_may_be_a_feature(load_panel, kind, first):
    data = load_panel(f"select * replace (t::varchar::{kind} as t, id::hugeint as id) from ({PANEL})", features=["t"])
    assert (data.keys["t"][0].as_py(), data.counts["labels"], data.features.columns["t"][0].as_py()) == (
        first,
        9,
        19723,
    )


def test_the_past_outcome_is_on_the_tasks_scale_or_a_category(load_panel):
    numbers = load_panel(transform="log1p").features.columns["last known y"].to_pylist()
    assert numbers[:4] == [None, 0, np.log1p(0.5), np.log1p(1)]
    classes = load_panel(f"select * replace ((y * 2)::int as y) from ({PANEL})", task="classification")
    assert classes.features.columns["last known y"].to_pylist()[4:8] == [None, "1", "2", "3"]


def test_known_at_needs_no_panel_and_a_date_counts_once_its_day_is_over(load_panel):
    sql = "select range id, range / 2 y, if(range < 6, date '2024-03-28' + range::int, null) k from range(7)"
    for as_of, labels in ("2024-04-01", 4), ("2024-04-01T23:00", 4), ("2024-04-02", 5), ("2030-01-01", 6):
        data = load_panel(sql, {"time": None, "known_at": "k"}, horizon=None, as_of=as_of)
        assert (data.labelled.tolist(), data.timeline) == ([True] * labels + [False] * (7 - labels), None)


@pytest.mark.parametrize(
    ("sql", "changes", "error", "message"),
    [
        (
            f"{PANEL} union all select 1, date '2024-02-01', 1",
            {},
            DataError,
            r"same period \(first: id 1 at 2024-02-01\)",
        ),
        (f"{PANEL} union all select 1, null, 1", {}, DataError, 'column "t" is NULL or infinite in 1 row'),
        (f"select * replace (month(t) as t) from ({PANEL})", {}, DataError, "nodes.time: .* is BIGINT, but a time"),
        (PANEL, {"as_of": "2023-01-01"}, DataError, "no rows for a period that starts by as_of, 2023-01-01"),
        (PANEL, {"horizon": "1 year"}, DataError, r"0 labels known before as_of \(by horizon: 1 year\)"),
        (PANEL, {"nodes": {"time": None}, "horizon": None}, DataError, "seen before.*set nodes.time"),
        (
            "select 1 id, to_timestamp(range) t, range / 2 y, 'a' g from range(5001)",
            {"relations": {"g": {"same": "g"}}},
            DataError,
            "limit of 5,000 periods",
        ),
        (f'select *, 1 "last known y" from ({PANEL})', {"features": ["last known y"]}, JobError, "its own feature"),
    ],
)
def test_a_mistake_is_named(load_panel, sql, changes, error, message):
    with pytest.raises(error, match=message):
        fit(load_panel(sql, **changes))


def test_an_id_is_unknown_only_if_it_is_in_no_period_and_a_link_without_a_time_never_counts(load_panel, caplog):
    sql = f"from ({PANEL}) where id < 2 or t = '2024-04-01'"
    times = [date(2024, 1, 5)] * 3 + [None]
    edges = {"table": pa.table({"src": [0, 0, 0, 1], "dst": [1, 2, 9, 2], "at": times}), "time": "at"}
    counts = load_panel(sql, edges=edges | {"unknown_ids": "drop"}).counts
    assert [counts[name] for name in ("edge_rows", "unknown_id_edges", "null_time_edges", "links")] == [4, 1, 1, 7]
    assert 'edges.time: column "at" is NULL in 1 row' in caplog.text


@pytest.mark.parametrize("name", ["undated", "same", "chain", "nearest"])
def test_a_relation_that_would_outgrow_memory_is_refused(monkeypatch, name):
    monkeypatch.setattr("kinscore.loading.periods.MAX_ENTRIES", 50)
    with pytest.raises(DataError, match=r"^relations\.big: needs more than the limit of 50 "):
        load(**keywords(ROWS, relations={"big": RELATIONS[name]}))


def test_a_panel_may_be_a_folder_partitioned_by_period_with_an_enum_target(tmp_path, load_panel):
    duckdb.execute(
        f"copy ({PANEL.replace('as t,', 'as t0, t0::date as t,')}) to '{tmp_path}/p' (format parquet, partition_by t)"
    )
    data = load(
        nodes={"path": tmp_path / "p", "time": "t"}, target="y", features=[], horizon="1 month", as_of="2024-03-01"
    )
    assert (len(data), data.counts["labels"], data.keys["t"].type) == (9, 6, pa.date32())
    enum = load_panel(f"select * replace (if(y > 1, 'hi', 'lo')::enum('hi', 'lo') as y) from ({PANEL})", positive="hi")
    assert (enum.task.classes.to_pylist(), enum.counts["labels"]) == (["lo", "hi"], 9)
