"""Where a job's rows come from, and the columns that are read as features."""

import os
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import field_validator, model_serializer, model_validator

from kinscore.job.csv import Csv
from kinscore.job.fields import DatabaseFile, Location, Section, Text, as_text, check_lake_path

ONE_PLACE = "give exactly one of path, database and conn_id"

_AS_OF = re.compile(r"\$as_of\b", re.IGNORECASE)
# Strings, quoted names and comments.
_NOT_CODE = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.DOTALL)


def _exports_arrow(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


class Source(Section):
    """Parquet, CSV or Delta at ``path``, or a ``table`` or ``sql`` in a ``database`` file or behind a ``conn_id``.

    Beside ``path``, ``conn_id`` gives the credentials for S3.
    In the library ``table`` may instead be anything that exports Arrow.
    """

    IS_OPTIONAL: ClassVar[bool] = False

    path: Location | None = None
    database: DatabaseFile | None = None
    conn_id: Text | None = None
    table: Any = None
    sql: Text | None = None
    csv: Csv | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, str | os.PathLike):
            return {"path": value}
        return {"table": value} if cls._is_data(value) else value

    @classmethod
    def _is_data(cls, value: Any) -> bool:
        return _exports_arrow(value)

    @property
    def is_given(self) -> bool:
        return any(getattr(self, key) is not None for key in Source.model_fields)

    @property
    def in_memory(self) -> bool:
        return self._is_data(self.table)

    @property
    def uses_as_of(self) -> bool:
        return bool(_AS_OF.search(_NOT_CODE.sub(" ", self.sql or "")))

    def reads_same_as(self, other: "Source") -> bool:
        if self.in_memory or other.in_memory:
            return self.table is other.table
        keys = [key for key in Source.model_fields if key != "csv"]
        places = [[str(getattr(each, key)).lower() for key in keys] for each in (self, other)]
        return places[0] == places[1]

    @field_validator("table")
    @classmethod
    def _name_or_arrow(cls, value: Any) -> Any:
        return value if value is None or cls._is_data(value) else as_text(value)

    @field_validator("path")
    @classmethod
    def _readable(cls, path: str | None) -> str | None:
        name = (path or "").lower()
        if name.endswith((".xlsx", ".xls", ".ods", ".zip", ".csv.zst")):
            raise ValueError("a path is Parquet or CSV, which may end in .gz, .bz2 or .xz. Save the table as one")
        if name.endswith((".duckdb", ".ddb")):
            raise ValueError("a path is read as Parquet or CSV. For a DuckDB file use database, with table or sql")
        return path

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.IS_OPTIONAL and not self.is_given:
            return self
        check_lake_path(self.path, self.conn_id)
        places = [self.path or self.conn_id, self.database, self.in_memory]
        if sum(map(bool, places)) != 1:
            raise ValueError(ONE_PLACE)
        queries = (self.sql is not None) + isinstance(self.table, str)
        if not (self.path or self.in_memory) and queries != 1:
            raise ValueError("give either table or sql")
        if (self.path or self.in_memory) and queries:
            raise ValueError("table and sql go with database or conn_id")
        if self.csv and not self.path:
            raise ValueError("csv goes with path")
        return self


class Nodes(Source):
    """With ``time`` there is a row for each id and period. ``known_at`` says when a row's outcome became known."""

    # Where the links are predicted, the ids may be those of the edges.
    IS_OPTIONAL = True

    id: Text = "id"
    time: Text | None = None
    known_at: Text | None = None


class HierarchySpec(Source):
    """A row for each label and each of its parents."""

    label: Text = "label"
    parent: Text = "parent"

    @model_validator(mode="after")
    def _two_columns(self) -> Self:
        if self.label.lower() == self.parent.lower():
            raise ValueError("label and parent must be different columns")
        return self


class Feature(Section):
    """A column, written ``area``, or ``{zip: category}`` to read its values as labels whatever their type.

    ``{position: vector}`` reads lists of numbers, also from the JSON text of a database that has no lists.
    """

    name: Text
    kind: Literal["category", "vector"] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return {"name": value}
        if len(value) != 1:
            raise ValueError("write a feature as its column's name, or as {name: category} or {name: vector}")
        ((name, kind),) = value.items()
        return {"name": name, "kind": kind}

    @model_serializer
    def _as_written(self) -> str | dict[str, str]:
        return self.name if self.kind is None else {self.name: self.kind}
