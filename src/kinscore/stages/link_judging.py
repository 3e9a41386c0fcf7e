"""What the validate stage finds in a job that predicts links."""

from functools import partial
from typing import Any

import pyarrow as pa

from kinscore.model_store import Reference
from kinscore.monitoring import Contest, Profile, Standing
from kinscore.monitoring.challenge import by_record
from kinscore.report.link_aggregates import of_fit
from kinscore.stages import links
from kinscore.stages.gate import gate_model
from kinscore.stages.judging import judge_drift
from kinscore.stages.live import latest_live, live_of_links
from kinscore.stages.promoted import open_store
from kinscore.stages.promotion import NO_CONTEST, contest
from kinscore.stages.run import LINKS, Run, Summary
from kinscore.validation.assessment import find_metric
from kinscore.validation.links import assess_links


def judge_links(run: Run) -> tuple[dict[str, Any], Summary]:
    """Return the assessment that the write stage records, and the summary."""
    data, settings = links.graph_of(run), run.settings
    if run.mode == "score":
        return judge_drift(run, {LINKS: data}, {LINKS: live_of_links(run)})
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
        metrics = pa.concat_tables([metrics, live_of_links(run)], promote_options="default")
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
