"""A stage's summary in a sentence, for terminals and task logs."""

from itertools import islice

from kinscore.data.segments import NAMED, listed, split_counts
from kinscore.diagnostics.overlap import LARGEST, RELATIVE, TYPICAL
from kinscore.diagnostics.verdict import LEVEL
from kinscore.report.sections.shards import on_shards
from kinscore.stages.run import Summary

# Each statistic's name, and what it means when it is above and below its neutral value.
_STATISTICS = {
    "moran": ("Moran's I", "linked rows are alike", "linked rows differ"),
    "temporal": ("Temporal autocorrelation", "rows resemble their own past", "rows differ from their own past"),
    "space_time": ("Space-time autocorrelation", "rows follow their neighbours", "rows go against their neighbours"),
    "durbin_watson": ("Durbin-Watson", "errors alternate", "errors last from one period to the next"),
}
# Between the verdict's level and this one, the verdict may call a finding unclear.
_HINT = 0.05
_LABELS = {"positive_only": "confirmed cases", "multilabel": "rows labelled from {distinct_labels:,} labels"}
_GATE = {
    "off": "The gate is off.",
    "passed": "The gate passed.",
    "refused": "The gate refused: the write will be skipped.",
}
_FATES = {
    "promoted": "is promoted.",
    "rejected": "is not promoted, as it is worse than the model that is.",
    "stored": "is in the store, and not promoted.",
}


def abridged(summary: Summary) -> Summary:
    """Return a summary whose size does not grow with the segments. ``more_<key>`` counts those that it leaves out."""
    short = dict(summary)
    if "counts" in summary:
        short["counts"] = split_counts(summary["counts"])[0]
    for key in "segments", "withheld":
        if len(summary.get(key, ())) > NAMED:
            short |= {key: dict(islice(summary[key].items(), NAMED)), f"more_{key}": len(summary[key]) - NAMED}
    return short


def describe(stage: str, summary: Summary) -> str:
    """Return the stage's name and its outcome, with any further lines indented to match."""
    summary = abridged(summary)
    lines = _WORDING[stage](summary) if stage == "load" else _of_parts(stage, summary)
    if more := summary.get("more_segments"):
        lines.append(f"The report and the result tables have every segment: {more:,} more.")
    lines += [f"Withheld: {line}" for line in listed(summary.get("withheld", {}))]
    if more := summary.get("more_withheld"):
        lines.append(f"Withheld: {more:,} more.")
    if stage == "validate":
        lines.append(_GATE[summary["gate"]])
    return f"{stage:<10}" + f"\n{'':<10}".join(lines)


def _of_parts(stage: str, summary: Summary) -> list[str]:
    for key in "segments", "targets":
        if key in summary:
            rest = {name: value for name, value in summary.items() if name != key}
            return [f"{name}: {line}" for name, own in summary[key].items() for line in _of_parts(stage, rest | own)]
    return _WORDING[stage](summary)


def _load(summary: Summary) -> list[str]:
    counts, relations = summary["counts"], summary["relations"]
    if summary.get("task") == "links":
        beside = f" (covariates: {', '.join(relations[1:])})" if relations[1:] else ""
        return [
            f"{counts['nodes']:,} nodes, {counts['links']:,} links{beside}, {counts['rows_to_score']:,} pairs to score"
        ]
    parts = [
        f"{counts['nodes']:,} {'rows (one per id and period)' if summary['is_panel'] else 'nodes'}",
        f"{counts['links']:,} links" + (f" ({', '.join(relations)})" if len(relations) > 1 else ""),
        f"{counts['labels']:,} {_LABELS.get(summary.get('task', ''), 'labels').format_map(counts)}",
        f"{counts['rows_to_score']:,} rows to score",
        *([f"in {counts['segments']:,} segments"] if "segments" in counts else []),
    ]
    line = ", ".join(parts) + (f", over the targets {', '.join(summary['targets'])}" if "targets" in summary else "")
    return [line, *on_shards(counts)]


def _diagnose(summary: Summary) -> list[str]:
    if "graph" in summary:
        return list(filter(None, [_figures(summary["graph"]), summary["verdict"]])) or ["There is only one node."]
    rows, lines = summary["statistics"], []
    has_several = len({row["relation"] for row in rows} - {None}) > 1
    for row in rows:
        name, *meanings = _STATISTICS[row["statistic"]]
        subject = "what a linear fit leaves unexplained" if row["variable"] == "residual" else row["variable"]
        along = f", along {row['relation']}" if has_several and row["relation"] else ""
        finding = _finding(row["value"], row["p_value"], 2 * (row["statistic"] == "durbin_watson"), *meanings)
        lines.append(f"{name} of {subject}{along}: {finding}")
    if not summary["verdict"]:
        return [*lines, "Dependence along links cannot be measured on this data."]
    return [*lines, f"{summary['verdict']} The run keeps the job's model."]


