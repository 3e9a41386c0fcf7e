"""Each model's estimated memory beside its peak."""

import tempfile
from multiprocessing import get_context
from pathlib import Path

import duckdb

from benchmarks.limits import run_job
from benchmarks.results import Figure
from kinscore.stages.budget import DOUBT
from tests.support import sized_jobs

OF_NUMBERS = ("auto", "linear", "boosting", "lag", "error", "combined", "durbin", "slx", "clustering_tree")
OF_CLASSES = ("auto", "ising", "neighbour_vote", "dependency_network", "markov_network", "probability_tree")
SHAPES = [
    *({"model": name} for name in OF_NUMBERS),
    *({"model": name, "classes": count} for name in OF_CLASSES for count in (2, 10)),
    {"model": "bayesian_network", "classes": 10, "acyclic": True},
    *({"model": name, "features": 50} for name in ("auto", "durbin")),
    {"model": "auto", "layers": 4},
    {"model": "auto", "labelled": 0.02},
    {"model": "auto", "labels": 20},
    *({"model": name, "task": "links"} for name in ("auto", "latent_space", "ergm", "block_model")),
]


def estimates(folder, worker, size):
    for number, shape in enumerate(SHAPES):
        job = worker.apply(sized_jobs.write_job, (folder / f"{size}-{number}", size), shape | {"memory": False})
        label, outcome = f"{size:,} nodes, {', '.join(f'{key} {value}' for key, value in shape.items())}", run_job(job)
        if outcome.code:
            raise RuntimeError(f"{label}: {outcome.said[-3000:]}")
        with duckdb.connect(job.parent / "out.duckdb") as output:
            ((estimate,),) = output.sql("SELECT (counts ->> 'estimated_mb')::BIGINT FROM kinscore_runs").fetchall()
        yield Figure(f"{label}: peak GB", outcome.peak / 1e9)
        yield Figure(f"{label}: estimate over peak", estimate * 1e6 / outcome.peak, at_least=0.5, at_most=DOUBT)


def run(sizes):
    # The data is made elsewhere, as a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as name, get_context("spawn").Pool(1) as worker:
        # At a million nodes, all the models together would take hours.
        yield from estimates(Path(name), worker, min(sizes))
