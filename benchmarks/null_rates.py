"""How often each test of autocorrelation rejects a true null at the 5% level, and how often the verdict is right.

Features are autocorrelated, and a panel's outcomes persist, wherever the null allows that.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa

import kinscore
from benchmarks.results import Figure
from kinscore.data import Features
from kinscore.diagnostics import local_geary, local_moran, verdict
from kinscore.diagnostics.autocorrelation import Observed
from kinscore.diagnostics.joins import count_joins
from kinscore.diagnostics.likelihood import likelihood_tests
from kinscore.diagnostics.panel import AlongTime
from kinscore.diagnostics.regression import LeastSquares
from kinscore.diagnostics.rings import rings
from kinscore.diagnostics.variables import outcomes
from kinscore.models import build_model
from tests import synthetic

SIZE, DRAWS = 2000, 2000
# The fewest with which a two-sided test can have a size of exactly 5%.
PERMUTATIONS = 39


def blind(data):
    return build_model("linear", data.task).fit(data, final=False)


def smooth_features(relation, random):
    return synthetic.autoregress(relation, 0.8, random.standard_normal((relation.size, 2)))


def of_values(relation, is_known, random):
    """Skewed numbers, and three classes of unequal size. Each of these functions yields the p-values of a draw."""
    observed, size = Observed(relation, is_known), int(is_known.sum())
    further = [ring for ring, _ in rings(relation, is_known, 3, 200_000, 0)]
    while True:
        numbers, seed = random.exponential(size=(size, 1)), int(random.integers(2**31))
        joins = count_joins(observed.plain, random.choice(3, size, p=[0.5, 0.3, 0.2]), "abc", PERMUTATIONS, seed)
        found = dict(zip(("moran", "geary"), observed.measure(numbers, PERMUTATIONS, seed), strict=True))
        found["relational_autocorrelation"], found["getis_ord"] = observed.on_links(numbers, PERMUTATIONS, seed)
        found |= {"joins_within": joins.within["a"], "joins_between": joins.between, "contingency": joins.contingency}
        yield (
            {f"{name}, permuted": each.p_permutation for name, each in found.items()}
            | {f"{name}, approximated": each.p_analytic for name, each in found.items()}
            | {f"moran at {hop} hops": ring.measure(numbers, 0, 0)[0].p_value for hop, ring in enumerate(further, 2)}
        )


def regressions(relation, is_known, random):
    features = smooth_features(relation, random)
    data = synthetic.dataset(relation, np.where(is_known, 0, np.nan), features)
    while True:
        yield replace(data, target=data.target + features @ [1, -0.5] + random.standard_normal(len(data)))


def of_residuals(relation, is_known, random):
    observed, features = Observed(relation, is_known), smooth_features(relation, random)
    base = synthetic.dataset(relation, np.where(is_known, 0, np.nan), features, 2)
    for seed, data in enumerate(regressions(relation, is_known, random)):
        fitted = blind(data)
        fit = LeastSquares(data, fitted)
        found = {"moran of residuals": fit.moran(observed, 0)} | fit.scores().tests()
        found["geary of residuals"] = observed.measure(outcomes(data, fitted)[1].values, PERMUTATIONS, seed)[1]
        classes = replace(base, target=base.target + (features @ [1.5, -1] + random.logistic(size=len(data)) > 1))
        residual = outcomes(classes, blind(classes))[1]
        found["moran of a logit's residuals"] = observed.measure(residual.values, PERMUTATIONS, seed, residual.units)[0]
        yield {name: each.p_value for name, each in found.items()}


def of_fits(relation, is_known, random):
    for seed, data in enumerate(regressions(relation, is_known, random)):
        tests = likelihood_tests(data, seed, False)
        yield {name: each.p_value for name, each in tests.items() if not name.startswith("log_likelihood")}


def of_nodes(relation, is_known, random):
    """The p-values of all nodes at once."""
    while True:
        values, seed = np.where(is_known, random.exponential(size=len(is_known)), np.nan), int(random.integers(2**31))
        found = {"local moran and G": local_moran, "local geary": local_geary}
        yield {name: function(relation, values, 199, seed).p_value for name, function in found.items()}


def of_panels(is_binary, random, size=500, periods=6):
    """Outcomes that persist for ``space_time``, and that do not for ``temporal``. None pass along the links."""
    loaded = kinscore.load(**synthetic.panel(size, periods, 0, random))
    loaded = loaded if is_binary else replace(loaded, task=synthetic.Regression("y"))
    observed, first = Observed(loaded.graph, loaded.labelled), np.tile(np.arange(periods) == 0, size)
    while True:
        found = {}
        for persistence, statistic in ((0, "temporal"), (2, "space_time")):
            feature = random.standard_normal(len(loaded))
            target = feature + np.repeat(persistence * random.standard_normal(size), periods)
            target += random.logistic(size=len(loaded))
            target = 1.0 * (target > 1) if is_binary else target
            columns = {"x": pa.array(feature), "last known y": pa.array(np.roll(target, 1), mask=first)}
            data = replace(loaded, target=loaded.target * 0 + target, features=Features(len(loaded), columns))
            variables = outcomes(data, blind(data))
            along = AlongTime(data, variables[1], 0)
            test = along.temporal if statistic == "temporal" else partial(along.space_time, observed)
            found |= {f"{statistic} of {each.name}": test(each).p_value for each in variables}
        yield found


def on_graph(source, shape, share, size=SIZE, seed=1):
    random = np.random.default_rng(seed)
    return source(synthetic.graph(shape, size, random), random.random(size) < share, random)


def rejection_rates(source, draws):
    """Return the percentage of each test's p-values that are at most 0.05, among those that are defined."""
    p_values = defaultdict(list)
    for _ in range(draws):
        for name, found in next(source).items():
            p_values[name].append(np.nan if found is None else found)
    return {
        name: 100 * np.sum(np.less_equal(each, 0.05)) / np.sum(np.isfinite(each)) for name, each in p_values.items()
    }


