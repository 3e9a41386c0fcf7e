"""Names of tables and columns, which are always text and never SQL."""

import difflib
import re
from collections.abc import Iterable

from kinscore.errors import JobError

RECORD_PREFIX = "kinscore_"
RUN_COLUMNS = ("job", "run_id", "as_of", "model_id")
RESULT_COLUMNS = (
    *RUN_COLUMNS,
    *("prediction", "lower", "upper", "confidence", "probability", "rank"),
    *("is_labelled", "labelled_neighbours", "scored_at"),
)
PAIR = ("src", "dst")
LINK_COLUMNS = (*RUN_COLUMNS, *PAIR, "probability", "rank", "is_linked", "value", "scored_at")

_PART = re.compile(r'"((?:[^"]|"")+)"(?=\.|\Z)|([^.]+)')


def quote(*parts: str) -> str:
    """Return a name, or the parts of a qualified one, as an SQL identifier."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def split_table_name(name: str) -> tuple[str, ...]:
    """Split ``[[catalog.]schema.]table`` at the dots that are not inside double quotes."""
    matches = list(_PART.finditer(name))
    if not 1 <= len(matches) <= 3 or ".".join(match[0] for match in matches) != name:
        raise ValueError(f"{name!r} is not table or schema.table. Put a name that has dots of its own in double quotes")
    return tuple(match[2] or match[1].replace('""', '"') for match in matches)


def table_parts(key: str, name: str) -> tuple[str, ...]:
    """Split the name of the table under a job's key."""
    try:
        return split_table_name(name)
    except ValueError as error:
        raise JobError(f"{key}.table: {error}.") from None


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them."""
    by_case = {option.lower(): option for option in known}
    if nearest := difflib.get_close_matches(name.lower(), by_case, n=1):
        return f'Did you mean "{by_case[nearest[0]]}"?'
    options = list(by_case.values())
    return f"Choose from: {', '.join(options[:20])}{', …' if len(options) > 20 else '.'}" if options else ""


def literal(text: str) -> str:
    """Return text as an SQL string."""
    return "'" + text.replace("'", "''") + "'"
