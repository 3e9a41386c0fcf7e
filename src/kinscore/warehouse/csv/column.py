"""One column of text on its way to a type."""

import json
import re
from dataclasses import dataclass

from kinscore.caching import cached_property
from kinscore.errors import DataError
from kinscore.warehouse.csv.cells import Cell, Cells
from kinscore.warehouse.csv.options import CsvFormat, Use, option
from kinscore.warehouse.names import literal

# These mean unknown in any column but one of ids.
NULLS = (
    *("N/A", "n/a", "N/a", "#N/A", "#NA", "<NA>", "NULL", "null", "Null", "(null)", "\\N", "NaN", "nan", "NAN", "NaT"),
    "__HIVE_DEFAULT_PARTITION__",
)
# These mean it among numbers, dates and booleans. Among words they may be values.
GAPS = ("NA", "na", "Na", "n.a.", "N.A.", "None", "none", "NONE", "nil", "missing", "-", "--", "–", "—", "?", ".")


@dataclass(frozen=True)
class TextColumn:
    """``sql`` is its name in the table of cells, and ``name`` its name in the file."""

    key: str
    name: str
    use: Use
    sql: str
    cells: Cells
    format: CsvFormat

    def without(self, *words: str) -> str:
        """Return SQL for the column, with NULL for some words and for those that the source calls missing."""
        listed = ", ".join(map(literal, (*words, *self.format.missing)))
        return f"(CASE WHEN {self.sql} NOT IN ({listed}) THEN {self.sql} END)" if listed else self.sql

    @cached_property
    def known(self) -> str:
        return self.without(*NULLS, *GAPS)

    @cached_property
    def sample(self) -> list[Cell]:
        return self.cells.sample(self.sql, f"{self.known} IS NOT NULL")

    def mostly(self, pattern: str) -> Cell | None:
        """Return the first cell that matches a pattern, if at least half of the sample does."""
        matches = re.compile(pattern, re.IGNORECASE | re.DOTALL).fullmatch
        found = [cell for cell in self.sample if matches(cell.value)]
        return found[0] if found and 2 * len(found) >= len(self.sample) else None

    def first(self, condition: str) -> Cell | None:
        """Return the first known cell that meets a condition."""
        return self.cells.first(f"CASE WHEN {condition} THEN {self.known} IS NOT NULL END", self.sql)

    def matches(self, pattern: str) -> str:
        return f"regexp_full_match({self.sql}, {literal(pattern)})"

    def declare(self, kind: str) -> str:
        """Return the remedy of stating this column's type."""
        name = self.name if re.fullmatch(r"[A-Za-z_]\w*", self.name) else json.dumps(self.name, ensure_ascii=False)
        return option(f"types: {{{name}: {kind}}}")

    def show(self, cell: Cell) -> str:
        return f"{cell.value[:80]!r} on {self.cells.place(cell.row)}"

    def error(self, cell: Cell, problem: str) -> DataError:
        return DataError(f'{self.key}: column "{self.name}" has {self.show(cell)}, {problem}.')

    def stray(self, cell: Cell, among: str, otherwise: str = "") -> DataError:
        """Return the error for a cell that is unlike the others."""
        missing = option(f"missing: [{json.dumps(cell.value[:80], ensure_ascii=False)}]")
        if self.use not in ("number", "time"):
            otherwise += f". If the column holds labels, {self.declare('text')}"
        return self.error(cell, f"which is not {among}. Correct it or, if it means unknown, {missing}{otherwise}")
