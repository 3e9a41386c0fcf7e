"""A subject through the library. As a program, it takes the subject's name and a job file."""

import gc
import logging
import re
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import yaml
from numba.core.event import install_timer

import kinscore
from benchmarks.everything.subjects import SUBJECTS
from kinscore.diagnostics import local_table
from kinscore.job import parse_job
from kinscore.loading import open_output
from kinscore.memory import release_memory
from kinscore.warehouse import RunRecord

_NOT_FOR_LOADING = ("name", "model", "diagnostics", "select", "validation", "output", "artifacts", "store")


def run(name, job):
    """Return the CPU seconds of each step and, for a job, its loss as a share of the constant's."""
    steps = {}

    @contextmanager
    def step(label):
        start = time.process_time()
        yield
        steps[label] = round(time.process_time() - start, 3)

    with step("load"):
        data = kinscore.load(**{key: value for key, value in job.items() if key not in _NOT_FOR_LOADING})
    if call := SUBJECTS[name].call:
        with step("call"):
            call(data)
        return {"steps": steps}
    with step("diagnose"):
        diagnostics = kinscore.diagnose(data, thorough="diagnostics" in job)
    with step("fit"):
        fitted = kinscore.fit(data, job["model"], select=job.get("select", False), **job.get("validation", {}))
    with step("validate"):
        metrics, coefficients = fitted.metrics, fitted.coefficients
        _ = fitted.goodness_of_fit if job.get("task") == "links" else None
    with step("score"):
        scores, side = fitted.score(data), _side_tables(job["output"], data, fitted)
    with step("write"):
        record = RunRecord(job=job["name"], run_id="0", as_of=datetime.now(UTC), model_id="0", status="published")
        open_output(parse_job(job, Path())).write(record, scores, diagnostics, coefficients, metrics, side)
    _check(scores)
    return {"steps": steps, "loss": _loss(metrics)}


def _side_tables(output, data, fitted):
    makers = {
        "local": lambda: local_table(data),
        "classes": lambda: fitted.classes(data),
        "reasons": lambda: fitted.reasons(data),
        "positions": lambda: fitted.positions,
    }
    return {name: make() for name, make in makers.items() if name in output}


def _check(scores):
    numbers = [column for column in scores.columns if pa.types.is_floating(column.type)]
    if not scores.num_rows or any(pc.all(pc.is_finite(column)).as_py() is False for column in numbers):
        raise ValueError("There are no scores, or some are not finite.")


def _loss(metrics):
    """Take the first metric of loss that the task has. Confirmed cases alone have none."""
    rows = [row for row in metrics.to_pylist() if row["metric"] in ("rmse", "log_loss") and not row["baseline"]]
    constant = next((row for row in rows if row["model"] == "constant"), None)
    return constant and round(rows[0]["value"] / constant["value"], 4)


def measure_warm(name, job):
    """Run in this process. ``starting`` guesses the seconds that went to compiling, loading kernels and importing."""
    logging.getLogger("kinscore").setLevel(logging.ERROR)
    gc.collect()
    release_memory(sys.maxsize)
    # Linux starts the peak again from what is resident now.
    Path("/proc/self/clear_refs").write_text("5")
    compiling, modules = [], len(sys.modules)
    start, cpu = time.perf_counter(), time.process_time()
    with install_timer("numba:compiler_lock", compiling.append):
        found = run(name, job)
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9
    found |= {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu, "peak": peak}
    return found | {"starting": sum(compiling) + (len(sys.modules) - modules) / 500}


if __name__ == "__main__":
    run(sys.argv[1], yaml.safe_load(Path(sys.argv[2]).read_text()))
