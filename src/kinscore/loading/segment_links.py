"""Each segment's links, made as if it were alone from sources that are read once."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kinscore.data.part_work import about
from kinscore.errors import DataError
from kinscore.job import Edges, RelationSpec, Through
from kinscore.job.candidates import Options
from kinscore.loading.edge_links import link_edges
from kinscore.loading.edges import matched, read_edges
from kinscore.loading.events import Events
from kinscore.loading.nodes import NodeRows
from kinscore.loading.places import Opener
from kinscore.loading.relations import Links, Wanted, as_links, read_relation, relation_counts
from kinscore.loading.shared import link_chain, read_chain
from kinscore.loading.uses import edge_uses
from kinscore.loading.values import Linked
from kinscore.loading.wording import count

log = logging.getLogger(__name__)

MAX_CROSSING_SHARE = 0.25

# By segment, its nodes and their ids' places among all ids.
_Apart: TypeAlias = Mapping[str, tuple[NodeRows, np.ndarray]]
# What links a segment, given its name; and the counts and notes of reading.
_Linker: TypeAlias = tuple[Callable[[str], Linked], dict[str, int], Sequence[str]]


def read_segment_relations(
    specs: Mapping[str, tuple[str, RelationSpec]], nodes: NodeRows, segments: _Apart, open_: Opener, only: Wanted
) -> tuple[dict[str, Links], dict[str, int], list[str]]:
    """Return each segment's links, and the counts and notes that are of no one segment."""
    linked: dict[str, dict[str, Linked]] = {segment: {} for segment in segments}
    shared, notes, said = Counter[str](), list[str](), Counter[object]()
    for name, (key, spec) in specs.items():
        wanted = list((only.get(name) or spec.candidates()).values())
        link, counts, found = _linker(key, spec, wanted, nodes, segments, open_)
        shared.update(relation_counts(name, specs, counts))
        notes += found
        for segment, own in linked.items():
            with about(segment, said):
                own[name] = link(segment)
    links = {segment: as_links(specs, only, own, len(segments[segment][0].ids)) for segment, own in linked.items()}
    return links, dict(shared), notes


def _linker(
    key: str, spec: RelationSpec, wanted: Sequence[Options], nodes: NodeRows, segments: _Apart, open_: Opener
) -> _Linker:
    if isinstance(spec, Edges):
        return _of_edges(key, spec, wanted, nodes, segments, open_)
    if isinstance(spec, Through):
        return _of_chain(key, spec, nodes, segments, open_)
    return lambda segment: read_relation(key, spec, wanted, segments[segment][0], open_), {}, ()


class _Index:
    """Finds the rows of some owners, in a time that does not depend on how many other rows there are."""

    def __init__(self, owners: np.ndarray, size: int) -> None:
        self._matrix = csr_array((np.ones(len(owners), bool), (owners, np.arange(len(owners)))), (size, len(owners)))

    def rows_of(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows, and for each its owner's place among the members."""
        found = self._matrix[members]
        return found.indices, np.repeat(np.arange(len(members), dtype=np.int32), np.diff(found.indptr))


def _of_edges(
    key: str, spec: Edges, wanted: Sequence[Options], nodes: NodeRows, segments: _Apart, open_: Opener
) -> _Linker:
    """In a panel an id may be in several segments, and its links are then in each."""
    with open_(key, spec, edge_uses(spec, nodes.entities)) as reader:
        rows, read = read_edges(key, reader, spec, nodes, all(each["directed"] for each in wanted))
    rows, unmatched = matched(key, rows, spec, nodes.entities)
    rows = rows.combine_chunks()
    src, dst, size = rows["src"].to_numpy(), rows["dst"].to_numpy(), len(nodes.entities)
    index, place, crosses, inside = _Index(src, size), np.full(size, -1, np.int32), np.ones(len(rows), bool), {}
    for segment, (_, members) in segments.items():
        found, owners = index.rows_of(members)
        place[members] = np.arange(len(members))
        others = place[dst[found]]
        place[members], stays = -1, others >= 0
        inside[segment] = found[stays], owners[stays], others[stays]
        crosses[found[stays]] = False
    if crossing := int(crosses.sum()):
        first = " → ".join(nodes.entities.show(end[crosses.argmax()]) for end in (src, dst))
        _account_for_crossing(key, spec, crossing, len(rows), first)
    carried = rows.drop_columns(["src", "dst"])

    def link(segment: str) -> Linked:
        found, *ends = inside.pop(segment)
        own = pa.table([*ends, *carried.take(found).columns], ["src", "dst", *carried.column_names])
        return link_edges(key, own, spec, wanted, segments[segment][0])

    return link, read | unmatched | {"crossing_edges": crossing}, ()


def _account_for_crossing(key: str, spec: Edges, crossing: int, total: int, first: str) -> None:
    found = f"{key}: {crossing:,} of {count(total, 'row')} ({crossing / total:.1%}) link two segments (first: {first})."
    if spec.crossing == "error" and crossing > MAX_CROSSING_SHARE * total:
        raise DataError(
            f"{found} That is over {MAX_CROSSING_SHARE:.0%}, so the segments are not independent. Make the column "
            f"a feature in place of partition_by or, to do without those links, set {key}.crossing to drop."
        )
    log.warning("%s They are dropped.", found)


def _of_chain(key: str, spec: Through, nodes: NodeRows, segments: _Apart, open_: Opener) -> _Linker:
    chain, counts, notes = read_chain(key, spec, nodes, open_)
    indexes = [_Index(hop.rows, hop.shape[0]) for hop in chain]

    def link(segment: str) -> Linked:
        (own, reached), hops = segments[segment], list[Events]()
        for hop, index in zip(chain, indexes, strict=True):
            found, owners = index.rows_of(reached)
            values, codes = np.unique(hop.columns[found], return_inverse=True)
            moments = None if hop.moments is None else hop.moments[found]
            hops.append(replace(hop, shape=(len(reached), len(values)), rows=owners, columns=codes, moments=moments))
            reached = values
        return Linked([link_chain(key, hops, own.periods)], {})

    return link, counts, notes
