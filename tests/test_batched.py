"""Large tables of scores wait on disk, and are the same for it."""

import tempfile

import numpy as np
import pyarrow as pa

import kinscore
from kinscore import batched
from tests.support.sized_jobs import write_job


def test_a_large_table_takes_no_memory_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(batched, "_IN_MEMORY", 100_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before, schema = pa.total_allocated_bytes(), pa.schema({"id": pa.int64()})
    table = batched.gathered(schema, (pa.table([range(at, at + 10_000)], schema) for at in range(0, 200_000, 10_000)))
    assert pa.total_allocated_bytes() - before < 10_000
    assert not [*tmp_path.iterdir()]
    assert np.array_equal(table["id"], np.arange(200_000))


def test_classes_and_reasons_do_not_depend_on_the_batches(tmp_path, monkeypatch):
    write_job(tmp_path, 300, features=3, classes=3)
    sources = {name: tmp_path / f"{name}.parquet" for name in ("nodes", "edges")}
    data = kinscore.load(**sources, target="y", features=[], task="classification")
    fitted = kinscore.fit(data, "neighbour_vote", folds=2)
    whole = fitted.classes(data), fitted.reasons(data)
    monkeypatch.setattr(batched, "BATCH_ROWS", 50)
    monkeypatch.setattr(batched, "_IN_MEMORY", 1000)
    assert (fitted.classes(data), fitted.reasons(data)) == whole
    assert 0 < whole[1]["neighbour_id"].null_count < len(whole[1])
