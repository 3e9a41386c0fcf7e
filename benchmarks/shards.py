"""Scoring in 8 shards beside scoring the whole graph: 10 features, 30% labelled, each step in a process of its own."""

import json
import sys
import tempfile
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path

from benchmarks.results import Figure
from benchmarks.whole_job import measure
from kinscore.diagnostics.overlap import RELATIVE
from kinscore.job import parse_job
from kinscore.modes import MODES
from kinscore.stages import STAGES, Run
from tests import synthetic
from tests.support.known_truth import job_on, true_loss, write_graph

SHARDS, FEATURES = 8, 10
JOBS = [("amount", "lag"), ("churned", "ising"), ("amount", "auto"), ("churned", "auto")]


def step(stage, folder):
    """Run one stage of the folder's job.json, and leave its summary there."""
    place = folder / "location"
    if stage == "load":
        job = parse_job(json.loads((folder / "job.json").read_text()), folder)
        run = Run.start(job, "benchmark", datetime.now(UTC))
        place.write_text(str(run.folder))
    else:
        run = Run.resume(place.read_text())
    summary = STAGES[stage](run)
    summary["bytes"] = sum(file.stat().st_size for file in run.folder.rglob("*") if file.is_file())
    (folder / "summary.json").write_text(json.dumps(summary))


def steps(folder, job):
    """Return each stage's summary, with its process's peak memory."""
    (folder / "job.json").write_text(json.dumps(job))
    found = {}
    for stage in MODES["both"]:
        _, memory = measure([sys.executable, "-m", "benchmarks.shards", stage, folder])
        found[stage] = json.loads((folder / "summary.json").read_text()) | {"memory": memory}
    return found


def compare(folder, size, shape, target, model, worker):
    label, name = f"{size:,} nodes, {shape}, {target} by {model}", f"{size}_{shape}_{target}_{model}"
    # On a small graph the default sample would be all of it.
    shards = {"count": SHARDS} | ({"sample": size // 2} if size < 200_000 else {})
    whole = job_on(folder, f"whole_{name}", target, model, FEATURES)
    sharded = job_on(folder, f"sharded_{name}", target, model, FEATURES, shards=shards)
    runs = {"whole": steps(folder, whole), "sharded": steps(folder, sharded)}
    losses = [worker.apply(true_loss, (folder, job)) for job in (sharded, whole)]
    counts, overlap = runs["sharded"]["load"]["counts"], runs["sharded"]["score"]["overlap"][target]
    yield Figure(f"{label}: loss in shards over loss whole", losses[0] / losses[1], at_most=1.01)
    yield Figure(f"{label}: shards' difference over scores' spread", overlap[RELATIVE])
    yield Figure(f"{label}: halo rows per row", counts["shards.halo_nodes"] / size)
    yield Figure(f"{label}: artifacts after loading, GB", runs["sharded"]["load"]["bytes"] / 1e9)
    for way, summaries in runs.items():
        for stage, summary in summaries.items():
            yield Figure(f"{label}: {way}, {stage}, seconds", summary["seconds"])
            yield Figure(f"{label}: {way}, {stage}, peak GB", summary["memory"])


def run(sizes):
    # The heavy work is done elsewhere, as a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as name, get_context("spawn").Pool(1) as worker:
        for size in sizes:
            for shape in synthetic.SHAPES:
                worker.apply(write_graph, (Path(name), shape, size, FEATURES))
                for target, model in JOBS:
                    yield from compare(Path(name), size, shape, target, model, worker)


if __name__ == "__main__":
    step(sys.argv[1], Path(sys.argv[2]))
