"""This run among the job's earlier ones: its lift, its accuracy on labels that came later, and its input."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from kinscore.report.blocks import Chart, Figure, Section, Table
from kinscore.report.charts import Axis, Series, plot
from kinscore.report.facts import Facts, Row, leading_lift, where
from kinscore.report.formats import Format, level, moment, number, percent, span
from kinscore.validation.assessment import FOLDS_ROW, LOSS_REDUCTION

# The first of these that the runs have is drawn.
_METRICS = ("rmse", "average_precision", "auc", "log_loss")
METRICS_READ = (*_METRICS, FOLDS_ROW, LOSS_REDUCTION)
_VOLUMES = {"links": "first", "labels": "second", "rows_to_score": "chance"}
_LINK_VOLUMES = {"links": "first", "nodes": "second"}
_TURNED_DOWN = ("refused", "rejected")

# A row of metrics, and the time that it stands for.
_Dated = tuple[datetime, Row]


def section(facts: Facts) -> Section | None:
    record = facts.record
    this = {"run_id": record.run_id, "as_of": record.as_of, "status": "this run", "kind": record.kind}
    runs = [*facts.earlier_runs, this | {"counts": record.counts}]
    by_run: dict[tuple[str, datetime], list[Row]] = {}
    for row in where(facts.earlier_metrics, scored_as_of=None):
        by_run.setdefault((row["run_id"], row["as_of"]), []).append(row)
    trained = [(as_of, rows) for (_, as_of), rows in by_run.items()]
    trained.append((record.as_of, where(facts.metrics, scored_as_of=None)))
    figures = [*_lifts(facts, trained), *_accuracy(facts, trained)]
    # The rest is the same for every target.
    if not facts.earlier_runs or facts.part != next(iter(facts.aggregates)):
        return Section("Over the job's runs", figures=figures) if figures else None
    volumes = _LINK_VOLUMES if facts.is_of_links else _VOLUMES
    return Section("Over the job's runs", figures=[*figures, _volumes(runs, volumes)])


def _lifts(facts: Facts, trained: Sequence[tuple[datetime, Sequence[Row]]]) -> Iterator[Figure]:
    lifts = [(as_of, row) for as_of, rows in trained if (row := leading_lift(rows))]
    if len(lifts) < 2:
        return
    stopped = {(run["run_id"], run["as_of"]) for run in facts.earlier_runs if run["status"] in _TURNED_DOWN}
    # This run's own rows have no run_id.
    stopped |= {(None, facts.record.as_of)} if facts.record.status in _TURNED_DOWN else set()
    marked = [(as_of, row) for as_of, row in lifts if (row.get("run_id"), as_of) in stopped]
    series = [_series("lift", "first", lifts), _series("refused or rejected", "bad", marked)._replace(has_line=False)]
    caption = f"Each fit's lift over {facts.rival}, with its {level(facts.level)} interval."
    chart = _chart("share of loss removed", series, 0, is_share=True)
    yield Figure("Lift", chart, caption, _table("Lift by run", {"lift": lifts}, percent))


def _accuracy(facts: Facts, trained: Sequence[tuple[datetime, Sequence[Row]]]) -> Iterator[Figure]:
    measured = [row for row in (*facts.earlier_metrics, *facts.metrics) if row["value"] is not None]
    live = [row for row in where(measured, baseline=None) if row.get("scored_as_of")]
    metric = next((name for name in _METRICS if where(live or measured, metric=name)), None)
    # Later runs have seen more of a day's labels, so theirs is the figure that stands.
    latest = sorted({row["scored_as_of"]: row for row in where(live, metric=metric)}.items())
    held_out = [
        (as_of, row)
        for as_of, rows in trained
        for folds in where(rows, metric=FOLDS_ROW)[:1]
        for row in where(rows, metric=metric, model=folds["model"], baseline=None)[:1]
        if row["value"] is not None
    ]
    if metric is None or (len(held_out) < 2 and not latest):
        return
    dated = {f"on {facts.hidden}": held_out, "live": latest}
    series = [_series(name, style, dated[name]) for name, style in zip(dated, ("first", "second"), strict=True)]
    caption = "What validation promised at each fit. "
    caption += "Live is how a day's scores did on labels that came later." if latest else "No later labels are in yet."
    yield Figure(f"Accuracy: {metric}", _chart(metric, series), caption, _table(f"{metric} by run", dated, number))


def _volumes(runs: Sequence[Row], volumes: Mapping[str, str]) -> Figure:
    series = []
    for key, style in volumes.items():
        counts = [(run["as_of"].timestamp(), run["counts"].get(key, 0)) for run in runs]
        most = max(count for _, count in counts) or 1
        series.append(Series(key.replace("_", " "), style, [(time, count / most) for time, count in counts]))
    cells = [[moment(run["as_of"]), run["kind"], run["status"], *_counts(run, volumes)] for run in reversed(runs)]
    table = Table("Runs", ["as_of", "Mode", "Status", *(each.name.capitalize() for each in series)], cells, 3)
    caption = "A sudden drop is more often a late or partial source than a change in the world."
    return Figure("Input", _chart("share of the most in any run", series, 0, is_share=True), caption, table)


def _counts(run: Row, volumes: Mapping[str, str]) -> list[str]:
    return [f"{run['counts'].get(key, 0):,}" for key in volumes]


def _series(name: str, style: str, dated: Sequence[_Dated]) -> Series:
    ends = [(time.timestamp(), row["lower"], row["upper"]) for time, row in dated]
    points = [(time.timestamp(), row["value"]) for time, row in dated]
    return Series(name, style, points, [each for each in ends if None not in each])


def _chart(title: str, series: Sequence[Series], *others: float, is_share: bool = False) -> Chart:
    times = [time for each in series for time, _ in each.points]
    return plot(Axis.of_times(times), Axis.for_series(title, series, *others, is_share=is_share), series)


def _table(title: str, dated: dict[str, list[_Dated]], form: Format) -> Table:
    cells = [
        [moment(time), name, form(row["value"]), span(row["lower"], row["upper"], form)]
        for name, rows in dated.items()
        for time, row in reversed(rows)
    ]
    return Table(title, ["as_of", "Figure", "Value", "Interval"], cells, 2)
