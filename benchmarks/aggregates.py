"""Aggregates of five dated orders a node, from Parquet to the features, beside featuretools.

featuretools needs older pandas and setuptools than Airflow's, so the first run installs it into .venv/featuretools.
Neither side's start-up is counted. kinscore's time is that of a whole ``load``.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import kinscore
from benchmarks.peers import peer_python
from benchmarks.results import Figure
from benchmarks.timing import timed

AS_OF = "2025-11-01"
PEER = ["featuretools==1.31.0", "pandas<3", "setuptools<81", "pyarrow"]
# featuretools finds a mode in Python, group by group, but leaves numbers to pandas.
CASES = {"all aggregates": (["amount", "channel"], 10), "numbers only": (["amount"], None)}


def write_tables(folder, size):
    random, rows = np.random.default_rng(size), 5 * size
    orders = {
        "order": np.arange(rows),
        "node": random.integers(0, size, rows),
        "placed_at": np.datetime64("2025-01-01") + np.sort(random.integers(0, 365 * 86_400, rows)).astype("m8[s]"),
        "amount": random.lognormal(3, 1, rows),
        "channel": random.choice(["web", "app", "shop", "phone"], rows),
    }
    pq.write_table(pa.table({"id": np.arange(size), "value": random.random(size)}), folder / "nodes.parquet")
    pq.write_table(pa.table(orders), folder / "orders.parquet")


def time_ours(folder, columns):
    tables = {"orders": {"path": folder / "orders.parquet", "node": "node", "time": "placed_at", "features": columns}}
    keywords = {"nodes": folder / "nodes.parquet", "tables": tables, "target": "value", "features": []}
    seconds, data = timed(kinscore.load, **keywords, as_of=AS_OF, repeats=3)
    return seconds, data.features.columns


def disagreements(ours, theirs):
    """Count the values that differ. Modes are left out, as the two break ties differently."""
    pairs = [(ours["orders.count"], theirs["COUNT(orders)"])]
    pairs += [
        (ours[f"orders.amount.{name}"], theirs[f"{name.upper()}(orders.amount)"]) for name in ("mean", "min", "max")
    ]
    if "orders.channel.proportions" in ours:
        web = pc.map_lookup(ours["orders.channel.proportions"], "web", "first")
        pairs.append((web.fill_null(0), theirs["PERCENT_TRUE(orders.web)"].fill_null(0)))
    return sum((~np.isclose(np.array(one), np.array(other), rtol=1e-12, equal_nan=True)).sum() for one, other in pairs)


def run(sizes):
    command = [
        peer_python("featuretools", PEER),
        "-P",
        "-W",
        "ignore",
        Path(__file__).with_name("featuretools_side.py"),
    ]
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_tables(folder, size)
            for case, (columns, target) in CASES.items():
                seconds, features = time_ours(folder, columns)
                peer_seconds = float(subprocess.check_output([*command, folder, AS_OF, *columns]).split()[-1])
                different = disagreements(features, pq.read_table(folder / "featuretools.parquet"))
                label = f"{case}, {size:,} nodes"
                yield Figure(f"{label}: featuretools, seconds", peer_seconds)
                yield Figure(f"{label}: seconds", seconds)
                yield Figure(f"{label}: times faster than featuretools", peer_seconds / seconds, at_least=target)
                yield Figure(f"{label}: values that differ", different, at_most=0)
