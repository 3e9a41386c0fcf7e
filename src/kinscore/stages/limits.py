"""Hold a run's diagnostics, or its drift, to a limit."""

from collections.abc import Sequence
from typing import Any

from kinscore.data.parts import Part
from kinscore.data.segments import split_counts
from kinscore.errors import JobError
from kinscore.job.check import DiagnosticCheck
from kinscore.stages.run import LINKS, Run
from kinscore.stages.withholding import WITHHELD, verdict_table
from kinscore.warehouse.names import suggest

_Row = dict[str, Any]
_MOST_FINDINGS = 20


def check_diagnostic(run: Run, check: DiagnosticCheck) -> tuple[bool, list[str]]:
    """Return whether the check passes, and a sentence for each row that fails or, if none does, for each row."""
    is_drift = check.statistic.startswith("drift")
    if is_drift and run.mode != "score":
        raise JobError(f'statistic: only a run of mode "score" measures drift, and this one\'s is "{run.mode}".')
    if not run.job.partition_by and (check.segment or check.statistic == WITHHELD):
        raise JobError("segment: the check is of segments, and the job has no partition_by. Remove it.")
    if check.statistic == WITHHELD:
        rows = _matching(verdict_table(run).to_pylist(), check.model_copy(update={"target": None}))
        return _outcome([_judge(row, check, False) for row in rows])
    targets = run.job.target_names or [LINKS]
    is_overlap = check.statistic.startswith("shard") and run.job.shards and run.mode != "train"
    table = run.get("drift" if is_drift else "overlap" if is_overlap else "diagnostics")
    rows = [{"target": targets[0]} | row for row in table.to_pylist()]
    # With too few labels, a run that only scores measures nothing of a target.
    wanted = [check.target] if check.target and check.target in targets else sorted(targets)
    parts = [Part(segment, target) for segment in _segments(run, check) for target in wanted]
    measured = {Part(row.get("segment"), row["target"]) for row in rows}
    found = [
        (
            check.undefined == "pass",
            part.titled(f'{check.statistic} is undefined: "{part.target}" has too few labels.', False),
        )
        for part in parts
        if part not in measured
    ]
    if len(found) < len(parts):
        found += [_judge(row, check, len(targets) > 1) for row in _matching(rows, check)]
    return _outcome(found)


def _segments(run: Run, check: DiagnosticCheck) -> Sequence[str | None]:
    """Return the segments to check. One that loading withheld is checked only if it is named."""
    if not run.job.partition_by:
        return [None]
    loaded = run.get("summaries/load")
    names = split_counts(loaded["counts"])[1]
    if check.segment is None:
        return [name for name in names if name not in loaded["withheld"]]
    if check.segment not in names:
        raise JobError(f'segment: the run has no segment "{check.segment}". {suggest(check.segment, names)}')
    return [check.segment]


def _outcome(found: list[tuple[bool, str]]) -> tuple[bool, list[str]]:
    failures = [sentence for passed, sentence in found if not passed]
    return not failures, (failures or [sentence for _, sentence in found])[:_MOST_FINDINGS]


def _matching(rows: list[_Row], check: DiagnosticCheck) -> list[_Row]:
    rows = [{"target": None} | row | {"hop": row["hop"] or 1} for row in rows]
    for key in "segment", "target", "statistic", "variable", "relation", "hop":
        if (wanted := getattr(check, key)) is None:
            continue
        known = dict.fromkeys(str(row[key]) for row in rows if row[key] is not None)
        if not (rows := [row for row in rows if row[key] == wanted]):
            raise JobError(f'{key}: no row of the diagnostics has "{wanted}". {suggest(str(wanted), known)}'.strip())
    of_target = [row for row in rows if row["variable"] == row["target"]]
    return of_target if of_target and check.variable is None else rows


def _judge(row: _Row, check: DiagnosticCheck, has_several: bool) -> tuple[bool, str]:
    parts = {"of": row["variable"], "along": row["relation"], "for": has_several and row["target"]}
    parts["in segment"] = row.get("segment")
    figure = check.statistic if check.column == "value" else f"The p-value of {check.statistic}"
    subject = " ".join([figure, *(f'{word} "{name}"' for word, name in parts.items() if name)])
    value = row[check.column]
    if value is None or value != value:
        reason = (row["note"] or "it has no such figure").removeprefix("undefined: ")
        return check.undefined == "pass", f"{subject} is undefined: {reason}."
    if check.at_least is not None and value < check.at_least:
        return False, f"{subject} is {value:.4g}, and must be at least {check.at_least:g}."
    if check.at_most is not None and value > check.at_most:
        return False, f"{subject} is {value:.4g}, and must be at most {check.at_most:g}."
    return True, f"{subject} is {value:.4g}."
