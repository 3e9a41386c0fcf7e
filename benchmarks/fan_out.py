"""Folds on two Celery workers that share only S3: as one task, fanned out, and with a worker killed.

The graphs have the smallest of the sizes. Each worker has one thread, so two can at best halve a stage's time. That
time runs from the start of the stage's first task to the end of its last, with Airflow's own delays.
"""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.results import Figure
from kinscore.demo.house_prices import house_prices
from tests.support.cluster import WORKERS, Cluster
from tests.support.s3 import s3_server

WAYS = ("single", "fanned", "killed")
SEGMENTS = 12
# With fewer, these kinds would be shared out as whole folds.
SHARES = {"members": 4, "candidates": 4}
HEAD = """
from tests.support.stalling import stall

places = {"artifacts": f"{bucket}/{dag.dag_id}", "output": {"conn_id": "pg", "table": f"{dag.dag_id}.scores"}}
tasks = {"retry_delay": 0, "on_execute_callback": stall if way == "killed" else None}
"""
JOB = HEAD + 'scoring_group(job | places, as_of="2025-01-01", fan_out=None if way == "single" else shares, **tasks)'
REPLICATES = (
    HEAD
    + """
def moran(sample):
    import kinscore

    return kinscore.moran(sample.graph, sample.target, 0).value

statistic = BootstrapOperator(task_id="statistic", statistic=moran, method="subgraph", replicates=200, **tasks)
load = LoadGraphOperator(task_id="load", job=job | places)
load >> (statistic if way == "single" else plan_for(statistic, shares, **tasks))
"""
)


def sources(s3, bucket, name, size, towns=1):
    """Write a map of houses for each town, with no links between them."""
    houses, adjoining = house_prices(size // towns).values()
    ends = [np.char.lstrip(adjoining[end].to_numpy().astype(str), "P").astype(int) for end in ("parcel", "neighbour")]
    count, random = len(houses), np.random.default_rng(0)
    nodes = pa.concat_tables([houses.drop_columns("parcel")] * towns)
    rows = np.arange(len(nodes))
    listed = np.ma.array(nodes["age"].to_numpy() + random.normal(0, 20, len(rows)) > 45, mask=rows % 5 < 2)
    for column, values in {"id": rows, "town": rows // count, "listed": listed}.items():
        nodes = nodes.append_column(column, pa.array(values))
    src, dst = (np.add.outer(count * np.arange(towns), end).ravel() for end in ends)
    paths = {key: f"{bucket}/{name}/{key}.parquet" for key in ("nodes", "edges")}
    for path, table in zip(paths.values(), (nodes, pa.table({"src": src, "dst": dst})), strict=True):
        with s3.files.open(path, "wb") as file:
            pq.write_table(table, file)
    return {"nodes": {"path": paths["nodes"], "id": "id"}, "edges": {"path": paths["edges"]}}


def jobs(s3, bucket, size):
    """Return each kind's job, and the stage that it shares."""
    plain = {"name": "prices", "target": "price", "features": ["area", "age", "style"], "gate": False}
    plain |= sources(s3, bucket, "map", size)
    lag = plain | {"model": "lag", "validation": {"folds": 3}}
    links = {"name": "links", "task": "links", "score": {"top": 3}, "gate": False}
    return {
        "folds": (plain | {"validation": {"folds": 6}}, "fit"),
        "targets": (plain | {"target": ["price", "listed"], "validation": {"folds": 3}}, "fit"),
        "members": (lag | {"model": {"name": "lag", "bagging": {"members": 10}}}, "fit"),
        "candidates": (lag | {"edges": plain["edges"] | {"hops": [1, 2], "directed": [False, True]}}, "fit"),
        "links": (links | {"edges": sources(s3, bucket, "links", size // 5)["edges"]}, "fit"),
        "segments": (lag | sources(s3, bucket, "towns", size, SEGMENTS) | {"partition_by": "town"}, "fit"),
        "shards": (lag | {"shards": 8}, "score"),
        "replicates": (lag, "statistic"),
    }


def run_dag(cluster, dag_id):
    """Run a DAG to its end, and return how many workers were killed and started again on the way."""
    run_id, kills = cluster.trigger(dag_id), 0
    has_ended = "SELECT 1 FROM dag_run WHERE dag_id = ? AND run_id = ? AND end_date IS NOT NULL"
    while True:
        cluster.servers.wait_for(lambda: cluster.stalled() or cluster.select(has_ended, dag_id, run_id), seconds=3600)
        if not cluster.stalled():
            cluster.wait_for_success(dag_id)
            return kills
        cluster.kill_stalled_worker()
        cluster.start_workers()
        kills += 1


def seconds(cluster, dag_id, tasks):
    span = "extract(epoch FROM max(end_date) - min(start_date))"
    sql = f"SELECT {span} FROM task_instance WHERE dag_id = ? AND task_id ~ ? AND state = 'success'"
    return float(cluster.select(sql, dag_id, rf"(^|\.){tasks}")[0][0])


def results(cluster, dag_id):
    if dag_id.startswith("replicates"):
        (run_id,) = cluster.wait_for_success(dag_id)
        entry = f"dags/{dag_id}/dagRuns/{run_id}/taskInstances/statistic/xcomEntries/return_value"
        found = cluster.call("GET", entry)["value"]
    else:
        found = cluster.results(dag_id)
    assert found, f"{dag_id} left no results"
    return found


def figures(cluster, kind, stage):
    single, fanned, killed = (f"{kind}_{way}" for way in WAYS)
    kills = sum(run_dag(cluster, each) for each in (single, fanned, killed))
    yield Figure(f"{kind}: {stage} as one task, s", seconds(cluster, single, stage))
    yield Figure(f"{kind}: {stage} fanned out, s", seconds(cluster, fanned, stage))
    yield Figure(f"{kind}: of that, the first plan, s", seconds(cluster, fanned, f"{stage}_plan$"))
    yield Figure(f"{kind}: units", cluster.logs(fanned).count("Computing "), at_least=2)
    busy = sum("Computing " in cluster.logs(fanned, each) for each in WORKERS)
    yield Figure(f"{kind}: workers that computed units", busy, at_least=2)
    yield Figure(f"{kind}: workers killed in a unit", kills, at_least=1)
    differing = sum(results(cluster, each) != results(cluster, single) for each in (fanned, killed))
    yield Figure(f"{kind}: of those two runs, how many differ from the single task", differing, at_most=0)


def run(sizes, is_wanted=lambda kind: kind == "folds"):
    with tempfile.TemporaryDirectory() as folder, s3_server() as s3, Cluster(Path(folder)) as cluster:
        bucket = s3.bucket()
        chosen = {kind: each for kind, each in jobs(s3, bucket, min(sizes)).items() if is_wanted(kind)}
        for (kind, (job, _)), way in product(chosen.items(), WAYS):
            body = REPLICATES if kind == "replicates" else JOB
            cluster.write(body, "", f"{kind}_{way}", job=job, way=way, bucket=bucket, shares=SHARES.get(kind, 2))
        cluster.start([file.stem for file in cluster.dags.iterdir()])
        for kind, (_, stage) in chosen.items():
            yield from figures(cluster, kind, stage)
