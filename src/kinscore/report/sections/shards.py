"""How a sharded run was cut, and how far its shards disagree."""

from collections.abc import Mapping

from kinscore.diagnostics.overlap import LARGEST, RELATIVE, TYPICAL
from kinscore.report.blocks import Section, Table
from kinscore.report.facts import Facts, where
from kinscore.report.formats import number, percent


def of_a_sample(counts: Mapping[str, int]) -> str | None:
    """Return a sentence on what was measured, if that was not the whole."""
    if counts.get("sample.nodes", counts.get("nodes")) == counts.get("nodes"):
        return None
    return (
        f"The diagnostics, coefficients and metrics are those of a sample of communities, with "
        f"{counts['sample.nodes']:,} of the {counts['nodes']:,} rows and {counts['sample.labels']:,} labels."
    )


def section(facts: Facts) -> Section | None:
    counts = facts.record.counts
    if "shards" not in counts:
        return None
    text = [
        f"The graph was cut into {counts['shards']:,} shards. Their halos add "
        f"{percent(counts['shards.halo_nodes'] / counts['nodes'])} to the rows that are loaded, and the largest shard "
        f"has {counts['shards.largest']:,} with its halo.",
        *filter(None, [of_a_sample(counts)]),
    ]
    found = zip(*(where(facts.diagnostics, statistic=name) for name in (TYPICAL, LARGEST, RELATIVE)), strict=True)
    rows = [
        [
            typical["variable"],
            typical["note"],
            number(typical["value"]),
            number(largest["value"]),
            percent(ratio["value"]),
        ]
        for typical, largest, ratio in found
    ]
    if not rows:
        return Section("How was the graph cut?", text)
    text.append("Some rows at each border were scored by a second shard. Rows further inside are affected less.")
    columns = ["Target", "Measured", "Root mean square", "Largest", "Over the scores' standard deviation"]
    return Section("Do the shards agree?", text, tables=[Table("Differences between two shards", columns, rows, 2)])
