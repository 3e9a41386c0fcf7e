"""What the validate stage finds: of a new model where the run trains, and of the day's input where it only scores."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from kinscore import monitoring, validation
from kinscore.data import Dataset, LinkData
from kinscore.data.part_work import over_parts
from kinscore.data.parts import outside, stacked, unstacked
from kinscore.data.targets import each_target
from kinscore.diagnostics import diagnose
from kinscore.job.gate import Drift
from kinscore.model_store import Reference
from kinscore.monitoring import Profile, Standing
from kinscore.monitoring.drift import score_sample
from kinscore.stages.checking import by_target
from kinscore.stages.gate import drifts, gate_inputs, gate_model
from kinscore.stages.live import latest_live, live_of_targets
from kinscore.stages.promoted import open_store
from kinscore.stages.promotion import NO_CONTEST, contest, meet_on_labels, with_earlier_fits
from kinscore.stages.reporting import gather_predictions
from kinscore.stages.run import Run, Summary
from kinscore.stages.withholding import fitted_data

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
        live = live_of_targets(run, datasets, bootstraps)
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
    return judge_drift(run, datasets, live_of_targets(run, datasets, {}))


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
