"""Numbers with a decimal point or a decimal comma, and with or without separators of thousands."""

from collections.abc import Sequence
from dataclasses import dataclass

from kinscore.caching import cached_property
from kinscore.warehouse.csv.cells import Cell
from kinscore.warehouse.csv.column import TextColumn
from kinscore.warehouse.csv.options import option
from kinscore.warehouse.names import literal

_SPACES = " \u00a0\u202f\u2009'’"
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    # Indian groups, as in 12,34,567, have two digits before the last.
    grouped = "|".join(
        f"[1-9][0-9]{{0,2}}(?:[{each}][0-9]{{2,3}})*[{each}][0-9]{{3}}" for each in (_OTHER[mark], _SPACES)
    )
    digits = f"(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return f"[-+−]?(?:(?:{digits})(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))"


_WITH = {mark: _pattern(mark) for mark in _OTHER}
NUMBER = "|".join(_WITH.values())
_PLAIN = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?"
WHOLE = "0|-?[1-9][0-9]{0,17}"
_PADDED = "0[0-9]+"
# Whole numbers up to here fit a BIGINT.
_LARGEST = 9e18
# The years 1990 to 2039, as spreadsheets count days.
_SERIALS = (32874, 51136)
_ENOUGH_SERIALS = 10


@dataclass(frozen=True)
class Numbers:
    """A column that is to be read as numbers. Most are plain, and cost one pass to prove it."""

    column: TextColumn

    @cached_property
    def is_whole(self) -> bool:
        return self.column.first(f"NOT {self.column.matches(WHOLE)}") is None

    @cached_property
    def is_plain(self) -> bool:
        return self.is_whole or self.column.first(f"NOT {self.column.matches(_PLAIN)}") is None

    @cached_property
    def proofs(self) -> dict[str, Cell]:
        """For each decimal mark, the first cell that is a number with that mark alone."""
        column, found = self.column, {}
        for mark in "" if self.is_whole else "." if self.is_plain else ".,":
            only = f"{column.matches(_WITH[mark])} AND NOT {column.matches(_WITH[_OTHER[mark]])}"
            has_marks = f"contains({column.sql}, '.') OR contains({column.sql}, ',')"
            if cell := column.first(f"CASE WHEN {has_marks} THEN {only} END"):
                found[mark] = cell
        return found

    def sql(self, neighbours: Sequence["Numbers"], is_inferred: bool) -> str:
        """Return SQL for the numbers. ``neighbours`` may show which the decimal mark is.

        Where nothing but its cells says that the column holds numbers, whole ones are BIGINT.
        """
        column = self.column
        if is_inferred and column.use == "value":
            _refuse_serial_dates(column)
        if self.is_whole:
            return f"TRY_CAST({column.known} AS {'BIGINT' if is_inferred else 'DOUBLE'})"
        if not self.is_plain:
            if cell := column.first(f"NOT {column.matches(NUMBER)}"):
                raise column.stray(cell, "a number")
            if is_inferred and (cell := column.first(column.matches(_PADDED))):
                raise column.error(
                    cell, f"which may be a code. If so, {column.declare('text')}; if not, number in place of text"
                )
        mark, text = self._mark(neighbours), column.known
        if mark == "," or not self.is_plain:
            if cell := column.first(f"NOT {column.matches(_WITH[mark])}"):
                raise column.stray(cell, f"a number with the decimal mark {mark!r}")
            text = f"translate({text}, {literal('−' + mark + _OTHER[mark] + _SPACES)}, '-.')"
        number = f"TRY_CAST({text} AS DOUBLE)"
        if not is_inferred or column.first(f"{number} <> trunc({number}) OR abs({number}) > {_LARGEST}"):
            return number
        return f"TRY_CAST({text} AS BIGINT)"

    def _mark(self, neighbours: Sequence["Numbers"]) -> str:
        column = self.column
        if column.format.decimal:
            return column.format.decimal
        if len(self.proofs) > 1:
            point, comma = self.proofs.values()
            raise column.error(comma, f"but {column.show(point)}. Write them all with the same decimal mark")
        if self.proofs:
            return next(iter(self.proofs))
        cell = column.first(f"contains({column.sql}, '.') OR contains({column.sql}, ',')")
        if cell is None:
            return "."
        marks = {mark for other in neighbours for mark in other.proofs}
        if len(marks) == 1:
            return marks.pop()
        if not marks and self.is_plain and all(part.header.separator == "," for part in column.cells.parts):
            return "."
        hint = option('decimal: "."')
        raise column.error(
            cell, f'whose mark may be for decimals or for thousands. To say which, {hint} or {{decimal: ","}}'
        )


def _refuse_serial_dates(column: TextColumn) -> None:
    """A spreadsheet may save dates as its count of days, and a model fitted on either would misread the other."""
    if len(column.sample) < _ENOUGH_SERIALS or not column.mostly(r"\d{5}(?:[.,]\d+)?"):
        return
    number = f"TRY_CAST(replace({column.sql}, ',', '.') AS DOUBLE)"
    if column.first(f"{number} NOT BETWEEN {_SERIALS[0]} AND {_SERIALS[1]}") is None:
        raise column.error(
            column.sample[0],
            "and all of its values could be a spreadsheet's serial numbers of dates. If so, save them as dates; "
            f"if not, {column.declare('number')}, or text for codes",
        )
