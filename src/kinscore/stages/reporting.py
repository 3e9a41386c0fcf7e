"""A run's report: gathering its aggregates while the data is at hand, and writing the page."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kinscore.artifacts import Location, exists
from kinscore.data import Dataset, Segments
from kinscore.data.parts import segments_of
from kinscore.data.segments import largest
from kinscore.data.targets import Targets, each_target
from kinscore.report import aggregates
from kinscore.report.facts import Facts, Row
from kinscore.report.formats import moment
from kinscore.report.sections import sections
from kinscore.report.sections.trend import METRICS_READ
from kinscore.report.stamp import FILE, stamp
from kinscore.report.tree import of_tree
from kinscore.report.verdict import verdict
from kinscore.rules import ReadableTree
from kinscore.stages.run import Run
from kinscore.validation import Assessment
from kinscore.validation.ranking import find_tree
from kinscore.warehouse import RunRecord
from kinscore.warehouse.sink import Sink, Written

_EARLIER_RUNS = 90
# Enough for a trend of a monthly job.
_LOOK_BACK = timedelta(days=740)


def report_file(run: Run) -> Location:
    return run.folder / FILE


def gather_links(run: Run, data: Dataset | Targets) -> None:
    datasets = largest(each_target(data))
    notes = data.notes if isinstance(data, Segments) else next(iter(datasets.values())).notes
    found = {name: aggregates.of_links(each) for name, each in datasets.items()}
    run.put("aggregates/links", {"notes": notes, "targets": found})


def gather_predictions(run: Run, assessments: Mapping[str, Assessment]) -> None:
    datasets, trainings, job, found = each_target(run.get("dataset")), run.get("training"), run.job, {}
    for name, each in largest(assessments).items():
        assert each.held_out is not None
        model, levels = trainings[name].scorer.name, (job.validation.level, job.output.interval)
        found[name] = aggregates.of_predictions(datasets[name], each.held_out, model, *levels)
        if find_tree(trainings[name].scorer.fitted):
            found[name]["tree"] = of_tree(
                ReadableTree(trainings[name].scorer, job.output.interval, job.output.threshold)
            )
    run.put("aggregates/predictions", found)


class Report:
    """The sections are made once. The verdict may be written again, when the output has answered."""

    def __init__(self, run: Run, facts: Facts) -> None:
        self._run, self._facts, self._sections = run, facts, sections(facts)

    def renumbered(self, numbers: Sequence[int]) -> "Report":
        """Return the report with the blocks under the numbers that they were written with."""
        return Report(self._run, replace(self._facts, block_numbers=numbers))

    def save(self, written: Written | None) -> None:
        """Write the page, whole or not at all. With None it says that the write has not finished."""
        # Only the last stage pays for importing Jinja.
        from kinscore.report.page import render

        run, file = self._run, report_file(self._run)
        title = f"{run.job.name} · as of {moment(run.as_of)} · {run.run_id}"
        page = stamp(run.dag_id, run.run_id) + render(title, verdict(self._facts, written), self._sections)
        draft = file.with_suffix(".draft") if isinstance(file, Path) else file
        draft.write_bytes(page.encode())
        if isinstance(draft, Path):
            draft.replace(str(file))


def gather_facts(
    run: Run, record: RunRecord, tables: Mapping[str, pa.Table | None], output: Sink, promotion: Row | None
) -> Facts:
    """:param tables: the run's diagnostics, coefficients and metrics, by those names."""
    job, links = run.job, run.get("aggregates/links")
    predictions = run.get("aggregates/predictions") if exists(run.folder / "aggregates/predictions") else {}
    rows: dict[str, Any] = {name: table.to_pylist() for name, table in tables.items() if table}
    # A few series are resampled by time whatever the default says, and the coefficients name what ran.
    methods = (row["method"] for row in rows.get("coefficients", ()) if row["method"] and not job.is_links)
    return Facts(
        record=record,
        table=job.output.table,
        level=job.validation.level,
        bootstrap=next(methods, job.validation.bootstrap),
        drift_limits=(job.gate and job.gate.drift) or None,
        promotion=promotion,
        is_of_links=job.is_links,
        withheld=run.get("assessment").get("withheld", {}),
        notes=links["notes"],
        aggregates={name: each | predictions.get(name, {}) for name, each in links["targets"].items()},
        **rows,
        **_earlier(run, output, segments_of(links["targets"])),
    )


def _earlier(run: Run, output: Sink, segments: Sequence[str]) -> dict[str, Any]:
    """Return the job's latest runs up to this one, less any earlier attempt at it, and their metrics."""
    found = output.records("runs", run.job.name, until=run.as_of, since=run.as_of - _LOOK_BACK)
    rows = found.select(["run_id", "as_of", "model_id", "kind", "status", "counts"]).to_pylist()
    rows = [row for row in rows if (row["run_id"], row["as_of"], row["kind"]) != (run.run_id, run.as_of, run.mode)]
    runs = [row | {"counts": json.loads(row["counts"])} for row in rows[-_EARLIER_RUNS:]]
    if not runs:
        return {}
    metrics = output.records("metrics", run.job.name, until=run.as_of, since=runs[0]["as_of"], segments=segments)
    metrics = metrics.filter(pc.is_in(metrics["metric"], pa.array(METRICS_READ))).to_pylist()
    keys = {(row["run_id"], row["as_of"], row["model_id"]) for row in runs}
    kept = [row for row in metrics if (row["run_id"], row["as_of"], row["model_id"]) in keys]
    return {"earlier_runs": runs, "earlier_metrics": kept}