def _figures(values: Summary) -> str:
    shown = {
        name: f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for name, value in values.items() if value is not None
    }
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())


def _finding(value: float | None, p_value: float | None, neutral: float, if_positive: str, if_negative: str) -> str:
    if value is None:
        return "undefined"
    if p_value is None:
        return f"{value:.2f}"
    meaning = if_positive if value > neutral else if_negative
    # Permutations cannot give a very small p, so finer figures would make the stronger finding look less sure.
    if p_value < LEVEL:
        return f"{value:.2f} (p < {LEVEL}), {meaning}"
    return f"{value:.2f} (p = {p_value:.2f}), {'no clear pattern' if p_value > _HINT else f'a hint that {meaning}'}"


def _fit(summary: Summary) -> list[str]:
    return [f"{summary['model']}, model_id {summary['model_id']}", *summary["remarks"]]


def _validate(summary: Summary) -> list[str]:
    lines = _held_out(summary) if "lift" in summary else summary["drift"] or ["No drift from the training run."]
    if (live := summary["live"]) and "became_links" in live["metrics"]:
        share = live["metrics"]["became_links"]
        lines = [
            *lines,
            f"Of the unlinked pairs that were scored for {live['scored_as_of']}, {share:.1%} are links now.",
        ]
    elif live:
        figures = ", ".join(f"{name} {value:.3g}" for name, value in live["metrics"].items() if value is not None)
        lines = [*lines, f"Labels have arrived for the scores of {live['scored_as_of']}: {figures}"]
    return lines


def _held_out(summary: Summary) -> list[str]:
    lift, current = summary["lift"], summary.get("lift_over_current")
    if "hidden_links" in summary:
        best = f"the best simple score, {lift['baseline'].replace('_', ' ')}"
        found = ", ".join(f"{name} {value:.3f}" for name, value in summary["hidden_links"].items() if value is not None)
        lines = [f"On hidden links: {found}", _lift(best, lift, summary)]
    elif lift["value"] is not None and summary["model"] != lift["baseline"]:
        lines = [_lift("the graph-blind model", lift, summary)]
    else:
        lines = ["No lift over the graph-blind model."]
    if current:
        lines.append(_lift("the current scoring", current, summary))
    return [*lines, f"Measured on {summary['folds']['description']}."]


def _lift(baseline: str, lift: Summary, summary: Summary) -> str:
    if lift["value"] is None:
        return f"Lift over {baseline}: undefined. {lift['note']}"
    is_share = lift["metric"] == "loss_reduction"
    form, unit = (".1%", f"of its {summary['loss']} removed") if is_share else ("+.3f", f"in {lift['metric']}")
    line = f"Lift over {baseline}: {lift['value']:{form}} {unit}"
    if lift["lower"] is not None and lift["upper"] is not None:
        # A share has no floor, and where the labels are worth a few independent ones its bound can have thirty digits.
        lower = "under -1000%" if is_share and lift["lower"] < -10 <= lift["value"] else f"{lift['lower']:{form}}"
        line += f" ({summary['level'] * 100:g}% interval {lower} to {lift['upper']:{form}})"
        line += ", which may be chance" if lift["lower"] <= 0 <= lift["upper"] else ""
    return f"{line}. {lift['note']}" if lift["note"] else line


def _score(summary: Summary) -> list[str]:
    by = f", by the promoted {summary['model']} model {summary['model_id']}" if "model" in summary else ""
    overlap = {name: each for name, each in summary.get("overlap", {}).items() if each[RELATIVE] is not None}
    return [f"{summary['rows']:,} rows{by}"] + [
        f"Where shards overlap, their predictions of {name} differ by {each[TYPICAL]:.3g} (root mean square), "
        f"{each[RELATIVE]:.1%} of a standard deviation, and at most by {each[LARGEST]:.3g}."
        for name, each in overlap.items()
    ]


def _write(summary: Summary) -> list[str]:
    lines = [] if summary["status"] in _FATES else _written(summary)
    if promotion := summary.get("promotion"):
        lines += [f"Model {summary['model_id']} {_FATES[promotion['outcome']]}", *promotion["reasons"]]
    return lines


def _written(summary: Summary) -> list[str]:
    if summary["status"] == "empty":
        return [f"Nothing to score. The run is recorded in {summary['in']}, and earlier scores stay."]
    if summary["status"] in ("shadow", "superseded"):
        cause = "A shadow run" if summary["status"] == "shadow" else "The table holds newer scores, so this run"
        return [f"{cause} writes no scores. It is recorded in {summary['in']}."]
    return [f"{summary['rows']:,} scores to the table {summary['table']} in {summary['in']}"]


_WORDING = {"load": _load, "diagnose": _diagnose, "fit": _fit, "validate": _validate, "score": _score, "write": _write}
