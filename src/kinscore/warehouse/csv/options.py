"""What the reader is told: how the files are written, and what each column is for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

# id: a node's own. link: refers to ids, or is shared. reference: the same, where those ids are known to be text.
# target: of a task that its type decides. value: any type that its cells agree on. copy: the same, or else text.
# labels: a list of them. term: a category that every row of data has.
Use: TypeAlias = Literal[
    "id", "link", "reference", "time", "number", "class", "labels", "target", "category", "term", "value", "copy"
]
DeclaredType: TypeAlias = Literal["text", "caseless", "number", "date"]

KEYS: tuple[Use, ...] = ("id", "link", "reference", "term")

_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".txt")
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}


@dataclass(frozen=True)
class CsvFormat:
    """A source's ``csv`` options, which docs/sources.md describes."""

    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] = ()
    types: Mapping[str, DeclaredType] = field(default_factory=dict)
    list_separator: str | None = None
    footer: int | None = None
    ragged: bool = False
    encoding: str = "utf-8"


def compression_of(path: str) -> str | None:
    return next((name for suffix, name in _COMPRESSIONS.items() if path.lower().endswith(suffix)), None)


def is_csv(path: str) -> bool:
    return (path.rpartition(".")[0] if compression_of(path) else path).lower().endswith(_SUFFIXES)


def option(setting: str) -> str:
    """Return a setting as a message offers it."""
    return f"give the source csv: {{{setting}}}"
