"""What every store does for a job with segments."""

import sqlite3
from contextlib import closing

import duckdb
import pyarrow as pa
import pytest

from kinscore.errors import JobError
from kinscore.warehouse import RunRecord, layout
from kinscore.warehouse.dialect import Dialect
from kinscore.warehouse.policy import Policy, Withheld
from tests.support.stores import DETAILS, STORES, day, duckdb_file, scores_of, write

BY_COUNTRY = {"partition_by": "country"}


@pytest.fixture(params=STORES)
def place(request):
    return STORES[request.param](request.getfixturevalue)


@pytest.mark.parametrize(("mode", "again"), [("replace", False), ("merge", True)])
def test_the_scores_of_a_withheld_segment_are_neither_written_nor_replaced(place, mode, again):
    """Of the withheld NULL, id 3 is missing from today's data, and id 5 has moved to DE. FR has long been gone."""
    sink, run_id = place.sink(BY_COUNTRY, mode=mode), "a" if again else "b"
    write(sink, "a", 1, in_countries({1: "DE", 2: None, 3: None, 5: None, 6: "DE", 7: "FR"}))
    record = RunRecord(job="j", run_id=run_id, as_of=day(1 if again else 2), model_id="b", status="published")
    present = pa.table({"country": ["DE", None]})
    withheld = Withheld(["NULL"], pa.table({"id": [2, 4]}), present[:1], present)
    written = sink.write(record, in_countries({1: "DE", 2: None, 4: None, 5: "DE"}), *DETAILS, withheld=withheld)
    found = sink.read("scores", "j", ["id", "model_id"], []).sort_by("id")
    assert (written.rows, found["id"].to_pylist()) == (2, [1, 2, 3, 5])
    assert found["model_id"].to_pylist() == ["b", "a", "a", "b"]
    for name in "runs", "metrics":
        assert sorted(sink.records(name, "j", until=day(9))["model_id"].to_pylist()) == ["a", "b"]


def test_an_attempt_stays_on_record_for_as_long_as_it_has_scores(tmp_path):
    sink, present = duckdb_file(tmp_path).sink(BY_COUNTRY), pa.table({"country": ["DE", "FR"]})
    france = Withheld(["FR"], pa.table({"id": [2]}), present[:1], present)
    for model, withheld, left in ("a", None, "a"), ("b", france, "ab"), ("c", france, "ac"), ("a", france, "a"):
        record = RunRecord(job="j", run_id="run", as_of=day(1), model_id=model, status="published")
        sink.write(record, in_countries({1: "DE", 2: "FR"}), *DETAILS, withheld=withheld)
        for name in "runs", "metrics":
            assert "".join(sorted(sink.records(name, "j", until=day(1))["model_id"].to_pylist())) == left


def in_countries(countries):
    return scores_of(*countries).append_column("country", [list(countries.values())])


@pytest.mark.parametrize("module", [duckdb, sqlite3])
def test_the_latest_view_has_each_segments_latest_scores_and_each_id_once(module):
    schemas = layout.layouts(pa.schema({"id": pa.int64(), "Country": pa.string()}))
    statements = Dialect().definitions(["s"], schemas, Policy(segments=["country"]))
    values = [(1, 1, "DE"), (1, 2, None), (1, 3, None), (1, 4, "DE"), (2, 1, "DE"), (2, 3, "DE")]
    with closing(module.connect(":memory:")) as database:
        database.execute(statements[0])
        database.execute(statements[-2])
        for number, id, country in values:
            row = [day(number).isoformat(), id, country]
            database.execute("INSERT INTO s (job, as_of, id, country) VALUES ('j', ?, ?, ?)", row)
        found = database.execute("SELECT id, country FROM s_latest ORDER BY id").fetchall()
    assert found == [(1, "DE"), (2, None), (3, "DE")]


def test_records_from_before_segments_serve_on_and_gain_the_column_when_it_is_needed(place, request, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(layout, "_COLUMNS", {name: own.removesuffix(" segment") for name, own in layout._COLUMNS.items()})
        write(place.sink(), "a", 1)
    write(place.sink(), "b", 2)
    sink, details = place.sink(BY_COUNTRY), [each.append_column("segment", [["DE"]]) for each in DETAILS]
    assert not sink.records("metrics", "j", until=day(9), segments=["DE"])
    if "parquet" in request.node.callspec.id.lower():
        with pytest.raises(JobError, match=r"lacks the columns segment VARCHAR.*another schema"):
            sink.check(scores_of(1).schema)
        return
    sink.check(scores_of(1).schema)
    write(sink, "c", 3, details=details)
    assert sink.records("metrics", "j", until=day(9))["segment"].to_pylist() == [None, None, "DE"]
    assert sink.records("metrics", "j", until=day(9), segments=["DE"])["model_id"].to_pylist() == ["c"]
