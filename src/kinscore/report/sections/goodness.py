"""The graph beside those that a model of its links simulates."""

from collections.abc import Sequence
from math import ceil

from kinscore.report.blocks import Figure, Section, Table
from kinscore.report.charts import Axis, Series, plot
from kinscore.report.facts import Facts, Row, where
from kinscore.report.formats import percent, span

# The title, what is counted, and what for.
_KINDS = {
    "degree": ("Degrees", "links of a node", "nodes"),
    "out_degree": ("Out-degrees", "links that a node sends", "nodes"),
    "in_degree": ("In-degrees", "links that a node receives", "nodes"),
    "shared_partners": ("Shared partners", "neighbours that a link's ends share", "links"),
    "distance": ("Distances", "hops from one node to another", "pairs"),
}
_SHARES = "observed", "simulated", "lower", "upper"
_TICKS = 7


def section(facts: Facts) -> Section | None:
    if not (found := facts.aggregate("goodness")):
        return None
    rows = {name: where(found["table"], statistic=name) for name in _KINDS}
    figures = [_figure(name, own, found["simulations"]) for name, own in rows.items() if own]
    return Section("Does the model make graphs like this one?", [found["verdict"]], figures)


def _figure(name: str, rows: Sequence[Row], simulations: int) -> Figure:
    title, across, counted = _KINDS[name]
    # Undivided, each step to wider bins would look like a peak.
    widths = [(row["most"] or row["least"]) - row["least"] + 1 for row in rows]
    drawn = [{key: row[key] / width for key in _SHARES} for row, width in zip(rows, widths, strict=True)]
    ranges = [(at, row["lower"], row["upper"]) for at, row in enumerate(drawn)]
    series = [
        Series(f"{simulations} simulations", "chance", [], ranges),
        Series("their mean", "guide", [(at, row["simulated"]) for at, row in enumerate(drawn)]),
        Series("observed", "first", [(at, row["observed"]) for at, row in enumerate(drawn)]),
    ]
    last, step = len(rows) - 1, ceil(len(rows) / _TICKS)
    places = [*range(0, last - step + 1, step), last]
    ticks = {float(at): "more" if rows[at]["most"] is None else f"{rows[at]['least']:,}" for at in places}
    x, y = (
        Axis(across, -0.5, 1.04 * last + 0.5, ticks),
        Axis.for_series(f"share of {counted}", series, 0, is_share=True),
    )
    caption = "Where the model fits, the points lie within the grey ranges."
    caption += " From 12 on, a point is the mean of several counts." * (max(widths) > 1)
    caption += " The last point includes pairs with no path." * (rows[-1]["most"] is None)
    cells = [
        [_bin(row), percent(row["observed"]), percent(row["simulated"]), span(row["lower"], row["upper"], percent)]
        for row in rows
    ]
    return Figure(title, plot(x, y, series), caption, Table(title, ["Count", "Observed", "Simulated", "Range"], cells))


def _bin(row: Row) -> str:
    least, most = row["least"], row["most"]
    return f"{least:,}" + (" or more" if most is None else f" to {most:,}" * (most > least))
