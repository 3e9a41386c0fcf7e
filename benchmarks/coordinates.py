"""Neighbours from coordinates, from Parquet to the relation, beside the faster of libpysal's two interfaces.

kinscore's time is that of a whole ``load``, which also sorts and checks the ids and the target.
"""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from libpysal import graph, weights

import kinscore
from benchmarks.results import Figure
from benchmarks.timing import timed

NEIGHBOURS = 8


def ours(path, rule):
    relations = {"near": rule | {"coordinates": ["x", "y"]}}
    data = kinscore.load(nodes=path, relations=relations, target="value", features=[])
    return data.graph.links * (1 if data.graph.directed else 2)


def peer(path, build):
    table = pq.read_table(path, columns=["x", "y"])
    with warnings.catch_warnings(action="ignore"):
        return build(np.column_stack([table["x"], table["y"]]))


def run(sizes):
    for size in sizes:
        x, y, value = np.random.default_rng(size).random((3, size))
        radius = float(np.sqrt(NEIGHBOURS / np.pi / size))
        cases = {
            "nearest": (
                NEIGHBOURS,
                partial(graph.Graph.build_knn, k=NEIGHBOURS),
                partial(weights.KNN, k=NEIGHBOURS, silence_warnings=True),
            ),
            "within": (
                radius,
                partial(graph.Graph.build_distance_band, threshold=radius),
                partial(weights.DistanceBand, threshold=radius, silence_warnings=True),
            ),
        }
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "points.parquet"
            pq.write_table(pa.table({"id": np.arange(size), "x": x, "y": y, "value": value}), path)
            for key, (setting, *builders) in cases.items():
                seconds, links = timed(ours, path, {key: setting}, repeats=3)
                repeats = 3 if size <= 100_000 else 1
                results = (timed(peer, path, build, repeats=repeats) for build in builders)
                peer_seconds, peer_links = min((taken, built.sparse.count_nonzero()) for taken, built in results)
                label = f"{key}, {size:,} points"
                yield Figure(f"{label}: libpysal, seconds", peer_seconds)
                yield Figure(f"{label}: seconds", seconds)
                yield Figure(f"{label}: times faster than libpysal", peer_seconds / seconds, at_least=2)
                yield Figure(f"{label}: difference in the number of links", abs(links - peer_links), at_most=0)
