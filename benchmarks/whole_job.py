"""A whole job beside one written by hand, on communities with hubs: 10 features, 30% labelled, 5 links a node.

Both go from Parquet to DuckDB in a process of their own. Ours is `kinscore run`, with its diagnostics, baselines,
intervals and report. Losses are on the scored rows, whose true values neither side is given.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from benchmarks.results import Figure
from kinscore.graph import EdgeList
from tests import synthetic

FEATURES = [f"x{at}" for at in range(10)]
# By target and model, the most of the hand-written job's time that ours may take at a million nodes.
SHARES = {"churned": {"ising": 0.5, "auto": 2}, "amount": {"lag": None, "auto": 2}}
LOSSES = {"churned": "-avg(ln(if(churned, probability, 1 - probability)))", "amount": "avg((amount - prediction) ^ 2)"}
DAG = """
from airflow.sdk import DAG
from kinscore.operators import scoring_group

with DAG("benchmark", schedule=None):
    scoring_group("job.yaml")
"""


def write_tables(folder, size):
    random = np.random.default_rng(size)
    src, dst = synthetic.community_pairs(size, random, links=5)
    relation, slopes = EdgeList.from_pairs(size, src, dst), random.normal(0, 0.3, len(FEATURES))
    features, amount = synthetic.autoregressive("lag", relation, random, 0.8, slopes)
    churned = synthetic.gibbs(relation, np.outer(features @ slopes, [0, 1]), 2.0, random, sweeps=20) == 1
    hidden = random.random(size) >= 0.3
    targets = {"amount": pa.array(amount, mask=hidden), "churned": pa.array(churned, mask=hidden)}
    nodes = pa.table({"id": np.arange(size), **targets, **dict(zip(FEATURES, features.T.copy(), strict=True))})
    pq.write_table(nodes, folder / "nodes.parquet")
    pq.write_table(pa.table({"id": np.arange(size), "amount": amount, "churned": churned}), folder / "truth.parquet")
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


def write_job(folder, target, model):
    """Write job.yaml, and return the command that runs it with the file that it writes to."""
    job = {"name": f"{target}_{model}", "nodes": "nodes.parquet", "edges": "edges.parquet", "target": target}
    job |= {"features": FEATURES, "model": model, "output": {"database": f"{job['name']}.duckdb", "table": "scores"}}
    (folder / "job.yaml").write_text(yaml.safe_dump(job))
    return [Path(sys.executable).parent / "kinscore", "run", folder / "job.yaml"], folder / job["output"]["database"]


def loss(database, target):
    query = f"SELECT {LOSSES[target]} FROM scores JOIN read_parquet($truth) USING (id)"
    with duckdb.connect(database, read_only=True) as connection:
        return connection.execute(query, {"truth": str(database.parent / "truth.parquet")}).fetchall()[0][0]


@contextmanager
def tables(size):
    """They are made elsewhere, as a child's peak memory starts from its parent's."""
    with tempfile.TemporaryDirectory() as name:
        with get_context("spawn").Pool(1) as worker:
            worker.apply(write_tables, (Path(name), size))
        yield Path(name)


def warm_up(jobs):
    """Fill the compilation cache, with the kernels that only a larger graph needs too."""
    with tables(60_000) as folder:
        for target, model in jobs:
            measure(write_job(folder, target, model)[0])


def run(sizes):
    warm_up((target, model) for target, models in SHARES.items() for model in models)
    for size in sizes:
        with tables(size) as folder:
            for target in SHARES:
                yield from _side_by_side(folder, size, target)


def _side_by_side(folder, size, target):
    label, is_judged = f"{size:,} nodes, {target}", size == 1_000_000
    theirs, memory = measure([sys.executable, Path(__file__).with_name("by_hand_side.py"), folder, target, *FEATURES])
    their_loss = loss(folder / "by_hand.duckdb", target)
    yield Figure(f"{label} by hand: seconds", theirs)
    yield Figure(f"{label} by hand: peak GB", memory)
    for model, share in SHARES[target].items():
        command, database = write_job(folder, target, model)
        seconds, memory = measure(command)
        yield Figure(f"{label} by {model}: seconds", seconds)
        yield Figure(f"{label} by {model}: share of the time", seconds / theirs, at_most=share if is_judged else None)
        ratio = loss(database, target) / their_loss
        yield Figure(f"{label} by {model}: share of the loss", ratio, at_most=1 if model == "auto" else None)
        yield Figure(f"{label} by {model}: peak GB", memory, at_most=2 if is_judged else None)
