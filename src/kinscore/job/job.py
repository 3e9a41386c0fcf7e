"""A whole job: its data, model, validation, gate and output."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from kinscore.job.data import Source
from kinscore.job.durations import Duration
from kinscore.job.fields import Integer, Location, OrOff, Text, first_repeat, is_template
from kinscore.job.gate import Gate
from kinscore.job.links import check_job_keys, with_term_columns
from kinscore.job.memory import Memory
from kinscore.job.models import MODELS, ModelSpec
from kinscore.job.output import Output
from kinscore.job.relations import PairSource
from kinscore.job.scheduling import Scheduling
from kinscore.job.shards import Shards, check_sharded
from kinscore.job.spec import DataSpec
from kinscore.job.targets import TaskName
from kinscore.job.validation import Selection, Validation
from kinscore.warehouse import redact
from kinscore.warehouse.names import LINK_COLUMNS, PAIR, RESULT_COLUMNS, suggest

MAX_NAME = 200


class Job(DataSpec):
    """Everything that a run needs but its ``as_of``. docs/job.md describes each key."""

    name: Text
    candidates: PairSource | None = None
    model: ModelSpec = Field(default_factory=ModelSpec)
    diagnostics: Literal["quick", "thorough"] = "quick"
    validation: Validation = Field(default_factory=Validation)
    select: OrOff[Selection] = False
    gate: OrOff[Gate] = Field(default_factory=Gate)
    output: Output
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] = 0
    artifacts: Location | None = None
    store: Location | None = None
    keep_artifacts: Duration = "90 days"
    live_metrics: bool = True
    allow_undated: bool = False
    shards: Shards | None = None
    memory: Memory | None = None
    airflow: Scheduling | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        """A model of links implies the task, and so may one that is still a template, where there is no target."""
        if isinstance(value, Mapping) and value.get("task") is None:
            model = value.get("model")
            name = str(model.get("name") if isinstance(model, Mapping) else getattr(model, "name", model))
            if MODELS[name].task == "links" if name in MODELS else is_template(name) and "target" not in value:
                value = {**value, "task": "links"}
        return super().expand(with_term_columns(value) if isinstance(value, Mapping) else value)

    def _sources(self) -> Iterator[tuple[str, Source, str | None]]:
        yield from super()._sources()
        if self.candidates:
            yield "candidates", self.candidates, self.candidates.time

    @property
    def key_columns(self) -> list[str]:
        """The columns that tell a run's scores apart."""
        if self.is_links:
            return list(PAIR)
        return [self.nodes.id, *filter(None, [self.nodes.time]), *["target"] * (len(self.target_names) > 1)]

    def task_claims(self) -> dict[str, TaskName]:
        own = {f"model: {self.model.name}": self.model.task} if self.model.task else {}
        return super().task_claims() | own

    @property
    def is_over_time(self) -> bool:
        """Whether the job is about series, by its model or by having no horizon."""
        return self.model.is_temporal or bool(self.nodes.time and not (self.horizon or self.nodes.known_at))

    @property
    def forecasts(self) -> bool:
        return self.is_unlinked and self.is_over_time and not self.labels

    def redacted(self) -> dict[str, Any]:
        """Return the job as JSON values that are safe to log and record."""
        return dict(_redact_values(self.model_dump(mode="json", exclude_none=True)))

    @field_validator("name")
    @classmethod
    def _short(cls, name: str) -> str:
        if len(name) > MAX_NAME:
            raise ValueError(f"must be at most {MAX_NAME} characters long")
        return name

    @model_validator(mode="after")
    def _own_job_keys(self) -> Self:
        check_sharded(self)
        check_job_keys(self)
        return self

    @model_validator(mode="after")
    def _stored_sources(self) -> Self:
        if any(source.in_memory for source in self.sources().values()):
            raise ValueError("a job reads files and databases. Pass tables in memory to kinscore.load")
        return self

    @model_validator(mode="after")
    def _has_links(self) -> Self:
        if self.model.is_temporal and not self.nodes.time:
            raise ValueError(f"model: {self.model.name} follows rows through time. Name their periods in nodes.time")
        if self.edges is None and self.relations is None and not self.tables and not self.is_over_time:
            raise ValueError("edges: is required, unless there are relations or tables. For none, write relations: {}")
        return self

    @model_validator(mode="after")
    def _distinct_output_columns(self) -> Self:
        keys = {role: name for role, name in (("id", self.nodes.id), ("time", self.nodes.time)) if name}
        taken = [*RESULT_COLUMNS, *(["target"] if len(self.target_names) > 1 else [])]
        for role, column in keys.items():
            if first_repeat([*taken, column]):
                raise ValueError(f'nodes.{role}: the scores have their own column "{column}". Rename it in the source')
        if name := first_repeat([*taken, *self.segment_columns]):
            raise ValueError(f'partition_by: the scores have their own column "{name}". Rename it in the source')
        has_sides = self.partition_by and (self.output.local or self.output.classes or self.output.reasons)
        if has_sides and first_repeat([*keys.values(), "segment"]):
            raise ValueError('nodes: the side tables have their own column "segment". Rename it in the source')
        own = LINK_COLUMNS if self.is_links else [*taken, *keys.values()]
        if name := first_repeat([*own, *self.output.keep]):
            raise ValueError(f'output.keep: the scores already have a column "{name}". Remove it, or rename it')
        return self

    @model_validator(mode="after")
    def _validation_has_its_own_columns(self) -> Self:
        for key, name in self.validation.columns().items():
            if not is_template(name) and (reason := self.why_not_reserved(name)):
                raise ValueError(f"{key}: {reason}")
        return self

    @model_validator(mode="after")
    def _gates_on_what_is_measured(self) -> Self:
        for at, each in enumerate(self.gate.require if self.gate else ()):
            if each.target not in (None, *self.target_names) and not any(
                map(is_template, [each.target, *self.target_names])
            ):
                hint = suggest(str(each.target), self.target_names)
                raise ValueError(f'gate.require[{at}].target: "{each.target}" is not a target. {hint}')
            if each.over == "current" and not self.validation.current:
                raise ValueError(f"gate.require[{at}].over: name the column of current scores in validation.current")
            if each.over == self.model.name:
                raise ValueError(
                    f"gate.require[{at}].over: the job's model is {each.over} itself. Name another baseline"
                )
            if each.names_another_k(self.validation.k) and not self.is_links:
                raise ValueError(
                    f"gate.require[{at}].metric: validation.k is {self.validation.k}, so there is no {each.metric}. "
                    "Change one of them"
                )
        return self

    @model_validator(mode="after")
    def _gate_names_features(self) -> Self:
        features = [feature.name for feature in self.features]
        features += [feature for name, table in self.tables.items() for feature in table.feature_names(name)]
        if self.nodes.time:
            # As in kinscore.data.timeline, which needs NumPy.
            features.append(f"last known {self.target_names[0]}")
        named = [("trusted", name) for name in (self.gate.trusted if self.gate else ())]
        named += [("drift.ignore", name) for name in (self.gate.drift.ignore if self.gate and self.gate.drift else ())]
        for key, name in named:
            if name not in features and not any(map(is_template, [name, *features])):
                raise ValueError(f'gate.{key}: "{name}" is not listed in features. {suggest(name, features)}')
        return self


def _redact_values(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redact_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact_values(item) for item in value]
    return redact(value) if isinstance(value, str) else value
