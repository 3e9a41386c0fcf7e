"""Putting the nodes and their relations together as a dataset."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, Literal, overload

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset, LinkData, Task
from kinscore.data.candidates import candidate_count
from kinscore.data.targets import Targets
from kinscore.data.timeline import NEVER, past_feature
from kinscore.errors import JobError
from kinscore.job import DataSpec, Job, parse_as_of, parse_data
from kinscore.job.fields import first_repeat
from kinscore.loading.changes import log_changes
from kinscore.loading.graphs import read_graph_nodes
from kinscore.loading.ids import count
from kinscore.loading.labels import is_multilabel, label_counts, read_hierarchy
from kinscore.loading.links import load_links
from kinscore.loading.node_features import feature_columns, own_features, with_aggregates, with_made
from kinscore.loading.nodes import NodeRows
from kinscore.loading.objections import Objections
from kinscore.loading.places import open_source
from kinscore.loading.relations import Links, Wanted, read_relations
from kinscore.loading.reserved import check_reserved
from kinscore.loading.target import confirmed_cases, encode_cases, encode_sets, encode_target, known_values
from kinscore.loading.weights import check_weights
from kinscore.warehouse import Connections

log = logging.getLogger(__name__)


def load_dataset(
    job: Job,
    as_of: datetime,
    connections: Connections | None = None,
    *,
    to_fit: bool = True,
    only: Wanted | None = None,
) -> Dataset | Targets:
    """Read and check a job's data. Each source is open only while it is read. Only a fit needs labels.

    :param only: the weights that a stored model chose, which are built in place of the job's candidates.
    """
    reserved = job.validation.columns() if to_fit else {}
    return _load(job, job.output.keep, reserved, as_of, connections, Objections(are_fatal=to_fit), only or {})


@overload
def load(*, task: Literal["links"], **keywords: Any) -> LinkData: ...
@overload
def load(*, target: str, **keywords: Any) -> Dataset: ...
@overload
def load(**keywords: Any) -> Dataset | Targets: ...
def load(
    *, as_of: str | date | None = None, reserved: str | Sequence[str] = (), **keywords: Any
) -> Dataset | Targets | LinkData:
    """Read and check data for the library.

    The keywords are those of a job that say what to load: all but ``name``, ``model``, ``validation``, ``gate``,
    ``output``, ``seed``, ``artifacts`` and ``allow_undated``. A source may also be anything that exports Arrow,
    alone or as in ``{"table": houses, "id": "parcel"}``. An edge list may also be a networkx graph, or a SciPy sparse
    matrix whose rows are in the order of the nodes' source. Links may be left out. ``as_of`` defaults to now.
    ``reserved`` names the columns of the nodes that validation may read, as folds or as current scores.
    With several targets the result holds a dataset for each, as ``data["price"]``.
    Data whose labels support no fit is loaded too, to be scored. Whatever needs the labels then raises the error.
    With ``task="links"`` the result is a ``LinkData``, and the pairs to score are named when it is scored.
    """
    names = [reserved] if isinstance(reserved, str) else reserved
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise JobError("reserved: must be a list of the names of columns.")
    spec, columns = parse_data(keywords), {f"reserved[{at}]": name for at, name in enumerate(names)}
    check_reserved(spec, columns)
    moment = datetime.now(UTC) if as_of is None else parse_as_of(as_of)
    if not spec.is_links:
        return _load(spec, (), columns, moment, None, Objections(are_fatal=False), {})
    if columns or spec.score != "unlabelled":
        raise JobError("load takes neither score nor reserved for links. Say what to score when you call score.")
    return load_links(spec, moment).data


def _load(
    spec: DataSpec,
    keep: Sequence[str],
    reserved: Mapping[str, str],
    as_of: datetime,
    connections: Connections | None,
    objections: Objections,
    only: Wanted,
) -> Dataset | Targets:
    open_ = partial(open_source, as_of=as_of, connections=connections)
    nodes, specs = read_graph_nodes(spec, keep, reserved, as_of, open_)
    hierarchy = read_hierarchy(spec.hierarchy, open_)
    nodes, links = read_relations(specs, nodes, open_, only)
    first, *others = spec.by_target()
    data = _assemble(first, replace(nodes, hierarchy=hierarchy), links, objections)
    for name, table in spec.tables.items():
        for target in spec.target_names:
            if first_repeat([target, *(feature.name for feature in table.features)]):
                log.warning(
                    'tables.%s: if its "%s" is the target itself, hidden labels leak into validation.', name, target
                )
    if spec.tables:
        features, counts = with_aggregates(data.features, spec, nodes, as_of, connections)
        data = replace(data, features=features, counts=data.counts | counts)
    if nodes.periods.is_panel:
        past = {past_feature(data.task.target): data.past_outcomes(nodes.periods.own_past)}
        data = replace(data, features=with_made(data.features, past))
    elif spec.nodes.known_at and any(table.time for table in spec.tables.values()):
        log.warning(
            "Related rows count up to as_of, also those after a row's own known_at. If the outcome causes any, "
            "as with a refund after a fraud, they give it away: make the nodes a panel, with nodes.time."
        )
    data = replace(data, counts=data.counts | _volumes(data))
    rest = [_retargeted(data, own, nodes.for_target(index), objections) for index, own in enumerate(others, 1)]
    return _together([data, *rest], objections)


def _together(datasets: list[Dataset], objections: Objections) -> Dataset | Targets:
    """A fit of one target may read the others, so an objection to any holds for all."""
    datasets = [replace(each, objection=objections.first) for each in datasets]
    loaded = Targets.of(datasets) if len(datasets) > 1 else datasets[0]
    _report(loaded.counts)
    if objections.first:
        log.info("This data can be scored, but not fitted on: %s", objections.first.message)
    return loaded


def _retargeted(data: Dataset, spec: DataSpec, nodes: NodeRows, objections: Objections) -> Dataset:
    fields, counts = _target_fields(spec, nodes, objections)
    return replace(data, **fields, features=replace(data.features, basis=None), counts=data.counts | counts)


def _target_fields(spec: DataSpec, nodes: NodeRows, objections: Objections) -> tuple[dict[str, Any], dict[str, int]]:
    """Return the fields and the counts of a dataset that depend on its target."""
    values, timeline = known_values(nodes.values["target"]), nodes.periods.timeline
    task, target, weight = _outcomes(spec, nodes, values, objections)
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


def _assemble(spec: DataSpec, nodes: NodeRows, links: Links, objections: Objections) -> Dataset:
    ids, timeline = nodes.ids, nodes.periods.timeline
    fields, target_counts = _target_fields(spec, nodes, objections)
    features, nan_features = own_features(spec, nodes)
    kept, reserved = (
        {column.name: nodes.values[role] for role, column in nodes.columns.items() if role.startswith(kind)}
        for kind in ("keep", "reserved")
    )
    keys = {ids.column.name: ids.values} | ({nodes.columns["time"].name: nodes.values["time"]} if timeline else {})
    counts = {
        "nodes": len(ids),
        **({"entities": len(nodes.entities), "periods": len(nodes.periods.starts)} if timeline else {}),
        **target_counts,
        **links.counts,
        "unknown_nodes": nodes.values["listed"].null_count,
        "nan_features": nan_features,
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
    spec: DataSpec, nodes: NodeRows, values: pa.Array, objections: Objections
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
    return *encode_target(column, values, training, nodes.ids, spec, objections), weight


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


def _report(counts: dict[str, int]) -> None:
    summary = "Loaded {nodes:,} nodes, {links:,} links and {labels:,} labels: {training_rows:,} rows to fit on"
    log.info("%s and %s to score.", summary.format(**counts), f"{counts['rows_to_score']:,}")
    if "periods" in counts:
        log.info("The nodes are %s in %s.", count(counts["entities"], "id"), count(counts["periods"], "period"))
    log_changes(counts)
    if not counts["links"] and "periods" in counts:
        log.info("There are no links, so scores rest on the features and on each id's own past.")
    elif not counts["links"]:
        log.warning("There are no links, so scores rest on the features alone.")
    if not counts["rows_to_score"]:
        log.info("There is nothing to score. To score labelled rows too, set score: all.")
