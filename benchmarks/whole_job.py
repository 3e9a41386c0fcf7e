"""A whole job from Parquet to DuckDB on communities with hubs: 10 features, 30% labelled, 4.5 link rows a node."""

import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

import kinscore
from benchmarks.results import Figure
from kinscore.graph import EdgeList
from tests import synthetic

FEATURES = [f"x{at}" for at in range(10)]
JOBS = [("amount", "lag"), ("amount", "auto"), ("churned", "auto")]
DAG = """
from airflow.sdk import DAG
from kinscore.operators import scoring_group

with DAG("benchmark", schedule=None):
    scoring_group("job.yaml")
"""


def write_tables(folder, size):
    random = np.random.default_rng(size)
    src, dst = synthetic.community_pairs(size, random)
    relation, slopes = EdgeList.from_pairs(size, src, dst), random.normal(0, 0.3, len(FEATURES))
    features, amount = synthetic.autoregressive("lag", relation, random, 0.8, slopes)
    churned = synthetic.gibbs(relation, np.outer(features @ slopes, [0, 1]), 2.0, random, sweeps=20) == 1
    hidden = random.random(size) >= 0.3
    targets = {"amount": pa.array(amount, mask=hidden), "churned": pa.array(churned, mask=hidden)}
    nodes = pa.table({"id": np.arange(size), **targets, **dict(zip(FEATURES, features.T.copy(), strict=True))})
    pq.write_table(nodes, folder / "nodes.parquet")
    pq.write_table(pa.table({"src": src, "dst": dst}), folder / "edges.parquet")


def measure(command, environment=None):
    """Return a command's seconds and its peak resident memory in GB."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise RuntimeError(log.read().decode()[-3000:])
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def through_library(job, folder):
    start = time.perf_counter()
    sources = {name: folder / job[name] for name in ("nodes", "edges")}
    data = kinscore.load(**sources, target=job["target"], features=FEATURES)
    fitted = kinscore.fit(data, job["model"])
    _ = kinscore.diagnose(data), fitted.metrics, fitted.coefficients, fitted.score(data)
    return time.perf_counter() - start


def commands(folder):
    """Return the ways to run the folder's job.yaml, each as a command and its environment."""
    programs = Path(sys.executable).parent
    (folder / "dags").mkdir()
    (folder / "dags/benchmark.py").write_text(DAG.replace("job.yaml", "../job.yaml"))
    airflow = os.environ | {"AIRFLOW_HOME": str(folder), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    airflow["AIRFLOW__CORE__HOSTNAME_CALLABLE"] = "socket.gethostname"
    measure([programs / "airflow", "db", "migrate"], airflow)
    return {
        "command line": ([programs / "kinscore", "run", folder / "job.yaml"], None),
        "DAG": ([programs / "airflow", "dags", "test", "benchmark"], airflow),
    }


def run(sizes):
    # The heavy work is done elsewhere, as a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as name, get_context("spawn").Pool(1) as worker:
        ways = commands(folder := Path(name))
        for size in (1000, *sizes):
            worker.apply(write_tables, (folder, size))
            for target, model in JOBS:
                job = {"name": f"{target}_{model}_{size}", "nodes": "nodes.parquet", "edges": "edges.parquet"}
                job |= {"target": target, "features": FEATURES, "model": model}
                job["output"] = {"database": f"{job['name']}.duckdb", "table": "scores"}
                (folder / "job.yaml").write_text(yaml.safe_dump(job))
                label, limit = f"{size:,} nodes, {target} by {model}", 2 if size <= 1_000_000 else None
                yield Figure(f"{label}: library, seconds", worker.apply(through_library, (job, folder)))
                for way, command in ways.items():
                    seconds, memory = measure(*command)
                    yield Figure(f"{label}: {way}, seconds", seconds)
                    yield Figure(f"{label}: {way}, peak GB", memory, at_most=limit)
