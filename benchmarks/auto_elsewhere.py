"""`auto` beyond the scoreboard: with the links shuffled, and on other targets beside kinscore's own other models."""

import warnings

import numpy as np

from benchmarks.results import Figure
from benchmarks.scoreboard import loss, pose, scoreboard
from kinscore.errors import BoundaryWarning
from kinscore.linalg.threads import own_threads
from kinscore.models import build_model

COUNTY = ["net_migration_rate", "birth_rate", "death_rate", "bachelor_rate", "gop_margin"]
BOSTON = ["crim", "zn", "indus", "chas", "nox", "rm", "age", "dis", "rad", "tax", "ptratio", "lstat"]
NUMBER, CLASS = {"loss": "one_minus_r2", "log1p": False}, {"loss": "error_rate"}
# The data set, the case, the labelled share, and the number of splits.
OTHERS = [
    ("columbus", NUMBER | {"target": "crime", "features": ["inc", "hoval"]}, 0.5, 20),
    ("boston", NUMBER | {"target": "cmedv", "features": BOSTON}, 0.1, 10),
    ("boston", NUMBER | {"target": "cmedv", "features": BOSTON}, 0.5, 5),
    ("us_county_2016", NUMBER | {"target": "median_income", "features": COUNTY}, 0.05, 5),
    ("us_county_2016", NUMBER | {"target": "unemployment_rate", "features": []}, 0.3, 3),
    ("polblogs", CLASS | {"target": "leaning", "features": [], "positive": "liberal"}, 0.02, 10),
    ("cora", CLASS | {"target": "topic", "features": []}, 0.2, 3),
    ("cora", CLASS | {"target": "topic", "features": ["features"]}, 0.01, 5),
    ("webkb_texas", CLASS | {"target": "label", "features": ["features"]}, 0.6, 5),
]
BLIND = ("linear", "boosting")


@own_threads()
def losses(name, case, share, models, **posing):
    """Of the final fits alone. Validation would only calibrate them."""
    (data, truth), found = pose(name, case, share, **posing), []
    rows = np.flatnonzero(data.scored)
    for model in models:
        predicted = build_model(model, data.task).fit(data, final=False).predict(data, rows)
        if predicted.ndim == 1:
            scores = {"prediction": predicted}
        else:
            scores = {"prediction": data.task.classes.take(predicted.argmax(axis=1)), "probability": predicted[:, -1]}
        found.append(loss(case, truth.take(rows), scores))
    return found


def run(sizes):
    warnings.simplefilter("ignore", BoundaryWarning)
    for name, case in scoreboard().items():
        for share in map(float, case["peers"]):
            own, *blind = losses(name, case, share, ("auto", *BLIND), shuffled=True)
            yield Figure(f"{name}, {share:.0%}, shuffled: over the better baseline", own / min(blind), at_most=1.02)
    for name, case, share, splits in OTHERS:
        rivals = (*BLIND, *(("lag", "error") if case["loss"] == NUMBER["loss"] else ("ising", "neighbour_vote")))
        own, *others = np.mean([losses(name, case, share, ("auto", *rivals), split=at) for at in range(splits)], axis=0)
        what = f"{name} {case['target']}, {'' if case['features'] else 'no features, '}{share:.0%}"
        yield Figure(f"{what}: loss {own:.3f}, over that of {rivals[np.argmin(others)]}", own / min(others))
