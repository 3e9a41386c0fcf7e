"""Loading a job's data, or the library's."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, Literal, overload

from kinscore.data import Dataset, Features, LinkData
from kinscore.data.targets import Targets
from kinscore.errors import JobError
from kinscore.job import DataSpec, Job, parse_as_of, parse_data
from kinscore.job.fields import first_repeat
from kinscore.loading.assembly import assemble
from kinscore.loading.changes import log_changes
from kinscore.loading.graphs import read_graph_nodes
from kinscore.loading.labels import read_hierarchy
from kinscore.loading.links import load_links
from kinscore.loading.node_features import own_features, with_aggregates
from kinscore.loading.nodes import NodeRows
from kinscore.loading.objections import Objections
from kinscore.loading.partition import with_segment_columns
from kinscore.loading.places import open_source
from kinscore.loading.relations import Wanted, read_relations
from kinscore.loading.reserved import check_reserved
from kinscore.loading.segments import load_segments
from kinscore.loading.wording import count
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
    With ``partition_by`` it holds each segment's data, as ``data["DE"]``.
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
    nodes, specs = read_graph_nodes(spec, with_segment_columns(spec, keep), reserved, as_of, open_)
    hierarchy = read_hierarchy(spec.hierarchy, open_)
    loaded: Dataset | Targets
    if spec.partition_by:
        nodes = replace(nodes, hierarchy=hierarchy)
        loaded = load_segments(spec, nodes, _features(spec, nodes, as_of, connections), specs, open_, objections, only)
    else:
        nodes, links = read_relations(specs, nodes, open_, only)
        nodes = replace(nodes, hierarchy=hierarchy)
        loaded = assemble(spec, nodes, _features(spec, nodes, as_of, connections), links, objections)
    report_loaded(loaded.counts, objections)
    return loaded


def _features(
    spec: DataSpec, nodes: NodeRows, as_of: datetime, connections: Connections | None
) -> tuple[Features, dict[str, int]]:
    """Return the nodes' own features and the aggregates of related tables, with the counts of reading them."""
    (features, nans), counts = own_features(spec, nodes), dict[str, int]()
    if spec.tables:
        features, counts = with_aggregates(features, spec, nodes, as_of, connections)
    warn_of_leaks(spec)
    return features, {"nan_features": nans} | counts


def warn_of_leaks(spec: DataSpec) -> None:
    for name, table in spec.tables.items():
        for target in spec.target_names:
            if first_repeat([target, *(feature.name for feature in table.features)]):
                log.warning(
                    'tables.%s: if its "%s" is the target itself, hidden labels leak into validation.', name, target
                )
    if spec.nodes.known_at and not spec.nodes.time and any(table.time for table in spec.tables.values()):
        log.warning(
            "Related rows count up to as_of, also those after a row's own known_at. If the outcome causes any, "
            "as with a refund after a fraud, they give it away: make the nodes a panel, with nodes.time."
        )


def report_loaded(counts: dict[str, int], objections: Objections) -> None:
    summary = "Loaded {nodes:,} nodes, {links:,} links and {labels:,} labels: {training_rows:,} rows to fit on"
    log.info("%s and %s to score.", summary.format(**counts), f"{counts['rows_to_score']:,}")
    if "periods" in counts:
        log.info("The nodes are %s in %s.", count(counts["entities"], "id"), count(counts["periods"], "period"))
    if "segments" in counts:
        log.info("They are in %s.", count(counts["segments"], "segment"))
    log_changes(counts)
    if not counts["links"] and "periods" in counts:
        log.info("There are no links, so scores rest on the features and on each id's own past.")
    elif not counts["links"]:
        log.warning("There are no links, so scores rest on the features alone.")
    if not counts["rows_to_score"]:
        log.info("There is nothing to score. To score labelled rows too, set score: all.")
    if objections.first:
        log.info("This data can be scored, but not fitted on: %s", objections.first.message)
