"""`auto`, with its defaults, beside the six peers of ../shared/reference/scoreboard.json."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.metrics import r2_score, roc_auc_score

import kinscore
from benchmarks.public_data import DATA
from benchmarks.results import Figure
from kinscore.seeds import generator


def scoreboard():
    return json.loads((DATA.parent / "reference" / "scoreboard.json").read_text())


def pose(name, case, share, split=0, shuffled=False):
    """Return a dataset with the scoreboard's labels, and the truth in its order."""
    nodes, edges = (pq.read_table(DATA / name / f"{each}.parquet") for each in ("nodes", "edges"))
    truth, is_number = nodes[case["target"]].combine_chunks(), case["loss"] == "one_minus_r2"
    if is_number:
        values = truth.to_numpy(zero_copy_only=False).astype(float)
        truth = pa.array(np.log1p(values) if case["log1p"] else values, from_pandas=True)
    is_shown = np.random.RandomState(split).random_sample(len(nodes)) < share
    nodes = nodes.select(["id", *case["features"]])
    nodes = nodes.append_column("shown", pc.if_else(is_shown, truth, None)).append_column("truth", truth)
    if shuffled:
        ids, order = nodes["id"].combine_chunks(), generator(0, "shuffled links").permutation(len(nodes))
        edges = pa.table({end: ids.take(order).take(pc.index_in(edges[end], ids)) for end in ("src", "dst")})
    task = {"task": "regression" if is_number else "classification", "positive": case.get("positive")}
    data = kinscore.load(nodes=nodes, edges=edges, target="shown", features=case["features"], **task)
    return data, nodes.sort_by("id")["truth"].combine_chunks()


def loss(case, truth, scores):
    is_known = truth.is_valid()
    truth, scores = truth.filter(is_known).to_numpy(zero_copy_only=False), pa.table(scores).filter(is_known)
    if case["loss"] == "one_minus_auc":
        return 1 - roc_auc_score(truth, scores["probability"])
    predicted = scores["prediction"].to_numpy()
    return np.mean(truth != predicted) if case["loss"] == "error_rate" else 1 - r2_score(truth, predicted)


def measure(name, case, share):
    data, truth = pose(name, case, share)
    return loss(case, truth.filter(data.scored), kinscore.fit(data).score(data))


def run(sizes):
    over_best, over_blind = [], []
    for name, case in scoreboard().items():
        for share, peers in case["peers"].items():
            found = measure(name, case, float(share))
            over_best.append(found / min(peers.values()))
            over_blind.append(found / peers["lightgbm"])
            yield Figure(
                f"{name}, {float(share):.0%}: loss {found:.4f}, over the best peer's", over_best[-1], at_most=1.03
            )
    yield Figure("geometric mean of the loss over the best peer's", np.exp(np.mean(np.log(over_best))), at_most=0.88)
    yield Figure("geometric mean over graph-blind LightGBM's", np.exp(np.mean(np.log(over_blind))), at_most=0.5)
