"""Nothing that was not known before as_of may change a run."""

from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kinscore
from kinscore.artifacts import fingerprint
from tests.loading.panels import AS_OF, MONTHS, RELATIONS, assert_identical, is_known, keywords, world

ROWS = world(2, size=40)
DATED = {name: RELATIONS[name] for name in ("window, decayed, weighted", "dated", "same", "chain, dated", "nearest")}
TABLES = {"spend": {"table": "calls", "node": "src", "time": "at", "features": ["w", "dst"]}}


def without_the_future(known_at):
    rows = {name: [row for row in each if row["at"] < AS_OF] for name, each in ROWS.items() if name != "nodes"}
    blank = {"y": None, "settled": None} if known_at else {"y": None}
    nodes = [row if is_known(row, AS_OF, known_at) else row | blank for row in ROWS["nodes"] if row["month"] <= AS_OF]
    return rows | {"nodes": nodes}


def with_another_future(known_at):
    """Its rows would each be an error, or bring a new id, category or shared value."""
    rows = without_the_future(known_at)
    late = {"y": True} | ({"settled": AS_OF} if known_at else {})
    nodes = [row if is_known(row, AS_OF, known_at) else row | late for row in rows["nodes"]]
    odd = nodes[0] | {"month": AS_OF + timedelta(microseconds=1), "x": np.inf, "plan": "new", "east": np.inf}
    return {
        "nodes": [odd, odd, odd | {"id": None}, odd | {"id": "a"}, *nodes],
        "calls": [{"src": "c01", "dst": dst, "w": -np.inf, "at": AS_OF} for dst in ["c02", "a", None] * 99]
        + rows["calls"],
        "uses": [{"who": who, "card": -1, "at": AS_OF} for who in ("c01", "c02", "a")] + rows["uses"],
        "cards": [{"card": str(card), "shop": "a", "at": AS_OF} for card in range(25)] + rows["cards"],
    }


def scores(data):
    return kinscore.fit(data, "ising").score(data)


@pytest.mark.parametrize(("known_at", "labels"), [(False, None), (True, None), (False, "positive_only")])
def test_changing_or_removing_the_future_changes_neither_the_data_nor_the_scores(known_at, labels):
    options = {"relations": DATED, "tables": TABLES, "labels": labels, "score": {"where": "y IS NULL"}}
    real, removed, changed = (
        kinscore.load(**keywords(rows, known_at, **options))
        for rows in (ROWS, without_the_future(known_at), with_another_future(known_at))
    )
    assert_identical(real, removed)
    assert_identical(real, changed)
    assert len(first := scores(real)) > 40
    assert first == scores(changed)


def test_the_last_moment_before_as_of_does_count():
    call = {"src": "c01", "dst": "c02", "w": 9.0, "at": AS_OF - timedelta(microseconds=1)}
    rows = ROWS | {
        "nodes": [
            row | {"month": AS_OF} if row["month"] == MONTHS[3] else row
            for row in ROWS["nodes"]
            if row["month"] != AS_OF
        ]
    }
    before, after = (
        kinscore.load(**keywords(each, edges=RELATIONS["dated, weighted"])).graph
        for each in (rows, rows | {"calls": [*rows["calls"], call]})
    )
    assert after.degrees.sum() == before.degrees.sum() + 9


@pytest.mark.parametrize(("values", "later"), [([0, 1], 2), (["no", "yes"], "maybe"), ([0.5, 1.5], np.nan)])
def test_a_later_label_changes_neither_the_task_nor_the_counts(values, later):
    def load(last):
        times = [datetime(2024, 1, 1)] * 4 + [AS_OF]
        nodes = {"table": pa.table({"id": range(5), "y": [*values, *values, last], "k": times}), "known_at": "k"}
        return kinscore.load(
            nodes=nodes, target="y", features=[], positive="yes" if "yes" in values else None, as_of=AS_OF
        )

    assert_identical(load(None), load(later))


# A trader's row for each quarter after the first rating, labelled with whether that quarter brings a negative one.
QUARTERS = """
    SELECT id, quarter,
        (id, quarter) IN (SELECT dst, date_trunc('quarter', rated_at) FROM ratings WHERE weight < 0) AS hit
    FROM (SELECT id, min(rated_at) AS joined FROM (SELECT unnest([src, dst]) AS id, rated_at FROM ratings) GROUP BY id)
    JOIN range(TIMESTAMPTZ '2011-01-01', TIMESTAMPTZ '2016-01-01', INTERVAL 3 MONTH) AS each(quarter)
        ON joined < quarter
"""


def test_on_real_timestamps_the_future_changes_no_score(shared):
    as_of, rng = datetime(2013, 7, 1, tzinfo=UTC), np.random.default_rng(0)
    real = pq.read_table(shared / "data/bitcoin_otc/edges.parquet")
    is_past = real["rated_at"].to_numpy() < np.datetime64("2013-07-01")
    past, future = real.filter(is_past), real.filter(~is_past)
    rewired = future.set_column(1, "dst", [rng.permutation(future["dst"])]).set_column(
        2, "weight", [-future["weight"].to_numpy()]
    )

    def load(ratings):
        with duckdb.connect() as db:
            db.execute("SET TimeZone = 'UTC'").register("ratings", ratings)
            nodes = db.sql(QUARTERS).to_arrow_table()
        dated = {"time": "rated_at", "window": "1 year"}
        return kinscore.load(
            nodes={"table": nodes, "time": "quarter"},
            edges={"table": ratings, "half_life": "90 days"} | dated,
            relations={"rater": {"through": ratings, "node": "dst", "via": "src"} | dated},
            tables={"received": {"table": ratings, "node": "dst", "features": ["weight"]} | dated},
            target="hit",
            horizon="1 quarter",
            features=[],
            as_of=as_of,
        )

    data, removed, changed = load(real), load(past), load(pa.concat_tables([rewired, past]))
    assert fingerprint(data) == fingerprint(removed) == fingerprint(changed)
    first = scores(data)
    assert first == scores(changed)
    assert set(first["quarter"].to_pylist()) == {as_of}
    quarter = future.filter(future["rated_at"].to_numpy() < np.datetime64("2013-10-01"))
    was_hit = np.isin(first["id"], quarter["dst"].filter(quarter["weight"].to_numpy() < 0))
    assert was_hit[first["rank"].to_numpy() <= 100].mean() > 5 * was_hit.mean()
