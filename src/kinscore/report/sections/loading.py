"""What loading read, dropped and merged."""

from collections.abc import Iterator, Mapping

from kinscore.data.segments import split_counts
from kinscore.loading.changes import CHANGES
from kinscore.report.blocks import Figure, Section, Table
from kinscore.report.charts import Estimate, bars
from kinscore.report.facts import Facts
from kinscore.report.formats import percent

# By the last part of a count's key.
_LEFT_OUT = CHANGES | {
    "null_time_edges": "Edges dropped for a NULL time",
    "rows_without_value": "Rows whose shared value is NULL or ignored",
    "rows_without_coordinates": "Rows without coordinates",
    "rows_without_order": "Rows without an order or an entity",
    **dict.fromkeys(("unknown_id_rows", "unmatched"), "Rows dropped for an unknown id"),
    **dict.fromkeys(("null_time_rows", "null_times"), "Rows dropped for a NULL time"),
}
_EDGE_FATES = [key for key in _LEFT_OUT if key.endswith(("_edges", "_loops"))]
_MAX_NOTES = 10


def section(facts: Facts) -> Section:
    counts, changes = split_counts(facts.record.counts)[0], []
    for key, count in counts.items():
        source, _, what = key.rpartition(".")
        if count and what in _LEFT_OUT and not key.startswith("linked_rows."):
            changes.append([_LEFT_OUT[what], source or "all", f"{count:,}"])
    more = len(facts.notes) - _MAX_NOTES
    return Section(
        "What did loading drop?",
        [] if changes else ["Nothing was dropped or merged."],
        list(_edge_rows(counts)),
        [Table("Dropped, merged or changed", ["What", "In", "Count"], changes, 2)] if changes else [],
        [Table("All counts", ["Key", "Count"], [[key, f"{count:,}"] for key, count in counts.items()])],
        [*facts.notes[:_MAX_NOTES], *([f"There are {more:,} more such values."] if more > 0 else [])],
    )


def _edge_rows(counts: Mapping[str, int]) -> Iterator[Figure]:
    total, lost = counts.get("edge_rows", 0), {_LEFT_OUT[key]: counts[key] for key in _EDGE_FATES if counts.get(key)}
    if not total or not lost:
        return
    kept = {"Edges that made a link": total - sum(lost.values())}
    estimates = [
        Estimate(name, count, f"{count:,} ({percent(count / total)})", style="first" if name in kept else "second")
        for name, count in (kept | lost).items()
    ]
    caption = "A pair that is stored several times makes one link."
    yield Figure(f"The {total:,} rows of edges", bars(estimates), caption)
