"""Hold a run's diagnostics, or its drift, to a limit."""

from typing import Any

from kinscore.errors import JobError
from kinscore.job.check import DiagnosticCheck
from kinscore.stages.run import LINKS, Run
from kinscore.warehouse.names import suggest

_Row = dict[str, Any]
_MOST_FINDINGS = 20


def check_diagnostic(run: Run, check: DiagnosticCheck) -> tuple[bool, list[str]]:
    """Return whether the check passes, and a sentence for each row that fails or, if none does, for each row."""
    is_drift = check.statistic.startswith("drift")
    if is_drift and run.mode != "score":
        raise JobError(f'statistic: only a run of mode "score" measures drift, and this one\'s is "{run.mode}".')
    targets = run.job.target_names or [LINKS]
    rows = [{"target": targets[0]} | row for row in run.get("drift" if is_drift else "diagnostics").to_pylist()]
    # With too few labels, a run that only scores measures nothing of a target.
    unmeasured = {check.target} if check.target in targets else set(targets)
    unmeasured -= {row["target"] for row in rows}
    found = [
        (check.undefined == "pass", f'{check.statistic} is undefined: "{name}" has too few labels.')
        for name in sorted(unmeasured)
    ]
    if rows and check.target not in unmeasured:
        found += [_judge(row, check, len(targets) > 1) for row in _matching(rows, check)]
    failures = [sentence for passed, sentence in found if not passed]
    return not failures, (failures or [sentence for _, sentence in found])[:_MOST_FINDINGS]


def _matching(rows: list[_Row], check: DiagnosticCheck) -> list[_Row]:
    rows = [row | {"hop": row["hop"] or 1} for row in rows]
    for key in "target", "statistic", "variable", "relation", "hop":
        if (wanted := getattr(check, key)) is None:
            continue
        known = dict.fromkeys(str(row[key]) for row in rows if row[key] is not None)
        if not (rows := [row for row in rows if row[key] == wanted]):
            raise JobError(f'{key}: no row of the diagnostics has "{wanted}". {suggest(str(wanted), known)}'.strip())
    of_target = [row for row in rows if row["variable"] == row["target"]]
    return of_target if of_target and check.variable is None else rows


def _judge(row: _Row, check: DiagnosticCheck, has_several: bool) -> tuple[bool, str]:
    parts = {"of": row["variable"], "along": row["relation"], "for": has_several and row["target"]}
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
