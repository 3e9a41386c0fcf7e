"""Conditions and values in the SQL of each database, so that it reads a column as loading did."""

import re
from math import isfinite

import numpy as np

from kinscore.errors import JobError
from kinscore.models.trees import Column
from kinscore.rules.conditions import Condition
from kinscore.rules.origins import Origin, last_day, last_double, last_moment
from kinscore.warehouse.adbc.backend import Backend
from kinscore.warehouse.adbc.cloud import BigQuery, Snowflake
from kinscore.warehouse.adbc.conversion import MOMENT_TYPE
from kinscore.warehouse.adbc.postgres import Postgres
from kinscore.warehouse.adbc.sqlite import SQLite
from kinscore.warehouse.column_types import EXACT_BELOW, in_microseconds, kind_of
from kinscore.warehouse.dialect import Dialect
from kinscore.warehouse.names import suggest


class Spelling:
    """This is DuckDB's SQL. The other databases override what differs."""

    name = "duckdb"
    dialect = Dialect()
    has_lists = True
    # Categories match byte for byte, whatever a column's own collation.
    collation = ' COLLATE "C"'

    def condition(self, condition: Condition, column: Column, origin: Origin) -> str:
        """Return an expression that is true for the rows that pass, and false or NULL for the rest."""
        value = self._value(column, origin)
        if column.is_category:
            is_in, levels = condition.named(column.levels)
            value, listed = self._comparable(value, origin.type), [self._level(each, origin.type) for each in levels]
            test = f"{value} {'IN' if is_in else 'NOT IN'} ({', '.join(listed)})" if levels else not is_in
        elif origin.kind == "boolean" or (column.kind == "categories" and not origin.is_made):
            flags = condition.flags
            test = bool(flags) if len(flags) != 1 else value if flags[0] else f"NOT {value}"
        else:
            bounds = {sign: at for sign, at in ((">", condition.low), ("<=", condition.high)) if isfinite(at)}
            if origin.kind == "date":
                value = self._moment(value, origin.type)
            else:
                value = self._number(value, origin.type, max(map(abs, bounds.values()), default=0))
            tests = [f"{value} {sign} {self._bound(at, column, origin)}" for sign, at in bounds.items()]
            test = " AND ".join(tests) or condition.low < condition.high
        if isinstance(test, str):
            return f"COALESCE({test}, TRUE)" if condition.admits_null else test
        if test == condition.admits_null:
            return f"1 = {int(test)}"
        return f"{value} IS {'NOT NULL' if test else 'NULL'}"

    def literal(self, text: str, column_type: str) -> str:
        """Return a value of one of DuckDB's types, given its text."""
        kind = kind_of(column_type)
        if kind == "boolean":
            return "TRUE" if text.lower() == "true" else "FALSE"
        if kind in ("integer", "decimal") and re.fullmatch(r"-?\d*\.?\d+", text):
            return text
        return self.text(text) if kind == "text" else self.cast(self.text(text), column_type)

    def double(self, value: float) -> str:
        """Without an exponent DuckDB reads a decimal, which need not convert to the same double."""
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def text(self, value: str) -> str:
        if "\0" in value:
            raise JobError(f"SQL cannot hold the NUL character in {value!r}. Remove it in the source, and fit again.")
        return self.dialect.text(value)

    def cast(self, value: str, column_type: str) -> str:
        own = self.dialect.column_type(column_type) if isinstance(self.dialect, Backend) else column_type
        return f"CAST({value} AS {own})"

    def _value(self, column: Column, origin: Origin) -> str:
        name = self.dialect.quote(origin.name)
        is_part = column.part is not None and not origin.is_made
        if (is_part and not self.has_lists) or (origin.kind == "other" and self.name != "duckdb"):
            raise JobError(
                f'dialect: the tree asks about "{origin.name}", {"a list" if is_part else f"of type {origin.type}"}, '
                f"which cannot be read in {self.name}. Use duckdb, or fit on plain columns."
            )
        if not is_part:
            return name
        if isinstance(column.part, int):
            return f"{name}[{column.part + 1}]"
        element = "VARCHAR" if _is_text(origin.type) else origin.type
        wanted = self.cast(self.text(str(column.part)), element)
        return f"({self.cast(name, element).removesuffix(')')}[]) @> ARRAY[{wanted}])"

    def _comparable(self, value: str, column_type: str) -> str:
        """Return a category's column in the form that its levels are compared with."""
        if _is_text(column_type):
            return self.cast(value, "VARCHAR") + self.collation
        return self._without_nan(value) if kind_of(column_type) == "float" else value

    def _level(self, level: str, column_type: str) -> str:
        return self.text(level) if _is_text(column_type) else self.literal(level, column_type)

    def _number(self, value: str, column_type: str, reach: float) -> str:
        """Postgres's decimals, and the wide integers that they load as, may be NaN too. Large integers are rounded."""
        is_plain = kind_of(column_type) == "integer" and "DECIMAL" not in column_type and "HUGE" not in column_type
        if is_plain and reach < EXACT_BELOW["DOUBLE"]:
            return value
        # In another database, what loads as a double may be a decimal.
        is_double = column_type == "DOUBLE" and self.name == "duckdb"
        return self._without_nan(value if is_double else self.cast(value, "DOUBLE"))

    def _without_nan(self, value: str) -> str:
        return f"NULLIF({value}, 'NaN')"

    def _moment(self, value: str, column_type: str) -> str:
        return in_microseconds(value, column_type)

    def _bound(self, threshold: float, column: Column, origin: Origin) -> str:
        if origin.type == "DATE":
            return self.literal(str(last_day(threshold)), "DATE")
        if origin.kind == "date":
            return self._moment_literal(last_moment(threshold), origin.has_zone)
        return self.double(last_double(threshold) if column.kind == "vector" and not origin.is_made else threshold)

    def _moment_literal(self, moment: np.datetime64, has_zone: bool) -> str:
        text = str(moment).replace("T", " ")
        return self.literal(f"{text}+00:00", MOMENT_TYPE) if has_zone else self.literal(text, "TIMESTAMP")


