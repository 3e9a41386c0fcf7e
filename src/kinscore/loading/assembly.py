"""Putting the nodes, their features and their relations together as a dataset for each target."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset, Features, Task
from kinscore.data.candidates import candidate_count
from kinscore.data.targets import Targets
from kinscore.data.timeline import NEVER, past_feature
from kinscore.job import DataSpec
from kinscore.loading.labels import is_multilabel, label_counts
from kinscore.loading.node_features import feature_columns, with_made
from kinscore.loading.nodes import NodeRows
from kinscore.loading.objections import Objections
from kinscore.loading.relations import Links
from kinscore.loading.target import confirmed_cases, encode_cases, encode_sets, encode_target, known_values
from kinscore.loading.weights import check_weights
from kinscore.loading.wording import count

log = logging.getLogger(__name__)


def assemble(
    spec: DataSpec,
    nodes: NodeRows,
    features: tuple[Features, dict[str, int]],
    links: Links,
    objections: Objections,
    whole: Sequence[Task] = (),
) -> Dataset | Targets:
    """:param features: with the counts of reading them.
    :param whole: for a segment, each target's task over all the segments.
    """
    first, *others = spec.by_target()
    tasks: Sequence[Task | None] = whole or [None] * (1 + len(others))
    data = _first(first, nodes, features[0], links, objections, tasks[0])
    if nodes.periods.is_panel:
        past = {past_feature(data.task.target): data.past_outcomes(nodes.periods.own_past)}
        data = replace(data, features=with_made(data.features, past))
    data = replace(data, counts=data.counts | features[1] | _volumes(data))
    datasets = [data]
    for index, own in enumerate(others, 1):
        fields, counts = target_fields(own, nodes.for_target(index), objections, tasks[index])
        datasets.append(
            replace(data, **fields, features=replace(data.features, basis=None), counts=data.counts | counts)
        )
    # A fit of one target may read the others, so an objection to any holds for all.
    datasets = [replace(each, objection=objections.first) for each in datasets]
    return Targets.of(datasets) if others else datasets[0]


def time_counts(nodes: NodeRows) -> dict[str, int]:
    return {"entities": len(nodes.entities), "periods": len(nodes.periods.starts)} if nodes.periods.is_panel else {}


def target_fields(
    spec: DataSpec, nodes: NodeRows, objections: Objections, whole: Task | None = None
) -> tuple[dict[str, Any], dict[str, int]]:
    """Return the fields and the counts of a dataset that depend on its target."""
    values, timeline = known_values(nodes.values["target"]), nodes.periods.timeline
    task, target, weight = _outcomes(spec, nodes, values, objections, whole)
    labelled = ~np.isnan(target)
    is_open = ~labelled if timeline is None else timeline.known_from == NEVER
    scored = nodes.flag("score") & is_open if spec.score == "unlabelled" else nodes.flag("score")
    counts = {
        "labels": int(labelled.sum()),
        "training_rows": int(np.count_nonzero(weight if spec.labels else weight[labelled])),
        "rows_to_score": int(scored.sum()),
        "nan_targets": values.null_count - nodes.values["target"].null_count,
        **label_counts(nodes.columns["target"], task, int(np.sum(labelled | scored))),
    }
    return {"task": task, "target": target, "weight": weight, "scored": scored}, counts


def _first(
    spec: DataSpec, nodes: NodeRows, features: Features, links: Links, objections: Objections, whole: Task | None
) -> Dataset:
    ids, timeline = nodes.ids, nodes.periods.timeline
    fields, target_counts = target_fields(spec, nodes, objections, whole)
    kept, reserved = (
        {column.name: nodes.values[role] for role, column in nodes.columns.items() if role.startswith(kind)}
        for kind in ("keep", "reserved")
    )
    keys = {ids.column.name: ids.values} | ({nodes.columns["time"].name: nodes.values["time"]} if timeline else {})
    counts = {
        "nodes": len(ids),
        **time_counts(nodes),
        **target_counts,
        **links.counts,
        "unknown_nodes": nodes.values["listed"].null_count,
    }
    return Dataset(
        keys=pa.table(keys),
        relations=links.relations,
        candidates=links.candidates,
        notes=tuple(links.notes),
        features=features,
        **fields,
        origin=np.arange(len(ids)),
        kept=pa.table(kept) if kept else None,
        counts=counts,
        strengths={name: relation.strength for name, (_, relation) in spec.all_relations().items()},
        timeline=timeline,
        reserved=reserved,
        sources={name: (column.name, column.type) for name, column in feature_columns(spec, nodes).items()},
    )


def _outcomes(
    spec: DataSpec, nodes: NodeRows, values: pa.Array, objections: Objections, whole: Task | None
) -> tuple[Task, np.ndarray, np.ndarray]:
    """Return the task, the target and the training weights."""
    column, timeline = nodes.columns["target"], nodes.periods.timeline
    chosen = nodes.flag("train") if timeline is None else nodes.flag("train") & (timeline.known_from != NEVER)
    if timeline is not None and spec.nodes.known_at:
        is_early = chosen & (timeline.period > timeline.settled_until())
        if is_early.any():
            log.info(
                "%s in periods that have not settled are evidence, but not fitted on.", count(is_early.sum(), "outcome")
            )
        chosen &= ~is_early
    if spec.labels:
        weight = _training_weight(nodes, chosen, chosen)
        cases = confirmed_cases(column, values, spec, objections)
        return *encode_cases(column, cases, weight > 0, spec, objections), weight
    labelled = values.is_valid().to_numpy(zero_copy_only=False)
    weight = _training_weight(nodes, chosen, chosen & labelled)
    training = labelled & (weight > 0)
    if is_multilabel(column, spec):
        return *encode_sets(column, values, training, nodes.ids, nodes.hierarchy, spec, objections), weight
    return *encode_target(column, values, training, nodes.ids, spec, objections, whole), weight


def _volumes(data: Dataset) -> dict[str, int]:
    """Count what the gate watches besides the totals. A panel's history only grows, so it is its newest period."""
    rows = slice(None) if data.timeline is None else data.timeline.period == data.timeline.period.max()
    found = {
        candidate_count(name, each): int(np.count_nonzero(each.relation.degrees[rows]))
        if data.timeline
        else each.relation.links
        for name, candidates in data.candidates.items()
        for each in candidates
    }
    if data.timeline is None and len(data.relations) < 2:
        return found
    found |= {f"linked_rows.{name}": int(np.count_nonzero(each.degrees[rows])) for name, each in data.relations.items()}
    return found | ({} if data.timeline is None else {"newest_rows_to_score": int(data.scored[rows].sum())})


def _training_weight(nodes: NodeRows, chosen: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Only the weights of the rows to fit on are used, so only those are checked."""
    if "weight" not in nodes.values:
        return chosen.astype(np.float64)
    weight = np.where(fitted, nodes.values["weight"].to_numpy(zero_copy_only=False), 0.0)
    check_weights(nodes.columns["weight"], weight, lambda row: f"id {nodes.ids.show(row)}")
    return weight
