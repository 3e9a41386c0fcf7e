"""Each limit, at and past it, under a cap on memory and time."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import duckdb

from benchmarks.results import Figure
from tests.support import limits

# Of address space, of which the libraries reserve about 2 GB that they never fill.
CAP, SPILL_CAP = 6 * 10**9, 3500 * 10**6
CPU_SECONDS, SECONDS_TO_REFUSE = 3600, 10
# Its groups come to about 4 GB.
CALLS = """
SELECT DISTINCT call % 59 AS src, call % 59 + 1 AS dst
FROM (SELECT min(i) AS call FROM range(20000000) AS calls(i) GROUP BY repeat('x', 150) || i)
"""


class Outcome(NamedTuple):
    code: int
    said: str
    seconds: float
    peak: int


def run_job(job, cap=resource.RLIM_INFINITY):
    def hold():
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    start, command = time.perf_counter(), [sys.executable, "-m", "kinscore", "run", job]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=hold) as process:
        said = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    return Outcome(os.waitstatus_to_exitcode(status), said, time.perf_counter() - start, usage.ru_maxrss * 1024)


def tried(label, job, refusal, cap=CAP):
    """Yield whether a job ran or, given the words of a refusal, was refused quickly with nothing written."""
    before, outcome = {*job.parent.iterdir()}, run_job(job, cap)
    is_refused = outcome.code == 2 and (refusal or "") in outcome.said and {*job.parent.iterdir()} == before
    if not (is_right := is_refused if refusal else outcome.code == 0):
        print(outcome.said[-1000:], file=sys.stderr)
    yield Figure(f"{label}: {'refused, with nothing written' if refusal else 'runs'}", is_right, at_least=1)
    yield Figure(f"{label}: seconds", outcome.seconds, at_most=SECONDS_TO_REFUSE if refusal else None)
    yield Figure(f"{label}: peak GB", outcome.peak / 1e9)


def write_limit(folder, name, size):
    return limits.write_job(folder, limits.LIMITS.get(name, limits.CATEGORIES), size)


def at_the_limits(folder, worker):
    for name, limit in limits.LIMITS.items():
        for size, refusal in (limit.size, limit.at), (limit.size + 1, limit.past):
            job = worker.apply(write_limit, (folder / f"{name}{size}", name, size))
            yield from tried(f"{size:,} {name}", job, refusal)
    job = worker.apply(write_limit, (folder / "categories", "categories", limits.CATEGORIES.size))
    yield from tried(f"{limits.CATEGORIES.size:,} categories", job, None)
    job = worker.apply(write_limit, (folder / "spill", "bytes", 0))
    duckdb.connect(job.parent / "calls.duckdb").close()
    edges = f'edges: {{database: calls.duckdb, sql: "{" ".join(CALLS.split())}"}}'
    job.write_text(limits.JOB.replace("edges: edges", edges))
    yield from tried("a source query larger than the cap", job, None, SPILL_CAP)


def run(sizes):
    # The data is made elsewhere, as a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as name, get_context("spawn").Pool(1) as worker:
        yield from at_the_limits(Path(name), worker)
