"""The columns of the result tables, and whether a table that is already there can take them."""

from collections.abc import Mapping

import pyarrow as pa

from kinscore.errors import JobError
from kinscore.warehouse.names import RECORD_PREFIX, RUN_COLUMNS
from kinscore.warehouse.store import Stored, Tables

# Rises only with a change that an older kinscore must not write over. Adding a column is not such a change.
FORMAT_VERSION = 1
DETAILS = ("diagnostics", "coefficients", "metrics")
RECORDS = (*DETAILS, "runs")
# Each is written to <table>_<name> where the job's output.<name> asks for it, and replaced like the scores.
SIDE_TABLES = ("local", "classes", "reasons", "positions")
# What ties a detail to its row of kinscore_runs. A train run and a score run may share all the rest.
RECORD_KEY = (*RUN_COLUMNS, "kind")

# The details gained this column later. A table that lacks it serves until a job with segments writes there.
SEGMENT = "segment"

MOMENT = pa.timestamp("us", "UTC")
_TYPES = (
    dict.fromkeys(("as_of", "scored_at", "scored_as_of", "recorded_at"), MOMENT)
    | dict.fromkeys(("value", "expected", "estimate", "lower", "upper"), pa.float64())
    | dict.fromkeys(("std_error", "classical_std_error", "p_value"), pa.float64())
    | dict.fromkeys(("resolved_job", "counts", "timings", "versions"), pa.json_())
    | {"hop": pa.int32(), "format_version": pa.int32(), "reasons": pa.list_(pa.string())}
)
_COLUMNS = {
    "diagnostics": "variable relation hop statistic value expected std_error p_value note target kind segment",
    "coefficients": "term label relation estimate std_error lower upper method classical_std_error note target kind "
    "segment",
    "metrics": "model metric label baseline value lower upper note target scored_as_of kind segment",
    "runs": "kind status model gate reasons output_table resolved_job counts timings versions recorded_at "
    "format_version report",
}


def layouts(scores: pa.Schema | None, side: Mapping[str, pa.Schema] | None = None) -> dict[str, pa.Schema]:
    """Return the schemas of the scores and the side tables if there are any, and of the records, the runs last."""
    own = {} if scores is None else {"scores": [*scores, _field("scored_at")]}
    own |= {name: list(schema) for name, schema in (side or {}).items()}
    own |= {name: [_field(column) for column in _COLUMNS[name].split()] for name in RECORDS}
    first = [_field(column) for column in RUN_COLUMNS]
    return {name: pa.schema([(each.name, each.type) for each in first + fields]) for name, fields in own.items()}


def _field(name: str) -> pa.Field:
    return pa.field(name, _TYPES.get(name, pa.string()))


def table_name(scores: str, name: str) -> str:
    """Return the name of the scores, a side table or a record."""
    return scores if name == "scores" else RECORD_PREFIX + name if name in RECORDS else f"{scores}_{name}"


def is_ours(stored: Stored) -> bool:
    return not stored.is_view and all(map(stored.spelling, RUN_COLUMNS))


def lacks_segment(tables: Tables, name: str) -> bool:
    stored = tables.describe(table_name(tables.name, name)) if name in DETAILS else None
    return stored is not None and not stored.spelling(SEGMENT)


def as_stored(tables: Tables, name: str, schema: pa.Schema) -> pa.Schema:
    """Return a schema less the column that its table is too old to have."""
    return pa.schema([each for each in schema if each.name != SEGMENT]) if lacks_segment(tables, name) else schema


def check_fit(tables: Tables, name: str, schema: pa.Schema) -> None:
    """Refuse an existing table unless every value would go in unchanged."""
    stored = tables.describe(table_name(tables.name, name))
    if stored is None:
        return
    if problems := ["it is a view"] if stored.is_view else _problems(tables, stored, tables.types(schema)):
        elsewhere = "put output.table in another schema" if name in RECORDS else "name another output.table"
        raise JobError(
            f'output: the existing table "{stored.label}" does not fit: {"; ".join(problems)}. '
            f"It was left as it is. Change it yourself, or {elsewhere}."
        )


def _problems(tables: Tables, stored: Stored, wanted: Mapping[str, str]) -> list[str]:
    found = {name: stored.spelling(name) for name in wanted}
    problems = [] if is_ours(stored) else ["kinscore did not create it"]
    if missing := [f"{name} {wanted[name]}" for name, own in found.items() if own is None]:
        problems.append(f"it lacks the columns {', '.join(missing)}")
    problems += [
        f"{name} is {stored.types[own]} where {wanted[name]} is needed"
        for name, own in found.items()
        if own is not None and not tables.holds(stored.types[own], wanted[name])
    ]
    return problems + [f"{own} is NOT NULL and has no default" for own in stored.required if own not in found.values()]
