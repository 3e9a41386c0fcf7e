"""Dates and times, in ISO 8601 or as spreadsheets spell them."""

from collections.abc import Sequence

from kinscore.warehouse.csv.column import TextColumn
from kinscore.warehouse.csv.options import option
from kinscore.warehouse.names import literal
from kinscore.warehouse.session import statement

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# What is meant for a date, whether or not it can be read as one.
DATE = (
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}|\d\d?\.?[- /][^\W\d]{3,10}\.?[- /]\d{4}"
    rf"|\d\d?[- /]{_MONTH}[- /]\d\d|{_MONTH} \d\d?,? \d{{4}}|{_MONTH}[- ]\d{{4}}|(?:19|20)\d\d-(?:0[1-9]|1[0-2]))"
    r"(?:,?[ T]\d\d?:\d\d.*)?"
)

_ISO = r"[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}([ T][0-9]{1,2}:[0-9:.]+ ?(Z|[-+][0-9:]+|[A-Za-z][A-Za-z_/]{2,})?)?"
_ZONE = r".*:[0-9.]+ ?(Z|[-+][0-9:]+|[A-Za-z][A-Za-z_/]{2,})"
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_PLAIN = ("%d.%m.%Y", "%Y.%m.%d", "%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y")
_PERIODS = ("%Y-%m", "%b %Y", "%B %Y", "%b-%Y")
_ORDERS = (("%d/%m/%Y", "%d-%m-%Y"), ("%m/%d/%Y", "%m-%d-%Y"))


def dates_sql(column: TextColumn) -> str:
    """Return SQL for a column as DATE, or as a timestamp if any cell has a time of day."""
    stated = column.format.dates
    kind = "DATE" if not column.first(f"contains({column.sql}, ':')") else "TIMESTAMP"
    if stated and any(code in stated for code in ("%H", "%I")):
        kind = "TIMESTAMP"
    if kind == "TIMESTAMP" and ("%z" in (stated or "") or column.first(column.matches(_ZONE))):
        # A cast to TIMESTAMP would drop the offset.
        kind = "TIMESTAMPTZ"
    iso = _reading(column, [], kind)
    if not stated and column.first(f"{iso} IS NULL") is None:
        return iso
    plain = _in_use(column, [*_timed(_PLAIN), *_PERIODS])
    orders = [_timed([stated])] if stated else [_in_use(column, _timed(order)) for order in _ORDERS]
    readings = list(dict.fromkeys(_reading(column, [*order, *plain], kind) for order in orders))
    failures = [column.first(f"{reading} IS NULL") for reading in readings]
    if all(failures):
        # The reading that held for longest is the one that was meant.
        hint = option('dates: "%d/%m/%y"')
        cell = max(filter(None, failures))
        advice = f". For another spelling, {hint} or the like. Save a spreadsheet's serial numbers as dates"
        raise column.stray(cell, "a date in a known spelling", advice)
    first, *others = (reading for reading, failure in zip(readings, failures, strict=True) if not failure)
    if others and (differing := column.first(f"{first} <> {others[0]}")):
        day, month = (order["/" not in differing.value] for order in _ORDERS)
        hint = option(f'dates: "{day}"')
        raise column.error(
            differing, f'which may start with the day or the month. To say which, {hint} or {{dates: "{month}"}}'
        )
    return first


def _timed(dates: Sequence[str]) -> list[str]:
    return [date + clock for date in dates for clock in _CLOCKS if not clock or ":" not in date]


def _in_use(column: TextColumn, formats: Sequence[str]) -> list[str]:
    """Return the formats that read any of the first cells that are not ISO 8601, so that few are tried on every row."""
    counts = ", ".join(f"count(try_strptime(value, {literal(each)}))" for each in formats)
    condition = f"{column.known} IS NOT NULL AND NOT {column.matches(_ISO)}"
    (found,) = column.cells.session.run(statement("csv/count", counts=counts, column=column.sql, condition=condition))
    return [each for each, count in zip(formats, found, strict=True) if count]


def _reading(column: TextColumn, formats: Sequence[str], kind: str) -> str:
    iso = f"CASE WHEN {column.matches(_ISO)} THEN TRY_CAST({column.sql} AS {kind}) END"
    if formats:
        parsed = f"try_strptime({column.sql}, [{', '.join(map(literal, formats))}])"
        # %Y also takes the two digits of 01/02/24, for the year 24.
        iso = f"coalesce(CASE WHEN year({parsed}) >= 1000 THEN {parsed}::{kind} END, {iso})"
    return f"(CASE WHEN {column.without()} IS NOT NULL THEN {iso} END)"
