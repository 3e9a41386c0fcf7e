"""Handing a finished run to its output."""

import platform
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa

from kinscore.artifacts import exists
from kinscore.batched import Rows
from kinscore.job import parse_job
from kinscore.loading import open_output
from kinscore.modes import MODES
from kinscore.stages.positions import Alignment
from kinscore.stages.reporting import Report, gather_facts, report_file
from kinscore.stages.run import Run, Summary
from kinscore.stages.shard_scores import reopen_scores
from kinscore.stages.withholding import run_counts, verdict_table
from kinscore.warehouse import RunRecord
from kinscore.warehouse.layout import DETAILS, SIDE_TABLES
from kinscore.warehouse.policy import Withheld
from kinscore.warehouse.record import Status
from kinscore.warehouse.sink import Written

_LIBRARIES = ("kinscore", "duckdb", "numba", "numpy", "pyarrow", "scipy")


def scored_tables(run: Run) -> dict[str, Rows]:
    """Return the "scores" and the side tables that the job asks for, by name."""
    if run.job.shards:
        return dict(reopen_scores(run))
    side = {name: run.get(name) for name in SIDE_TABLES if getattr(run.job.output, name)}
    return {"scores": run.get("scores")["table"]} | side


def record_run(run: Run, status: Status, timings: dict[str, float], promotion: Summary | None = None) -> Written:
    """Write the report, and then the records and, if the run is to be "published", its scores.

    :param promotion: the ``outcome`` for a model that passed the gate, and its ``reasons``.
    """
    assessment = run.get("assessment")
    summaries = {stage: summary for stage in MODES[run.mode] if (summary := run.summary(stage))}
    record = RunRecord(
        job=run.job.name,
        run_id=run.run_id,
        as_of=run.as_of,
        status=status,
        kind=run.mode,
        **{key: assessment[key] for key in ("model_id", "model", "gate")},
        reasons=(promotion if promotion and run.mode == "train" else assessment)["reasons"],
        resolved_job=parse_job(run.get("run")["job"], Path()).redacted(),
        counts=run_counts(run) | {key: mb for key, mb in summaries["load"].items() if key == "estimated_mb"},
        timings={stage: summary["seconds"] for stage, summary in summaries.items() if stage != "write"} | timings,
        versions={name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()},
        report=str(report_file(run)),
    )
    tables = all_diagnostics(run), assessment["coefficients"], assessment["metrics"]
    found = scored_tables(run) if status == "published" else {}
    scores = found.pop("scores", None) or None
    side = found if scores else {}
    output = open_output(run.job, run.connections)
    report = Report(run, gather_facts(run, record, dict(zip(DETAILS, tables, strict=True)), output, promotion))
    # Only scores wait on the write. A refusal, or a model's fate, stands even if it is never recorded.
    report.save(None if status == "published" else Written(status, 0))
    alignment = None
    if "positions" in side:
        alignment = Alignment(run.job.name, run.as_of, side["positions"], **run.get("geometry"))
    withheld = run.get("withheld") if run.job.partition_by and status == "published" else None
    written = output.write(record, scores, *tables, side, alignment, Withheld(**withheld) if withheld else None)
    if status == "published":
        report = report.renumbered(alignment.numbers) if alignment and alignment.numbers else report
        report.save(written)
    return written


def all_diagnostics(run: Run) -> pa.Table:
    """Return those of the diagnose stage, with any drift, disagreement of shards and verdicts on segments."""
    later = ["drift"] * (run.mode == "score") + ["overlap"] * bool(run.job.shards)
    tables = [run.get("diagnostics"), *(run.get(name) for name in later if exists(run.folder / name))]
    return pa.concat_tables(tables + ([verdict_table(run)] if run.job.partition_by else []), promote_options="default")
