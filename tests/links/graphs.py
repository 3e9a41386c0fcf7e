"""Graphs whose links are to be predicted, for tests and benchmarks."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kinscore.data import Features, LinkData
from tests import synthetic


def link_data(size, src, dst, directed=False, features=None):
    none = np.empty(0, np.int32)
    empty = LinkData(pa.table({"id": np.arange(size)}), Features(size, features or {}), none, none, directed)
    return empty.with_links(np.asarray(src, np.int32), np.asarray(dst, np.int32))


def communities(size, seed=0, directed=False, **options):
    random = np.random.default_rng(seed)
    return link_data(size, *synthetic.community_pairs(size, random, **options), directed)


def public(folder, directed=False, edges="edges"):
    """Return a public set's graph, and its nodes in the graph's order."""
    nodes, links = pq.read_table(folder / "nodes.parquet").sort_by("id"), pq.read_table(folder / f"{edges}.parquet")
    ids = nodes["id"].to_numpy()
    return link_data(
        len(ids), *(np.searchsorted(ids, links[end].to_numpy()) for end in ("src", "dst")), directed
    ), nodes
