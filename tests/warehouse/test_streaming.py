"""Rows reach every kind of store a batch at a time, and all together or not at all."""

from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from kinscore import batched
from kinscore.batched import Batched
from kinscore.errors import TransientError
from kinscore.warehouse.lakes import root
from tests.support.lakes import Lake
from tests.support.stores import STORES, day, duckdb_file, rows, runs, scores_of, write


def in_parts(*parts, count=None):
    return Batched(scores_of().schema, count or sum(map(len, parts)), lambda: (scores_of(*ids) for ids in parts))


@pytest.mark.parametrize("store", STORES)
def test_parts_are_merged_whole_or_not_at_all(store, request, monkeypatch):
    monkeypatch.setattr(batched, "BATCH_ROWS", 2)
    sink = STORES[store](request.getfixturevalue).sink(mode="merge")
    newer, older = in_parts([1], [], [2, 3, 4]), in_parts([0, 1, 2], [5])
    write(sink, "a", 2, newer, side={"classes": newer})
    write(sink, "b", 1, older, side={"classes": older})
    write(sink, "c", 3, in_parts([4], [5]), side={"classes": in_parts([4, 4, 5], [5])})
    # The side table is sound, and the scores turn out to lack a part.
    with pytest.raises(Exception, match="should hold 9"):
        write(sink, "d", 4, in_parts([0, 1, 2], [3], count=9), side={"classes": newer})
    kept = [(0, "b"), (1, "a"), (2, "a"), (3, "a")]
    assert rows(sink) == [*kept, (4, "c"), (5, "c")]
    assert rows(sink, side="_classes") == [*kept, (4, "c"), (4, "c"), (5, "c"), (5, "c")]
    assert runs(sink) == ["a published", "b published", "c published"]


@pytest.mark.parametrize("store", ["duckdb", "sqlite", "postgres", "parquet"])
def test_a_part_is_let_go_before_the_next_but_one_is_opened(store, request):
    held, ids = [], np.arange(5000)

    def parts():
        for at in range(8):
            held.append(pa.total_allocated_bytes())
            yield scores_of(*(ids + at * len(ids)).tolist())

    write(STORES[store](request.getfixturevalue).sink(), "a", 1, Batched(scores_of().schema, 8 * len(ids), parts))
    assert held[-1] - held[-5] < scores_of(*ids.tolist()).nbytes


@pytest.mark.parametrize("store", ["adbc", "postgres"])
def test_a_database_hands_its_rows_over_in_parts(store, request, monkeypatch):
    monkeypatch.setattr("kinscore.warehouse.adbc.store.STREAM_ROWS", 1024)
    sink, sizes = STORES[store](request.getfixturevalue).sink(), []
    write(sink, "a", 1, scores_of(*range(3000), is_labelled=np.arange(3000) > 7))

    def sieve(parts):
        return pa.concat_tables(sizes.append(len(part)) or part for part in parts)

    read = partial(sink.scores, "j", [day(1)], ["id", "is_labelled", "prediction", "as_of"], None)
    assert read(sieve).sort_by("id") == read(None).sort_by("id")
    assert max(sizes) < sum(sizes) == 3000


def test_a_write_that_lost_a_part_can_be_repeated(tmp_path):
    sink, faults = duckdb_file(tmp_path).sink(), [TransientError("the store is away")]

    def parts():
        yield scores_of(1)
        if faults:
            raise faults.pop()
        yield scores_of(2)

    scores = Batched(scores_of().schema, 2, parts)
    with pytest.raises(TransientError):
        write(sink, "a", 1, scores)
    write(sink, "a", 1, scores)
    assert rows(sink) == [(1, "a"), (2, "a")]


def test_a_large_file_goes_to_s3_in_parts(s3, tmp_path, monkeypatch):
    monkeypatch.setattr(root, "_PART_BYTES", 5 << 20)
    lake, noise = Lake.make("parquet", tmp_path, monkeypatch, s3), np.random.default_rng(0).bytes(6 << 20)
    write(lake.sink(), "a", 1, scores_of(1, noise=[noise]))
    assert rows(lake.sink(), ["noise"]) == [(noise,)]
    (file,) = s3.files.ls(f"{lake.place['path']}/ml/scores", detail=True)
    assert file["ETag"].endswith('-2"')
