"""What the model learnt: its terms, with their intervals where they have any."""

from collections.abc import Iterator, Sequence

from scipy.special import ndtri

from kinscore.report.blocks import Figure, Section, Table
from kinscore.report.charts import Estimate, Interval, bars, intervals
from kinscore.report.facts import Facts, Row
from kinscore.report.formats import level, number, span

_PER_FIGURE = 8
_MAX_DRAWN = 24
_MAX_LISTED = 200
_MAX_KINDS = 3
# By the first word of the terms.
_KINDS = {"gain": "What each source adds", "share": "Shares in the prediction", "weight": "Weights in the blend"}


def section(facts: Facts) -> Section | None:
    rows = sorted((row for row in facts.coefficients if row["estimate"] is not None), key=_prominence)
    if not rows:
        return None
    has_relations = len({row["relation"] for row in rows} - {None}) > 1
    named = [{**row, "name": _name(row, has_relations)} for row in rows]
    terms = [row for row in named if row["term"] != "intercept"]
    bounded = [row for row in terms if row["lower"] is not None]
    figures = [
        *_with_intervals(facts, "Coefficients", [row for row in bounded if not _is_impact(row)]),
        *_with_intervals(facts, "Impacts", [row for row in bounded if _is_impact(row)][:_PER_FIGURE]),
        *_without_intervals([row for row in terms if row["lower"] is None]),
    ]
    cells = [
        [row["name"], number(row["estimate"]), span(row["lower"], row["upper"]), *map(number, _errors(row))]
        for row in named[:_MAX_LISTED]
    ]
    columns = ["Term", "Estimate", f"{level(facts.level)} interval", "Standard error", "Classical"]
    title = "All terms" if len(rows) <= _MAX_LISTED else f"{_MAX_LISTED} of the {len(rows):,} in kinscore_coefficients"
    section, listed = Section("What did the model learn?", figures=figures), [Table(title, columns, cells)]
    return section._replace(details=listed) if figures else section._replace(tables=listed)


def _prominence(row: Row) -> tuple[bool, float]:
    """The links' terms come first, then those furthest from zero for their error. Those without one keep order."""
    if not row["std_error"]:
        return True, 0
    return row["relation"] is None or _is_impact(row), -abs(row["estimate"]) / row["std_error"]


def _is_impact(row: Row) -> bool:
    return row["relation"] is not None and row["term"].partition(".")[0] in ("direct", "indirect", "total")


def _errors(row: Row) -> tuple[float | None, float | None]:
    return row["std_error"], row["classical_std_error"]


def _name(row: Row, has_relations: bool) -> str:
    label = "" if row["label"] is None else f", for {row['label']}"
    return row["term"] + (f", along {row['relation']}" if row["relation"] and has_relations else "") + label


def _with_intervals(facts: Facts, title: str, rows: Sequence[Row]) -> Iterator[Figure]:
    reach, shown = float(ndtri((1 + facts.level) / 2)), rows[:_MAX_DRAWN]
    legend = {} if facts.is_of_links else {f"{facts.bootstrap} bootstrap": "first", "classical": "second"}
    caption = f"Estimates with {level(facts.level)} intervals. Each row has its own scale, with zero in the middle."
    for start in range(0, len(shown), _PER_FIGURE):
        estimates = []
        for row in shown[start : start + _PER_FIGURE]:
            value, error = row["estimate"], None if facts.is_of_links else row["classical_std_error"]
            classical = [Interval("second", value - reach * error, value + reach * error)] if error else []
            both = [Interval("first", row["lower"], row["upper"]), *classical]
            estimates.append(Estimate(row["name"], value, number(value), both))
        part = f" {start + 1} to {start + len(estimates)} of {len(rows):,}, clearest first"
        yield Figure(title + part * (len(rows) > _PER_FIGURE), intervals(estimates, legend), caption)


def _without_intervals(rows: Sequence[Row]) -> Iterator[Figure]:
    """Terms with the same note are of one kind, such as the gains of ``auto``."""
    kinds: dict[str, list[Row]] = {}
    for row in rows:
        kinds.setdefault(row["note"] or "no interval", []).append(row)
    for note, terms in list(kinds.items())[:_MAX_KINDS]:
        largest = sorted(terms, key=lambda row: -abs(row["estimate"]))[:_PER_FIGURE]
        shown = largest if len(terms) > _PER_FIGURE else terms
        chart = bars([Estimate(row["name"], row["estimate"], number(row["estimate"])) for row in shown])
        words = {row["term"].partition(" ")[0] if " " in row["term"] else "" for row in terms}
        title = _KINDS.get(words.pop() if len(words) == 1 else "", "Estimates")
        title += f": the largest {len(shown)} of {len(terms):,}" if len(terms) > len(shown) else ""
        yield Figure(title, chart, f"{note[0].upper()}{note[1:].rstrip('.')}.")