def _is_text(column_type: str) -> bool:
    """Say whether a category of this type is compared as text. Other types' text differs among databases."""
    return kind_of(column_type) in ("text", "uuid", "other", "null")


class _Postgres(Spelling):
    name, dialect = "postgres", Postgres("postgresql")

    def double(self, value: float) -> str:
        return repr(value)

    def text(self, value: str) -> str:
        """Only an escape string means the same whatever ``standard_conforming_strings`` is."""
        return "E" * ("\\" in value) + super().text(value.replace("\\", "\\\\"))


class _WithoutLists(Spelling):
    has_lists, collation = False, ""

    def double(self, value: float) -> str:
        return repr(value)


class _SQLite(_WithoutLists):
    """It has no NaN. Dates are text in any of several forms, and its functions read them to the millisecond."""

    name, dialect, collation = "sqlite", SQLite("sqlite"), " COLLATE BINARY"

    def literal(self, text: str, column_type: str) -> str:
        is_text = kind_of(column_type) in ("date", "uuid")
        return self.text(text) if is_text else super().literal(text, column_type)

    def _comparable(self, value: str, column_type: str) -> str:
        kind = kind_of(column_type)
        if kind == "date":
            return self._moment(value, column_type)
        if kind == "decimal":
            return self.cast(value, "DOUBLE")
        return f"lower({value})" if kind == "uuid" else super()._comparable(value, column_type)

    def _level(self, level: str, column_type: str) -> str:
        if kind_of(column_type) == "date":
            return self._moment(self.text(level.removesuffix("+00")), column_type)
        return super()._level(level, column_type)

    def _without_nan(self, value: str) -> str:
        return value

    def _moment(self, value: str, column_type: str) -> str:
        return f"date({value})" if column_type == "DATE" else f"strftime('%Y-%m-%d %H:%M:%f', {value})"

    def _moment_literal(self, moment: np.datetime64, has_zone: bool) -> str:
        return self.text(str(moment.astype("datetime64[ms]")).replace("T", " "))


class _Snowflake(_WithoutLists):
    name, dialect = "snowflake", Snowflake("snowflake")


class _BigQuery(_WithoutLists):
    name, dialect = "bigquery", BigQuery("bigquery")

    def _without_nan(self, value: str) -> str:
        return f"IF(IS_NAN({value}), NULL, {value})"


_SPELLINGS = {each.name: each() for each in (Spelling, _Postgres, _SQLite, _Snowflake, _BigQuery)}


def spelling_of(dialect: str) -> Spelling:
    if dialect not in _SPELLINGS:
        raise JobError(f'dialect: there is no "{dialect}". {suggest(str(dialect), _SPELLINGS)}')
    return _SPELLINGS[dialect]
