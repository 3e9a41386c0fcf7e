"""Where a model of links puts the nodes: their positions, and how their blocks are linked."""

from collections.abc import Sequence

from kinscore.report.blocks import Figure, Section, Table
from kinscore.report.charts import matrix, scatter
from kinscore.report.facts import Facts, Row
from kinscore.report.formats import number, percent

_COLOURS = ("first", "second", "third", "fourth")


def section(facts: Facts) -> Section | None:
    numbers = facts.block_numbers or range((facts.aggregate("blocks") or {}).get("count", 0))
    figures = [_positions(found, numbers)] if (found := facts.aggregate("positions")) else []
    figures += [_blocks(found, numbers)] if (found := facts.aggregate("blocks")) else []
    return Section("Where does the model put the nodes?", figures=figures) if figures else None


def _positions(found: Row, numbers: Sequence[int]) -> Figure:
    points, styles, legend = found["points"], ["first"] * len(found["points"]), {}
    if found["blocks"] and numbers:
        styles = [_COLOURS[block] if block < len(_COLOURS) else "chance" for block in found["blocks"]]
        legend = {f"block {name}": style for name, style in zip(numbers, _COLOURS, strict=False)} | {"others": "chance"}
    which = "The" if len(points) == found["of"] else f"A sample of {len(points):,} of the"
    caption = f"{which} {found['of']:,} nodes that have a link. Those that lie together are likelier to be linked."
    if found["dimensions"] > 2:
        caption += f" This view of the {found['dimensions']} dimensions holds {found['share']:.0%} of their variance."
    return Figure("Positions", scatter(points, styles, found["links"], legend), caption)


def _blocks(found: Row, numbers: Sequence[int]) -> Figure:
    names, density = [str(each) for each in numbers[: len(found["sizes"])]], found["density"]
    ratios = [[share / (density or 1) for share in row] for row in found["matrix"]]
    chart = matrix(names, ratios, {"denser than the graph": "first", "sparser": "second"})
    caption = "How often a node of the row's block links to one of the column's, as a multiple of the graph's density "
    caption += f"of {number(100 * density)}%. The largest block comes first."
    cells = [
        [name, f"{size:,}", *(percent(share) if share >= 0.01 else f"{100 * share:.2g}%" for share in row)]
        for name, size, row in zip(names, found["sizes"], found["matrix"], strict=True)
    ]
    title = "Block matrix" + f": the largest {len(names)} of {found['count']:,}" * (found["count"] > len(names))
    return Figure(title, chart, caption, Table("Share of pairs that are linked", ["Block", "Nodes", *names], cells))
