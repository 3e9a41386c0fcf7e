"""One pseudo-graph beside loading its graph from Parquet: communities with hubs, 10 features, 30% labelled.

Each time is the median of three, on newly loaded data. The first pseudo-graph pays for all the preparation.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import kinscore
from benchmarks.results import Figure
from benchmarks.whole_job import FEATURES, write_tables
from kinscore.resampling.subgraph import SubgraphBootstrap


def seconds(folder):
    """Return the times to load, to make the first pseudo-graph, and to make another."""
    marks = [time.perf_counter()]
    files = {name: folder / f"{name}.parquet" for name in ("nodes", "edges")}
    data = kinscore.load(**files, target="amount", features=FEATURES)
    marks.append(time.perf_counter())
    method = SubgraphBootstrap(data)
    for replicate in range(2):
        method.pseudosample(replicate)
        marks.append(time.perf_counter())
    return np.diff(marks)


def run(sizes):
    SubgraphBootstrap(kinscore.latent_groups()).pseudosample(0)
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            write_tables(Path(folder), size)
            load, first, later = np.median([seconds(Path(folder)) for _ in range(3)], axis=0)
        limit = 2 if size >= 1_000_000 else None
        yield Figure(f"{size:,} nodes: seconds to load", load)
        yield Figure(f"{size:,} nodes: the first pseudo-graph, in loads", first / load, at_most=limit)
        yield Figure(f"{size:,} nodes: each later one, in loads", later / load, at_most=limit)
