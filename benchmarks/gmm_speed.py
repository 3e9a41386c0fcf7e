"""The moment estimators, from Parquet to estimates and classical errors, beside spreg's GM_Lag and GM_Error.

spreg is given its quickest weights, a sparse matrix in a WSP, and is spared its diagnostics and impacts. The ids are
row numbers, which its side relies on and kinscore's does not. spreg warns of a WSP, so up to 100,000 nodes it is also
timed on the matrix itself, from which it builds the W that it asks for.
"""

import contextlib
import io
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import spreg
from libpysal.weights import WSP
from scipy import sparse

import kinscore
from benchmarks.autoregression_speed import MODELS, SLOPES, drawn
from benchmarks.results import Figure
from benchmarks.timing import timed
from kinscore.graph import EdgeList
from tests import synthetic

FEATURES = [f"x{at}" for at in range(len(SLOPES))]
PEERS = {"lag": partial(spreg.GM_Lag, w_lags=2, spat_diag=False, spat_impacts=None), "error": spreg.GM_Error}


def ours(folder, model):
    data = kinscore.load(nodes=folder / "nodes.parquet", edges=folder / "edges.parquet", target="y", features=FEATURES)
    fitted, term = kinscore.fit(data, {"name": model, "estimator": "gmm"}), MODELS[model][0]
    return fitted.estimates[term], fitted.classical_std_errors


def peer(folder, model, wrap=WSP):
    nodes, edges = (pq.read_table(folder / f"{name}.parquet") for name in ("nodes", "edges"))
    ends = edges["src"].to_numpy(), edges["dst"].to_numpy()
    keep = ends[0] != ends[1]
    links = sparse.csr_matrix((keep, ends), shape=(len(nodes), len(nodes)))
    links = links + links.T
    counts = np.diff(links.indptr)
    links.data = np.repeat(1 / np.maximum(counts, 1), counts)
    target, features = nodes["y"].to_numpy()[:, None], np.column_stack([nodes[name] for name in FEATURES])
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        fitted = PEERS[model](target, features, w=wrap(links))
    return fitted.betas[-1, 0], fitted.std_err


def write_tables(folder, shape, model, size):
    random = np.random.default_rng(size)
    src, dst = synthetic.SHAPES[shape](size, random)
    features, target = drawn(model, EdgeList.from_pairs(size, src, dst), random)
    columns = dict(zip(FEATURES, features.T.copy(), strict=True))
    pq.write_table(pa.table({"id": np.arange(size), "y": target, **columns}), folder / "nodes.parquet")
    pq.write_table(pa.table({"src": src, "dst": dst}), folder / "edges.parquet")


def compare(shape, model, size):
    label = f"{model}, {shape}, {size:,} nodes"
    with tempfile.TemporaryDirectory() as folder:
        write_tables(Path(folder), shape, model, size)
        seconds, (estimate, _) = timed(ours, Path(folder), model, repeats=3)
        peer_seconds, (peer_estimate, _) = timed(peer, Path(folder), model, repeats=3 if size <= 100_000 else 1)
        if size <= 100_000:
            with_w = timed(peer, Path(folder), model, sparse.csr_matrix)[0]
            yield Figure(f"{label}: times faster than spreg with a W", with_w / seconds)
    yield Figure(f"{label}: seconds", seconds)
    yield Figure(f"{label}: spreg, seconds", peer_seconds)
    yield Figure(f"{label}: times faster than spreg", peer_seconds / seconds, at_least=2)
    yield Figure(f"{label}: difference from spreg's estimate", abs(estimate - peer_estimate), at_most=1e-3)


def run(sizes):
    for size in sizes:
        for shape in synthetic.SHAPES:
            for model in PEERS:
                yield from compare(shape, model, size)
