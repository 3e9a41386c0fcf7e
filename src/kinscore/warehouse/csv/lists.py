"""Cells that hold a list of labels."""

from kinscore.warehouse.csv.column import NULLS, TextColumn
from kinscore.warehouse.csv.options import option
from kinscore.warehouse.names import literal

LIST = r"\[.*\]"
# NumPy prints an array with no commas, which would be read as one label.
_WITHOUT_COMMAS = r"""(?s)\[(.*['"]\s+['"].*|\s*-?\d+(\s+-?\d+)+\s*)\]"""


def list_sql(column: TextColumn) -> str:
    """Return SQL for lists of text: in brackets, as JSON, Python and DuckDB write them, or split at a separator."""
    text, separator = column.without(*NULLS, "NA"), column.format.list_separator
    bracketed = f"CASE WHEN json_valid({text}) THEN {text}::JSON::VARCHAR[] ELSE TRY_CAST({text} AS VARCHAR[]) END"
    split = (
        f"list_transform(string_split({text}, {literal(separator)}), lambda each: trim(each))" if separator else "NULL"
    )
    lists = f"(CASE WHEN {column.matches(f'(?s){LIST}')} THEN {bracketed} ELSE {split} END)"
    is_bad = f"{lists} IS NULL OR ({column.matches(_WITHOUT_COMMAS)} AND len({lists}) = 1)"
    if cell := column.cells.first(f"{text} IS NOT NULL AND ({is_bad})", column.sql):
        bare = option('list_separator: "|"')
        raise column.error(cell, f'which is not a list. Write ["a", "b"], with commas, or [] for none. For a|b, {bare}')
    return f"list_transform({lists}, lambda each: nfc_normalize(each))"
