"""Putting the nodes and the edges together as a dataset."""

import logging
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset, Features
from kinscore.graph import EdgeList
from kinscore.job import DataSpec, Job, parse_as_of, parse_data
from kinscore.loading.edges import link, read_edges, with_unknown_ids
from kinscore.loading.features import clean_feature
from kinscore.loading.nodes import NodeRows, read_nodes
from kinscore.loading.places import open_source
from kinscore.loading.target import encode_target, known_values
from kinscore.loading.weights import check_weights
from kinscore.warehouse import Connections

log = logging.getLogger(__name__)

_CHANGES = {
    "null_id_edges": "Edges dropped for a NULL id",
    "unknown_id_edges": "Edges dropped for an unknown id",
    "self_loops": "Self-loops dropped",
    "zero_weight_edges": "Edges dropped for a weight of zero",
    "merged_edges": "Edges merged with another of the same pair",
    "unknown_nodes": "Unknown ids kept as nodes without features",
    "nan_targets": "NaN targets read as unknown",
    "nan_features": "NaN feature values read as NULL",
}


def load_dataset(job: Job, as_of: datetime, connections: Connections | None = None) -> Dataset:
    """Read and check a job's data. Each source is open only while it is read."""
    return _load(job, job.output.keep, as_of, connections)


def load(*, as_of: str | date | None = None, **keywords: Any) -> Dataset:
    """Read and check data for the library.

    The keywords are a job's ``nodes``, ``edges``, ``target``, ``task``, ``positive``, ``transform``,
    ``features``, ``train`` and ``score``. A source may also be anything that exports Arrow, alone or as in
    ``{"table": houses, "id": "parcel"}``, and ``edges`` may be left out. ``as_of`` defaults to now.
    """
    return _load(parse_data(keywords), (), datetime.now(UTC) if as_of is None else parse_as_of(as_of), None)


def _load(spec: DataSpec, keep: Sequence[str], as_of: datetime, connections: Connections | None) -> Dataset:
    with open_source("nodes", spec.nodes, as_of, connections) as reader:
        nodes = read_nodes(reader, spec, keep)
    if spec.edges is None:
        no_rows = np.empty(0, np.int32)
        graph, counts = EdgeList.from_pairs(len(nodes.ids), no_rows, no_rows), dict[str, int]()
    else:
        with open_source("edges", spec.edges, as_of, connections) as reader:
            if spec.edges.unknown_ids == "keep":
                nodes = with_unknown_ids(reader, spec.edges, nodes)
            rows = read_edges(reader, spec.edges, nodes.ids)
        graph, counts = link(rows, spec.edges, nodes.ids)
        # Arrow would otherwise keep the edges' memory through the fit, which cannot use it.
        del rows
        pa.default_memory_pool().release_unused()
    data = _assemble(spec, nodes, graph, counts)
    _report(data.counts)
    return data


def _assemble(spec: DataSpec, nodes: NodeRows, graph: EdgeList, edge_counts: dict[str, int]) -> Dataset:
    ids, values = nodes.ids, known_values(nodes.values["target"])
    labelled = values.is_valid().to_numpy(zero_copy_only=False)
    weight = _training_weight(nodes, labelled)
    training = labelled & (weight > 0)
    task, target = encode_target(nodes.columns["target"], values, training, ids, spec)
    features, nan_features = _features(spec, nodes)
    scored = nodes.flag("score") & ~labelled if spec.score == "unlabelled" else nodes.flag("score")
    kept = {column.name: nodes.values[role] for role, column in nodes.columns.items() if role.startswith("keep")}
    counts = {
        "nodes": len(ids),
        "links": graph.links,
        "labels": int(labelled.sum()),
        "training_rows": int(training.sum()),
        "rows_to_score": int(scored.sum()),
        **edge_counts,
        "unknown_nodes": nodes.values["listed"].null_count,
        "nan_targets": values.null_count - nodes.values["target"].null_count,
        "nan_features": nan_features,
    }
    return Dataset(
        keys=pa.table({ids.column.name: ids.values}),
        relations={"edges": graph},
        features=features,
        task=task,
        target=target,
        weight=weight,
        scored=scored,
        origin=np.arange(len(ids)),
        kept=pa.table(kept) if kept else None,
        counts=counts,
    )


def _features(spec: DataSpec, nodes: NodeRows) -> tuple[Features, int]:
    columns, total = {}, 0
    for index, feature in enumerate(spec.features):
        column = nodes.columns[f"feature {index}"]
        values, nans = clean_feature(column, nodes.values[f"feature {index}"], nodes.ids)
        if values.null_count == len(values):
            log.warning("%s is NULL in every row.", column)
        columns[feature.name], total = values, total + nans
    return Features(len(nodes.ids), columns), total


def _training_weight(nodes: NodeRows, labelled: np.ndarray) -> np.ndarray:
    """Only the weights of the rows to fit on are used, so only those are checked."""
    chosen = nodes.flag("train")
    if "weight" not in nodes.values:
        return chosen.astype(np.float64)
    weight = np.where(chosen & labelled, nodes.values["weight"].to_numpy(zero_copy_only=False), 0.0)
    check_weights(nodes.columns["weight"], weight, lambda row: f"id {nodes.ids.show(row)}")
    return weight


def _report(counts: dict[str, int]) -> None:
    summary = "Loaded {nodes:,} nodes, {links:,} links and {labels:,} labels: {training_rows:,} rows to fit on"
    log.info("%s and %s to score.", summary.format(**counts), f"{counts['rows_to_score']:,}")
    for name, change in _CHANGES.items():
        if counts.get(name):
            log.info("%s: %s.", change, f"{counts[name]:,}")
    if not counts["links"]:
        log.warning("There are no links, so scores rest on the features alone.")
    if not counts["rows_to_score"]:
        log.info("There is nothing to score. To score labelled rows too, set score: all.")
