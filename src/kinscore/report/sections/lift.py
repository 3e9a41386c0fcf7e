"""What the model gains over its baselines, and how much an ordinary interval would overstate the certainty."""

from collections.abc import Iterator, Mapping, Sequence

from kinscore.report.blocks import Figure, Section, Table
from kinscore.report.charts import Axis, Estimate, Interval, intervals
from kinscore.report.facts import Facts, Row, leading_lift, where
from kinscore.report.formats import MISSING, level, number, percent, span
from kinscore.validation.assessment import FOLDS_ROW, IN_SAMPLE, LOSS_REDUCTION
from kinscore.validation.links.assessment import LINKS_IN_SAMPLE
from kinscore.validation.ranking import EXCESS_LOSS

NAMES = {
    "linear": "linear, without links",
    "boosting": "boosting, without links",
    "constant": "a constant",
    "current": "your current scores",
    "common_neighbours": "common neighbours",
    "adamic_adar": "Adamic-Adar",
    "preferential_attachment": "preferential attachment",
}
_NONE = None, None
_RANKING = {
    "auc": ("AUC", "How often a hidden link ranks above an unlinked pair."),
    "average_precision": ("Average precision", "The share of links among the pairs down to a hidden link, on average."),
}


def section(facts: Facts) -> Section | None:
    rows = where(facts.metrics, scored_as_of=None)
    lifts = [row for row in where(rows, metric=LOSS_REDUCTION) if row["baseline"] != row["model"]]
    if not lifts:
        return None
    ordinary = facts.aggregate("ordinary") or {}
    text = [f"Measured on {row['note']}." for row in where(rows, metric=FOLDS_ROW)]
    notes = {row["note"]: f"Over {row['baseline']}: {row['note']}" for row in reversed(lifts) if row["note"]}
    known = [row for row in lifts if row["value"] is not None]
    plain = [row for row in where(rows, baseline=None) if row["metric"] not in (FOLDS_ROW, EXCESS_LOSS)]
    note, whole = (LINKS_IN_SAMPLE, "links") if facts.is_of_links else (IN_SAMPLE, "training rows")
    tables = [_metrics(facts, [row for row in plain if row["note"] != note])]
    if in_sample := [[row["metric"], number(row["value"])] for row in where(plain, note=note)]:
        tables.append(Table(f"The fit to all {whole}{facts.scale}", ["Statistic", "Value"], in_sample))
    figures = [_figure(facts, known, ordinary)] if known else []
    return Section(
        "How good is the model?",
        [" ".join([*text, *_widths(facts, ordinary)]), *notes.values()],
        [*figures, *_rankings(facts, plain)] if facts.is_of_links else figures,
        tables,
    )


def _widths(facts: Facts, ordinary: Mapping[str, Sequence[float]]) -> Iterator[str]:
    row = leading_lift(facts.metrics)
    if facts.bootstrap == "iid":
        yield "The job asks for ordinary intervals (validation.bootstrap: iid). On linked rows they can be too narrow."
    elif facts.bootstrap == "time_blocks":
        yield "The intervals come from resampling blocks of time."
    elif row and row["lower"] is not None and row["upper"] is not None and row["baseline"] in ordinary:
        lower, upper = ordinary[row["baseline"]]
        ratio = (row["upper"] - row["lower"]) / (upper - lower)
        yield f"Allowing for the links makes the interval of the lift over {row['baseline']} {ratio:.1f} times as wide."


def _figure(facts: Facts, lifts: Sequence[Row], ordinary: Mapping[str, Sequence[float]]) -> Figure:
    method = "allowing for shared nodes" if facts.is_of_links else f"relational ({facts.bootstrap} bootstrap)"
    legend = {method: "first", "ordinary (iid)": "second"}
    estimates, cells = [], []
    for row in lifts:
        own, name = (row["lower"], row["upper"]), NAMES.get(row["baseline"]) or str(row["baseline"])
        relational, plain = (_NONE, own) if facts.bootstrap == "iid" else (own, ordinary.get(row["baseline"], _NONE))
        both = [Interval("first", *relational), Interval("second", *plain)]
        estimates.append(Estimate(f"over {name}", row["value"], percent(row["value"]), both))
        cells.append([name, percent(row["value"]), *(span(each.lower, each.upper, percent) for each in both)])
    title = f"share of the baseline's {facts.aggregate('loss') or 'loss'} removed"
    axis = Axis.covering(title, [0, *(value for each in estimates for value in each.extent)], is_share=True)
    caption = "Right of the zero line the model is better."
    if ordinary:
        caption += (
            f" Of the two {level(facts.level)} intervals, the ordinary one takes every row to be independent, and the "
            "relational one allows for linked rows erring together."
        )
    numbers = Table("Lift", ["Over", "Lift", "Relational", "Ordinary"], cells)
    return Figure("Lift over the baselines", intervals(estimates, legend, axis), caption, numbers)


def _rankings(facts: Facts, rows: Sequence[Row]) -> Iterator[Figure]:
    for metric, (title, caption) in _RANKING.items():
        estimates = []
        for row in (row for row in where(rows, metric=metric) if row["value"] is not None):
            style, name = "chance" if row["model"] in NAMES else "first", NAMES.get(row["model"]) or str(row["model"])
            bounds = [Interval(style, row["lower"], row["upper"])]
            estimates.append(Estimate(name, row["value"], number(row["value"]), bounds, style))
        axis = Axis.covering(title, [0, *(value for each in estimates for value in each.extent)][metric == "auc" :])
        yield Figure(title, intervals(estimates, {}, axis), f"{caption} The bars are {level(facts.level)} intervals.")


def _metrics(facts: Facts, rows: Sequence[Row]) -> Table:
    found = {(row["metric"], row["model"]): row for row in rows}
    metrics, models = (list(dict.fromkeys(row[name] for row in rows)) for name in ("metric", "model"))
    cells = []
    for metric in metrics:
        first, *rest = (found.get((metric, model), {}) for model in models)
        interval = span(first.get("lower"), first.get("upper"))
        cells.append([metric, number(first.get("value")), interval, *(number(row.get("value")) for row in rest)])
    title = f"Metrics on {facts.hidden}{facts.scale}"
    others = [NAMES[model] if facts.is_of_links else model for model in models[1:]]
    columns = ["Metric", *models[:1], f"{level(facts.level)} interval", *others]
    return Table(title, columns, [row for row in cells if set(row[1:]) != {MISSING}])
