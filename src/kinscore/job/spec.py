"""The part of a job that says what to load."""

from collections.abc import Iterable, Iterator, Mapping
from math import prod
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from kinscore.job.candidates import OneOrMore, check_count, listed
from kinscore.job.data import ONE_PLACE, Feature, HierarchySpec, Nodes, Source
from kinscore.job.durations import Duration
from kinscore.job.fields import Section, Share, Text, first_repeat, is_template
from kinscore.job.links import check_data_keys
from kinscore.job.relations import AnyRelation, Edges, Nearby, Previous, RelationSpec, Through
from kinscore.job.tables import Table
from kinscore.job.targets import Positive, Score, Scored, Targets, TaskName, Train

UNDATED_OUTCOME = (
    "nodes.time: a panel must say when an outcome is known. Give exactly one of horizon, such as "
    "1 month, and nodes.known_at, a column"
)


class DataSpec(Section):
    """The keywords of ``kinscore.load``."""

    nodes: Nodes
    edges: Edges | None = None
    relations: dict[Text, AnyRelation] | None = None
    tables: dict[Text, Table] = Field(default_factory=dict)
    target: Targets
    hierarchy: HierarchySpec | None = None
    horizon: Duration | None = None
    ahead: Duration | None = None
    labels: Literal["positive_only"] | None = None
    prior: Share | None = None
    task: TaskName | None = None
    positive: Positive | None = None
    transform: Literal["log", "log1p"] | None = None
    features: tuple[Feature, ...]
    train: Train = Field(default_factory=Train)
    score: Score = "unlabelled"
    partition_by: OneOrMore[Text] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Links need no nodes, target or features. A task that is still a template may turn out to be that."""
        if not isinstance(value, Mapping) or not (value.get("task") == "links" or is_template(value.get("task"))):
            return value
        left_out: dict[str, Any] = {"nodes": {}, "target": (), "features": ()}
        return {**value, **{key: empty for key, empty in left_out.items() if value.get(key) is None}}

    @property
    def is_links(self) -> bool:
        return self.task == "links"

    @property
    def score_where(self) -> str | None:
        return self.score.where if isinstance(self.score, Scored) else None

    @property
    def target_names(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else [each.name for each in self.target]

    @property
    def segment_columns(self) -> tuple[str, ...]:
        return listed(self.partition_by or ())

    @property
    def is_unlinked(self) -> bool:
        return not (self.all_relations() or self.tables)

    @property
    def may_be_series(self) -> bool:
        """Whether the nodes are one series if they turn out to have no column for an id."""
        return bool(self.nodes.time) and self.nodes.id == "id" and self.is_unlinked

    @property
    def forecasts(self) -> bool:
        """Whether the periods after ``as_of`` are read where their target, if it is a number, is NULL."""
        return bool(self.nodes.time) and self.is_unlinked and not (self.labels or self.nodes.known_at)

    def by_target(self) -> list[Self]:
        """Return this as it would be written for each target alone."""
        if isinstance(self.target, str):
            return [self]
        keys = [{"target": each.name} | each.model_dump(exclude={"name"}, exclude_none=True) for each in self.target]
        return [self.model_copy(update=each) for each in keys]

    def task_claims(self) -> dict[str, TaskName]:
        """Return the task that each key implies."""
        claims: dict[str, TaskName] = {}
        if self.task:
            claims[f"task: {self.task}"] = self.task
        if self.transform:
            claims["transform"] = "regression"
        if self.positive is not None:
            claims["positive"] = "classification"
        if self.labels:
            claims[f"labels: {self.labels}"] = "classification"
        if self.hierarchy:
            claims["hierarchy"] = "multilabel"
        return claims

    def why_not_multilabel(self) -> str | None:
        """Return the reason, if there is one, why a target cannot be a list of labels."""
        if len(self.target_names) > 1:
            return "target: a list of labels must be a job's only target. Write a job for it alone"
        if self.nodes.time:
            return "nodes.time: a panel's target cannot be a list of labels. Select one period in the source query"
        return None

    def all_relations(self) -> dict[str, tuple[str, RelationSpec]]:
        """Return each relation by name, with the key that describes it."""
        short = {"edges": ("edges", self.edges)} if self.edges else {}
        return short | {name: (f"relations.{name}", spec) for name, spec in (self.relations or {}).items()}

    def sources(self) -> dict[str, Source]:
        """Return everything that is read, by its key."""
        return {key: source for key, source, _ in self._sources()}

    def undated_sources(self) -> list[str]:
        """Return the keys of the sources that give the same rows whatever ``as_of`` is."""
        return [key for key, source, time in self._sources() if not time and not source.uses_as_of]

    def _sources(self) -> Iterator[tuple[str, Source, str | None]]:
        """Yield each source with its key and the column that dates it."""
        if self.nodes.is_given:
            yield "nodes", self.nodes, self.nodes.time or self.nodes.known_at
        if self.hierarchy:
            yield "hierarchy", self.hierarchy, None
        for key, spec in self.all_relations().values():
            if isinstance(spec, Edges):
                yield key, spec, spec.time
            elif isinstance(spec, Through):
                yield from ((hop_key, hop.through, hop.time) for hop_key, hop in spec.hops(key).items())
        for name, table in self.tables.items():
            yield f"tables.{name}", table, table.time
            if table.through:
                yield f"tables.{name}.through", table.through, table.through.time

    def why_not_reserved(self, column: str) -> str | None:
        """Return the reason, if there is one, why a column of the nodes cannot be set aside for validation."""
        if first_repeat([*self.target_names, column]):
            return f'"{column}" is the target. Name another column'
        own_tables = [table for table in self.tables.values() if table.reads_same_as(self.nodes)]
        features = [*self.features, *(feature for table in own_tables for feature in table.features)]
        if any(first_repeat([feature.name, column]) for feature in features):
            return f'"{column}" is for validation, so it cannot be a feature too. Remove it from features'
        return None

    def _is_outcome(self, column: str) -> bool:
        return column.lower() in (name.lower() for name in (*self.target_names, self.nodes.known_at) if name)

    def _linking_columns(self, spec: RelationSpec) -> Iterable[str]:
        """Return the nodes' own columns that a relation links by. In a panel, a dated hop sees only their past."""
        if isinstance(spec, Through):
            hops = (hop for hop in spec.hops("").values() if not (self.nodes.time and hop.time))
            return (hop.via for hop in hops if hop.through.reads_same_as(self.nodes))
        return () if isinstance(spec, Edges) else spec.node_columns

    @property
    def settled_task(self) -> TaskName | None:
        """The task, unless it is left to the target's type."""
        return next(iter(self.task_claims().values()), None)

    @model_validator(mode="after")
    def _own_keys(self) -> Self:
        if not (self.is_links or self.nodes.is_given):
            raise ValueError(f"nodes: {ONE_PLACE}")
        check_data_keys(self)
        return self

    @model_validator(mode="after")
    def _one_task(self) -> Self:
        for each in self.by_target() or [self]:
            claims = each.task_claims()
            if len(set(claims.values())) > 1:
                uses = "; ".join(f"{key} is for {task}" for key, task in claims.items())
                subject = "" if each is self else f' for the target "{each.target}"'
                raise ValueError(f"these keys do not go together{subject}: {uses}")
            if each.settled_task == "multilabel" and (reason := self.why_not_multilabel()):
                raise ValueError(reason)
        return self

    @model_validator(mode="after")
    def _sound_targets(self) -> Self:
        names = self.target_names
        if not (names or self.is_links):
            raise ValueError("target: the list is empty. Name the columns to predict")
        if name := first_repeat(names):
            raise ValueError(f'target: "{name}" is listed twice')
        for key, value in ("nodes.time", self.nodes.time), ("labels", self.labels):
            if value and len(names) > 1:
                raise ValueError(f"target: a job with {key} takes one target. Write a job for each")
        return self

    @model_validator(mode="after")
    def _distinct_columns(self) -> Self:
        nodes, names = self.nodes, [feature.name for feature in self.features]
        if name := first_repeat(names):
            raise ValueError(f'features: "{name}" is listed twice')
        targets = [("target", name) for name in self.target_names]
        for role, column in *targets, ("id", nodes.id), ("outcome's known_at", nodes.known_at):
            if column and first_repeat([*names, column]):
                raise ValueError(f'features: "{column}" is the {role}, so it cannot be a feature. Remove it')
        if first_repeat([*self.target_names, nodes.id]):
            raise ValueError(f'target: "{nodes.id}" is the id. Name the column to predict')
        if name := first_repeat(filter(None, [*self.target_names, nodes.id, nodes.time, nodes.known_at])):
            raise ValueError(f'nodes: id, time, known_at and the target must differ, but "{name}" is named twice')
        return self

    @model_validator(mode="after")
    def _sound_segments(self) -> Self:
        if name := first_repeat(self.segment_columns):
            raise ValueError(f'partition_by: "{name}" is listed twice')
        for name in self.segment_columns:
            if first_repeat(filter(None, [*self.target_names, self.nodes.time, self.nodes.known_at, name])):
                raise ValueError(f'partition_by: "{name}" is the target, or dates it. Name another column')
        for key, spec in self.all_relations().values():
            if self.partition_by and isinstance(spec, Edges) and spec.unknown_ids == "keep":
                raise ValueError(f"{key}.unknown_ids: with partition_by, an unknown id is in no segment. Use drop")
        return self

    @model_validator(mode="after")
    def _outcomes_are_dated(self) -> Self:
        if self.horizon and not self.nodes.time:
            raise ValueError("horizon: starts at a row's period. Name that column in nodes.time, or remove horizon")
        ways = bool(self.horizon) + bool(self.nodes.known_at)
        if self.nodes.time and ways != 1 and (ways or not self.may_be_series):
            raise ValueError(UNDATED_OUTCOME)
        if self.ahead and not (self.nodes.time and self.is_unlinked):
            raise ValueError("ahead: needs nodes.time, and no links or tables, as their future is unknown. Remove it")
        if self.prior is not None and not self.labels:
            raise ValueError("prior: goes with labels: positive_only. Add that, or remove prior")
        return self

    @model_validator(mode="after")
    def _sound_relations(self) -> Self:
        if self.edges and "edges" in (self.relations or {}):
            raise ValueError('relations: the name "edges" is taken by the key edges. Choose another')
        for key, spec in self.all_relations().values():
            for column in self._linking_columns(spec):
                if self._is_outcome(column):
                    raise ValueError(
                        f'{key}: links made from "{column}" would give the outcome away. Use another column'
                    )
            if self.nodes.time and isinstance(spec, Edges) and spec.unknown_ids == "keep":
                raise ValueError(
                    f"{key}.unknown_ids: a panel links only to known outcomes, so a kept id would add nothing. Use drop"
                )
        return self

    @model_validator(mode="after")
    def _sound_weights(self) -> Self:
        check_count(prod(len(spec.candidates()) for _, spec in self.all_relations().values()))
        for key, spec in self.all_relations().values():
            if isinstance(spec, Previous) and self.nodes.time and spec.node_columns:
                raise ValueError(f"{key}: a panel's rows go by nodes.id and nodes.time. Remove order and entity")
            if isinstance(spec, Previous) and not (self.nodes.time or spec.order):
                raise ValueError(f"{key}: previous needs order, the column that dates each row, or else a panel")
            if isinstance(spec, Nearby) and self.nodes.time and spec.hops != 1:
                raise ValueError(f"{key}.hops: in a panel it is for edge lists. Make nearest or within larger")
        return self

    @model_validator(mode="after")
    def _tables_hold_no_outcome(self) -> Self:
        for name, table in self.tables.items():
            for feature in table.features:
                if self._is_outcome(feature.name) and table.reads_same_as(self.nodes):
                    raise ValueError(
                        f'tables.{name}.features: "{feature.name}" of the nodes themselves would carry hidden labels '
                        "into validation. To use related nodes' labels, add a relation with same or through"
                    )
        return self
