"""One graph as 1, 10 and 100 segments, through ``kinscore run``: time must grow no faster than their number."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.results import Figure
from benchmarks.timing import timed
from tests.support.segments import countries

COUNTS = (1, 10, 100)


def cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measured(folder, count):
    """Return a run's seconds, and the cores that it kept busy."""
    job = {"name": f"in_{count}", "nodes": "nodes.parquet", "edges": "edges.parquet", "target": "y", "features": ["x"]}
    job |= {"partition_by": f"of_{count}", "model": "lag", "gate": False, "validation": {"folds": 5}}
    (file := folder / "job.yaml").write_text(
        json.dumps(job | {"output": {"database": "out.duckdb", "table": job["name"]}})
    )
    before, command = cpu_of_children(), [sys.executable, "-m", "kinscore", "run", str(file)]
    seconds, _ = timed(subprocess.run, command, check=True, capture_output=True)
    return seconds, (cpu_of_children() - before) / seconds


def run(sizes):
    size = min(sizes)
    nodes, edges = countries(dict.fromkeys(range(100), size // 100), crossing=size // 100)
    for count in COUNTS:
        nodes = nodes.append_column(f"of_{count}", pc.divide(nodes["country"], 100 // count))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pq.write_table(nodes, folder / "nodes.parquet")
        pq.write_table(edges, folder / "edges.parquet")
        # The first run may compile.
        found = {count: measured(folder, count) for count in (1, *COUNTS)}
    for count in COUNTS:
        yield Figure(f"{size:,} nodes, segments: {count}: seconds", found[count][0])
    yield Figure("100 segments: times as long as 10", found[100][0] / found[10][0], at_most=10)
    yield Figure("100 segments: cores kept busy", found[100][1], at_least=1.3)
