"""Reading the relations of a sharded job, a batch at a time, with the checks and counts of the whole."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.errors import DataError, naming
from kinscore.graph.spatial import Reach, neighbours_in_batches
from kinscore.job import Edges, Nearby, RelationSpec, Same, Through
from kinscore.loading.edge_links import checked_weights
from kinscore.loading.edges import select_edges
from kinscore.loading.events import decay, warn_of_null_times
from kinscore.loading.features import FLOAT32
from kinscore.loading.nearby import is_directed, places_of
from kinscore.loading.nodes import NodeRows
from kinscore.loading.places import Opener
from kinscore.loading.reads import note_read
from kinscore.loading.shared import account_for_unknown, link_same, select_hop
from kinscore.loading.unmatched import Unmatched
from kinscore.loading.uses import edge_uses, hop_uses
from kinscore.sharding.relations import Listed, Shared, Spilled
from kinscore.sharding.strips import Entries, Strips

_Read = tuple[Spilled, dict[str, int], list[str]]


def spill_relation(folder: Path, key: str, spec: RelationSpec, nodes: NodeRows, open_: Opener) -> _Read:
    """Return a relation with the counts and notes of ``Linked``."""
    if isinstance(spec, Edges):
        return _edges(folder, key, spec, nodes, open_)
    if isinstance(spec, Nearby):
        return _nearby(folder, key, spec, nodes)
    if isinstance(spec, Through):
        counts = Counter[str]()
        strips = Strips.of(folder, len(nodes.ids), _memberships(key, spec, nodes, open_, counts), np.maximum)
        return Shared(strips, spec.strength), dict(counts), []
    assert isinstance(spec, Same)
    (relation,), found, notes = link_same(key, nodes)
    strips = Strips.of(folder, len(nodes.ids), [Entries.of(*relation.structure()[1].tocoo().coords)])
    return Shared(strips, spec.strength), found, list(notes)


def _edges(folder: Path, key: str, spec: Edges, nodes: NodeRows, open_: Opener) -> _Read:
    counts, direction = Counter[str](), next(iter(spec.candidates().values()))["directed"]

    def batches() -> Iterator[Entries]:
        for batch in _pairs(key, spec, nodes, open_, counts):
            forward, backward = batch.both_ways()
            yield from [backward] if direction == "reversed" else [forward] if direction else [forward, backward]

    strips = Strips.of(folder, len(nodes.ids), batches(), np.add if spec.weight else np.maximum)
    if np.isinf(strips.degrees).any():
        raise DataError(f'{key}.weight: column "{spec.weight}" sums to over 3.4e38 for one id. Rescale it.')
    relation = Listed(strips, spec.strength, bool(direction))
    counts["merged_edges"] -= relation.links
    return relation, dict(counts), []


def _pairs(key: str, spec: Edges, nodes: NodeRows, open_: Opener, counts: Counter[str]) -> Iterator[Entries]:
    """Yield the rows that make a link, all of which are counted as merged."""
    unmatched, undated = Unmatched(), 0
    with open_(key, spec, edge_uses(spec, nodes.entities)) as reader:
        reader, name, clauses = select_edges(key, reader, spec, nodes)
        for read in reader.stream(name, **clauses):
            rows = read.filter(read["moment"].is_valid()) if spec.time else read
            undated += len(read) - len(rows)
            rows = unmatched.sift(rows)
            links = Entries.of(rows["src"].to_numpy(), rows["dst"].to_numpy())
            if spec.weight:
                weights = checked_weights(key, rows["weight"].to_numpy(), links.rows, links.columns, spec, nodes.ids)
                links = links._replace(weights=weights)
            is_loop = links.rows == links.columns
            is_link = ~is_loop & (links.weights > 0)
            counts.update(edge_rows=len(read), self_loops=int(is_loop.sum()), merged_edges=int(is_link.sum()))
            counts.update(zero_weight_edges=int(np.sum(~is_loop & ~is_link)))
            if spec.half_life:
                ages = nodes.periods.starts[-1] - rows["moment"].to_numpy()
                links = Entries.of(links.rows, links.columns, links.weights * decay(ages, spec.half_life))
            yield links.only(is_link & (links.weights >= FLOAT32.tiny))
        note_read(reader, counts["edge_rows"])
    warn_of_null_times(key, spec.time, undated)
    counts.update(unmatched.account(key, spec, nodes.ids) | ({"null_time_edges": undated} if spec.time else {}))


def _nearby(folder: Path, key: str, spec: Nearby, nodes: NodeRows) -> _Read:
    (options,), (places, missing) = spec.candidates().values(), places_of(key, spec, nodes)
    reach, directed = Reach(*(options[name] for name in Reach._fields)), is_directed(options)

    def batches() -> Iterator[Entries]:
        for found in neighbours_in_batches(places, reach, on_globe=spec.coordinates is None):
            yield from Entries.of(*found).both_ways()[: 1 if directed else 2]

    with naming(key):
        strips = Strips.of(folder, len(places), batches(), np.maximum)
    return Listed(strips, spec.strength, directed), {"rows_without_coordinates": missing}, []


def _memberships(key: str, spec: Through, nodes: NodeRows, open_: Opener, counts: Counter[str]) -> Iterator[Entries]:
    """The rows come sorted by value, so each new value takes the next number."""
    last, examples = None, []
    with open_(key, spec.through, hop_uses(spec, nodes.entities)) as reader:
        reader, clauses = select_hop(key, reader, spec, nodes.entities, nodes.periods)
        for read in reader.stream("memberships", "value", **clauses):
            dated = read.filter(read["moment"].is_valid()) if spec.time else read
            rows = dated.filter(pc.and_(dated["row"].is_valid(), dated["value"].is_valid()))
            unknown, values = dated["row"].null_count, rows["value"].combine_chunks()
            examples.append(pc.min(dated["unknown"]).as_py())
            counts.update(rows=len(read), null_time_rows=len(read) - len(dated), unknown_id_rows=unknown)
            counts.update(rows_without_value=len(dated) - unknown - len(rows), values=0)
            if len(rows):
                is_new = np.append(values[0] != last, _changes(values))
                yield Entries.of(rows["row"].to_numpy(), counts["values"] - 1 + np.cumsum(is_new))
                counts["values"], last = counts["values"] + int(is_new.sum()), values[-1]
        note_read(reader, counts["rows"])
    warn_of_null_times(key, spec.time, counts["null_time_rows"])
    example, total = min(filter(None, examples), default=None), counts["rows"] - counts["null_time_rows"]
    account_for_unknown(key, spec, nodes.entities, counts["unknown_id_rows"], total, example)


def _changes(values: pa.Array) -> np.ndarray:
    return np.asarray(pc.not_equal(values[1:], values[:-1]))
