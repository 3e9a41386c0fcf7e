"""An estimate of a run's peak memory: the program, the data that it holds, and the work of its model.

The rates are rounded from measurements, which ``python -m benchmarks footprints`` repeats. Where one is uncertain it is
set low, since too high an estimate refuses a job that would run.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from kinscore.artifacts.encoding import encode
from kinscore.data import Classification, Dataset, LinkData
from kinscore.data.columns import as_matrix, kind_of
from kinscore.data.multilabel import MultiLabel
from kinscore.data.targets import Targets, each_target
from kinscore.job import Job
from kinscore.loading.links import LoadedLinks
from kinscore.warehouse.session import STREAM_ROWS

Loaded: TypeAlias = Dataset | Targets | LoadedLinks


class Rates(NamedTuple):
    """Bytes for each node and each link; for a node's every feature column; for a node's every class or label."""

    node: int
    link: int
    column: int
    output: int
    # For a link's every class, where a model passes messages.
    message: int = 0
    # For a training row's every class, up to _TESTED_CLASSES, where a model tests on shuffled labels.
    shuffle: int = 0


class Shape(NamedTuple):
    nodes: int
    links: float
    columns: float
    outputs: float
    training_rows: int = 0


_LIBRARIES_TO_LOAD, _LIBRARIES = 300_000_000, 400_000_000
# The part of those that is code, which a container that is short of memory drops and reads again.
CODE = 200_000_000
# Diagnostics and validation, and so the least that any model takes. A run that only scores is counted so too.
_LEAST = Rates(400, 20, 10, 12)
_OF_NODES = {
    "auto": Rates(220, 20, 20, 140),
    **dict.fromkeys(("lag", "error", "combined"), Rates(600, 20, 10, 0)),
    **dict.fromkeys(("durbin", "slx"), Rates(600, 20, 25, 0)),
    "ising": Rates(400, 20, 12, 25),
    "neighbour_vote": Rates(350, 20, 10, 80),
    "dependency_network": Rates(650, 20, 10, 100),
    "markov_network": Rates(650, 20, 12, 12, message=55),
    "bayesian_network": Rates(600, 40, 10, 20),
    "clustering_tree": Rates(500, 20, 10, 12),
    "probability_tree": Rates(1500, 20, 10, 12, shuffle=600),
}
_AUTO_OF_LABELS = Rates(2000, 20, 20, 12)
_TESTED_CLASSES = 8
_OF_LINKS = {
    "auto": Rates(800, 400, 10, 0),
    "latent_space": Rates(500, 250, 10, 0),
    "ergm": Rates(300, 150, 10, 0),
    "block_model": Rates(200, 90, 0, 0),
}
# A node's id, target, weight and origin; one value of a feature; a link in both its rows; an edge's row being read.
_HELD_NODE, _HELD_CELL, _HELD_LINK, _READ_EDGE = 32, 8, 16, 45
# With integer ids, one target and small halos, which is the least.
_CUT_NODE = 130
# A batch is scanned, sorted, handed to Arrow and dealt out.
_BATCH_COPIES = 4
# What the libraries take only once they start to read.
_BUFFERS = 100_000_000
_SAMPLE = 1000


def of_loading(job: Job, rows: Mapping[str, int]) -> int:
    """:param rows: those of the nodes and of the edge lists that have been counted, by their keys in the job."""
    edges = max((count for key, count in rows.items() if key != "nodes"), default=0)
    return _LIBRARIES_TO_LOAD + _held_by_nodes(job, rows.get("nodes", 0)) + _READ_EDGE * edges


def of_cutting(job: Job, nodes: int) -> int:
    """A sharded run's load holds a few numbers for every node and, in turn, a batch, a strip of links and a piece."""
    return _LIBRARIES_TO_LOAD - _BUFFERS + new_to_cutting(job, nodes)


def new_to_cutting(job: Job, nodes: int) -> int:
    """That part of it which is not yet held when the nodes have been counted."""
    batch = _BATCH_COPIES * _held_by_nodes(job, min(nodes, STREAM_ROWS))
    return _BUFFERS + _CUT_NODE * nodes + max(batch, _held_by_nodes(job, largest_piece(job, nodes)))


def largest_piece(job: Job, nodes: int) -> int:
    """Return the rows of a shard or of the sample, before their halos are known."""
    assert job.shards
    return max(nodes // job.shards.count_for(nodes), job.shards.sample_for(nodes)) if nodes else 0


def of_largest_shard(job: Job, sample: Dataset | Targets) -> int:
    """A shard's rows are taken to be like the sample's."""
    rows = len(next(iter(each_target(sample).values())))
    return _LIBRARIES + (of_run(job, "score", sample) - _LIBRARIES) * sample.counts["shards.largest"] // rows


def at_least(job: Job, mode: str, nodes: int) -> int:
    """Count no links, since any number of rows may make one, and one column for each feature."""
    return _LIBRARIES + _held_by_nodes(job, nodes) + _work(_rates(job, mode), Shape(nodes, 0, len(job.features), 1))


def of_run(job: Job, mode: str, data: Loaded) -> int:
    """Targets and segments are worked on in turn, so the largest decides."""
    parts: list[Dataset] | list[LinkData]
    parts = [data.data] if isinstance(data, LoadedLinks) else list(each_target(data).values())
    return _LIBRARIES + _held(data) + max(_work(_rates(job, mode, each), shape_of(each)) for each in parts)


def shape_of(data: Dataset | LinkData) -> Shape:
    columns = sum(map(_columns, data.features.columns.values()))
    if isinstance(data, LinkData):
        return Shape(len(data), data.links, columns, 0)
    # By what is stored: rows that share a value are linked in pairs that are never listed.
    return Shape(len(data), _held(data.relations) / _HELD_LINK, columns, _outputs(data), len(data.training_rows))


def _outputs(data: Dataset) -> float:
    """Labels are worked on in blocks, and held whole only for the rows that are predicted."""
    if isinstance(data.task, MultiLabel):
        return len(data.task.labels) * float(np.mean(data.labelled | data.scored))
    return len(data.task.classes) if isinstance(data.task, Classification) else 1


def _rates(job: Job, mode: str, data: Dataset | LinkData | None = None) -> Rates:
    if job.is_links:
        return _OF_LINKS["block_model" if mode == "score" else job.model.name]
    if mode == "score":
        return _LEAST
    is_of_labels = isinstance(data, Dataset) and isinstance(data.task, MultiLabel)
    return _AUTO_OF_LABELS if is_of_labels and job.model.name == "auto" else _OF_NODES.get(job.model.name, _LEAST)


def _work(rates: Rates, shape: Shape) -> int:
    node = rates.node + rates.column * shape.columns + rates.output * shape.outputs
    shuffles = rates.shuffle * shape.training_rows * min(shape.outputs, _TESTED_CLASSES)
    return int(shape.nodes * node + shape.links * (rates.link + rates.message * shape.outputs) + shuffles)


def _held_by_nodes(job: Job, nodes: int) -> int:
    return nodes * (_HELD_NODE + _HELD_CELL * len(job.features))


def _held(data: object) -> int:
    return sum(part.nbytes for part in encode(data)[1])


def _columns(feature: pa.Array) -> float:
    """Return the cells of a row that are not zero. A category marks one, however many there are."""
    sample = feature.take(np.arange(0, len(feature), max(1, len(feature) // _SAMPLE)))
    if kind_of(feature) == "vector":
        return np.count_nonzero(np.nan_to_num(as_matrix(sample))) / len(sample)
    return len(sample.values) / len(sample) if kind_of(feature) == "categories" else 1
