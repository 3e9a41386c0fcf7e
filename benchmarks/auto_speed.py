"""`auto` beside GraphSAGE with Correct and Smooth, at 100,000 nodes with 32 features and 30% labelled.

The first run installs PyTorch into .venv/torch. Each side starts from arrays in memory, with its libraries loaded.
kinscore's time includes the validation folds that calibrate its scores. The peer is given the better of its losses
with and without Correct and Smooth.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import kinscore
from benchmarks.peers import peer_python
from benchmarks.results import Figure
from tests import synthetic

SIZE, WIDTH = 100_000, 32


def classes_cause_features(size, random):
    """Five classes in communities, and features that are a noisy sign of the class: a graph network's home ground."""
    relation = synthetic.graph("communities", size, random)
    target = synthetic.autoregress(relation, 0.9, random.standard_normal((size, 5))).argmax(axis=1)
    return relation, random.normal(0, 0.2, (5, WIDTH))[target] + random.standard_normal((size, WIDTH)), target


def features_cause_classes(size, random):
    """Two classes on a map, from a curved function of the features, a smooth unknown, and the neighbours' classes."""
    relation, features = synthetic.graph("nearest", size, random), random.standard_normal((size, WIDTH))
    own = np.tanh(features[:, :8] @ random.normal(0, 0.6, (8, 6))) @ random.normal(0, 0.6, 6)
    own += synthetic.autoregress(relation, 0.9, random.normal(0, 0.4, size))
    return relation, features, synthetic.gibbs(relation, np.outer(own, [0, 1]), 1.5, random, 20)


def ours(relation, features, labels):
    started = time.perf_counter()
    data = synthetic.dataset(relation, labels, features, int(np.nanmax(labels)) + 1)
    chances = kinscore.fit(data).classes(data)["probability"].to_numpy()
    return time.perf_counter() - started, chances.reshape(data.scored.sum(), -1)


def theirs(relation, features, labels):
    python = peer_python("torch", ["torch==2.13.0", "numpy"])
    with tempfile.TemporaryDirectory() as name:
        links = {"starts": relation.starts, "neighbours": relation.neighbours}
        labels = np.nan_to_num(labels, nan=-1).astype(np.int64)
        np.savez(Path(name) / "graph.npz", features=features.astype(np.float32), labels=labels, **links)
        subprocess.run([python, "-W", "ignore", Path(__file__).with_name("sage_side.py"), name], check=True)
        return dict(np.load(Path(name) / "peer.npz"))


def losses(truth, chances):
    own = chances[np.arange(len(truth)), truth]
    return {"error rate": np.mean(chances.argmax(axis=1) != truth), "log loss": -np.mean(np.log(own))}


def run(sizes):
    for draw in (classes_cause_features, features_cause_classes):
        random, label = np.random.default_rng(5), draw.__name__.replace("_", " ")
        relation, features, target = draw(1000, random)
        ours(relation, features, synthetic.hide(target, 0.3, random))
        relation, features, target = draw(SIZE, random)
        labels = synthetic.hide(target, 0.3, random)
        (seconds, chances), peer = ours(relation, features, labels), theirs(relation, features, labels)
        yield Figure(f"{label}: GraphSAGE, {peer['epochs']} epochs, seconds", float(peer["seconds"]))
        yield Figure(f"{label}: seconds", seconds)
        yield Figure(f"{label}: times faster", peer["seconds"] / seconds, at_least=5)
        is_hidden = np.isnan(labels)
        for name, found in losses(target[is_hidden], chances).items():
            best = min(losses(target[is_hidden], peer[each][is_hidden])[name] for each in ("alone", "smoothed"))
            yield Figure(f"{label}: {name} {found:.4f}, over the peer's", found / best, at_most=1)
