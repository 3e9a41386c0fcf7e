"""featuretools' side of the benchmark of aggregates. It runs in an environment of its own, and prints its seconds."""

import sys
import time
from pathlib import Path

import featuretools as ft
import pandas as pd

folder, as_of, *columns = sys.argv[1:]
start = time.perf_counter()
nodes = pd.read_parquet(Path(folder, "nodes.parquet"), columns=["id"])
orders = pd.read_parquet(Path(folder, "orders.parquet"), columns=["order", "node", "placed_at", *columns])
types, primitives = {"node": "Integer", "placed_at": "Datetime", "amount": "Double"}, ["count", "mean", "min", "max"]
if "channel" in columns:
    # It has no primitive for proportions, so each level becomes a boolean.
    levels = pd.get_dummies(orders["channel"])
    orders = orders.join(levels)
    types |= {"channel": "Categorical"} | dict.fromkeys(levels, "Boolean")
    primitives += ["mode", "percent_true"]
entities = ft.EntitySet()
entities.add_dataframe(nodes, "nodes", index="id", logical_types={"id": "Integer"})
entities.add_dataframe(orders, "orders", "order", types | {"order": "Integer"}, time_index="placed_at")
entities.add_relationship("nodes", "id", "orders", "node")
matrix, _ = ft.dfs(
    entityset=entities,
    target_dataframe_name="nodes",
    agg_primitives=primitives,
    trans_primitives=[],
    max_depth=1,
    cutoff_time=pd.Timestamp(as_of),
    include_cutoff_time=False,
)
print(time.perf_counter() - start)
matrix.sort_index().to_parquet(Path(folder, "featuretools.parquet"))
