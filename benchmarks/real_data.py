"""Error on public data with most labels hidden. Reads the data sets in ../shared/data, if they are there."""

import numpy as np
import pyarrow.parquet as pq

import kinscore
from benchmarks.public_data import DATA, HOUSE_FEATURES, has_data, with_hidden
from benchmarks.results import Figure


def hidden_and_predicted(name, target, features, model, **keywords):
    nodes = pq.read_table(DATA / name / "nodes.parquet")
    is_hidden = np.random.RandomState(0).random_sample(len(nodes)) >= 0.5
    truth = nodes[target].to_numpy()
    nodes = with_hidden(nodes, target, is_hidden)
    for feature in (feature for feature in features if feature.startswith("log_")):
        nodes = nodes.append_column(feature, [np.log(nodes[feature.removeprefix("log_")].to_numpy())])
    keywords = {"edges": DATA / name / "edges.parquet"} | keywords
    data = kinscore.load(nodes=nodes, target=target, features=features, **keywords)
    order = np.argsort(nodes["id"].to_numpy())
    return truth[order][is_hidden[order]], kinscore.fit(data, model).score(data)["prediction"].to_numpy()


def precision_in_top_200(seed):
    """Rank tolokers' users from 60 of the banned ones."""
    nodes = pq.read_table(DATA / "tolokers" / "nodes.parquet").sort_by("id")
    is_banned, is_confirmed = nodes["banned"].to_numpy().astype(bool), np.zeros(len(nodes), bool)
    is_confirmed[np.random.default_rng([4, seed]).choice(np.flatnonzero(is_banned), 60, replace=False)] = True
    sources = {"nodes": nodes.append_column("confirmed", [is_confirmed]), "edges": DATA / "tolokers" / "edges.parquet"}
    features = [f"x{at}" for at in range(10)]
    data = kinscore.load(**sources, target="confirmed", labels="positive_only", features=features)
    return is_banned[~is_confirmed][kinscore.fit(data).score(data)["rank"].to_numpy() <= 200].mean()


def run(sizes):
    if not has_data():
        return
    for model in ("linear", "ising"):
        truth, predicted = hidden_and_predicted("cora", "topic", ["features"], model)
        yield Figure(
            f"cora, {model}: error rate", np.mean(truth != predicted), at_most=0.14 if model == "ising" else None
        )
    for label, features in HOUSE_FEATURES.items():
        losses = {}
        for model in ("linear", "lag", "error"):
            truth, predicted = hidden_and_predicted(
                "house", "price", features, model, transform="log", task="regression"
            )
            losses[model] = np.mean(np.log(truth / predicted) ** 2)
        ratio = min(losses["lag"], losses["error"]) / losses["linear"]
        yield Figure(f"house, {label}: squared error of lag or error over linear's", ratio, at_most=0.6)
    precision = np.mean([precision_in_top_200(seed) for seed in range(10)])
    yield Figure("tolokers, 60 confirmed cases: precision in the top 200, over ten draws", precision, 0.5)
