"""Jobs at each stated limit, and just past it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kinscore.data.encoding import MAX_WIDTH
from kinscore.job import file
from kinscore.loading.labels import MAX_LABELS
from kinscore.loading.reads import MAX_ROWS
from kinscore.loading.target import MAX_CLASSES

JOB = """name: limits
nodes: nodes
edges: edges
target: y
features: [x]
model: linear
gate: false
validation: {folds: 2, bootstrap: iid}
output: {database: out.duckdb, table: scores}
"""
_FILE_ROWS = 1 << 22


class Limit(NamedTuple):
    """``change`` rewrites a job's folder for a size. At the limit, a job runs or is refused with the words ``at``."""

    size: int
    change: Callable
    past: str
    at: str | None = None


def write_job(folder, limit, size):
    for name in "nodes", "edges":
        (folder / name).mkdir(parents=True)
    _nodes(folder, 60)
    pq.write_table(pa.table({"src": np.arange(59), "dst": np.arange(1, 60)}), folder / "edges/0.parquet")
    (folder / "job.yaml").write_text(JOB + (limit.change(folder, size) or ""))
    return folder / "job.yaml"


def _nodes(folder, rows, **columns):
    x, noise = np.random.default_rng(0).standard_normal((2, rows))
    table = {"id": np.arange(rows), "x": x, "y": pa.array(x + noise, mask=np.arange(rows) < 5)} | columns
    pq.write_table(pa.table(table), folder / "nodes/0.parquet")


def _rows(name, columns):
    """One small file of zeros, under many names, stands for billions of rows."""

    def change(folder, size):
        whole, rest = divmod(size, _FILE_ROWS)
        for path, rows in (folder / "part", _FILE_ROWS), (folder / name / "0.parquet", rest):
            pq.write_table(pa.table(dict.fromkeys(columns, np.zeros(rows, np.int8))), path)
        for number in range(whole):
            (folder / name / f"{number + 1}.parquet").symlink_to(folder / "part")
        return "task: regression\nmemory: 16 GB\n"

    return change


def _classes(folder, size):
    _nodes(folder, 3 * size, y=[f"class {row % size}" if row else None for row in range(3 * size)])


def _labels(folder, size):
    _nodes(folder, 60, y=[None] + [[*range(row, size, 59)] for row in range(59)])


def _categories(folder, size):
    _nodes(folder, size, x=np.arange(size).astype(str))


def _columns(folder, size):
    # The intercept is one of them.
    cells = np.random.default_rng(0).standard_normal(60 * (size - 1), np.float32)
    _nodes(folder, 60, x=pa.FixedSizeListArray.from_arrays(cells, size - 1))


def _values(folder, size):
    # The job has 15 values of its own, and the outer list is one more.
    lists, rest = divmod(size - 16, 100)
    return f"extra: [&a [{'x,' * 99}], {'*a,' * (lists - 1)} {'x,' * rest}]"


_REACHES_THE_KEYS = 'unknown key "extra"'
LIMITS = {
    "nodes": Limit(MAX_ROWS, _rows("nodes", ["id", "x", "y"]), "over the limit", "memory: loading"),
    "edges": Limit(MAX_ROWS // 2, _rows("edges", ["src", "dst"]), "over the limit", "memory: loading"),
    "classes": Limit(MAX_CLASSES, _classes, "classes, over the limit"),
    "labels": Limit(MAX_LABELS, _labels, "labels, over the limit"),
    "columns": Limit(MAX_WIDTH, _columns, "columns, and the limit is"),
    "bytes": Limit(file.MAX_BYTES, lambda _, size: "#" * (size - len(JOB)), "over the limit of 1 MiB"),
    "values": Limit(file.MAX_VALUES, _values, "values, with any aliases", _REACHES_THE_KEYS),
    "nesting": Limit(
        file.MAX_DEPTH, lambda _, size: f"extra: {'[' * (size - 1)}{']' * (size - 1)}", "nesting", _REACHES_THE_KEYS
    ),
}
# Nothing is past this one.
CATEGORIES = Limit(50_000, _categories, "")
