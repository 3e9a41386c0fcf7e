"""Reading every relation of a job, and counting what each one made."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from kinscore.data.candidates import Candidate
from kinscore.graph import EdgeList, Relation
from kinscore.job import Edges, PairSource, Previous, RelationSpec, Same, Through
from kinscore.job.candidates import Options
from kinscore.loading.edge_links import link_edges
from kinscore.loading.edges import matched, read_edges, with_unknown_ids
from kinscore.loading.nearby import link_nearby
from kinscore.loading.nodes import NodeRows
from kinscore.loading.places import Opener
from kinscore.loading.previous import link_previous
from kinscore.loading.shared import link_same, link_through
from kinscore.loading.uses import edge_uses
from kinscore.loading.values import Linked

log = logging.getLogger(__name__)


class Links(NamedTuple):
    """:param relations: by name. One that has ``candidates`` is the first of them.
    :param counts: ``links`` and those of edge lists are totals. One under ``relations`` also has its own.
    """

    relations: dict[str, Relation]
    candidates: dict[str, tuple[Candidate, ...]]
    counts: dict[str, int]
    notes: list[str]


# By relation, the forms to build in place of those that the job lists, by name.
Wanted: TypeAlias = Mapping[str, Mapping[str, Options]]


def read_relations(
    specs: Mapping[str, tuple[str, RelationSpec]], nodes: NodeRows, open_: Opener, only: Wanted
) -> tuple[NodeRows, Links]:
    """Return the nodes with any unknown ids that are kept, and their links."""
    nodes = with_kept_ids(specs.values(), nodes, open_)
    linked = {}
    for name, (key, spec) in specs.items():
        linked[name] = read_relation(key, spec, list((only.get(name) or spec.candidates()).values()), nodes, open_)
        # Arrow would otherwise keep the rows' memory through the fit, which cannot use it.
        pa.default_memory_pool().release_unused()
        if key != "edges" or len(specs) > 1:
            links = linked[name].forms[0].links
            log.log(logging.INFO if links else logging.WARNING, "%s: %s links.", key, f"{links:,}")
    return nodes, as_links(specs, only, linked, len(nodes.ids))


def as_links(
    specs: Mapping[str, tuple[str, RelationSpec]], only: Wanted, linked: Mapping[str, Linked], size: int
) -> Links:
    relations: dict[str, Relation] = {}
    totals, notes, candidates = Counter(links=0), list[str](), {}
    for name, (forms, counts, found) in linked.items():
        relations[name], links = forms[0], forms[0].links
        if len(forms) > 1 or name in only:
            wanted = only.get(name) or specs[name][1].candidates()
            candidates[name] = tuple(map(Candidate, wanted, wanted.values(), forms))
        notes += found
        totals.update(relation_counts(name, specs, {"links": links} | counts))
    no_rows = np.empty(0, np.int32)
    return Links(relations or {"edges": EdgeList.from_pairs(size, no_rows, no_rows)}, candidates, dict(totals), notes)


def relation_counts(name: str, specs: Mapping[str, tuple[str, RelationSpec]], counts: dict[str, int]) -> dict[str, int]:
    """Return what one relation adds to the counts of ``Links``."""
    key, spec = specs[name]
    totals = {what: number for what, number in counts.items() if what == "links" or isinstance(spec, Edges)}
    own = {f"relations.{name}.{what}": number for what, number in counts.items()}
    return totals | own if key != "edges" or len(specs) > 1 else totals


def with_kept_ids(specs: Iterable[tuple[str, object]], nodes: NodeRows, open_: Opener) -> NodeRows:
    for key, spec in specs:
        if isinstance(spec, PairSource) and spec.unknown_ids == "keep":
            with open_(key, spec, edge_uses(spec, nodes.entities)) as reader:
                nodes = with_unknown_ids(key, reader, spec, nodes)
    return nodes


def read_relation(key: str, spec: RelationSpec, wanted: Sequence[Options], nodes: NodeRows, open_: Opener) -> Linked:
    if isinstance(spec, Edges):
        with open_(key, spec, edge_uses(spec, nodes.entities)) as reader:
            rows, read = read_edges(key, reader, spec, nodes, all(each["directed"] for each in wanted))
        rows, unmatched = matched(key, rows, spec, nodes.entities)
        forms, counts, notes = link_edges(key, rows, spec, wanted, nodes)
        return Linked(forms, read | unmatched | counts, notes)
    if isinstance(spec, Same):
        return link_same(key, nodes)
    if isinstance(spec, Through):
        return link_through(key, spec, nodes, open_)
    if isinstance(spec, Previous):
        return link_previous(key, wanted, nodes)
    return link_nearby(key, spec, wanted, nodes)
