"""How a sharded run was cut, and how far its shards disagree."""

from collections.abc import Mapping

from kinscore.diagnostics.overlap import LARGEST, RELATIVE, TYPICAL
from kinscore.report.blocks import Section, Table
from kinscore.report.facts import Facts, where
from kinscore.report.formats import number, percent


def on_shards(counts: Mapping[str, int]) -> list[str]:
    """Return sentences on how the graph was cut, if it was, and on what was measured, if that was not the whole."""
    if "shards" not in counts:
        return []
    cut = (
        f"Shards: {counts['shards']:,}. Their halos add {percent(counts['shards.halo_nodes'] / counts['nodes'])} to "
        f"the rows that are loaded, and the largest has {counts['shards.largest']:,} rows with its halo."
    )
    sample = (
        "The diagnostics, coefficients and metrics are those of a sample of communities, with "
        f"{counts['sample.nodes']:,} of the {counts['nodes']:,} rows and {counts['sample.labels']:,} labels."
    )
    return [cut, sample] if counts["sample.nodes"] < counts["nodes"] else [cut]


def section(facts: Facts) -> Section | None:
    if not (text := on_shards(facts.record.counts)):
        return None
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
