"""What every store must do under the sink."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from kinscore.errors import JobError
from kinscore.warehouse.policy import Policy
from kinscore.warehouse.session import scratch
from tests.support.stores import STORES, day, rows, runs, scores_of, write

IDS = {
    "TINYINT": ["-128", "7"],
    "INTEGER": ["-2147483648", "7"],
    "BIGINT": [str(2**53 + 1), str(2**53), str(-(2**63))],
    "UINTEGER": [str(2**32 - 1), "7"],
    "UBIGINT": [str(2**64 - 1), str(2**64 - 2), "0"],
    "DECIMAL(38,0)": ["9" * 38, "9" * 37 + "8", "7"],
    "HUGEINT": [str(2**127 - 1), str(-(2**127) + 1), "7"],
    "UHUGEINT": [str(2**128 - 1), "7"],
    "VARCHAR": ["007", "7", "1e5", "", " a", "A", "a", 'it\'s \\ "é" {x},'],
    "UUID": ["ffffffff-0000-4000-8000-000000000007", "00000000-0000-4000-8000-000000000007"],
}


@pytest.fixture(params=STORES)
def place(request):
    return STORES[request.param](request.getfixturevalue)


def typed(keys):
    columns = {f"id{at}": list(texts) for at, texts in enumerate(zip(*keys, strict=True))}
    casts = ", ".join(f"unnest(${name})::{kind} AS {name}" for name, kind in zip(columns, IDS, strict=True))
    with scratch("test") as session:
        return session.arrow(f"SELECT {casts}", columns)


def as_text(table):
    with scratch("test") as session:
        session.register("found", table)
        return session.run("SELECT COLUMNS(*)::VARCHAR FROM found")


def test_nothing_is_found_and_nothing_is_created_before_the_first_write(place):
    sink = place.sink()
    sink.check(scores_of().schema)
    assert (sink.scores("j", [day(1)], ["id"]), sink.latest_as_of("j"), sink.erase("j", "id", 1)) == (None, None, {})
    metrics = sink.records("metrics", "j", until=day(9))
    assert (len(metrics), metrics.schema.field("value").type) == (0, pa.float64())


def test_every_id_type_comes_back_exactly_and_near_ids_are_told_apart(place):
    """Each type is a column of the key, and each row differs from the first in one of them."""
    first = tuple(ids[0] for ids in IDS.values())
    others = [(*first[:at], each, *first[at + 1 :]) for at, ids in enumerate(IDS.values()) for each in ids[1:]]
    names = [f"id{at}" for at in range(len(IDS))]
    sink = replace(place.sink(), policy=Policy("merge", names))

    def found():
        return sorted(as_text(sink.scores("j", [day(1), day(2)], [*names, "model_id"])))

    write(sink, "a", 2, typed([first]))
    assert sink.scores("j", [day(2)], names, typed([first]).schema) == typed([first])
    assert sink.scores("j", [day(2)], names, typed([first]).schema, pa.concat_tables) == typed([first])
    write(sink, "b", 1, typed([first, *others]))
    assert found() == sorted([(*first, "a"), *((*key, "b") for key in others)])
    write(sink, "c", 2, typed([first]))
    erased = [(at, ids[1]) for at, (kind, ids) in enumerate(IDS.items()) if kind in ("HUGEINT", "VARCHAR", "UUID")]
    assert [sink.erase("j", names[at], id) for at, id in erased] == [{"scores": 1}] * 3
    assert found() == sorted(
        [(*first, "c"), *((*key, "b") for key in others if all(key[at] != id for at, id in erased))]
    )


def test_kept_columns_and_records_come_back(place):
    kept = {
        "flag": [True, None],
        "Odd \"name\", 'x'": pa.array(["a", None]).dictionary_encode(),
        "born": [date(1969, 7, 20), None],
        "seen": [datetime(2025, 3, 30, 1, 2, 3, 450), None],
        "paid": [datetime(2025, 3, 30, 1, 2, 3, tzinfo=UTC), None],
        "amount": [Decimal("-12.50"), None],
        "small": pa.array([0.25, None], pa.float32()),
        "nothing": pa.array([None, None], pa.string()),
    }
    sink, scores = place.sink(), scores_of(1, 2, **kept)
    write(sink, "a", scores=scores, reasons=["it's", 'a "b"'], counts={"links": 2**53 + 1}, report="r.html")
    sink.check(scores.schema)
    assert sink.scores("j", [day(1)], scores.column_names).sort_by("id").to_pylist() == scores.to_pylist()
    (run,) = sink.records("runs", "j", until=day(1), since=day(1)).to_pylist()
    assert (run["reasons"], run["report"], run["as_of"]) == (["it's", 'a "b"'], "r.html", day(1))
    assert json.loads(run["counts"]) == sink.last_published("j", day(5)) == {"links": 2**53 + 1}
    assert sink.records("diagnostics", "j", until=day(1))["statistic"].to_pylist() == ["moran"]
    assert (len(sink.records("metrics", "j", until=day(0))), sink.latest_as_of("j")) == (0, day(1))


@pytest.mark.parametrize(
    ("mode", "after", "backfill"),
    [
        ("run", "1a 2a 2c 2d 3d 3c 4d 1e 5e", ("published", 2)),
        ("merge", "1a 2c 3c 4d 5e", ("published", 1)),
        ("replace", "2c 3c", ("superseded", 0)),
    ],
)
def test_each_mode_spares_other_jobs_and_newer_scores(place, mode, after, backfill):
    sink = place.sink(mode=mode)
    write(sink, "x", 4, scores_of(2), job="other")
    write(sink, "a", 2, scores_of(1, 2))
    write(sink, "b", 4, scores_of(2, 9), run_id="retried")
    write(sink, "c", 4, scores_of(2, 3), run_id="retried")
    write(sink, "d", 3, scores_of(2, 3, 4))
    assert write(sink, "e", 1, scores_of(1, 5)) == backfill
    assert [f"{id}{model}" for id, model in rows(sink)] == sorted([*after.split(), "2x"])
    assert runs(sink) == ["a published", "c published", f"d {backfill[0]}", f"e {backfill[0]}"]
    assert sorted(sink.records("metrics", "j", until=day(9))["model_id"].to_pylist()) == list("acde")


def test_a_shadow_run_and_a_refusal_leave_only_records(place):
    write(place.sink(), "a")
    assert write(place.sink(mode="none"), "b", scores=scores_of(7, other=[1]), run_id="a") == ("shadow", 0)
    write(sink := place.sink(mode="replace"), "c", 2, status="refused")
    assert (rows(sink), runs(sink)) == ([(1, "a"), (2, "a")], ["a published", "b shadow", "c refused"])


def test_a_panel_merges_by_id_and_period_and_reasons_go_with_their_scores(place):
    sink = place.sink({"nodes": {"path": "n.parquet", "time": "Month"}, "horizon": "1 month"}, mode="merge")
    months = [date(2025, 1, 1), date(2025, 2, 1)]
    scores = scores_of(1, 1, month=months)
    write(sink, "a", 1, scores, side={"reasons": scores})
    write(sink, "b", 2, scores[1:], side={"reasons": scores[:0]})
    assert rows(sink, ["month", "model_id"]) == list(zip(months, "ab", strict=True))
    assert rows(sink, ["month", "model_id"], "_reasons") == [(months[0], "a")]


def test_retention_removes_old_scores_but_never_the_latest(place):
    sink = place.sink(retention="2 days")
    write(sink, "x", 1, scores_of(1), job="other")
    write(sink, "a", 1, scores_of(1), side={"local": scores_of(1)})
    write(sink, "b", 2, scores_of(1), side={"local": scores_of(1)})
    write(sink, "r", 50, status="refused")
    assert len(rows(sink)) == 3
    write(sink, "c", 4, scores_of(1))
    assert (rows(sink), rows(sink, side="_local")) == ([(1, "b"), (1, "c"), (1, "x")], [(1, "b")])
    assert len(runs(sink)) == 4


def test_erasing_reaches_every_date_and_side_table_and_the_neighbours_named(place):
    sink, side = place.sink(), {"reasons": scores_of(1, 2, 3, neighbour_id=[2, 1, 2]), "local": scores_of(1, 3)}
    for number in 1, 2:
        write(sink, "a", number, side=side)
    write(sink, "x", job="other")
    with pytest.raises(JobError, match="holds no id"):
        sink.erase("j", "id", "1.4")
    assert sink.erase("j", "ID", "1") == {"scores": 2, "scores_local": 2, "scores_reasons": 4}
    assert rows(sink) == [(1, "x"), (2, "a"), (2, "a"), (2, "x")]
    assert rows(sink, side="_reasons") == [(3, "a")] * 2


def test_rows_that_do_not_fit_are_refused_with_the_columns_named(place):
    write(sink := place.sink(), "a")
    misfit = pa.table({"id": [1.5], "prediction": [0.5], "region": ["north"]})
    for attempt in lambda: sink.check(misfit.schema), lambda: write(sink, "b", scores=misfit):
        with pytest.raises(JobError, match=r"lacks the columns region \w+.*; id is .* where .* is needed"):
            attempt()
    assert (rows(sink), runs(sink)) == ([(1, "a"), (2, "a")], ["a published"])


def test_a_train_run_and_a_score_run_with_one_id_and_model_both_keep_their_records(place):
    sink = place.sink()
    for kind, status in [("train", "promoted"), ("score", "published")] * 2:
        write(sink, "a", status=status, kind=kind, details=(None, None, pa.table({"metric": [kind]})))
    assert runs(sink) == ["a promoted", "a published"]
    assert sorted(sink.records("metrics", "j", until=day(1))["metric"].to_pylist()) == ["score", "train"]
