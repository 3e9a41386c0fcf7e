"""A dataset for each segment, the same as loading that segment alone would give."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from kinscore.data import Dataset, Features
from kinscore.data.part_work import about
from kinscore.data.parts import Part
from kinscore.data.segments import Segments
from kinscore.data.targets import each_target
from kinscore.job import DataSpec, RelationSpec
from kinscore.loading.assembly import assemble, target_fields, time_counts
from kinscore.loading.nodes import NodeRows
from kinscore.loading.objections import Objections
from kinscore.loading.partition import alone, segment_rows, segment_values
from kinscore.loading.places import Opener
from kinscore.loading.relations import Wanted
from kinscore.loading.segment_links import read_segment_relations


def load_segments(
    spec: DataSpec,
    nodes: NodeRows,
    features: tuple[Features, dict[str, int]],
    specs: Mapping[str, tuple[str, RelationSpec]],
    open_: Opener,
    objections: Objections,
    only: Wanted,
) -> Segments:
    """The target is first checked as a whole. What only one segment's labels lack is left as its objection."""
    rows = segment_rows(spec, nodes)
    whole = [target_fields(own, nodes.for_target(at), objections) for at, own in enumerate(spec.by_target())]
    tasks, apart = [fields["task"] for fields, _ in whole], {name: alone(nodes, own) for name, own in rows.items()}
    links, shared, notes = read_segment_relations(specs, nodes, apart, open_, only)
    shared |= features[1] | time_counts(nodes) | {"segments": len(rows)}
    shared |= {key: count for key, count in whole[0][1].items() if key == "distinct_labels"}
    datasets, said = dict[str, Dataset](), Counter[object]()
    for name, (own, _) in apart.items():
        with about(name, said):
            mine = features[0].take(rows[name]), dict[str, int]()
            data = assemble(spec, own, mine, links[name], replace(objections, are_fatal=False), tasks)
        datasets |= {Part(name, target).name: each for target, each in each_target(data).items()}
        notes += [Part(name, "").titled(note, False) for note in links[name].notes]
    values = segment_values(spec, nodes, [own[0] for own in rows.values()])
    return Segments(datasets, tuple(rows), values, shared, tuple(notes))
