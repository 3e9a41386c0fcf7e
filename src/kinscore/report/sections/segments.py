"""Every segment in a line: its verdict, its size, and how its model did."""

from kinscore.data.parts import segments_of
from kinscore.data.segments import split_counts
from kinscore.job.gate import Drift
from kinscore.report.blocks import Section, Table
from kinscore.report.facts import Facts, Row, leading_lift
from kinscore.report.formats import MISSING, percent, span
from kinscore.report.sections.drift import exceeds

# A longer table stays folded.
_OPEN_ROWS = 25


def section(facts: Facts) -> Section | None:
    if not (counts := split_counts(facts.record.counts)[1]):
        return None
    is_scoring = facts.record.kind == "score"
    rows: dict[str, list[Row]] = {name: [] for name in counts}
    for row in facts.diagnostics if is_scoring else facts.metrics:
        rows.get(row["segment"], []).append(row)
    cells = [
        [
            name,
            "withheld" if name in facts.withheld else "passed" if facts.record.gate != "off" else MISSING,
            *(f"{own[key]:,}" for key in ("nodes", "links", "labels", "rows_to_score")),
            *(_drifted(facts, rows[name]) if is_scoring else _lift(rows[name])),
        ]
        for name, own in counts.items()
    ]
    last = ["Figures drifted"] if is_scoring else ["Lift", "Interval"]
    tables = [Table("Withheld", ["Segment", "Why"], list(facts.withheld.items()), 2)] if facts.withheld else []
    tables.append(Table("Segments", ["Segment", "Gate", "Rows", "Links", "Labels", "Rows to score", *last], cells, 2))
    text = [] if is_scoring else [f"Lift is the share of the loss that is removed, against {facts.rival}."]
    if (shown := len(segments_of(facts.aggregates))) < len(counts):
        text.append(f"The sections below are of the largest {shown}. The result tables have the figures of all.")
    return Section(
        "How did each segment do?",
        text,
        tables=[each for each in tables if len(each.rows) <= _OPEN_ROWS],
        details=[each for each in tables if len(each.rows) > _OPEN_ROWS],
    )


def _drifted(facts: Facts, rows: list[Row]) -> list[str]:
    return [str(sum(exceeds(row, facts.drift_limits or Drift()) for row in rows))]


def _lift(rows: list[Row]) -> list[str]:
    """Of several targets it is the least."""
    lift = leading_lift(rows)
    return [percent(lift["value"]), span(lift["lower"], lift["upper"], percent)] if lift else [MISSING] * 2
