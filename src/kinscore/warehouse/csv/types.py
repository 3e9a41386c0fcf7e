"""Which type each column gets."""

from collections.abc import Sequence
from dataclasses import replace

from kinscore.errors import DataError
from kinscore.warehouse.csv.column import TextColumn
from kinscore.warehouse.csv.dates import DATE, dates_sql
from kinscore.warehouse.csv.lists import LIST, list_sql
from kinscore.warehouse.csv.numbers import NUMBER, Numbers
from kinscore.warehouse.csv.words import BOOLEAN, boolean_sql, category_sql, key_sql

# A number with a currency, a unit or brackets, or in the digits of another script.
_AMOUNT = r"[-+(]?(?:[$€£¥₹]|[A-Z]{3} |[<>~] ?)? ?[-+]?\d[\d.,' \u00a0]*(?:[%$€£¥₹°)]|(?:[^\W\d]|[/²³°]){1,8}\.?)?"
_LONG = "[0-9]{19,}"


class Typist:
    """Types the columns of one source, which share their decimal mark."""

    def __init__(self, columns: Sequence[TextColumn]) -> None:
        self._kinds = {column.sql: _kind(column) for column in columns}
        self._numbers = {column.sql: Numbers(column) for column in columns if self._kinds[column.sql] == "number"}
        # Why each column that is only copied was left as text.
        self.doubts: dict[str, str] = {}

    def sql(self, column: TextColumn) -> str:
        if column.use != "copy":
            return self._sql(column)
        try:
            return self._sql(column)
        except DataError as doubt:
            self.doubts[column.name] = str(doubt)
            return column.without()

    def _sql(self, column: TextColumn) -> str:
        kind, declared = self._kinds[column.sql], _declared(column)
        if kind == "text":
            return column.sql
        if kind == "key":
            return key_sql(column)
        if kind == "list":
            return list_sql(column)
        if kind == "null":
            return "NULL"
        if kind == "number":
            is_inferred = column.use != "number" and not declared
            return self._numbers[column.sql].sql(list(self._numbers.values()), is_inferred)
        if kind == "date":
            return dates_sql(column)
        if kind == "boolean":
            return boolean_sql(column)
        if not declared and column.use not in ("category", "class", "term"):
            _refuse_disguised(column)
        if column.use == "copy":
            return key_sql(replace(column, use="link"))
        return category_sql(column, declared == "caseless")


def _declared(column: TextColumn) -> str | None:
    return next((kind for name, kind in column.format.types.items() if name.lower() == column.name.lower()), None)


def _kind(column: TextColumn) -> str:
    """The first cells propose a kind, and all the others are then held to it."""
    use = column.use
    if use == "labels":
        return "list"
    if declared := _declared(column):
        return "words" if declared == "caseless" else declared
    if use in ("id", "link", "reference"):
        return "text" if use == "reference" else "key"
    if use == "time":
        return "date"
    if use == "target" and (column.format.list_separator or column.mostly(LIST)):
        return "list"
    if column.mostly(BOOLEAN):
        return "boolean"
    if use in ("category", "term") or column.mostly(_LONG):
        return "number" if use == "number" else "words"
    if not column.sample:
        return "null"
    if use == "number" or column.mostly(NUMBER):
        return "number"
    return "date" if use in ("value", "copy") and column.mostly(DATE) else "words"


def _refuse_disguised(column: TextColumn) -> None:
    """As a category, each amount or list would be a label of its own."""
    if cell := column.mostly(LIST):
        raise column.error(
            cell,
            f"but only a target may be a list in CSV. Use Parquet or, if it is a label, {column.declare('text')}",
        )
    if column.mostly(_AMOUNT) and not column.mostly(_LONG):
        is_bare = column.matches(NUMBER)
        raise column.error(
            column.first(f"NOT {is_bare}") or column.sample[0],
            f"which looks like an amount. Write bare numbers or, if they are labels, {column.declare('text')}",
        )
