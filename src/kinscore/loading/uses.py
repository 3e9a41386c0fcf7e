"""What each column of a source is read for. A CSV file has no types, so its reader goes by this."""

from collections.abc import Iterable

from kinscore.job import (
    DataSpec,
    Edges,
    Feature,
    HierarchySpec,
    Nearby,
    PairSource,
    Previous,
    Same,
    Table,
    Then,
    Through,
)
from kinscore.job.tables import Bridge
from kinscore.loading.ids import Ids
from kinscore.warehouse.csv.options import Use
from kinscore.warehouse.csv.reader import Uses

_Named = tuple[str | None, Use]
_OF_TASK: dict[str | None, Use] = {
    "regression": "number",
    "classification": "class",
    "multilabel": "labels",
    None: "target",
}


def node_uses(spec: DataSpec, keep: Iterable[str], reserved: Iterable[str]) -> Uses:
    named: list[_Named] = [(spec.nodes.id, "id"), (spec.nodes.time, "time"), (spec.nodes.known_at, "time")]
    named += [(own.target_names[0], _OF_TASK[own.settled_task]) for own in spec.by_target()]
    named += [(spec.train.weight, "number"), *_features(spec.features)]
    for _, relation in spec.all_relations().values():
        if isinstance(relation, Same | Nearby):
            named += [(name, "link" if isinstance(relation, Same) else "number") for name in relation.node_columns]
        if isinstance(relation, Previous):
            named += [(relation.order, "value"), (relation.entity, "link")]
    named += [(name, "link") for name in spec.segment_columns]
    named += [(name, "value") for name in reserved]
    named += [(name, "copy") for name in keep]
    conditions = [spec.train.where, spec.score_where]
    return _uses(*named, conditions=list(filter(None, conditions)))


def hierarchy_uses(spec: HierarchySpec) -> Uses:
    return _uses((spec.label, "term"), (spec.parent, "category"))


def edge_uses(spec: PairSource, ids: Ids | None, keep: Iterable[str] = ()) -> Uses:
    """Without ``ids``, the ends are what the ids are taken from."""
    named: list[_Named] = [(end, "link") if ids is None else _refers(end, ids) for end in (spec.src, spec.dst)]
    if isinstance(spec, Edges):
        named += [(spec.weight, "number"), (spec.value, "number"), (spec.round, "category")]
    return _uses(*named, (spec.time, "time"), *((name, "copy") for name in keep))


def hop_uses(hop: Through | Then | Bridge, ids: Ids) -> Uses:
    start: _Named = (hop.key, "link") if isinstance(hop, Then) else _refers(hop.node, ids)
    return _uses(start, (hop.via, "link"), (hop.time, "time"))


def table_uses(table: Table, ids: Ids) -> Uses:
    return _uses(_refers(table.owner, ids), (table.time, "time"), *_features(table.features))


def _refers(name: str, ids: Ids) -> _Named:
    return name, "reference" if ids.column.kind == "text" else "link"


def _features(features: Iterable[Feature]) -> list[_Named]:
    return [(feature.name, "category" if feature.kind == "category" else "value") for feature in features]


def _uses(*named: _Named, conditions: Iterable[str] = ()) -> Uses:
    return Uses([(name, use) for name, use in named if name], tuple(conditions))
