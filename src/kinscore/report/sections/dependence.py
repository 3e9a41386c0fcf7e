"""How much linked rows resemble each other: the Moran scatter or the class mixing, and the correlogram."""

from collections.abc import Iterator, Sequence

from kinscore.diagnostics.serial import SERIAL
from kinscore.report.aggregates import MAX_RELATIONS, REACH
from kinscore.report.blocks import Figure, Section, Table
from kinscore.report.charts import Axis, Series, grid, plot
from kinscore.report.facts import Facts, Row, where
from kinscore.report.formats import number, p_value, percent

_STATISTICS = ("moran", "temporal", "space_time", *SERIAL)
_HOPS = (1, 2, 3, 4)


def section(facts: Facts) -> Section | None:
    text = [row["note"] for row in where(facts.diagnostics, statistic="verdict")]
    figures = list(_figures(facts))
    rows = [row for row in where(facts.diagnostics, hop=1) if row["statistic"] in _STATISTICS]
    has_links = bool(facts.record.counts.get("links"))
    rows = [row for row in rows if has_links or row["value"] is not None]
    details = [_table("Dependence of the target, the residual and each feature", rows)] if rows else []
    title = (
        "Are linked rows alike?" if has_links or "periods" not in facts.record.counts else "Do rows follow their past?"
    )
    return Section(title, text, figures, details=details) if text or figures else None


def _figures(facts: Facts) -> Iterator[Figure]:
    morans, likeness = where(facts.diagnostics, statistic="moran"), facts.aggregate("likeness") or {}
    relations = list(dict.fromkeys(row["relation"] for row in morans) or likeness)
    is_panel = "periods" in facts.record.counts
    along = {name: f", along {name}" if len(relations) > 1 else "" for name in relations[:MAX_RELATIONS]}
    for name in along:
        if found := likeness.get(name, {}).get("scatter"):
            yield _scatter(found, along[name], is_panel)
        if found := likeness.get(name, {}).get("mixing"):
            caption = "Each line is the rows of one class, and how their labelled neighbours divide among the classes."
            yield _mixing(found, "Class", caption, along[name], is_panel)
        if found := likeness.get(name, {}).get("label_mixing"):
            caption = "Each line is the rows with one label, and the share of their labelled neighbours that have each."
            yield _mixing(found, "Label", f"These labels vary most. {caption}", along[name], is_panel)
    for name in along:
        yield from _correlogram(where(morans, relation=name), facts.target, along[name], is_panel)


def _scatter(found: Row, along: str, is_panel: bool) -> Figure:
    ticks = {float(tick): str(tick) for tick in range(-3, 4)}
    x = Axis("a row's label, in standard deviations", -REACH, REACH, ticks)
    y = Axis("its neighbours' mean", -REACH, REACH, ticks)
    slope, means = found["slope"], [(each["own"], each["around"]) for each in found["bins"]]
    end = REACH / max(1, abs(slope))
    series = [
        Series(f"Moran's I, {slope:z.2f}, as a slope", "guide", [(-end, -end * slope), (end, end * slope)]),
        Series("means of groups of rows", "second", means, has_line=False),
    ]
    caption = "Deeper shades hold more rows. The steeper the line, the more a row is like its labelled neighbours."
    caption += " Each period's mean is subtracted, and a neighbour's label is its latest known one." * is_panel
    rows = [[f"{each['rows']:,}", number(each["own"]), number(each["around"])] for each in found["bins"]]
    numbers = Table("Moran scatter", ["Rows", "Own", "Neighbours'"], rows, 0)
    return Figure(f"Moran scatter{along}", plot(x, y, series, found["density"]), caption, numbers)


def _mixing(found: Row, noun: str, caption: str, along: str, is_panel: bool) -> Figure:
    names = found["classes"]
    rows = [(name, shares) for name, shares, size in zip(names, found["shares"], found["rows"], strict=True) if size]
    caption += " If links said nothing, every line would be like the last."
    caption += " A neighbour's class is its latest known one." * is_panel
    sizes = [*filter(None, found["rows"]), found["all_rows"]]
    lines = zip([*rows, ("all rows", found["all"])], sizes, strict=True)
    cells = [[name, f"{size:,}", *map(percent, shares)] for (name, shares), size in lines]
    chart = grid(f"the neighbours' {noun.lower()}", names, rows, found["all"])
    return Figure(f"{noun} mixing{along}", chart, caption, Table(f"{noun} mixing", [noun, "Rows", *names], cells))


def _correlogram(morans: Sequence[Row], target: str, along: str, is_panel: bool) -> Iterator[Figure]:
    # A feature may be called "residual". Its row comes after the residual's own.
    own, left = (
        [row for hop in _HOPS for row in where(morans, variable=name, hop=hop)[:1] if row["value"] is not None]
        for name in (target, "residual")
    )
    if not own:
        return
    chance = [
        (row["hop"], row["expected"] - 2 * row["std_error"], row["expected"] + 2 * row["std_error"])
        for row in own
        if row["std_error"] is not None
    ]
    series = [
        Series("by chance", "chance", [], chance),
        Series("the target", "first", [(row["hop"], row["value"]) for row in own]),
        Series("what the features leave", "second", [(row["hop"], row["value"]) for row in left]),
    ]
    x = Axis("hops between two rows", 0.7, 4.3, {float(hop): str(hop) for hop in _HOPS})
    caption = "How far the likeness reaches. What the features leave is what the links can add. "
    caption += "Grey bars span two standard errors either side of what chance would give."
    caption += " A hop with no point has too few pairs to measure." * (len(own) < len(_HOPS))
    caption += " This is within the latest labelled period, and the figures above are across periods." * is_panel
    chart = plot(x, Axis.for_series("Moran's I", series, 0), series)
    yield Figure(f"Correlogram{along}", chart, caption, _table("Correlogram", [*own, *left]))


def _table(title: str, rows: Sequence[Row]) -> Table:
    cells = [
        [
            row["variable"],
            row["relation"] or "",
            row["statistic"],
            str(row["hop"]),
            number(row["value"]),
            p_value(row["p_value"]),
        ]
        for row in rows
    ]
    return Table(title, ["Variable", "Relation", "Statistic", "Hop", "Value", "p"], cells, 3)
