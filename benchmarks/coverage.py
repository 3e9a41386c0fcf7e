"""How often 95% intervals hold the truth, and how wide they are. This takes about two hours on two cores.

It reads the data sets in ../shared/data, and prints the cells that docs/performance.md summarises.
"""

from collections import defaultdict
from itertools import product

import numpy as np
from joblib import Parallel, delayed

from benchmarks.coverage_draws import Setting, draw_batch, graph_named
from benchmarks.results import Figure
from kinscore.models.contract import Influence
from kinscore.resampling import make_bootstrap
from kinscore.validation.bounds import metric_bounds
from kinscore.validation.coefficients import term_bounds
from tests import synthetic

METHODS = ("community", "subgraph", "iid")
FAMILIES = ("linear", "auc", "lag", "ising")
GRAPHS = ("latent groups", "nearest", "communities", "cora", "us_county_2016")
SHARES = (1, 0.3)
MAIN = [Setting(*each) for each in product(GRAPHS, (0, 0.8), SHARES)]
HARD = [Setting(*each) for each in product(("polblogs", "tolokers", "columbus"), (0, 0.8), SHARES)]
HARD += [Setting(*each) for each in product(GRAPHS, (0.95,), SHARES)]
DRAWS_PER_BATCH = 100


def batches(family, setting):
    """The hard settings' fits are slow, so they get fewer draws."""
    if setting in MAIN or family == "linear":
        return 10
    return 2 if family == "auc" or setting.graph != "tolokers" else 1


def intervals(setting, batch, labelled, drawn, methods=METHODS):
    """Return, by statistic and method, a row of (truth, estimate, lower, upper) for each draw."""
    data, found = synthetic.dataset(graph_named(setting.graph), np.where(labelled, 0, np.nan)), {}
    for method in methods:
        bootstrap = make_bootstrap(data, method, batch)
        for name, each in drawn.items():
            if each.influence is None:
                values = [metric.value for metric in each.found]
                bounds = metric_bounds(each.found, bootstrap.on(data.training_rows), 0.95)
            else:
                values, rows = [term.estimate for term in each.found], np.flatnonzero(each.influence.any(axis=1))
                block = each.influence[rows].astype(float)
                influence = Influence(np.arange(len(values)), rows, lambda part, block=block: block[:, part])
                bounds = term_bounds(each.found, influence, bootstrap, 0.95)
            rows = [
                (each.truth, value, own.get("lower"), own.get("upper"))
                for value, own in zip(values, bounds, strict=True)
            ]
            found[name, method] = np.array(rows, float)
    return found


def summarise(rows):
    """Return the per cent of draws that were given an interval and that it covered, and the width over the ideal."""
    truth, estimate, lower, upper = rows.T
    truth, is_given = np.where(np.isnan(truth), np.nanmean(estimate), truth), ~np.isnan(lower)
    width = np.median((upper - lower)[is_given]) / (2 * 1.96 * np.nanstd(estimate)) if is_given.any() else np.nan
    return 100 * is_given.mean(), 100 * np.mean((lower <= truth) & (truth <= upper)), width


def measure(family, setting, batch):
    return intervals(setting, batch, *draw_batch(family, setting, batch, DRAWS_PER_BATCH))


def cells(settings, measure=measure):
    jobs = [(family, each, at) for each in settings for family in FAMILIES for at in range(batches(family, each))]
    rows = defaultdict(list)
    for (_, setting, _), found in zip(jobs, Parallel(-1)(delayed(measure)(*job) for job in jobs), strict=True):
        for (name, method), each in found.items():
            rows[setting, name, method].append(each)
    return {key: summarise(np.vstack(parts)) for key, parts in rows.items()}


def print_table(found, write):
    names = list(dict.fromkeys(name for _, name, _ in found))
    print("\n| Graph | ρ | Labelled | " + " | ".join(names) + " |\n" + "|---" * (3 + len(names)) + "|")
    for setting in dict.fromkeys(setting for setting, _, _ in found):
        row = [write(*(found[setting, name, method] for method in METHODS)) for name in names]
        print(f"| {setting.graph} | {setting.rho} | {setting.share:.0%} | " + " | ".join(row) + " |")


def among_given(community, *others):
    given, covered, width = community
    if not given:
        return "none given"
    return f"{100 * covered / given:.0f} ×{width:.1f}" + (f" ({given:.0f}% given)" if given < 99.5 else "")


def run(sizes, measure=measure):
    main = cells(MAIN, measure)
    print_table(main, lambda own, subgraph, iid: f"**{own[1]:.1f}** ×{own[2]:.2f}<br>{subgraph[1]:.0f} / {iid[1]:.0f}")
    for method in METHODS:
        _, covered, width = np.transpose([cell for key, cell in main.items() if key[2] == method])
        is_default = method == METHODS[0]
        within = 100 * np.mean((covered.round(1) >= 93) & (covered.round(1) <= 97))
        yield Figure(f"{method}: per cent of cells that cover 93–97%", within, at_least=90 if is_default else None)
        yield Figure(f"{method}: lowest coverage", covered.min(), at_least=90 if is_default else None)
        yield Figure(f"{method}: median width over the ideal", np.median(width), at_most=1.15 if is_default else None)
    hard = cells(HARD, measure)
    print_table(hard, among_given)
    covered = [100 * cell[1] / cell[0] for key, cell in hard.items() if key[2] == METHODS[0] and cell[0]]
    yield Figure("hard settings: lowest coverage of the intervals that were given", min(covered), at_least=90)
