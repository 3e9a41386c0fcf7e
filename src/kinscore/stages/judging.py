"""What the validate stage finds: of a new model where the run trains, and of the day's input where it only scores."""

import logging
from collections.abc import Mapping
from datetime import datetime
from functools import cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kinscore import monitoring, validation
from kinscore.data import Dataset, LinkData
from kinscore.data.parts import stacked
from kinscore.data.targets import each_target
from kinscore.diagnostics import diagnose
from kinscore.job.gate import Drift
from kinscore.loading import open_output
from kinscore.model_store import Reference
from kinscore.monitoring import Profile, Standing
from kinscore.monitoring.drift import score_sample
from kinscore.monitoring.live import LIVE_METRICS
from kinscore.resampling import Bootstrap
from kinscore.stages.checking import by_target
from kinscore.stages.gate import drifts, gate_inputs, gate_model
from kinscore.stages.promotion import contest, meet_on_labels, open_store
from kinscore.stages.reporting import gather_predictions
from kinscore.stages.run import Run, Summary
from kinscore.warehouse.sink import Sink

log = logging.getLogger(__name__)

NO_CONTEST: dict[str, Any] = {"holder": None, "is_lost": False, "accounts": []}


def judge_model(run: Run) -> tuple[dict[str, Any], Summary]:
    """Return the assessment that the write stage records, and the summary."""
    datasets, trainings, settings = each_target(run.get("dataset")), run.get("training"), run.settings
    bootstraps = {
        name: settings.bootstrap_of(trainings[name].scorer.fitted.view(each)) for name, each in datasets.items()
    }
    found = {
        name: validation.assess(each, trainings[name], settings, bootstraps[name]) for name, each in datasets.items()
    }
    gather_predictions(run, found)
    metrics = {name: each.metrics for name, each in found.items()}
    verdict, result = gate_model(run, datasets, metrics), NO_CONTEST
    if not verdict["reasons"]:
        standings = {name: Standing.of(each, metrics[name]) for name, each in datasets.items()}
        run.put("reference", Reference(_profiles(run, datasets), standings))
        result = contest(run, partial(meet_on_labels, run, bootstraps))
    if run.mode == "both":
        live = _live(run, datasets, bootstraps)
        metrics = {name: pa.concat_tables([metrics[name], live[name]], promote_options="default") for name in metrics}
    coefficients = stacked({name: each.coefficients for name, each in found.items()})
    lifts = {
        name: {key: getattr(each, key) for key in ("folds", "lift", "lift_over_current")}
        | {"loss": datasets[name].task.loss_name, "live": latest_live(metrics[name])}
        for name, each in found.items()
    }
    assessment = verdict | {"contest": result, "metrics": stacked(metrics), "coefficients": coefficients}
    return assessment, by_target(lifts) | {"level": settings.level}


def judge_inputs(run: Run) -> tuple[dict[str, Any], Summary]:
    """As ``judge_model``, for a run that scores with the promoted model."""
    datasets = each_target(run.get("dataset"))
    return judge_drift(run, datasets, _live(run, datasets, {}))


def judge_drift(
    run: Run, datasets: Mapping[str, Dataset | LinkData], live: Mapping[str, pa.Table]
) -> tuple[dict[str, Any], Summary]:
    samples = run.get("scores")["samples"]
    profiles = open_store(run.job, run.connections).reference(run.get("promoted").model_id).profiles
    drift = {
        name: monitoring.drift_table(profiles[name], each, _diagnostics(run, name), samples[name])
        for name, each in datasets.items()
    }
    run.put("drift", stacked(drift))
    verdict = gate_inputs(run, datasets, profiles, drift)
    limits = (run.job.gate and run.job.gate.drift) or Drift()
    seen: dict[str, Summary] = {
        name: {"drift": drifts(drift[name], limits), "live": latest_live(live[name])} for name in datasets
    }
    if any(each["drift"] for each in seen.values()):
        log.warning("Today's data has drifted from the promoted model's training run.")
    return verdict | {"metrics": stacked(live), "coefficients": None}, by_target(seen)


def _profiles(run: Run, datasets: Mapping[str, Dataset]) -> dict[str, Profile]:
    """Where the run has a score stage, the write stage adds its scores to these."""
    profiles = {name: _profile(run, name, each) for name, each in datasets.items()}
    for name, training in run.get("training").items() if run.mode == "train" else ():
        scoring = training.scorer.scoring(datasets[name], training.out_of_fold)
        profiles[name] = profiles[name].with_scores(score_sample(scoring.watched))
    return profiles


def _profile(run: Run, target: str, data: Dataset) -> Profile:
    """Later runs load the chosen weights alone, while this run's diagnostics are of the first candidate."""
    chosen = run.get("training")[target].scorer.fitted.view(data)
    is_first = all(own[0] is data.candidates[name][0] for name, own in chosen.candidates.items())
    return Profile.of(chosen, _diagnostics(run, target) if is_first else diagnose(chosen, run.job.seed, permutations=0))


def _diagnostics(run: Run, target: str) -> pa.Table:
    return _of_target(run.get("diagnostics"), target, len(run.job.target_names))


def _of_target(table: pa.Table, target: str, targets: int) -> pa.Table:
    return table.filter(pc.equal(table["target"], target)) if targets > 1 else table


def _live(run: Run, datasets: Mapping[str, Dataset], bootstraps: Mapping[str, Bootstrap]) -> dict[str, pa.Table]:
    """Measure earlier runs' scores, reading one run's at a time."""
    output, settings, several = open_output(run.job, run.connections), run.settings, len(datasets) > 1
    found: dict[str, list[pa.Table]] = {name: [LIVE_METRICS.empty_table()] for name in datasets}
    columns = dict.fromkeys(column for each in datasets.values() for column in monitoring.published_columns(each))
    key = next(iter(datasets.values())).keys.schema

    @cache
    def bootstrap(name: str) -> Bootstrap:
        data = datasets[name]
        return bootstraps.get(name) or settings.bootstrap_of(data, data.labelled)

    for as_of, least in earlier_runs(run, output).items():
        scores = output.scores(run.job.name, [as_of], [*columns, *(["target"] if several else [])], key)
        is_whole = scores and monitoring.rows_scored(next(iter(datasets.values())), scores) >= least
        for name, data in datasets.items() if is_whole else ():
            own = _of_target(scores, name, len(datasets))
            found[name].append(monitoring.live_metrics(data, own, as_of, partial(bootstrap, name), settings))
    return {name: pa.concat_tables(tables) for name, tables in found.items()}


def earlier_runs(run: Run, output: Sink) -> dict[datetime, float]:
    """Return the runs to measure, each with the number of its scores that must be left."""
    if not run.job.live_metrics:
        return {}
    return monitoring.runs_to_judge(
        output.records("runs", run.job.name, until=run.as_of), run.job.redacted(), run.as_of
    )


def latest_live(metrics: pa.Table) -> Summary | None:
    """Return the live metrics of the latest scores that have any."""
    rows = [row for row in metrics.to_pylist() if row.get("scored_as_of") and row["metric"]]
    if not rows:
        return None
    latest = max(row["scored_as_of"] for row in rows)
    return {
        "scored_as_of": latest.isoformat(),
        "metrics": {row["metric"]: row["value"] for row in rows if row["scored_as_of"] == latest},
    }
