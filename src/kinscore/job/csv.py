"""The options that settle what a CSV file leaves open."""

import io
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from kinscore.job.fields import Integer, Section, Text, is_template
from kinscore.warehouse.csv.options import DeclaredType


def _separator(value: Any) -> Any:
    value = "\t" if value in ("tab", "\\t") else value
    if not isinstance(value, str) or len(value) != 1 or not value.isascii() or value in '"\r\n\0\1':
        raise ValueError('must be one character, such as ";" or " ", or the word tab')
    return value


class Csv(Section):
    """How a source's CSV files are written. None of this is needed until a message asks for it."""

    separator: Annotated[str, BeforeValidator(_separator)] | None = None
    decimal: Literal[".", ","] | None = None
    dates: Text | None = None
    missing: tuple[Text, ...] = ()
    types: dict[Text, DeclaredType] = Field(default_factory=dict)
    list_separator: Annotated[str, Field(min_length=1)] | None = None
    footer: Annotated[Integer, Field(ge=0, le=1000)] | None = None
    ragged: bool = False
    encoding: Text = "utf-8"

    @field_validator("dates")
    @classmethod
    def _has_a_year(cls, dates: str | None) -> str | None:
        if dates and "%y" not in dates.lower() and not is_template(dates):
            raise ValueError('must be a strptime format with a year, such as "%d/%m/%Y"')
        return dates

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError(f'"{encoding}" is not an encoding. Name one such as cp1252 or utf-16') from None
        return encoding
