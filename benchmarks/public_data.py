"""The public data sets in ../shared/data, which several benchmarks read."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
NUMBERS = [
    "yrbuilt",
    "tla",
    "beds",
    "baths",
    "halfbaths",
    "frontage",
    "depth",
    "garagesqft",
    "rooms",
    "lotsize",
    "syear",
]
HOUSE_FEATURES = {
    "5 features": ["age", "log_tla", "log_lotsize", "rooms", "beds"],
    "11 numbers": NUMBERS,
    "11 numbers, 3 categories": [*NUMBERS, "stories", "wall", "garage"],
}


def has_data():
    """Say whether the data sets are there, and print that they are skipped if not."""
    if not DATA.is_dir():
        print(f"Skipped the public data sets: {DATA} is not there.")
    return DATA.is_dir()


def sources(name):
    """Return a data set's nodes and edges, as ``kinscore.load`` takes them."""
    return {part: DATA / name / f"{part}.parquet" for part in ("nodes", "edges")}


def with_hidden(nodes, target, is_hidden):
    """Return a table in which the target is NULL in the marked rows."""
    known = pc.if_else(is_hidden, pa.scalar(None, nodes[target].type), nodes[target])
    return nodes.drop_columns(target).append_column(target, known)
