"""A whole job: its data, model, validation, gate and output."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, TypeAdapter, field_validator, model_validator

from kinscore.job.fields import DatabaseFile, Integer, Location, Number, Section, Text, first_repeat, is_template
from kinscore.job.models import ModelSpec
from kinscore.job.spec import DataSpec, TaskName
from kinscore.warehouse import redact
from kinscore.warehouse.names import RECORD_PREFIX, RESULT_COLUMNS, split_table_name, suggest

MAX_FOLDS = 100
MAX_NAME = 200

_Share = Annotated[Number, Field(gt=0, lt=1)]


class Validation(Section):
    folds: Literal["auto"] | int = "auto"
    bootstrap: Literal["community", "subgraph", "iid"] = "community"
    level: _Share = 0.95
    k: Annotated[Integer, Field(ge=1, lt=2**31)] = 100

    @field_validator("folds", mode="before")
    @classmethod
    def _auto_or_count(cls, value: Any) -> Any:
        if value == "auto":
            return value
        if not str(value).strip().isdecimal() or not 2 <= int(value) <= MAX_FOLDS:
            raise ValueError(f'must be "auto" or a whole number from 2 to {MAX_FOLDS}')
        return int(value)


class Gate(Section):
    """``trusted`` lists the features that may predict the target almost perfectly."""

    trusted: tuple[Text, ...] = ()


def _switch(value: Any) -> Any:
    if isinstance(value, Mapping | Gate):
        return value
    return {} if TypeAdapter(bool).validate_python(value) else False


_GateOrOff = Annotated[
    Annotated[Gate, Tag("<on>")] | Annotated[Literal[False], Tag("<off>")],
    Discriminator(lambda value: "<off>" if value is False else "<on>"),
    BeforeValidator(_switch),
]


class Output(Section):
    database: DatabaseFile | None = None
    conn_id: Text | None = None
    table: Text
    keep: tuple[Text, ...] = ()
    mode: Literal["run"] = "run"
    interval: _Share = 0.9
    threshold: _Share = 0.5

    @field_validator("table")
    @classmethod
    def _not_a_record(cls, table: str) -> str:
        if split_table_name(table)[-1].lower().startswith(RECORD_PREFIX):
            raise ValueError(f"names that start with {RECORD_PREFIX} are for the records of runs. Choose another")
        return table

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.database is None) == (self.conn_id is None):
            raise ValueError("give exactly one of database and conn_id")
        return self


class Job(DataSpec):
    """Everything that a run needs but its ``as_of``. docs/job.md describes each key."""

    name: Text
    model: ModelSpec = Field(default_factory=ModelSpec)
    validation: Validation = Field(default_factory=Validation)
    gate: _GateOrOff = Field(default_factory=Gate)
    output: Output
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] = 0
    artifacts: Location | None = None
    allow_undated: bool = False

    def task_claims(self) -> dict[str, TaskName]:
        own = {f"model: {self.model.name}": self.model.task} if self.model.task else {}
        return super().task_claims() | own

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
    def _stored_sources(self) -> Self:
        if any(source.in_memory for source in self.sources().values()):
            raise ValueError("a job reads files and databases. Pass tables in memory to kinscore.load")
        return self

    @model_validator(mode="after")
    def _has_links(self) -> Self:
        if self.edges is None and self.relations is None and not self.tables:
            raise ValueError("edges: is required, unless there are relations or tables. For none, write relations: {}")
        return self

    @model_validator(mode="after")
    def _distinct_output_columns(self) -> Self:
        keys = {role: name for role, name in (("id", self.nodes.id), ("time", self.nodes.time)) if name}
        for role, column in keys.items():
            if first_repeat([*RESULT_COLUMNS, column]):
                raise ValueError(f'nodes.{role}: the scores have their own column "{column}". Rename it in the source')
        if name := first_repeat([*RESULT_COLUMNS, *keys.values(), *self.output.keep]):
            raise ValueError(f'output.keep: the scores already have a column "{name}". Remove it, or rename it')
        return self

    @model_validator(mode="after")
    def _trusts_features(self) -> Self:
        features = [feature.name for feature in self.features]
        features += [feature for name, table in self.tables.items() for feature in table.feature_names(name)]
        if self.nodes.time:
            # As in kinscore.data.timeline, which needs NumPy.
            features.append(f"last known {self.target}")
        for name in self.gate.trusted if self.gate else ():
            if name not in features and not any(map(is_template, [name, *features])):
                raise ValueError(f'gate.trusted: "{name}" is not listed in features. {suggest(name, features)}')
        return self


def _redact_values(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redact_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact_values(item) for item in value]
    return redact(value) if isinstance(value, str) else value
