"""A small graph of members who follow each other within three circles, and a job on it."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MEMBERS, NEWCOMERS = 90, 12
# Links are made in January and February. The newcomers make theirs in February alone.
JANUARY, FEBRUARY = "2025-02-01", "2025-03-01"


def circle_of(member):
    return int(member[1:]) % 3


def follows_job(folder):
    random, size = np.random.default_rng(0), MEMBERS + NEWCOMERS
    first, second = np.triu_indices(size, 1)
    is_linked = random.random(len(first)) < np.where(first % 3 == second % 3, 0.4, 0.01)
    first, second, ids = first[is_linked], second[is_linked], np.array([f"m{at}" for at in range(size)])
    days = random.integers(np.where(second < MEMBERS, 0, 31), np.where(random.random(len(first)) < 0.6, 32, 59))
    dates = [date(2025, 1, 1) + timedelta(int(day)) for day in days]
    pq.write_table(pa.table({"src": ids[first], "dst": ids[second], "since": dates}), folder / "follows.parquet")
    return {
        "name": "follows",
        "edges": {"path": str(folder / "follows.parquet"), "time": "since"},
        "model": "block_model",
        "score": {"top": 3},
        "validation": {"folds": {"scheme": "random", "count": 2}},
        "output": {"database": str(folder / "out.duckdb"), "table": "scores"},
    }
