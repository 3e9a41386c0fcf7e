"""Generated monthly panels: whether validation foretells the next month, and what more months cost."""

import time

import numpy as np
from sklearn.metrics import roc_auc_score

import kinscore
from benchmarks.results import Figure
from tests import synthetic

DRAWS = 20


def outcome(contagion, seed, size=5000):
    """Return the reported AUC, the next month's, and the reported lift in AUC with its lower bound."""
    keys = synthetic.panel(size, 8, contagion, np.random.default_rng([3, seed]))
    data = kinscore.load(**keys)
    fitted = kinscore.fit(data, "ising", seed=seed)
    rows = {
        row["baseline"]: row for row in fitted.metrics.to_pylist() if (row["model"], row["metric"]) == ("ising", "auc")
    }
    real = roc_auc_score(keys["nodes"]["table"]["y"][-size:], fitted.score(data)["probability"])
    return rows[None]["value"], real, rows["linear"]["value"], rows["linear"]["lower"] > 0


def seconds(size, labelled_periods):
    keys = synthetic.panel(size, labelled_periods + 1, 2.5, np.random.default_rng(0))
    start = time.perf_counter()
    data = kinscore.load(**keys)
    fitted = kinscore.fit(data)
    _ = kinscore.diagnose(data), fitted.metrics, fitted.coefficients, fitted.score(data)
    return time.perf_counter() - start


def run(sizes):
    for label, contagion in {"with contagion": 2.5, "without": 0}.items():
        reported, real, lift, is_shown = np.mean([outcome(contagion, seed) for seed in range(DRAWS)], axis=0)
        yield Figure(f"{label}: reported AUC", reported)
        yield Figure(f"{label}: reported AUC less the next month's", reported - real, -0.02, 0.02)
        yield Figure(f"{label}: lift in AUC", lift, *((0.01, None) if contagion else (-0.002, 0.002)))
        yield Figure(f"{label}: share of draws whose lift's interval is above zero", is_shown)
    for size in sizes:
        one, twelve = (seconds(size, periods) for periods in (1, 12))
        yield Figure(f"{size:,} ids, one labelled month: seconds", one)
        yield Figure(f"{size:,} ids, twelve labelled months: times as long", twelve / one, at_most=13)
