"""The base of every section of a job, and the kinds of value that they share."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    Tag,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from kinscore.warehouse import is_url
from kinscore.warehouse.locations import is_s3
from kinscore.warehouse.names import suggest


class Section(BaseModel):
    """A frozen mapping that refuses unknown keys, and may have a shorthand."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True, protected_namespaces=()
    )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler, /) -> CoreSchema:
        """Inside another section, put off building this one until a job has it. Every parse of a DAG builds afresh."""
        if handler.field_name is None:
            return handler(source)
        return core_schema.with_info_plain_validator_function(
            lambda value, info: cls.model_validate(value, context=info.context), metadata={"section": cls}
        )

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Spell out this section's shorthand as a mapping."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, value: Any) -> Any:
        value = value if isinstance(value, cls) else cls.expand(value)
        for key in value if isinstance(value, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}". {suggest(str(key), cls.model_fields)}')
        return value


def is_template(value: Any) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def check_limits(at_least: float | None, at_most: float | None) -> None:
    if at_least is None and at_most is None:
        raise ValueError("give at_least or at_most")
    if at_least is not None and at_most is not None and at_least > at_most:
        raise ValueError("at_least is above at_most, so no run could pass")


def first_repeat(names: Iterable[str]) -> str | None:
    """Return the first name that was seen before, in any letter case."""
    seen = set()
    for name in names:
        if name.lower() in seen:
            return name
        seen.add(name.lower())
    return None


def as_text(value: Any) -> str:
    """Accept text, a path, or a number that stands for a name, as in a column called 2024."""
    if value is None or isinstance(value, bool):
        raise ValueError(f"expected text, not {value}. If that is a name, put it in quotes")
    if not isinstance(value, str | int | float | os.PathLike):
        raise ValueError(f"expected text, not a {type(value).__name__}")
    text = str(value)
    if not text.strip():
        raise ValueError("must not be empty")
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("must not hold a NUL character or invalid Unicode")
    return text


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {value}")
    return value


def _resolve(location: str, info: ValidationInfo) -> str:
    return resolve_location(location, (info.context or {}).get("base"))


def resolve_location(location: str, base: Path | None) -> str:
    if base is None or is_url(location):
        return location
    return str(Path(base, os.path.expanduser(location)).absolute())  # noqa: PTH111 - Path's raises on a file named ~x


def _database_file(location: str) -> str:
    if location.startswith(":memory:"):
        raise ValueError("an in-memory database is gone when its task ends. Name a DuckDB file")
    if is_url(location) or location.startswith(("md:", "motherduck:")):
        raise ValueError("must be a DuckDB file on a local or mounted disk. For anything else use conn_id")
    return location


def check_lake_path(path: str | None, conn_id: str | None) -> None:
    if path is None or is_template(path):
        return
    if conn_id and not is_s3(path):
        raise ValueError("give exactly one of path and conn_id. Only an s3:// URL takes credentials from a conn_id")
    if is_s3(path) and "@" in path.split("/")[2]:
        raise ValueError("write the path as s3://bucket/key, and name its connection in conn_id")


def _validator(wrap: Callable[..., CoreSchema], function: Callable[..., Any]) -> GetPydanticSchema:
    """As ``BeforeValidator`` and its kin, which inspect the function anew for every key that has the type."""
    return GetPydanticSchema(lambda source, handler: wrap(function, handler(source)))


_BEFORE = core_schema.no_info_before_validator_function
_RESOLVED = _validator(core_schema.with_info_after_validator_function, _resolve)

Text = Annotated[str, _validator(_BEFORE, as_text)]
Location = Annotated[Text, _RESOLVED]
DatabaseFile = Annotated[Text, AfterValidator(_database_file), _RESOLVED]
Integer = Annotated[int, _validator(_BEFORE, _not_boolean)]
Number = Annotated[float, _validator(_BEFORE, _not_boolean)]
Share = Annotated[Number, Field(gt=0, lt=1)]


def _switch(value: Any) -> Any:
    if isinstance(value, Mapping | Section):
        return value
    return {} if TypeAdapter(bool).validate_python(value) else False


_Section = TypeVar("_Section", bound=Section)
# A section that may also be written as true, for its defaults, or as false.
OrOff = Annotated[
    Annotated[_Section, Tag("<on>")] | Annotated[Literal[False], Tag("<off>")],
    Discriminator(lambda value: "<off>" if value is False else "<on>"),
    BeforeValidator(_switch),
]
