"""load → diagnose → fit → validate → score → write. Each reads a run's artifacts and adds its own."""

import json
import platform
import time
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from pathlib import Path
from typing import Literal, TypeAlias

import pyarrow as pa

from kinscore import diagnostics, validation
from kinscore.artifacts import ArtifactError, fingerprint
from kinscore.data import Dataset
from kinscore.job import Job, parse_job
from kinscore.loading import load_dataset, open_output
from kinscore.stages.backfill import refuse_undated
from kinscore.stages.folders import BULKY, prune_before
from kinscore.stages.gate import apply_gate, check_gate, refusal
from kinscore.stages.run import START_AGAIN, Run, Summary
from kinscore.warehouse import RunRecord

Stage: TypeAlias = Callable[[Run], Summary]

STAGES: dict[str, Stage] = {}

_LIBRARIES = ("kinscore", "duckdb", "numba", "numpy", "pyarrow", "scipy")
_HEADLINE_STATISTICS = ("moran", "temporal", "space_time")
_SIDE_SCHEMAS: dict[str, Callable[[Dataset], pa.Schema]] = {
    "local": diagnostics.local_schema,
    "classes": validation.class_schema,
    "reasons": validation.reason_schema,
}


def _stage(work: Stage) -> Stage:
    """Register a stage. Its summary is timed, made strict JSON, and saved last, as the sign that it finished."""

    @wraps(work)
    def stage(run: Run) -> Summary:
        started = time.perf_counter()
        summary = work(run) | {"seconds": round(time.perf_counter() - started, 3)}
        summary = json.loads(json.dumps(summary), parse_constant=lambda _: None)
        run.put(f"summaries/{work.__name__}", summary)
        return summary

    STAGES[work.__name__] = stage
    return stage


def check(run: Run) -> Dataset:
    """Read the sources and make sure that the output can take their scores. Nothing is written."""
    output = open_output(run.job, run.connections)
    refuse_undated(run, output)
    data = load_dataset(run.job, run.as_of, run.connections)
    validation.check_settings(data, _settings(run.job))
    check_gate(run.job, data, _settings(run.job))
    side = {name: schema(data) for name, schema in _SIDE_SCHEMAS.items() if getattr(run.job.output, name)}
    output.check(validation.score_schema(data), side)
    return data


def summarise(data: Dataset) -> Summary:
    return {
        "counts": {name: int(count) for name, count in data.counts.items()},
        "relations": list(data.relations),
        "is_panel": data.timeline is not None,
        "task": data.task.kind,
    }


@_stage
def load(run: Run) -> Summary:
    data = check(run)
    prune_before(run.folder)
    run.put("dataset", data)
    run.save()
    return summarise(data)


@_stage
def diagnose(run: Run) -> Summary:
    data = run.get("dataset")
    table = diagnostics.diagnose(data, seed=run.job.seed, thorough=run.job.diagnostics == "thorough")
    run.put("diagnostics", table)
    if run.job.output.local:
        run.put("local", diagnostics.local_table(data, seed=run.job.seed))
    headline: dict[tuple[str, ...], Summary] = {}
    for row in table.select(["variable", "relation", "statistic", "value", "p_value"]).to_pylist():
        if row["variable"] in (data.task.target, "residual") and row["statistic"] in _HEADLINE_STATISTICS:
            headline.setdefault((row["variable"], row["relation"], row["statistic"]), row)
    verdicts = (row["note"] for row in table.select(["statistic", "note"]).to_pylist() if row["statistic"] == "verdict")
    return {"statistics": list(headline.values()), "verdict": next(verdicts, None)}


@_stage
def fit(run: Run) -> Summary:
    model = run.job.model
    training = validation.train(run.get("dataset"), model.name, model.options, _settings(run.job))
    run.put("training", training)
    run.put("model", training.scorer)
    return {"model": training.scorer.name, "model_id": fingerprint(training.scorer)}


@_stage
def validate(run: Run) -> Summary:
    """Measure the model and apply the gate. A refusal that fails is recorded here, since no later stage will run."""
    started = time.perf_counter()
    job, data, training = run.job, run.get("dataset"), run.get("training")
    assessment = validation.assess(data, training, _settings(job))
    fitted = {"model": training.scorer.name, "model_id": fingerprint(training.scorer)}
    verdict = apply_gate(run, data, assessment.metrics)
    run.put("assessment", fitted | verdict | {"metrics": assessment.metrics, "coefficients": assessment.coefficients})
    if verdict["reasons"] and not verdict["skips"]:
        _record(run, "refused", None, {"validate": round(time.perf_counter() - started, 3)})
        run.drop(*BULKY)
        raise refusal(verdict)
    return fitted | {
        "gate": verdict["gate"],
        "folds": assessment.folds,
        "lift": assessment.lift,
        "lift_over_current": assessment.lift_over_current,
        "loss": data.task.loss_name,
        "level": job.validation.level,
    }


@_stage
def score(run: Run) -> Summary:
    data, training, output = run.get("dataset"), run.get("training"), run.job.output
    scoring = training.scorer.scoring(data, training.cross_fit)
    table = scoring.scores(output.interval, output.threshold)
    if output.classes:
        run.put("classes", scoring.classes())
    if output.reasons:
        run.put("reasons", scoring.reasons(output.reasons))
    run.put("scores", {"model_id": fingerprint(training.scorer), "table": table})
    return {"rows": table.num_rows}


@_stage
def write(run: Run) -> Summary:
    assessment = run.get("assessment")
    if assessment["skips"]:
        # It is recorded only now, as a score task beside the validate task still needed the dataset.
        _record(run, "refused", None, {})
        run.drop(*BULKY)
    if assessment["reasons"]:
        raise refusal(assessment)
    scores = run.get("scores")
    if scores["model_id"] != assessment["model_id"]:
        raise ArtifactError(f"The scores come from another fit than the one that was validated. {START_AGAIN}")
    rows = scores["table"].num_rows
    status: Literal["published", "empty"] = "published" if rows else "empty"
    _record(run, status, scores["table"] if rows else None, {})
    # The scores and side tables stay until the job's next run loads, so that this stage can be retried or cleared.
    run.drop("dataset", "training")
    output = run.job.output
    place = str(Path(output.database).resolve()) if output.database else f"connection {output.conn_id}"
    return {"status": status, "rows": rows, "table": output.table, "in": place, "model_id": scores["model_id"]}


def _settings(job: Job) -> validation.Settings:
    level = job.select.level if job.select else None
    return validation.Settings(**job.validation.model_dump(), seed=job.seed, select=level)


def _record(
    run: Run, status: Literal["published", "refused", "empty"], scores: pa.Table | None, timings: dict[str, float]
) -> None:
    assessment = run.get("assessment")
    summaries = {stage: summary for stage in STAGES if (summary := run.summary(stage))}
    record = RunRecord(
        job=run.job.name,
        run_id=run.run_id,
        as_of=run.as_of,
        status=status,
        **{key: assessment[key] for key in ("model_id", "model", "gate", "reasons")},
        resolved_job=parse_job(run.get("run")["job"], Path()).redacted(),
        counts=summaries["load"]["counts"],
        timings={stage: summary["seconds"] for stage, summary in summaries.items() if stage != "write"} | timings,
        versions={name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()},
    )
    tables = run.get("diagnostics"), assessment["coefficients"], assessment["metrics"]
    side = {name: run.get(name) for name in _SIDE_SCHEMAS if getattr(run.job.output, name) and scores is not None}
    open_output(run.job, run.connections).write(record, scores, *tables, side)
