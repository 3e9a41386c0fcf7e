"""Graphs whose links are to be predicted, for tests and benchmarks."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kinscore.data import Features, LinkData
from kinscore.ergm_terms import parse_terms
from kinscore.models.links.ergm.chain import Chain
from kinscore.models.links.ergm.statistics import Statistics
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


def ergm_draws(terms, coefficients, size, directed=False):
    """Yield graphs from an exponential random graph model, whose nodes have a number ``x`` and a ``group`` of five."""
    random = np.random.default_rng(0)
    features = {"x": pa.array(random.normal(size=size)), "group": pa.array(np.resize(list("abcde"), size))}
    data = link_data(size, *random.integers(size, size=(2, 3 * size)), directed, features)
    chain = Chain(Statistics(parse_terms(terms), data), data, random)
    chain.run(coefficients, 1, 500 * size)
    while True:
        chain.run(coefficients, 1, 300 * size)
        yield data.with_links(*chain.links)
