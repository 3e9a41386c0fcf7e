"""What the validate stage finds: of a new model where the run trains, and of the day's input where it only scores."""

import logging
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache, partial
from typing import Any

import pyarrow as pa

from kinscore import monitoring, validation
from kinscore.data import Dataset, LinkData, Segments
from kinscore.data.part_work import over_parts
from kinscore.data.parts import Part, by_values, outside, stacked, unstacked
from kinscore.data.targets import each_target
from kinscore.diagnostics import diagnose
from kinscore.job.gate import Drift
from kinscore.loading import open_output
from kinscore.model_store import Reference
from kinscore.monitoring import Profile, Standing
from kinscore.monitoring.drift import score_sample
from kinscore.monitoring.live import LIVE_METRICS
from kinscore.monitoring.live_sample import Sieve
from kinscore.resampling import Bootstrap
from kinscore.stages.checking import by_target
from kinscore.stages.gate import drifts, gate_inputs, gate_model
from kinscore.stages.promoted import open_store
from kinscore.stages.promotion import NO_CONTEST, contest, meet_on_labels, with_earlier_fits
from kinscore.stages.reporting import gather_predictions
from kinscore.stages.run import Run, Summary
from kinscore.stages.withholding import fitted_data
from kinscore.warehouse.sink import Sink

log = logging.getLogger(__name__)


def judge_model(run: Run) -> tuple[dict[str, Any], Summary]:
    """Return the assessment that the write stage records, and the summary."""
    datasets, trainings, settings = each_target(fitted_data(run)), run.get("training"), run.settings
    bootstraps = over_parts(
        datasets, lambda name: settings.bootstrap_of(trainings[name].scorer.fitted.view(datasets[name]))
    )
    found = over_parts(
        datasets, lambda name: validation.assess(datasets[name], trainings[name], settings, bootstraps[name])
    )
    gather_predictions(run, found)
    metrics = {name: each.metrics for name, each in found.items()}
    verdict, result = gate_model(run, datasets, metrics), NO_CONTEST
    if not verdict["reasons"]:
        passed = outside(datasets, withheld := verdict.get("withheld", {}))
        standings = {name: Standing.of(each, metrics[name]) for name, each in passed.items()}
        run.put("reference", reference := Reference(_profiles(run, passed), standings))
        result = contest(run, partial(meet_on_labels, run, bootstraps))
        # A model that is rejected as a whole keeps its own fits, in case it is promoted by force.
        if segments := [*withheld, *(() if result["is_lost"] else result.get("lost", ()))]:
            run.put("reference", with_earlier_fits(run, reference, segments))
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
    diagnostics = unstacked(run.get("diagnostics"), datasets)
    drift = {
        name: monitoring.drift_table(profiles[name], each, diagnostics[name], samples[name])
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
    trainings, diagnostics = run.get("training"), unstacked(run.get("diagnostics"), datasets)
    return over_parts(datasets, lambda name: _profile(run, datasets[name], trainings[name], diagnostics[name]))


def _profile(run: Run, data: Dataset, training: validation.Training, diagnostics: pa.Table) -> Profile:
    """Later runs load the chosen weights alone, while this run's diagnostics are of the first candidate."""
    chosen = training.scorer.fitted.view(data)
    is_first = all(own[0] is data.candidates[name][0] for name, own in chosen.candidates.items())
    profile = Profile.of(chosen, diagnostics if is_first else diagnose(chosen, run.job.seed, permutations=0))
    if run.mode != "train":
        return profile
    return profile.with_scores(score_sample(training.scorer.scoring(data, training.out_of_fold).watched))


def _live(run: Run, datasets: Mapping[str, Dataset], bootstraps: Mapping[str, Bootstrap]) -> dict[str, pa.Table]:
    """Measure earlier runs' scores, reading one run's at a time."""
    output, settings, first = open_output(run.job, run.connections), run.settings, next(iter(datasets.values()))
    found: dict[str, list[pa.Table]] = {name: [LIVE_METRICS.empty_table()] for name in datasets}
    told, values = _told_apart(run, datasets)
    columns = dict.fromkeys(column for each in datasets.values() for column in monitoring.published_columns(each))
    key = pa.unify_schemas([first.keys.schema, told])

    @cache
    def bootstrap(name: str) -> Bootstrap:
        data = datasets[name]
        return bootstraps.get(name) or settings.bootstrap_of(data, data.labelled)

    def measure(as_of: datetime, scores: Mapping[tuple[object, ...], pa.Table], share: float, name: str) -> None:
        if own := scores.get(values[name]):
            resampler = partial(bootstrap, name)
            found[name].append(monitoring.live_metrics(datasets[name], own, as_of, resampler, settings, share))

    for as_of, least in earlier_runs(run, output).items():
        sieve = Sieve(first.keys) if run.job.shards else None
        scores = output.scores(run.job.name, [as_of], list(columns | dict.fromkeys(told.names)), key, sieve)
        if scores and (sieve.seen if sieve else monitoring.rows_scored(first, scores)) >= least:
            share = len(scores) / sieve.seen if sieve else 1.0
            over_parts(datasets, partial(measure, as_of, by_values(scores, told.names), share))
    return {name: pa.concat_tables(tables) for name, tables in found.items()}


def _told_apart(run: Run, names: Iterable[str]) -> tuple[pa.Schema, dict[str, tuple[object, ...]]]:
    """Return the columns of the scores that say which part a row is of, and each part's values in them."""
    data, fields = run.get("dataset"), list[pa.Field]()
    segments: dict[str | None, tuple[object, ...]] = {None: ()}
    if isinstance(data, Segments):
        fields += data.values.schema
        segments |= {name: tuple(row.values()) for name, row in zip(data.names, data.values.to_pylist(), strict=True)}
    several = len(run.job.target_names) > 1
    values = {part.name: (*segments[part.segment], *[part.target] * several) for part in map(Part.named, names)}
    return pa.schema(fields + [pa.field("target", pa.string())] * several), values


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
