"""Ids, booleans and categories."""

import logging
import re

from kinscore.errors import DataError
from kinscore.warehouse.csv.column import GAPS, NULLS, TextColumn
from kinscore.warehouse.csv.numbers import WHOLE
from kinscore.warehouse.csv.options import option
from kinscore.warehouse.names import literal
from kinscore.warehouse.session import statement

log = logging.getLogger(__name__)

BOOLEAN = "true|false"
# Data frames write integers that have NULLs among them as 7.0.
_INTEGER = r"(0|-?[1-9][0-9]*)(\.0+)?"
_CODE = "(?-i:[A-Z]{1,5})"
# A class that was meant for unknown would turn the rows to score into labels.
_DOUBTFUL_CLASSES = ("None", "na", "n.a.", "N.A.", "-", "--", "–", "—", "?", ".")
_YES_OR_NO = ("y", "n", "no")
_ASCII = "".join(map(chr, range(0x21, 0x7F)))
_WIDTHS = {"narrow": _ASCII, "wide": "".join(chr(ord(each) + 0xFEE0) for each in _ASCII)}


def key_sql(column: TextColumn) -> str:
    """Return SQL for ids or shared values: as BIGINT if each of them prints back as it is written, else as text."""
    integer, text = f"TRY_CAST({column.sql} AS BIGINT)", column.without()
    is_other = f"CASE WHEN NOT {column.matches(WHOLE)} THEN {integer} IS NULL OR NOT {column.matches(_INTEGER)} END"
    are_integers = bool(column.sample) and column.first(is_other) is None
    if column.use == "id":
        if cell := column.cells.first(f"{text} IS NULL", "''"):
            raise DataError(
                f'{column.key}: the id "{column.name}" is missing on {column.cells.place(cell.row)}. Fill it in.'
            )
        is_word = f"{column.known} IS NULL" if are_integers else f"NOT regexp_matches({column.sql}, '[0-9]')"
        if column.mostly(_INTEGER) and (cell := column.cells.first(is_word, column.sql)):
            raise column.error(
                cell, f"among ids that are numbers. Remove that row or, if it is an id, {column.declare('text')}"
            )
    if are_integers:
        return f"TRY_CAST({text} AS BIGINT)"
    return text if column.use == "id" else _without_nulls(column)


def boolean_sql(column: TextColumn) -> str:
    if cell := column.first(f"lower({column.sql}) NOT IN ('true', 'false')"):
        raise column.stray(cell, "true or false")
    return f"(lower({column.known}) = 'true')"


def category_sql(column: TextColumn, is_caseless: bool) -> str:
    """Return SQL for labels, with the commonest spelling for those that only look different."""
    text = _without_nulls(column)
    is_doubtful = f"{text} IN ({', '.join(map(literal, _DOUBTFUL_CLASSES))})"
    if column.use in ("class", "target") and (cell := column.cells.first(is_doubtful, column.sql)):
        raise _maybe_missing(column, cell.value)
    table, session = f"spellings_{column.sql}", column.cells.session
    session.run(statement("csv/spellings", table=table, column=text), _WIDTHS)
    changes = session.run(statement("csv/respelt", table=table))
    for written, meant, is_recased in changes:
        if is_recased and not (is_caseless or _is_word(meant)):
            cell = column.cells.first(f"{column.sql} = $word", column.sql, word=written)
            assert cell
            raise column.error(
                cell,
                f"and {meant[:80]!r} elsewhere. If they are the same, {column.declare('caseless')}; if not, text "
                "in place of caseless",
            )
    if not changes:
        return text
    written, meant, is_recased = changes[0]
    if is_recased:
        log.warning('%s: in column "%s", %r is read as %r.', column.key, column.name, written[:80], meant[:80])
    session.run(statement("csv/respell", table=table, column=column.sql))
    return text


def _is_word(label: str) -> bool:
    """Codes, such as Aa and AA or x7Qb and x7qB, may differ only in letter case."""
    return label.lower() in _YES_OR_NO or bool(len(set(label.lower())) > 2 and not re.search(r"\d", label))


def _without_nulls(column: TextColumn) -> str:
    """NA is unknown, unless it is among codes, where it may be Namibia or North America."""
    text = column.without(*NULLS)
    if column.mostly(_CODE) and not column.mostly(BOOLEAN) and column.cells.first(f"{text} = 'NA'"):
        raise _maybe_missing(column, "NA")
    is_numeric = column.mostly(f"{BOOLEAN}|[0-9.]+") and column.use == "link"
    return column.without(*NULLS, *(GAPS if is_numeric else ["NA"]))


def _maybe_missing(column: TextColumn, word: str) -> Exception:
    cell = column.cells.first(f"{column.sql} = $word", column.sql, word=word)
    assert cell
    missing = option(f'missing: ["{word}"]')
    return column.error(cell, f"which may mean unknown. If so, {missing}; if it is a value, {column.declare('text')}")
