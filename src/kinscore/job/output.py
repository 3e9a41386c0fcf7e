"""Where a job's scores go, and in what form."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from kinscore.job.durations import Duration
from kinscore.job.fields import DatabaseFile, Location, Number, Section, Share, Text, check_lake_path, is_template
from kinscore.reason_limits import MAX_NEIGHBOURS, NEIGHBOURS
from kinscore.warehouse.locations import is_s3, is_url, redact
from kinscore.warehouse.names import RECORD_PREFIX, split_table_name

# With room for the endings of the side tables.
_MAX_FOLDER_NAME = 240


def _neighbours(value: Any) -> Any:
    """True stands for the usual number of neighbours, and false for no reasons. Jinja renders either as text."""
    return {"true": NEIGHBOURS, "false": 0}.get(str(value).lower(), value)


class Output(Section):
    database: DatabaseFile | None = None
    path: Location | None = None
    format: Literal["parquet", "delta"] | None = None
    conn_id: Text | None = None
    table: Text
    keep: tuple[Text, ...] = ()
    mode: Literal["run", "merge", "replace", "none"] = "run"
    retention: Duration | None = None
    interval: Share = 0.9
    threshold: Share = 0.5
    min_probability: Annotated[Number, Field(ge=0, le=1)] = 0
    local: bool = False
    classes: bool = False
    positions: bool = False
    reasons: Annotated[
        int, BeforeValidator(_neighbours, json_schema_input_type=bool | int), Field(ge=0, le=MAX_NEIGHBOURS)
    ] = 0

    @field_validator("path")
    @classmethod
    def _a_folder(cls, path: str | None) -> str | None:
        if path is None or is_template(path):
            return path
        if is_url(path) and not is_s3(path):
            raise ValueError("must be a folder on a local or mounted disk, or an s3:// URL")
        if is_url(path) and redact(path) != path:
            raise ValueError("may hold no login and no query. Name a connection in conn_id")
        if path.lower().endswith((".parquet", ".csv", ".duckdb")):
            raise ValueError("is the folder in which each table gets a folder of its own, and not a file")
        return path

    @field_validator("table")
    @classmethod
    def _not_a_record(cls, table: str) -> str:
        if split_table_name(table)[-1].lower().startswith(RECORD_PREFIX):
            raise ValueError(f"names that start with {RECORD_PREFIX} are for the records of runs. Choose another")
        return table

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.database is None) == ((self.path or self.conn_id) is None):
            raise ValueError("give exactly one of database, path and conn_id")
        check_lake_path(self.path, self.conn_id)
        if self.format and not self.path:
            raise ValueError("format goes with path")
        for part in split_table_name(self.table) if self.path and not is_template(self.table) else ():
            if part.startswith(".") or "/" in part or len(part.encode()) > _MAX_FOLDER_NAME:
                raise ValueError(
                    f"table: beside path it names a folder, so it may not start with a dot, hold a slash or be longer "
                    f"than {_MAX_FOLDER_NAME} bytes"
                )
        return self

    @model_validator(mode="after")
    def _retains_a_history(self) -> Self:
        if self.retention and self.mode in ("merge", "replace"):
            raise ValueError(f"mode {self.mode} keeps only the latest scores, so there is none for retention to remove")
        return self
