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


def in_microseconds(value: str, column_type: str) -> str:
    """Return the SQL that rounds a column of nanoseconds, which few of DuckDB's functions take. Others stay."""
    return f"CAST({value} AS {column_type.removesuffix('_NS')})" if column_type.endswith("_NS") else value


def decimal_digits(column_type: str) -> tuple[int, int] | None:
    """Return a decimal's precision and scale."""
    found = re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", column_type)
    return (int(found[1]), int(found[2])) if found else None


def holds(stored: str, incoming: str) -> bool:
    """Say whether a column of one type keeps every value of another exactly."""
    if (room := _extent(stored)) and (needed := _extent(incoming)):
        return room[0] <= needed[0] and needed[1] <= room[1] and needed[2] <= room[2]
    return stored == incoming or (incoming, stored) in {("FLOAT", "DOUBLE"), ("JSON", "VARCHAR")}


def _extent(column_type: str) -> tuple[int, int, int] | None:
    """Return an exact type's least and greatest whole number, and its decimal places."""
    if digits := decimal_digits(column_type):
        greatest = 10 ** (digits[0] - digits[1]) - 1
        return -greatest, greatest, digits[1]
    return (*_RANGES[column_type], 0) if column_type in _RANGES else None
