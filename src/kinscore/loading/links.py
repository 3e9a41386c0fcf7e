"""Putting together a graph whose links are predicted, and what is to be scored in it."""

import logging
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from kinscore.data import LinkData
from kinscore.errors import JobError
from kinscore.job import DataSpec, Edges, Job, Scored
from kinscore.job.parsing import parse_candidates, parse_data
from kinscore.job.targets import DEFAULT_TOP
from kinscore.loading.changes import log_changes
from kinscore.loading.edge_ids import with_nodes_of_edges
from kinscore.loading.edge_links import warn_of_placeholders
from kinscore.loading.graphs import read_graph_nodes
from kinscore.loading.node_features import own_features, with_aggregates
from kinscore.loading.nodes import NodeRows
from kinscore.loading.pairs import read_candidates, read_links
from kinscore.loading.places import Opener, open_source
from kinscore.loading.relations import read_relations, with_kept_ids
from kinscore.stored import stored
from kinscore.validation.links import LeastExpected, Pairs, Top
from kinscore.warehouse import Connections

log = logging.getLogger(__name__)


@stored("loaded_links")
@dataclass(frozen=True, eq=False)
class LoadedLinks:
    """:param kept: the columns to copy, with a row for each pair of the request.
    :param notes: what the report should say of the sources.
    """

    data: LinkData
    request: Top | Pairs | LeastExpected
    kept: pa.Table | None
    notes: list[str]


def load_links(spec: DataSpec, as_of: datetime, connections: Connections | None = None) -> LoadedLinks:
    open_ = partial(open_source, as_of=as_of, connections=connections)
    if spec.edges and not spec.nodes.is_given:
        spec = with_nodes_of_edges(spec, spec.edges, as_of, open_)
    nodes, specs = read_graph_nodes(spec, (), {}, as_of, open_)
    _, edges = specs.pop("edges")
    assert isinstance(edges, Edges)
    # A networkx graph or a matrix brings weights that nobody asked for.
    edges = edges.model_copy(update={"weight": None})
    candidates = spec.candidates if isinstance(spec, Job) else None
    nodes = with_kept_ids([("edges", edges), ("candidates", candidates)], nodes, open_)
    nodes, others = read_relations(specs, nodes, open_, {})
    links, counts = read_links(edges, nodes, open_)
    features, counts["nan_features"] = own_features(spec, nodes)
    if spec.tables:
        features, read = with_aggregates(features, spec, nodes, as_of, connections)
        counts |= read
    keys = pa.table({nodes.ids.column.name: nodes.ids.values})
    data = LinkData(keys, features, **links, others={name: others.relations[name] for name in specs})
    request, kept, asked = _request(spec, data, nodes, open_)
    # Links of every age are judged alike, so their dates serve only to choose the rows.
    data = replace(data, time=None) if isinstance(request, LeastExpected) else data
    counts |= {name: number for name, number in others.counts.items() if name.startswith("relations.")}
    counts |= asked | {"unknown_nodes": nodes.values["listed"].null_count}
    data = replace(data, counts={"nodes": len(data), "links": data.links} | counts)
    log.info("Loaded %s nodes and %s links to predict.", f"{len(data):,}", f"{data.links:,}")
    log_changes(data.counts)
    return LoadedLinks(data, request, kept, warn_of_placeholders("edges", data.graph, edges, nodes.ids) + others.notes)


def load_candidates(data: LinkData, source: Any) -> Pairs:
    """Read pairs of a loaded graph's ids for the library."""
    spec, now = parse_candidates(source), datetime.now(UTC)
    if spec.unknown_ids == "keep":
        raise JobError("candidates.unknown_ids: keep cannot add nodes to loaded data. Load them as nodes, or use drop.")
    # Only the nodes are read, though a job of links must name some edges.
    own = parse_data(
        {"task": "links", "nodes": {"table": data.keys, "id": data.keys.column_names[0]}, "edges": data.keys}
    )
    open_ = partial(open_source, as_of=now, connections=None)
    nodes, _ = read_graph_nodes(own, (), {}, now, open_)
    src, dst, _, counts = read_candidates(spec, (), nodes, data.directed, open_)
    log_changes(counts)
    return Pairs(src, dst)


def _request(
    spec: DataSpec, data: LinkData, nodes: NodeRows, open_: Opener
) -> tuple[Top | Pairs | LeastExpected, pa.Table | None, dict[str, int]]:
    """Return what to score, the columns to keep, and the counts."""
    if isinstance(spec, Job) and spec.candidates:
        src, dst, kept, counts = read_candidates(spec.candidates, spec.output.keep, nodes, data.directed, open_)
        return Pairs(src, dst), kept, counts | {"candidates": len(src), "rows_to_score": len(src)}
    score = spec.score if isinstance(spec.score, Scored) else Scored(top=DEFAULT_TOP)
    if score.least_expected:
        return LeastExpected(score.least_expected), None, {"rows_to_score": min(score.least_expected, data.links)}
    rows, top = np.flatnonzero(nodes.flag("score")), score.top or DEFAULT_TOP
    unlinked = len(data) - 1 - np.diff(data.graph.starts)[rows]
    return Top(top, rows), None, {"rows_to_score": int(np.minimum(unlinked, top).sum())}
