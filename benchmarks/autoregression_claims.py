"""What least squares loses under autoregression, and how often the family's 95% intervals hold the truth.

It prints the figures of docs/performance.md.
"""

from collections import defaultdict

import numpy as np

from benchmarks.results import Figure
from kinscore.linalg.threads import own_threads
from kinscore.models import build_model
from kinscore.resampling import make_bootstrap
from kinscore.validation.coefficients import term_bounds
from tests import synthetic

SLOPES = np.array([1.0, -0.5, 0.3, 0.2, -0.1])
ESTIMATORS = ("ml", "gmm", "bayes")
# ρ, λ and θ/β.
PROCESSES = {"lag": (0.6, 0, 0), "error": (0, 0.6, 0), "combined": (0.5, 0.4, 0), "durbin": (0.6, 0, 0.5)}
TERMS = ("rho", "lambda", "direct.x0", "indirect.x0", "total.x0")
COVERAGE_NODES, COVERAGE_DRAWS = 2000, 150


def estimates(model, data, **options):
    return np.array([term.estimate for term in build_model(model, data.task, options).fit(data).terms()])


def lag_biases(size, draws, rho=0.6):
    """Return the mean error of each way to estimate a parameter, and the standard error of that mean."""
    random, errors = np.random.default_rng(0), defaultdict(list)
    relation = synthetic.graph("nearest", size, random)
    weights = synthetic.row_standardised(relation)
    for _ in range(draws):
        features, target = synthetic.autoregressive("lag", relation, random, rho, SLOPES)
        data = synthetic.dataset(relation, target, features)
        with_lag = synthetic.dataset(relation, target, np.column_stack([features, weights @ target]))
        errors["slope, least squares without Wy"].append(estimates("linear", data)[1] - SLOPES[0])
        errors["rho, least squares on Wy"].append(estimates("linear", with_lag)[-1] - rho)
        for estimator in "ml", "gmm":
            found = estimates("lag", data, estimator=estimator)
            errors[f"slope, {estimator}"].append(found[1] - SLOPES[0])
            errors[f"rho, {estimator}"].append(found[-1] - rho)
    return {name: (np.mean(each), np.std(each, ddof=1) / np.sqrt(draws)) for name, each in errors.items()}


def error_efficiency(size, draws, lam):
    """Return the bias of least squares' first slope, and by estimator the slopes' squared error over its own.

    Each figure is paired with its simulation error.
    """
    random, errors = np.random.default_rng(0), defaultdict(list)
    relation = synthetic.graph("nearest", size, random)
    for _ in range(draws):
        features, target = synthetic.autoregressive("error", relation, random, lam, SLOPES)
        data = synthetic.dataset(relation, target, features)
        errors["linear"].append(estimates("linear", data)[1:] - SLOPES)
        for estimator in "ml", "gmm":
            errors[estimator].append(estimates("error", data, estimator=estimator)[1:-1] - SLOPES)
    plain, ratios = np.array(errors.pop("linear")), {}
    base = np.sum(plain**2, axis=1)
    for estimator, each in errors.items():
        own = np.sum(np.square(each), axis=1)
        ratio = own.mean() / base.mean()
        ratios[estimator] = ratio, np.std(own - ratio * base) / base.mean() / np.sqrt(draws)
    return (plain[:, 0].mean(), plain[:, 0].std() / np.sqrt(draws)), ratios


def truths(relation, rho, lam, lagged):
    """The parameters, and the first feature's impacts from the eigenvalues of W, whose rows all sum to one."""
    values = np.linalg.eigvalsh(synthetic.normalised(relation).toarray())
    direct, total = np.mean((1 + lagged * values) / (1 - rho * values)), (1 + lagged) / (1 - rho)
    return dict(zip(TERMS, (rho, lam, *SLOPES[0] * np.array([direct, total - direct, total])), strict=True))


def coverage(model, shape, covered):
    """Add to ``covered``, by estimator and term, whether each draw's interval held the truth."""
    random = np.random.default_rng(1)
    relation = synthetic.graph(shape, COVERAGE_NODES, random)
    bootstrap = make_bootstrap(synthetic.dataset(relation, np.zeros(relation.size)))
    true = truths(relation, *PROCESSES[model])
    for seed in range(COVERAGE_DRAWS):
        features, target = synthetic.general_autoregressive(relation, random, *PROCESSES[model], SLOPES[:2])
        data = synthetic.dataset(relation, target, features)
        for estimator in ESTIMATORS:
            fitted = build_model(model, data.task, {"estimator": estimator}).fit(data, seed)
            terms, influence = fitted.all_terms(data, seed)
            for term, bounds in zip(terms, term_bounds(terms, influence, bootstrap, 0.95), strict=True):
                if term.name in true:
                    holds = bounds.get("lower", np.nan) <= true[term.name] <= bounds.get("upper", np.nan)
                    covered[estimator, term.name].append(holds)


def claims():
    for name, (bias, error) in lag_biases(2000, 100).items():
        is_plain = "least squares" in name
        yield Figure(f"lag: bias of {name}", bias)
        yield Figure("    in simulation errors", abs(bias) / error, 3 if is_plain else None, None if is_plain else 3)
    for lam in 0, 0.1, 0.3, 0.5, 0.8:
        (bias, error), ratios = error_efficiency(100, 1000, lam)
        yield Figure(f"error, λ = {lam}: bias of least squares, in simulation errors", abs(bias) / error, at_most=3)
        for estimator, (ratio, error) in ratios.items():
            label = f"error, λ = {lam}: squared error of {estimator} over that of least squares (± {error:.3f})"
            yield Figure(label, ratio, at_most=1 if lam >= 0.3 else None)


def intervals():
    shares = []
    print("| Model | Estimator | " + " | ".join(TERMS) + " |\n" + "|---" * (2 + len(TERMS)) + "|")
    for model in PROCESSES:
        covered = defaultdict(list)
        for shape in synthetic.SHAPES:
            coverage(model, shape, covered)
        found = {key: 100 * np.mean(each) for key, each in covered.items()}
        for estimator in ESTIMATORS:
            cells = (f"{found[estimator, term]:.0f}" if (estimator, term) in found else "" for term in TERMS)
            print(f"| `{model}` | `{estimator}` | {' | '.join(cells)} |", flush=True)
        shares += found.values()
    yield Figure("median coverage", np.median(shares), 93, 97)
    yield Figure("lowest coverage", min(shares), at_least=90)


def run(sizes):
    with own_threads():
        yield from claims()
        yield from intervals()
