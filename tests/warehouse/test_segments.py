"""What every store does for a job with segments."""

import pyarrow as pa
import pytest

from kinscore.errors import JobError
from kinscore.warehouse import RunRecord, layout
from tests.support.stores import DETAILS, STORES, day, rows, scores_of, write

BY_COUNTRY = {"partition_by": "country"}


@pytest.fixture(params=STORES)
def place(request):
    return STORES[request.param](request.getfixturevalue)


def test_the_scores_of_a_withheld_segment_are_neither_written_nor_replaced(place):
    sink = place.sink(BY_COUNTRY, mode="replace")
    write(sink, "a", 1, scores_of(1, 2, 3))
    record = RunRecord(job="j", run_id="b", as_of=day(2), model_id="b", status="published")
    written = sink.write(record, scores_of(1, 2, 4), *DETAILS, withheld=pa.table({"id": [2, 4]}))
    assert (written.rows, rows(sink)) == (1, [(1, "b"), (2, "a")])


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
