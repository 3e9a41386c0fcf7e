"""What came of a run, in words for someone who runs the pipeline and need not know the statistics."""

from collections.abc import Iterator

from kinscore.job.gate import Drift
from kinscore.report.blocks import Verdict
from kinscore.report.facts import Facts, Row, leading_lift, where
from kinscore.report.formats import level, percent, span
from kinscore.report.sections.drift import exceeds
from kinscore.report.sections.lift import NAMES
from kinscore.report.sections.shards import on_shards
from kinscore.validation.assessment import LOSS_REDUCTION
from kinscore.validation.current import CURRENT
from kinscore.validation.settings import BASELINES
from kinscore.warehouse.sink import Written

_UNTOUCHED = "Earlier scores are untouched."
_AS_BEFORE = "Scoring goes on with the model that was promoted before, if there is one."
# The tone, the headline and the consequence.
_OUTCOMES = {
    "published": ("good", "{scores} published to {table}", "{gate}"),
    "refused": ("bad", "Nothing was published: the gate refused", _UNTOUCHED),
    "empty": ("neutral", "Nothing was published: there are no rows to score", _UNTOUCHED),
    "shadow": ("neutral", "A shadow run: its scores were not published", "{gate} The job's output.mode is none."),
    "superseded": ("neutral", "Nothing was published: {table} has newer scores", "{gate} " + _UNTOUCHED),
    "promoted": ("good", "A new model was promoted", "{gate} Runs that score now use it. This one wrote no scores."),
    "rejected": ("neutral", "The new model was not promoted", _AS_BEFORE),
    "stored": ("neutral", "The new model was stored, and not promoted", _AS_BEFORE),
    None: (
        "bad",
        "The write has not been seen to finish",
        "It is under way, or it failed and the task's log says why. It took effect only if kinscore_runs has this run.",
    ),
}
_REFUSED_MODEL = ("bad", "No model was promoted: the gate refused", _AS_BEFORE)
_GATE = {"passed": "The run passed the gate's checks.", "off": "The gate is off, so nothing was checked."}
_BETTER = "better", "not clearly better", "worse"
_TILES = {
    "nodes": "rows",
    "links": "links",
    "labels": "labels",
    "rows_to_score": "rows to score",
    "segments": "segments",
}
_LINK_TILES = {"nodes": "nodes", "links": "links"}


def verdict(facts: Facts, written: Written | None) -> Verdict:
    """:param written: what the output took, or None while that is not known."""
    record, (status, rows) = facts.record, written or (None, 0)
    tone, *texts = _REFUSED_MODEL if (status, record.kind) == ("refused", "train") else _OUTCOMES[status]
    scores = "1 score was" if rows == 1 else f"{rows:,} scores were"
    words = {"scores": scores, "table": facts.table, "gate": _GATE.get(record.gate or "", "")}
    headline, consequence = (text.format(**words) for text in texts)
    if facts.withheld and status != "refused":
        tone, consequence = "neutral" if tone == "good" else tone, f"{consequence} {_withheld(facts)}"
    findings = [each.titled(line) for each in facts.by_target() for line in _findings(each)]
    names = _LINK_TILES if facts.is_of_links else _TILES
    tiles = {name: f"{record.counts[key]:,}" for key, name in names.items() if key in record.counts}
    tiles |= {"model": record.model} if record.model else {}
    reasons = record.reasons if status == "refused" else ()
    return Verdict(tone, headline, consequence, reasons, [*_promotion(facts), *findings, *_cautions(facts)], tiles)


def _withheld(facts: Facts) -> str:
    number, rows = len(facts.withheld), facts.record.counts["withheld_rows"]
    which = "1 segment is" if number == 1 else f"{number:,} segments are"
    return f"{which} withheld, with {rows:,} of the rows to score. The next section says why."


def _promotion(facts: Facts) -> Iterator[str]:
    if facts.record.kind == "score":
        yield f"It used the promoted model {facts.record.model_id}, and fitted nothing."
    elif facts.promotion and facts.record.kind == "train":
        yield from facts.promotion["reasons"]
    elif facts.promotion and facts.promotion["outcome"] != "promoted":
        yield " ".join(["Its model was not promoted for the runs that only score.", *facts.promotion["reasons"]])


def _findings(facts: Facts) -> Iterator[str]:
    lift, answers = leading_lift(facts.metrics), tuple[str, ...]()
    if facts.is_of_links:
        yield from _of_links(facts, lift)
    elif lift and lift["model"] in BASELINES:
        yield f"The model {lift['model']} does not use the links."
    elif lift and facts.record.counts.get("links"):
        answers = "The links help.", "It is not clear that the links help.", "The model does worse with the links."
        yield _comparison(facts, lift, "the best one without links", answers)
    for row in where(facts.metrics, metric=LOSS_REDUCTION, baseline=CURRENT):
        if row["value"] is not None:
            answers = tuple(f"The model is {word} than your current scores." for word in _BETTER)
            yield _comparison(facts, row, "they do", answers)
    if facts.record.kind == "score" and not (facts.drift_limits and facts.record.reasons):
        drifted = sum(exceeds(row, facts.drift_limits or Drift()) for row in facts.diagnostics)
        past = (
            f"{drifted} of its figures {'has' if drifted == 1 else 'have'} drifted"
            if drifted
            else "Nothing measured has drifted"
        )
        yield f"{past} past a limit since training."


def _of_links(facts: Facts, lift: Row | None) -> Iterator[str]:
    if lift:
        answers = tuple(f"The model is {word} than the simple scores." for word in _BETTER)
        yield _comparison(facts, lift, f"the best of them, {NAMES[lift['baseline']]}", answers)
    if found := facts.aggregate("goodness"):
        yield found["verdict"]


def _comparison(facts: Facts, lift: Row, other: str, answers: tuple[str, ...]) -> str:
    """:param answers: for an interval that is above zero, around it, and below it."""
    value, lower, upper = lift["value"], lift["lower"], lift["upper"]
    if lower is None or upper is None:
        answer, interval = answers[1], "no interval could be given"
    else:
        answer = answers[0 if lower > 0 else 2 if upper < 0 else 1]
        interval = (
            f"{level(facts.level)} interval {span(*((lower, upper) if value >= 0 else (-upper, -lower)), percent)}"
        )
    amount = f"{percent(abs(value))} {'less' if value >= 0 else 'more'} {facts.aggregate('loss') or 'loss'}"
    return f"{answer} On {facts.hidden}{facts.scale}, the model has {amount} than {other} ({interval})."


def _cautions(facts: Facts) -> Iterator[str]:
    if facts.record.counts.get("links") == 0:
        rest = "and on each id's own past" if "periods" in facts.record.counts else "alone"
        yield f"There are no links, so the model rests on the features {rest}."
    yield from on_shards(facts.record.counts)[1:]
    if facts.notes:
        yield "A value that may be a placeholder links many rows. The section on loading names it, with the remedy."
