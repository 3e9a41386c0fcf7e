"""Jobs on generated graphs whose hidden outcomes are known, so that published scores can be given a loss."""

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kinscore.graph import EdgeList
from tests import synthetic

_LOSSES = {
    "amount": "(prediction - amount) ** 2",
    "churned": "-ln(CASE WHEN churned THEN probability ELSE 1 - probability END)",
}


def write_graph(folder, shape, size, features=2):
    """The targets are ``amount``, an autoregression, and ``churned``, an Ising draw. 30% of the rows are labelled."""
    random = np.random.default_rng(size)
    src, dst = synthetic.SHAPES[shape](size, random)
    relation, slopes = EdgeList.from_pairs(size, src, dst), random.normal(0, features**-0.5, features)
    columns, amount = synthetic.autoregressive("lag", relation, random, 0.8, slopes)
    churned = synthetic.gibbs(relation, np.outer(columns @ slopes, [0, 1]), 2.0, random, sweeps=20) == 1
    truth, hidden = {"amount": amount, "churned": churned}, random.random(size) >= 0.3
    nodes = {name: pa.array(values, mask=hidden) for name, values in truth.items()}
    nodes |= {f"x{at}": column for at, column in enumerate(columns.T.copy())}
    for name, table in ("nodes", nodes), ("truth", truth):
        pq.write_table(pa.table({"id": np.arange(size)} | table), folder / f"{name}.parquet")
    pq.write_table(pa.table({"src": src, "dst": dst}), folder / "edges.parquet")


def job_on(folder, name, target, model, features=2, **keys):
    job = {"name": name, "target": target, "model": model, "features": [f"x{at}" for at in range(features)]}
    job |= {source: {"path": str(folder / f"{source}.parquet")} for source in ("nodes", "edges")}
    return job | {"output": {"database": str(folder / f"{name}.duckdb"), "table": "scores"}} | keys


def true_loss(folder, job):
    with duckdb.connect(job["output"]["database"], read_only=True) as connection:
        sql = f"SELECT avg({_LOSSES[job['target']]}) FROM scores JOIN read_parquet($truth) USING (id)"
        return connection.execute(sql, {"truth": str(folder / "truth.parquet")}).fetchall()[0][0]
