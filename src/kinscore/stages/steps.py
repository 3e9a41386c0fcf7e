"""The six stages. Each reads a run's artifacts and adds its own."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from kinscore import diagnostics
from kinscore.artifacts import ArtifactError, fingerprint
from kinscore.data import Dataset
from kinscore.data.part_work import gather_parts, over_parts, per_target, sifted, spared
from kinscore.data.parts import Part, stacked
from kinscore.data.targets import each_target
from kinscore.diagnostics.table import DIAGNOSTICS
from kinscore.memory import release_memory
from kinscore.monitoring.drift import score_sample
from kinscore.stages import budget, links, shards
from kinscore.stages.checking import by_target, read_checked, summarise
from kinscore.stages.folders import BULKY
from kinscore.stages.gate import WriteSkippedError, refusal
from kinscore.stages.judging import judge_inputs, judge_model
from kinscore.stages.link_judging import judge_links
from kinscore.stages.promoted import open_store, promoted_scorers
from kinscore.stages.promotion import settle
from kinscore.stages.pruning import prune
from kinscore.stages.recording import record_run
from kinscore.stages.reporting import gather_links
from kinscore.stages.run import START_AGAIN, Run, Summary
from kinscore.stages.shard_scores import score_shards
from kinscore.stages.units import SavedUnits, offers
from kinscore.stages.withholding import fitted_data
from kinscore.stages.wording import abridged
from kinscore.units import Unit, Units, drawing_on
from kinscore.validation.scorers import Scorings, model_of
from kinscore.validation.training import Training, training_unit

Stage: TypeAlias = Callable[[Run], Summary]

STAGES: dict[str, Stage] = {}

_HEADLINE_STATISTICS = ("moran", "temporal", "space_time", "durbin_watson")


def _stage(work: Stage) -> Stage:
    """Register a stage. Its summary is timed, made strict JSON, and saved last, as the sign that it finished."""

    @wraps(work)
    def stage(run: Run) -> Summary:
        started = time.perf_counter()
        run.check_has(work.__name__)
        if loaded := run.summary("load"):
            release_memory(loaded["counts"]["nodes"])
        with budget.within(run), drawing_on(SavedUnits(run, work.__name__)):
            summary = work(run) | {"seconds": round(time.perf_counter() - started, 3)}
        summary = json.loads(json.dumps(summary), parse_constant=lambda _: None)
        run.put(f"summaries/{work.__name__}", summary)
        run.let_go()
        return abridged(summary)

    STAGES[work.__name__] = stage
    return stage


@_stage
def load(run: Run) -> Summary:
    with shards.workspace(run):
        data = read_checked(run)
        prune(run)
        run.put("dataset", data)
        shards.save_shards(run)
    if run.mode == "score":
        run.put("promoted", version := run.get("promoted"))
        run.put("identity", {"model": version.model, "model_id": version.model_id})
    run.save()
    return summarise(data) | {"estimated_mb": budget.estimate(run, data) // 10**6}


@_stage
def diagnose(run: Run) -> Summary:
    """A run that only scores may have too few labels to measure anything."""
    if run.job.is_links:
        return links.diagnose(run)
    datasets, seed = each_target(data := shards.real_rows(run.get("dataset"))), run.job.seed
    tables = over_parts(datasets, lambda name: _diagnosed(run, datasets[name]), pure=True)
    run.put("diagnostics", stacked(tables))
    gather_links(run, data)
    if run.job.output.local and run.mode != "train":
        run.put("local", per_target(data, lambda each: _local(each, seed)))
    return by_target({name: _headline(Part.named(name).target, table) for name, table in tables.items()})


def _diagnosed(run: Run, data: Dataset) -> pa.Table:
    thorough = run.job.diagnostics == "thorough"
    return DIAGNOSTICS.empty_table() if data.objection else diagnostics.diagnose(data, run.job.seed, thorough=thorough)


def _local(data: Dataset, seed: int) -> pa.Table:
    return diagnostics.local_schema(data).empty_table() if data.objection else diagnostics.local_table(data, seed)


def _headline(target: str, table: pa.Table) -> Summary:
    headline: dict[tuple[str | None, ...], Summary] = {}
    for row in table.select(["variable", "relation", "statistic", "value", "p_value"]).to_pylist():
        if row["variable"] in (target, "residual") and row["statistic"] in _HEADLINE_STATISTICS:
            headline.setdefault((row["variable"], row["relation"], row["statistic"]), row)
    verdicts = (row["note"] for row in table.select(["statistic", "note"]).to_pylist() if row["statistic"] == "verdict")
    if ("residual", None, "durbin_watson") in headline:
        # A series has no links, and so nothing to show for most of them.
        headline = {key: row for key, row in headline.items() if row["value"] is not None}
    return {"statistics": list(headline.values()), "verdict": next(verdicts, None)}


@_stage
def fit(run: Run) -> Summary:
    budget.check_worker(run)
    summary = links.fit(run) if run.job.is_links else _fit_targets(run)
    run.put("identity", identity := _identity(run))
    return identity | summary


@offers("fit")
def _fit_units(run: Run) -> Units[Training | str]:
    spec, datasets = run.job.model, {} if run.job.is_links else each_target(run.get("dataset"))
    units = {name: training_unit(each, spec.name, spec.options, run.settings) for name, each in datasets.items()}
    return {name: Unit(partial(spared, name, unit), unit.parts, unit.cost) for name, unit in units.items()}


def _fit_targets(run: Run) -> Summary:
    data = run.get("dataset")
    trainings, unfitted = sifted(gather_parts(each_target(data), _fit_units(run), pure=True))
    if run.job.partition_by:
        # This logs them, and raises if no segment is left.
        data.without(unfitted)
        run.put("unfitted", unfitted)
    run.put("training", trainings)
    run.put("model", model_of(trainings))
    return by_target({name: {"remarks": each.scorer.fitted.remarks()} for name, each in trainings.items()})


def _identity(run: Run) -> Summary:
    """Name the model that this stage has in hand."""
    if run.mode == "score":
        return dict(run.get("identity"))
    model = model_of(run.get("training"))
    return {"model": model.name, "model_id": fingerprint(model)}


@_stage
def validate(run: Run) -> Summary:
    """Measure and apply the gate. A refusal that fails is recorded here, since no later stage will run."""
    started = time.perf_counter()
    judge = judge_links if run.job.is_links else judge_inputs if run.mode == "score" else judge_model
    assessment, summary = judge(run)
    identity = _identity(run)
    run.put("assessment", identity | assessment)
    if assessment["reasons"] and not assessment["skips"]:
        _record_refusal(run, {"validate": round(time.perf_counter() - started, 3)})
        raise refusal(assessment)
    return identity | {key: assessment[key] for key in ("gate", "withheld") if key in assessment} | summary


def _record_refusal(run: Run, timings: dict[str, float]) -> None:
    if run.mode != "score":
        settle(run, None)
    record_run(run, "refused", timings)
    run.drop(*BULKY)


@_stage
def score(run: Run) -> Summary:
    if run.mode == "score":
        budget.check_worker(run)
    if run.job.shards:
        scores, summary = score_shards(run)
    else:
        table, samples = links.score(run) if run.job.is_links else _score_targets(run)
        scores, summary = {"table": table, "samples": samples}, {"rows": table.num_rows}
    identity = _identity(run)
    run.put("scores", {"model_id": identity["model_id"]} | scores)
    return summary | (identity if run.mode == "score" else {})


def _score_targets(run: Run) -> tuple[pa.Table, dict[str, pa.Array]]:
    datasets, output = each_target(fitted_data(run)), run.job.output
    if run.mode == "score":
        scorers = promoted_scorers(run)
        scorings = {name: scorers[name].scoring(each) for name, each in datasets.items()}
    else:
        trainings = run.get("training")
        scorings = {name: each.scorer.scoring(datasets[name], each.out_of_fold) for name, each in trainings.items()}
    scoring = Scorings({name: scorings[name] for name in datasets})
    table = scoring.scores(output.interval, output.threshold, output.min_probability)
    if output.classes:
        run.put("classes", scoring.classes())
    if output.reasons:
        run.put("reasons", scoring.reasons(output.reasons))
    return table, {name: score_sample(each.watched) for name, each in scorings.items()}


@_stage
def write(run: Run) -> Summary:
    assessment = run.get("assessment")
    if assessment["skips"]:
        # It is recorded only now, as a score task beside the validate task still needed the dataset.
        _record_refusal(run, {})
    if assessment["reasons"]:
        raise refusal(assessment)
    summary = _promote(run) if run.mode == "train" else _publish(run, assessment)
    # The scores and side tables stay until the job's next run loads, so that this stage can be retried or cleared.
    run.drop("dataset", "training", "units", "shards")
    if summary["status"] == "rejected":
        raise WriteSkippedError(
            f"The new model is worse than the promoted one, which stays. {' '.join(summary['promotion']['reasons'])}"
        )
    output = run.job.output
    place = str(Path(output.database).resolve()) if output.database else output.path or f"connection {output.conn_id}"
    return summary | {"table": output.table, "in": place, "model_id": assessment["model_id"]}


def _promote(run: Run) -> Summary:
    fate, reasons = settle(run, run.get("reference"))
    record_run(run, fate, {}, promotion := {"outcome": fate, "reasons": reasons})
    return {"status": fate, "rows": 0, "promotion": promotion}


def _publish(run: Run, assessment: dict[str, Any]) -> Summary:
    scores, summary = run.get("scores"), {}
    if scores["model_id"] != assessment["model_id"]:
        raise ArtifactError(f"The scores come from another fit than the one that was validated. {START_AGAIN}")
    if run.mode == "both":
        reference = run.get("reference")
        profiles = {
            name: each if name in reference.carried else each.with_scores(scores["samples"][name])
            for name, each in reference.profiles.items()
        }
        fate, reasons = settle(run, replace(reference, profiles=profiles))
        summary["promotion"] = {"outcome": fate, "reasons": reasons}
    status, rows = record_run(run, "published", {}, summary.get("promotion"))
    if status == "published":
        open_store(run.job, run.connections).note_scored(run.as_of)
    return {"status": status, "rows": rows} | summary
