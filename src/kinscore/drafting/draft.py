"""The text of a drafted job."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from kinscore.drafting.columns import describe_target, find_target, is_code, why_no_feature
from kinscore.drafting.links import Keys, find_keys, find_time, find_weight, horizon, listed
from kinscore.drafting.relations import Memberships, find_coordinates, find_id, find_memberships
from kinscore.drafting.survey import Profile, survey
from kinscore.errors import DataError, JobError
from kinscore.job.parsing import parse_source
from kinscore.loading.unmatched import MAX_UNKNOWN_SHARE
from kinscore.warehouse.names import suggest

EDGE_ROWS = 1_000_000
NEAREST = 10

_Place = Mapping[str, Any]


def draft(name: str, nodes: _Place, edges: _Place | None, base: Path, target: str | None, id_name: str | None) -> str:
    """Return a job file for the folder ``base``. The two sources are as it will have them."""
    table = survey("nodes", parse_source("nodes", nodes, base))
    id_column, time, linking = _linking(table.columns, edges, base, _named("--id", id_name, table.columns))
    others = [column for column in table.columns if column not in (id_column, time)]
    outcome = _named("--target", target, others) or find_target(others)
    reasons = {column: why_no_feature(column) for column in others if column is not outcome}
    dates = {each.name: "date" for each, reason in reasons.items() if each.kind == "date" and not reason}
    if table.is_csv and dates:
        # Dates that a later export saves as numbers are then refused.
        options = nodes.get("csv", {})
        nodes = {**nodes, "csv": {**options, "types": dates | options.get("types", {})}}
    lines = [
        "# A draft: check each guess. kinscore check tests the job, and kinscore run runs it.",
        _line("name", name),
        *_nodes(nodes, id_column, time),
        *linking,
        _line("target", outcome.name, f"known in {outcome.known:,} of {len(outcome.labels):,} rows"),
        *(_line(*each) for each in describe_target(outcome)),
        *_scoring(outcome, time),
        *_features(reasons),
        "output:",
        _line("  database", nodes.get("database", f"{name}.duckdb"), "a DuckDB file, which is created if need be"),
        _line("  table", re.sub(r"\W+", "_", outcome.name).lower() + "_scores"),
    ]
    return "\n".join(lines) + "\n"


def _named(option: str, name: str | None, columns: list[Profile]) -> Profile | None:
    if name is None:
        return None
    if found := next((column for column in columns if column.name.lower() == name.lower()), None):
        return found
    raise JobError(f'{option}: "{name}" is not a column that it can name. {suggest(name, [c.name for c in columns])}')


def _linking(
    nodes: list[Profile], edges: _Place | None, base: Path, stated: Profile | None
) -> tuple[Profile, Profile | None, Iterable[str]]:
    """Return the nodes' id and time, and the lines that link them."""
    ids = [stated] if stated else nodes
    if edges is None:
        nearby = {"nearest": NEAREST, **find_coordinates(nodes)}
        return find_id(ids), None, ["relations:", _line("  nearby", nearby, "a list of counts lets validation choose")]
    links = survey("edges", parse_source("edges", edges, base), EDGE_ROWS).columns
    if keys := find_keys(nodes, links, stated):
        return keys.id, keys.time, _edges(edges, keys, links)
    if found := find_memberships(ids, links):
        return found.id, None, _through(edges, found, links)
    doubts = "".join(f"\n{column.doubt}" for column in nodes if column.doubt)
    raise DataError(
        "No column of the nodes both tells their rows apart, alone or with a date, and has the values of two "
        f"columns of the edges. The nodes have {listed(nodes)}; the edges have {listed(links)}. Give the nodes "
        f"first, and check them for repeated or missing ids.{doubts}"
    )


def _through(place: _Place, found: Memberships, columns: list[Profile]) -> Iterator[str]:
    yield from ("relations:", "  shared:", _line("    through", place))
    yield _line("    node", found.node.name, "the one column that holds the nodes' ids")
    yield _line("    via", found.via.name, "nodes that have a value of it in common are linked")
    if time := find_time(columns):
        yield _line("    time", time.name, "a row counts only after this time; window limits for how long")


def _nodes(place: _Place, id_column: Profile, time: Profile | None) -> Iterator[str]:
    yield from _source("nodes", place)
    yield _line("  id", id_column.name)
    if time:
        yield _line("  time", time.name, f"an id has a row in each of up to {time.distinct:,} periods")


def _edges(place: _Place, keys: Keys, columns: list[Profile]) -> Iterator[str]:
    yield from _source("edges", place)
    yield _line("  src", keys.src.name, f"both ends are among the ids in {keys.matched:.1%} of the rows")
    yield _line("  dst", keys.dst.name)
    if 1 - keys.matched > MAX_UNKNOWN_SHARE:
        yield _line("  unknown_ids", "drop", "leave out the other rows")
    others = [column for column in columns if column not in (keys.src, keys.dst)]
    if weight := find_weight(others):
        yield _line("  weight", weight.name, "a larger one is a stronger link")
    if time := find_time(others):
        yield _line("  time", time.name, "a link counts only after this time; window limits for how long")
    yield _line("  # directed", True, "if a row means that src depends on dst, and not the reverse")
    yield from (_comment(f"  # Not used: {each.name}", each.doubt) for each in others if each not in (weight, time))


def _scoring(target: Profile, time: Profile | None) -> Iterator[str]:
    if time:
        yield _line("horizon", horizon(time), "how long after its period starts an outcome is known")
    elif target.is_full:
        yield _line("score", "all", "every row has a label, so each gets its out-of-fold prediction")


def _features(reasons: Mapping[Profile, str | None]) -> Iterator[str]:
    start = "features: []" if all(reasons.values()) else "features:"
    yield _comment(start, "remove any that is known only after the outcome")
    for column, reason in reasons.items():
        if reason:
            yield _comment(f"  # - {_yaml(column.name)}", reason)
        else:
            yield f"  - {_yaml({column.name: 'category'} if is_code(column) else column.name)}"


def _source(key: str, place: _Place) -> list[str]:
    return [f"{key}:", *(_line(f"  {name}", value) for name, value in place.items())]


def _line(key: str, value: Any, comment: str = "") -> str:
    return _comment(f"{key}: {_yaml(value)}", comment)


def _comment(line: str, comment: str | None) -> str:
    """A line break in a column's name or value must not end a comment."""
    text = f"{line:<34}  # {comment}" if comment else line
    return "".join(each if each.isprintable() else " " for each in text)


def _yaml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, str) and re.fullmatch(r"(?!(?i:true|false|null)$)([^\W\d]|\.*/)[\w./-]*", value):
        return value
    escaped = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in escaped)
