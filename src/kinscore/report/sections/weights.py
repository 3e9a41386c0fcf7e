"""The candidate weights and options, as validation ranked them."""

from kinscore.report.blocks import Section, Table
from kinscore.report.facts import Facts, where
from kinscore.report.formats import level, percent, span
from kinscore.validation.ranking import CLOSE, EXCESS_LOSS


def section(facts: Facts) -> Section | None:
    if not (rows := where(facts.metrics, metric=EXCESS_LOSS)):
        return None
    close = len(where(rows, note=CLOSE))
    rivals = f"{close} of the others cannot be told from it." if close else "Every other is worse."
    text = [
        f"Of {len(rows)} candidates, {rows[0]['label']} did best on hidden labels. {rivals}",
        "Some of a winner's lead is luck, so the model's metrics come from choosing again inside each fold. "
        "The coefficients take the choice as given. The diagnostics, which come before it, are of the first candidate.",
    ]
    cells = [
        [row["label"], row["note"], percent(row["value"]), span(row["lower"], row["upper"], percent)] for row in rows
    ]
    columns = [
        "Candidate",
        "Verdict",
        f"More {facts.aggregate('loss') or 'loss'}",
        f"Joint {level(facts.level)} interval",
    ]
    return Section("Which candidate predicts best?", text, tables=[Table("Candidates", columns, cells, 2)])
