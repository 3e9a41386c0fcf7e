"""`auto` on sets of labels: the functions of yeast's genes, and generated tags whose links do or do not tell."""

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.metrics import average_precision_score

import kinscore
from benchmarks.public_data import DATA, has_data, with_hidden
from benchmarks.results import Figure
from kinscore.linalg.threads import own_threads
from kinscore.models import build_model
from tests import synthetic

BLIND = ("linear", "boosting")
LINKS = {
    "within communities": {},
    "between unlike communities": {"opposed": True},
    "that say nothing": {"pull": 0},
    "within communities that are hidden whole": {"whole_communities": True},
}


def yeast(name, nodes=None, edges="edges"):
    nodes = pq.read_table(DATA / name / "nodes.parquet") if nodes is None else nodes
    features = [each for each in nodes.column_names if each not in ("id", "functions", "split")]
    sources = {"edges": DATA / name / f"{edges}.parquet", "hierarchy": DATA / name / "hierarchy.parquet"}
    return kinscore.load(nodes=nodes, target="functions", features=features, **sources)


def precisions(name, has_roots):
    """Yield each model's micro average precision, from the scores that a job writes with `test` unknown."""
    nodes = pq.read_table(DATA / name / "nodes.parquet")
    whole, data = yeast(name), yeast(name, with_hidden(nodes, "functions", pc.equal(nodes["split"], "test")))
    truth = whole.task.as_columns(whole.target[data.scored])
    counted = np.setdiff1d(np.arange(truth.shape[1]), [] if has_roots else whole.task.hierarchy.levels[0])
    for model in (*BLIND, "auto"):
        scores = kinscore.fit(data, model).score(data).sort_by([("id", "ascending"), ("label", "ascending")])
        probabilities = scores["probability"].to_numpy().reshape(truth.shape)
        yield model, average_precision_score(truth[:, counted], probabilities[:, counted], average="micro")


@own_threads()
def ratio(seed, whole_communities=False, **links):
    """Of `auto`'s log loss to the better baseline's, with a third of 1,500 rows hidden."""
    relation, features, marks = synthetic.tags(1500, 30, np.random.default_rng(seed), **links)
    # The 30 communities take turns along the rows.
    rows = np.arange(0, 1500, 3) if whole_communities else np.arange(500)
    whole = synthetic.multilabel(relation, marks, features)
    data = whole.hide(rows)
    own, *blind = (
        data.task.loss(whole.target[rows], build_model(model, data.task).fit(data).predict(data, rows)).value
        for model in ("auto", *BLIND)
    )
    return own / min(blind)


def run(sizes):
    for name, links in LINKS.items():
        value = np.mean([ratio(seed, **links) for seed in range(3)])
        yield Figure(f"tags, links {name}: log loss over the better baseline's", value, at_most=1.02)
    if not has_data():
        return
    for name, has_roots, target in ("yeast_eisen_funcat", True, 0.42), ("yeast_eisen_go", False, 0.455):
        for model, value in precisions(name, has_roots):
            yield Figure(f"{name}, {model}: micro average precision", value, target if model == "auto" else None)
