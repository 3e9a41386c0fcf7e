"""CPU seconds to write scores to each lake format and to load nodes from it, and the cost of a year of history."""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.results import Figure
from benchmarks.timing import cpu_seconds
from kinscore.loading import load
from kinscore.warehouse import RunRecord
from tests.support.lakes import Lake

DAYS = 365


def publish(sink, scores, day):
    """Ask and write what a daily run does."""
    as_of = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=day)
    sink.last_published("j", as_of)
    details = pa.table({"note": ["note"] * 50})
    sink.write(
        RunRecord(job="j", run_id=str(day), as_of=as_of, model_id="m", status="published"), scores, *[details] * 3
    )


def scores_of(size):
    random = np.random.default_rng(0)
    return pa.table({"id": np.arange(size), **{name: random.random(size) for name in ("prediction", "lower", "upper")}})


def speed(lake, size):
    scores, name = scores_of(size), f"{lake.kind}, {size:,} rows"
    publish(lake.sink(table="ml.warm"), scores[:1], 0)
    for mode in "run", "merge":
        sink = lake.sink(table=f"ml.by_{mode}", mode=mode)
        yield Figure(f"{name}: first write, mode {mode}", cpu_seconds(publish, sink, scores, 0))
        yield Figure(f"{name}: written again, mode {mode}", cpu_seconds(publish, sink, scores, 0))
    nodes = {"nodes": lake.source("by_run"), "target": "prediction", "features": ["lower", "upper"]}
    yield Figure(f"{name}: loaded as nodes", cpu_seconds(load, **nodes))


def year(lake, days):
    sink, scores = lake.sink(), scores_of(100)
    seconds = [cpu_seconds(publish, sink, scores, day) for day in range(days)]
    yield Figure(f"{lake.kind}: a small write, in the first month", np.mean(seconds[1:31]))
    yield Figure(f"{lake.kind}: a small write, in the last month of {days} days", np.mean(seconds[-30:]), at_most=3)


def run(sizes):
    for kind in "parquet", "delta", "iceberg":
        for measure, size in [*((speed, size) for size in sizes), (year, DAYS)]:
            with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
                yield from measure(Lake.make(kind, Path(folder), patch), size)
