"""DuckDB's column types, as DESCRIBE spells them, sorted into the few kinds that matter here."""

import re
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["integer", "float", "decimal", "boolean", "text", "uuid", "date", "list", "null", "other"]

_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
_RANGES = {name: (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for name, bits in _BITS.items()}
_RANGES |= {f"U{name}": (0, 2**bits - 1) for name, bits in _BITS.items()}
# Every whole number below these is exact.
EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}

_LIST = re.compile(r"(.*)\[\d*\]", re.DOTALL)
_KINDS: dict[Kind, str] = {
    "list": _LIST.pattern,
    "integer": "|".join(_RANGES) + r"|DECIMAL\(\d+, ?0\)",
    "float": "FLOAT|DOUBLE",
    "decimal": "DECIMAL.*",
    "boolean": "BOOLEAN",
    "text": r"VARCHAR.*|ENUM\(.*",
    "uuid": "UUID",
    "date": "DATE|TIMESTAMP.*",
    "null": '"NULL"',
}
NUMBERS: tuple[Kind, ...] = ("integer", "float", "decimal")


def kind_of(column_type: str) -> Kind:
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, column_type, re.DOTALL)), "other")


def element_of(list_type: str) -> str:
    return _LIST.sub(r"\1", list_type)


def holds(stored: str, incoming: str) -> bool:
    """Say whether a column of one type keeps every value of another exactly."""
    if incoming in _RANGES and stored in _RANGES:
        return _RANGES[stored][0] <= _RANGES[incoming][0] and _RANGES[incoming][1] <= _RANGES[stored][1]
    return stored == incoming or (incoming, stored) in {("FLOAT", "DOUBLE"), ("JSON", "VARCHAR")}
