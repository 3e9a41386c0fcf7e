"""What the validate stage finds in a job that predicts links."""

from functools import partial
from typing import Any

import pyarrow as pa

from kinscore.loading import open_output
from kinscore.model_store import Reference
from kinscore.monitoring import Contest, Profile, Standing
from kinscore.monitoring.challenge import by_record
from kinscore.monitoring.live import LIVE_METRICS
from kinscore.monitoring.live_links import live_link_metrics
from kinscore.report.link_aggregates import of_fit
from kinscore.stages import links
from kinscore.stages.gate import gate_model
from kinscore.stages.judging import earlier_runs, judge_drift, latest_live
from kinscore.stages.promoted import open_store
from kinscore.stages.promotion import NO_CONTEST, contest
from kinscore.stages.run import LINKS, Run, Summary
from kinscore.validation.assessment import find_metric
from kinscore.validation.links import assess_links
from kinscore.warehouse.names import PAIR


def judge_links(run: Run) -> tuple[dict[str, Any], Summary]:
    """Return the assessment that the write stage records, and the summary."""
    data, settings = links.graph_of(run), run.settings
    if run.mode == "score":
        return judge_drift(run, {LINKS: data}, {LINKS: _live(run)})
    found = assess_links(data, training := run.get("training")[LINKS], settings)
    run.put("aggregates/predictions", {LINKS: of_fit(data, training.fit, found.reliability, settings.seed)})
    metrics, result = found.metrics, NO_CONTEST
    verdict = gate_model(run, {LINKS: data}, {LINKS: metrics})
    if not verdict["reasons"]:
        profile = Profile.of(data, run.get("diagnostics"))
        profile = profile.with_scores(links.sample_scores(run)) if run.mode == "train" else profile
        run.put("reference", Reference({LINKS: profile}, {LINKS: Standing.of_metrics(metrics)}))
        result = contest(run, partial(_meet, run))
    if run.mode == "both":
        metrics = pa.concat_tables([metrics, _live(run)], promote_options="default")
    headline = {
        name: find_metric(metrics, name)["value"] for name in ("auc", "average_precision", f"hits_at_{settings.k}")
    }
    summary = {"folds": found.folds, "lift": found.lift, "loss": "log loss", "hidden_links": headline}
    assessment = verdict | {"contest": result, "metrics": metrics, "coefficients": found.coefficients}
    return assessment, summary | {"live": latest_live(metrics), "level": settings.level}


def _meet(run: Run, holder: str, theirs: Reference, worse_by: float) -> dict[str, Contest]:
    """The promoted model has seen most of today's links, and keeps no ids to tell which. So the records decide."""
    links.able_to_score(open_store(run.job, run.connections).model(holder), run.get("dataset"))
    record = by_record(run.get("reference").standings[LINKS], theirs.standings[LINKS], worse_by)
    return {
        LINKS: record or Contest(False, "It has other folds than the promoted model had, so they are not compared.")
    }


def _live(run: Run) -> pa.Table:
    """A merge overwrites the pairs that are still unlinked, so what it leaves of a run is no fair sample."""
    data, output, found = links.graph_of(run), open_output(run.job, run.connections), [LIVE_METRICS.empty_table()]
    key = pa.schema(dict.fromkeys(PAIR, data.keys.field(0).type))
    for as_of in earlier_runs(run, output) if run.job.output.mode != "merge" else ():
        if scores := output.scores(run.job.name, [as_of], [*PAIR, "is_linked"], key):
            found.append(live_link_metrics(data, scores, as_of))
    return pa.concat_tables(found)
