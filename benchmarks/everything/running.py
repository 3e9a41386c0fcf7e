"""Running cells, and keeping their results in a file."""

import json
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack, suppress
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
import yaml

from benchmarks.everything.design import Cell
from benchmarks.everything.places import Places, copy
from benchmarks.everything.shapes import SHAPES
from benchmarks.everything.subjects import SUBJECTS
from benchmarks.whole_job import commands, measure

_TABLES = ("nodes", "edges")


def read_results(folder):
    """Return each cell's latest result."""
    file = folder / "results.jsonl"
    rows = map(json.loads, file.read_text().splitlines() if file.exists() else [])
    return {Cell(*row.pop("cell")): row for row in rows}


def run_cells(cells, folder, cap):
    """Yield each cell with its result, which is by then in the folder's file. Small ones go first."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        bench = _Bench(Path(stack.enter_context(tempfile.TemporaryDirectory())), folder / "kernels", stack, cap)
        for cell in sorted(cells, key=lambda cell: (cell.size, cell.start == "cold", cell.interface != "library")):
            try:
                result = bench.measure(cell)
            except TimeoutError:
                result = {"failure": f"over the cap of {cap:g} s"}
            except Exception as error:
                result = {"failure": f"{type(error).__name__}: {str(error).strip()[-300:]}"}
            with (folder / "results.jsonl").open("a") as file:
                print(json.dumps({"cell": cell, **result}), file=file)
            yield cell, result


class _Bench:
    """The heavy work is done in a worker, as a child's peak memory starts from its parent's."""

    def __init__(self, scratch, kernels, stack, cap):
        self._scratch, self._kernels, self._cap = scratch, kernels.resolve(), cap
        self._places, self._written, self._worker = Places(scratch, stack), set(), None
        stack.enter_context(patch.dict(os.environ, NUMBA_CACHE_DIR=str(self._kernels)))
        stack.callback(self._stop_worker)

    def measure(self, cell):
        """A warm run that turns out to have compiled or imported much is repeated."""
        result = self._once(cell)
        if result.pop("starting") > result["seconds"] / 10 and cell.start == "warm":
            result = self._once(cell)
            del result["starting"]
        return result

    def _once(self, cell):
        subject, state = SUBJECTS[cell.subject], self._scratch / "state"
        shutil.rmtree(state, ignore_errors=True)
        job = subject.job(cell.shape, self._sources(cell), self._places.output(subject.output))
        job |= {"artifacts": str(state / "runs"), "store": str(state / "models")}
        if (cell.interface, cell.start) == ("library", "warm"):
            return self._in_worker(_measure_warm, cell.subject, job, cap=self._cap)
        (file := self._scratch / "job.yaml").write_text(yaml.safe_dump(job))
        if cell.interface == "library":
            command, environment = [sys.executable, "-m", "benchmarks.everything.library", cell.subject, file], None
        else:
            command, environment = self._commands["command line" if cell.interface == "cli" else "DAG"]
        # Only Airflow's settings, as the other variables date from before any later server started.
        settings = {name: value for name, value in (environment or {}).items() if name.startswith("AIRFLOW")}
        kernels = state / "kernels" if cell.start == "cold" else self._kernels
        return self._as_process(command, os.environ | settings | {"NUMBA_CACHE_DIR": str(kernels)})

    def _as_process(self, command, environment):
        start, cpu, kernels = time.perf_counter(), _cpu_of_children(), set(self._kernels.rglob("*.nbc"))
        try:
            seconds, peak = measure(["timeout", "--kill-after=5", str(self._cap), *command], environment)
        except RuntimeError:
            if time.perf_counter() - start >= self._cap:
                raise TimeoutError from None
            raise
        starting = seconds if set(self._kernels.rglob("*.nbc")) - kernels else 0
        return {"seconds": seconds, "cpu": _cpu_of_children() - cpu, "peak": peak, "starting": starting}

    @cached_property
    def _commands(self):
        return commands(self._scratch)

    def _sources(self, cell):
        subject = SUBJECTS[cell.subject]
        names = {table: f"{table}_{subject.layout}_{cell.shape}_{cell.size}" for table in _TABLES}
        files = [self._places.source("parquet", name)["path"] for name in names.values()]
        sources = {table: self._places.source(subject.source, name) for table, name in names.items()}
        if not Path(files[-1]).exists():
            self._in_worker(_write_tables, cell.shape, subject.layout, cell.size, files)
        for file, source in zip(files, sources.values(), strict=True):
            if subject.source != "parquet" and (file, subject.source) not in self._written:
                self._in_worker(copy, file, subject.source, source)
                self._written.add((file, subject.source))
        return sources

    def _in_worker(self, function, *arguments, cap=None):
        """A worker that passes the cap, or dies, is replaced."""
        if self._worker is None:
            self._worker = ProcessPoolExecutor(1, get_context("spawn"))
            self._pid = self._worker.submit(os.getpid).result()
        try:
            return self._worker.submit(_with_environment, dict(os.environ), function, *arguments).result(cap)
        except TimeoutError:
            self._stop_worker()
            raise
        except BrokenExecutor:
            self._worker = None
            raise

    def _stop_worker(self):
        if self._worker:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            self._worker.shutdown()
            self._worker = None


def _with_environment(environment, function, *arguments):
    os.environ.clear()
    os.environ.update(environment)
    return function(*arguments)


def _measure_warm(name, job):
    # Here, so that only the worker holds the engine.
    from benchmarks.everything.library import measure_warm

    return measure_warm(name, job)


def _write_tables(shape, layout, size, files):
    for table, file in zip(SHAPES[shape].tables(layout, size), files, strict=True):
        pq.write_table(table, file)


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
