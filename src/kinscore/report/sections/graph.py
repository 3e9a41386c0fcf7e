"""What a graph whose links are predicted looks like, beside chance."""

from collections.abc import Iterator
from math import log10

from kinscore.report.blocks import Figure, Section, Table
from kinscore.report.charts import Axis, Series, plot
from kinscore.report.facts import Facts, Row, where
from kinscore.report.formats import level, number, p_value

_LEADING = {
    "density": "Density",
    "reciprocity": "Reciprocity",
    "transitivity": "Transitivity",
    "degree_assortativity": "Degree assortativity",
    "isolated_nodes": "Isolated nodes",
    "components": "Components",
    "largest_component": "Largest component",
}
_OF_FEATURES = {"homophily": "Homophily of", "mean_cosine": "Mean cosine of", "mean_weight": "Mean weight in"}
_MAX_FEATURES = 5
_DEGREES = {"degree": "links", "out_degree": "links sent", "in_degree": "links received", "chance": "by chance"}


def section(facts: Facts) -> Section | None:
    if not (degrees := facts.aggregate("degrees")):
        return None
    rows = [
        row for row in facts.diagnostics if row["statistic"] != "verdict" and not row["statistic"].startswith("drift")
    ]
    leading = [[name, *_cells(row)] for key, name in _LEADING.items() for row in where(rows, statistic=key)]
    alike = [row for row in rows if row["statistic"] in _OF_FEATURES and row["expected"] is not None]
    alike.sort(key=lambda row: -abs(row["value"] - row["expected"]))
    leading += [[f"{_OF_FEATURES[row['statistic']]} {row['variable']}", *_cells(row)] for row in alike[:_MAX_FEATURES]]
    cells = [[row["statistic"], row["variable"] or "", row["note"] or "", *_cells(row)] for row in rows]
    return Section(
        "What is the graph like?",
        [row["note"] for row in where(facts.diagnostics, statistic="verdict")],
        [_degrees(degrees)],
        [Table("Beside chance", ["Statistic", "Value", "By chance", "p"], leading)],
        [Table("All statistics", ["Statistic", "Of", "Note", "Value", "By chance", "p"], cells, 3)],
    )


def _cells(row: Row) -> Iterator[str]:
    for each in row["value"], row["expected"]:
        yield f"{each:,.0f}" if each and (each % 1 == 0 or row["statistic"] == "isolated_nodes") else number(each)
    yield p_value(row["p_value"])


def _degrees(found: Row) -> Figure:
    styles = {"chance": "guide", "in_degree": "second"}
    series = [
        Series(_DEGREES[name], styles.get(name, "first"), [(log10(least), log10(share)) for least, share in points])
        for name, points in found.items()
    ]
    across, up = zip(*(point for each in series for point in each.points), strict=True)
    x = Axis.of_logarithms("at least this many links", [0, *across], lambda each: f"{each:,.0f}")
    y = Axis.of_logarithms("share of nodes", [0, *up], level)
    caption = (
        "Both scales are logarithmic. By chance, every pair is as likely as any other. Points far to the right of "
    )
    caption += "that line are hubs."
    cells = [[_DEGREES[name], f"{least:,}", level(share)] for name, points in found.items() for least, share in points]
    return Figure(
        "Degree distribution", plot(x, y, series), caption, Table("Degrees", ["Of", "At least", "Nodes"], cells)
    )
