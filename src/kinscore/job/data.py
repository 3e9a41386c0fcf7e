"""The part of a job that says what to load."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_serializer,
    model_validator,
)

from kinscore.job.fields import DatabaseFile, Location, Section, Text, as_text, first_repeat

TaskName: TypeAlias = Literal["classification", "regression"]


def _exports_arrow(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


class Source(Section):
    """Parquet at ``path``, or a ``table`` or ``sql`` in a ``database`` file or behind a ``conn_id``.

    In the library ``table`` may instead be anything that exports Arrow.
    """

    path: Location | None = None
    database: DatabaseFile | None = None
    conn_id: Text | None = None
    table: Any = None
    sql: Text | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, str | os.PathLike):
            return {"path": value}
        return {"table": value} if _exports_arrow(value) else value

    @property
    def in_memory(self) -> bool:
        return _exports_arrow(self.table)

    @field_validator("table")
    @classmethod
    def _name_or_arrow(cls, value: Any) -> Any:
        return value if value is None or _exports_arrow(value) else as_text(value)

    @field_validator("path")
    @classmethod
    def _parquet_only(cls, path: str | None) -> str | None:
        name = (path or "").lower().removesuffix(".gz").removesuffix(".zst")
        if name.endswith((".csv", ".tsv")):
            raise ValueError("CSV is not supported. Convert the file to Parquet, or load it into a DuckDB table")
        if name.endswith((".duckdb", ".ddb")):
            raise ValueError("a path is read as Parquet. For a DuckDB file use database, with table or sql")
        return path

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        places = [self.path, self.database, self.conn_id, self.in_memory]
        if sum(map(bool, places)) != 1:
            raise ValueError("give exactly one of path, database and conn_id")
        queries = (self.sql is not None) + isinstance(self.table, str)
        if (self.database or self.conn_id) and queries != 1:
            raise ValueError("give either table or sql")
        if (self.path or self.in_memory) and queries:
            raise ValueError("table and sql go with database or conn_id")
        return self


class Nodes(Source):
    id: Text = "id"


class Edges(Source):
    """With ``directed``, a row means that ``src`` depends on ``dst``."""

    src: Text = "src"
    dst: Text = "dst"
    weight: Text | None = None
    directed: bool = False
    unknown_ids: Literal["error", "drop", "keep"] = "error"

    @model_validator(mode="after")
    def _distinct_columns(self) -> Self:
        if name := first_repeat(filter(None, [self.src, self.dst, self.weight])):
            raise ValueError(f'src, dst and weight must be different columns, but "{name}" is named twice')
        return self


class Feature(Section):
    """A column, written ``area``, or ``{zip: category}`` to read its values as labels whatever their type."""

    name: Text
    kind: Literal["category"] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return {"name": value}
        if len(value) != 1:
            raise ValueError("write a feature as its column's name, or as {name: category}")
        ((name, kind),) = value.items()
        return {"name": name, "kind": kind}

    @model_serializer
    def _as_written(self) -> str | dict[str, str]:
        return self.name if self.kind is None else {self.name: self.kind}


class Train(Section):
    """Picks and weighs the labelled rows to fit on. The others are still evidence for their neighbours."""

    where: Text | None = None
    weight: Text | None = None


class Where(Section):
    where: Text


def _class_value(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    return value if isinstance(value, bool | int | float) else as_text(value)


# Tags in angle brackets are left out of error messages.
_Score = Annotated[
    Annotated[Literal["unlabelled", "all"], Tag("<word>")] | Annotated[Where, Tag("<where>")],
    Discriminator(lambda value: "<where>" if isinstance(value, Mapping | Where) else "<word>"),
]


class DataSpec(Section):
    """The keywords of ``kinscore.load``."""

    nodes: Nodes
    edges: Edges | None = None
    target: Text
    task: TaskName | None = None
    positive: Annotated[bool | int | float | str, BeforeValidator(_class_value)] | None = None
    transform: Literal["log", "log1p"] | None = None
    features: tuple[Feature, ...]
    train: Train = Field(default_factory=Train)
    score: _Score = "unlabelled"

    def task_claims(self) -> dict[str, TaskName]:
        """Return the task that each key implies."""
        claims: dict[str, TaskName] = {}
        if self.task:
            claims[f"task: {self.task}"] = self.task
        if self.transform:
            claims["transform"] = "regression"
        if self.positive is not None:
            claims["positive"] = "classification"
        return claims

    @property
    def settled_task(self) -> TaskName | None:
        """The task, unless it is left to the target's type."""
        return next(iter(self.task_claims().values()), None)

    @model_validator(mode="after")
    def _one_task(self) -> Self:
        claims = self.task_claims()
        if len(set(claims.values())) > 1:
            uses = "; ".join(f"{key} is for {task}" for key, task in claims.items())
            raise ValueError(f"these keys do not go together: {uses}")
        return self

    @model_validator(mode="after")
    def _distinct_columns(self) -> Self:
        names = [feature.name for feature in self.features]
        if name := first_repeat(names):
            raise ValueError(f'features: "{name}" is listed twice')
        for role, column in ("target", self.target), ("id", self.nodes.id):
            if first_repeat([*names, column]):
                raise ValueError(f'features: "{column}" is the {role}, so it cannot be a feature. Remove it')
        if first_repeat([self.target, self.nodes.id]):
            raise ValueError(f'target: "{self.target}" is the id. Name the column to predict')
        return self
