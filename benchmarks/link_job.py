"""A whole job on links, from Parquet to each node's ten likeliest new links in DuckDB, on communities with hubs."""

import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import yaml

import kinscore
from benchmarks.results import Figure
from benchmarks.whole_job import commands, measure, write_tables


def through_library(folder, model):
    start = time.perf_counter()
    data = kinscore.load(task="links", edges=folder / "edges.parquet")
    fitted = kinscore.fit(data, model)
    _ = kinscore.diagnose(data), fitted.metrics, fitted.score(data)
    return time.perf_counter() - start


def run(sizes):
    with tempfile.TemporaryDirectory() as name, get_context("spawn").Pool(1) as worker:
        ways = commands(folder := Path(name))
        for size in (1000, *sizes):
            worker.apply(write_tables, (folder, size))
            for model in ("auto", "latent_space", "ergm", "block_model"):
                job = {"name": f"{model}_{size}", "task": "links", "edges": "edges.parquet", "model": model}
                job["output"] = {"database": f"{job['name']}.duckdb", "table": "scores"}
                (folder / "job.yaml").write_text(yaml.safe_dump(job))
                label = f"{size:,} nodes by {model}"
                every_way = model == "auto" and size == 1000
                if every_way:
                    yield Figure(f"{label}: library, seconds", worker.apply(through_library, (folder, model)))
                for way in ways if every_way else ["command line"]:
                    seconds, memory = measure(*ways[way])
                    yield Figure(f"{label}: {way}, seconds", seconds)
                    yield Figure(f"{label}: {way}, peak GB", memory, at_most=4)