def generated(model, relation, share, random, strength=0.5):
    """Draw from a model, of which ``linear`` and ``logit`` have no dependence beyond their features'."""
    features, noise = smooth_features(relation, random), random.standard_normal(relation.size)
    mean, classes = features @ [0.5, -0.25], 2 if model in ("ising", "logit") else None
    if classes:
        target = synthetic.gibbs(relation, np.outer(mean, [0, 1]), 3 * strength * (model == "ising"), random, 30)
    elif model == "lag":
        target = synthetic.autoregress(relation, strength, mean + noise)
    else:
        target = mean + synthetic.autoregress(relation, strength * (model == "error"), noise)
    return synthetic.dataset(relation, synthetic.hide(target, share, random), features, classes)


def suggested(data, seed=0):
    return kinscore.diagnose(data, seed, permutations=0)["note"][-1].as_py().removesuffix(".").split()[-1]


def verdicts(draws=20):
    for share, model in product((1, 0.3), ("linear", "lag", "error", "logit", "ising")):
        random, name = np.random.default_rng(2), "linear" if model == "logit" else model
        graphs = [synthetic.graph(shape, SIZE, random) for shape in synthetic.SHAPES]
        found = [suggested(generated(model, each, share, random), seed) for each in graphs for seed in range(draws)]
        yield Figure(
            f"{share:.0%} labelled: the verdict on {model} is right, per cent", 100 * np.mean(np.equal(found, name))
        )


def verdicts_without_fits(draws=20):
    """The rule for graphs that are too large to fit twice."""
    for share, model, strength in product((1, 0.3), ("lag", "error"), (0.3, 0.9)):
        random = np.random.default_rng(3)
        graphs = [synthetic.graph(shape, 20_000, random) for shape in synthetic.SHAPES]
        drawn = (generated(model, each, share, random, strength) for each in graphs for _ in range(draws))
        found = [verdict.by_scores(LeastSquares(data, blind(data)).scores()) for data in drawn]
        label = f"20,000 nodes, {share:.0%} labelled: the scores name {model} at {strength}, per cent"
        yield Figure(label, 100 * np.mean(np.equal(found, model)))


def cells():
    for shape, share in product(synthetic.SHAPES, (1, 0.3)):
        for source, draws in ((of_values, 2 * DRAWS), (of_residuals, DRAWS), (of_nodes, 40)):
            yield f"{shape}, {share:.0%} labelled", on_graph(source, shape, share), draws
    for shape, share in (("communities", 1), ("nearest", 0.3)):
        yield f"{shape}, 700 nodes, {share:.0%} labelled", on_graph(of_fits, shape, share, 700), DRAWS // 2
    for kind in ("numbers", "classes"):
        yield f"a panel of {kind}", of_panels(kind == "classes", np.random.default_rng(1)), DRAWS


def run(sizes):
    for label, source, draws in cells():
        for name, rate in rejection_rates(source, draws).items():
            yield Figure(f"{label}: {name}, per cent", rate, 3.5, 6.5)
    yield from verdicts()
    yield from verdicts_without_fits()
