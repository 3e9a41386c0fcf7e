"""CSV files as a source."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from kinscore.errors import DataError, JobError
from kinscore.warehouse.csv.cells import Cells, partitions
from kinscore.warehouse.csv.column import TextColumn
from kinscore.warehouse.csv.file import CsvFile, Header
from kinscore.warehouse.csv.margins import drop_footer, drop_units
from kinscore.warehouse.csv.options import KEYS, CsvFormat, Use, option
from kinscore.warehouse.csv.types import Typist
from kinscore.warehouse.listing import Listing
from kinscore.warehouse.names import quote, suggest
from kinscore.warehouse.session import Session
from kinscore.warehouse.source import Reader

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Uses:
    """The columns that will be read, by name, and SQL conditions that may name more. Nothing else is kept."""

    columns: Sequence[tuple[str, Use]]
    conditions: Sequence[str] = ()

    def of(self, name: str) -> Use | None:
        """Return the first use of a column."""
        uses: list[Use] = [use for own, use in self.columns if own.lower() == name.lower()]
        uses += ["value" for sql in self.conditions if _mentions(sql, name)]
        return next((use for use in uses if use != "copy"), "copy" if uses else None)


@dataclass(frozen=True)
class CsvReader(Reader):
    """``doubts`` says, by column, why one that is only copied was left as text."""

    doubts: Mapping[str, str] = field(default_factory=dict)


def csv_reader(
    session: Session, key: str, listing: Listing, form: CsvFormat, uses: Uses | None, as_of: datetime
) -> CsvReader:
    """Read files, or a ``single`` one, which takes no columns from its folders. Without ``uses``, copy every column."""
    wanted = {name.lower() for name, _ in uses.columns} if uses else set()
    files = [CsvFile(key, path, form, listing.store) for path in listing.files]
    headers = [file.header(wanted) for file in files]
    folders = [{} if listing.single else partitions(path) for path in listing.files]
    own_names = [[*filter(None, header.names), *folder] for header, folder in zip(headers, folders, strict=True)]
    names = list({name.lower(): name for own in reversed(own_names) for name in own}.values())
    for name in form.types:
        if name.lower() not in map(str.lower, names):
            raise JobError(f'{key}: csv.types names "{name}", which is not a column. {suggest(name, names)}')
    used: dict[str, Use] = {name: use for name in names if (use := uses.of(name) if uses else "copy")}
    cells = Cells(session, list(used))
    columns = [TextColumn(key, *each, sql, cells, form) for each, sql in zip(used.items(), cells.sql, strict=True)]
    ids = [column.sql for column in columns if column.use in KEYS] if uses else cells.sql[:1]
    for file, header, folder in zip(files, headers, folders, strict=True):
        constants = {name.lower(): value for name, value in folder.items()}
        _check_header(file, header, list(used), constants, wanted)
        part = cells.add(file, header, constants)
        drop_units(cells, part, ids)
        drop_footer(cells, part, ids)
        cells.refuse_ragged(part)
    typist = Typist(columns)
    typed = {column.name: typist.sql(column) for column in columns}
    unread = "error('kinscore reads only the columns of a CSV file that the job names')::VARCHAR"
    selection = ", ".join(f"{typed.get(name, unread)} AS {quote(name)}" for name in names)
    # A matrix of links goes by the order of the nodes, which DuckDB does not keep through a subquery unless it is told.
    order = " ORDER BY rowid" * ("id" in used.values())
    return CsvReader(key, session, f"(SELECT {selection} FROM cells{order})", {"as_of": as_of}, doubts=typist.doubts)


def _check_header(file: CsvFile, header: Header, used: list[str], constants: dict[str, str], wanted: set[str]) -> None:
    own = [name.lower() for name in header.names]
    where = f"{file.key}: the header of {file}, on line {header.line},"
    if wanted and not wanted & set(own):
        separator = option('separator: " "')
        raise JobError(
            f'{file.key}: no row at the top of {file} names a column that the job reads, such as "{min(wanted)}". '
            f"{suggest(min(wanted), filter(None, header.names))} The file needs a header. If its separator is not "
            f"a comma, semicolon, tab or bar, {separator} or the like."
        )
    for name in used:
        if own.count(name.lower()) > 1:
            raise DataError(f'{where} has the column "{name}" twice. Rename one.')
        if name.lower() not in (*own, *constants):
            raise DataError(f'{where} lacks the column "{name}", which the other files have. Add it, even if empty.')
    if header.line > 1:
        log.info("%s: the header of %s is on line %s, and what is above it is left out.", file.key, file, header.line)


def _mentions(sql: str, name: str) -> bool:
    # Strings and comments name nothing.
    code = re.sub(r"""("[^"]*")|'[^']*'|--[^\n]*|/\*.*?\*/""", r" \1 ", sql, flags=re.DOTALL)
    return bool(re.search(rf"(?<![\w$]){re.escape(quote(name)[1:-1])}(?!\w)", code, re.IGNORECASE))
