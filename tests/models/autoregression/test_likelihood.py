import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.optimize import minimize_scalar

import kinscore
from kinscore.errors import BoundaryWarning, DataError
from kinscore.models.autoregression import Error, Lag
from tests import synthetic
from tests.oracles import DenseAutoregression

MODELS = {"lag": Lag(), "error": Error()}


def figures(fitted):
    terms = fitted.terms()
    return np.array([term.estimate for term in terms]), np.array([term.classical_std_error for term in terms])


def drawn(model, size, share, shape="nearest", rho=0.7, **graph):
    random = np.random.default_rng(0)
    relation = synthetic.graph(shape, size, random, **graph)
    features, target = synthetic.autoregressive(model, relation, random, rho)
    return relation, features, synthetic.hide(target, share, random)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("name", "target", "tolerance", "error_tolerance"),
    [("columbus", "crime", 1e-5, 0.01), ("boston", "cmedv", 1e-5, 0.01), ("house", "price", 1e-3, 0.03)],
)
def test_matches_r(shared, model, name, target, tolerance, error_tolerance):
    reference = json.loads((shared / "reference/spatialreg.json").read_text())[name]
    nodes, errors = pq.read_table(shared / "data" / name / "nodes.parquet"), reference[f"{model}_std_error"]
    features = [term for term in errors if term not in ("intercept", "rho", "lambda")]
    for term in (term for term in features if term.startswith("log_")):
        nodes = nodes.append_column(term, [np.log(nodes[term.removeprefix("log_")].to_numpy())])
    edges, transform = shared / "data" / name / "edges.parquet", "log" if name == "house" else None
    data = kinscore.load(
        nodes=nodes, edges=edges, target=target, features=features, task="regression", transform=transform
    )
    fitted = kinscore.fit(data, model)
    checked = errors if name != "house" else ["rho" if model == "lag" else "lambda"]
    for term in checked:
        assert fitted.estimates[term] == pytest.approx(reference[model][term], abs=tolerance)
    assert fitted.classical_std_errors == pytest.approx(errors, rel=error_tolerance)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("share", [1, 0.4])
@pytest.mark.parametrize("graph", [{}, {"directed": True, "weighted": True}])
def test_small_fits_and_predictions_equal_the_dense_formulas(model, share, graph):
    relation, features, target = drawn(model, 120, share, **graph)
    data, oracle = synthetic.dataset(relation, target, features), DenseAutoregression(model, relation, features, target)
    fitted, (expected, variance) = MODELS[model].fit(data), oracle.estimates()
    estimates, errors = figures(fitted)
    assert estimates == pytest.approx(expected, abs=1e-5)
    assert errors == pytest.approx(oracle.std_errors(expected, variance), rel=1e-4)
    assert fitted.predict(data, np.flatnonzero(data.scored)) == pytest.approx(
        oracle.conditional_mean(estimates), abs=1e-7
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("share", [1, 0.3])
@pytest.mark.parametrize(
    ("graph", "rho", "weighs_rows"),
    [({"shape": "communities"}, 0.8, False), ({"directed": True, "weighted": True}, -0.5, True)],
)
def test_the_methods_for_large_graphs_agree_with_the_dense_likelihood(
    model, share, graph, rho, weighs_rows, monkeypatch
):
    # The oracle's work is cubic, so a graph of half the size is sent the way of a large one.
    monkeypatch.setattr("kinscore.models.autoregression.problem.Problem.is_exact", lambda *_: False)
    relation, features, target = drawn(model, 525, share, rho=rho, **graph)
    weight, known = np.ones(len(target)), ~np.isnan(target)
    if weighs_rows:
        weight[known] = np.random.default_rng(1).uniform(0.3, 3, known.sum())
        weight[known] /= weight[known].mean()
    oracle = DenseAutoregression(model, relation, features, target, weight)
    expected, variance = oracle.estimates()
    estimates, errors = figures(MODELS[model].fit(synthetic.dataset(relation, target, features, weight=weight)))
    assert np.abs((estimates - expected) / errors).max() < 0.25
    assert errors == pytest.approx(oracle.std_errors(estimates, variance), rel=0.03)


@pytest.mark.parametrize("model", MODELS)
def test_more_features_than_labels_are_penalised_and_rho_still_found(model):
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", 1200, random)
    features, target = synthetic.autoregressive(model, relation, random, 0.7, random.normal(0, 0.04, 700))
    wide = {"x": pa.FixedSizeListArray.from_arrays(features.astype(np.float32).ravel(), 700)}
    data = synthetic.dataset(relation, synthetic.hide(target, 0.5, random), wide)
    fitted = MODELS[model].fit(data)
    assert fitted.penalty > 0
    assert fitted.rho == pytest.approx(0.7, abs=0.1)
    with pytest.raises(DataError, match="penalty"):
        type(MODELS[model])(penalty=0).fit(data)


@pytest.mark.parametrize("model", MODELS)
def test_a_coefficient_follows_its_unit(model):
    relation, features, target = drawn(model, 150, 0.6)
    plain, scaled = (MODELS[model].fit(synthetic.dataset(relation, target, features * unit)) for unit in (1, [1e6, 1]))
    assert np.array(figures(scaled)) == pytest.approx(np.array(figures(plain)) / [1, 1e6, 1, 1], rel=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_a_repeated_or_constant_feature_has_no_estimate_and_changes_nothing(model):
    relation, features, target = drawn(model, 150, 0.6)
    padded = np.column_stack([features, features.sum(axis=1), np.full(150, 0.1)])
    plain, estimates = (
        figures(MODELS[model].fit(synthetic.dataset(relation, target, x)))[0] for x in (features, padded)
    )
    assert estimates == pytest.approx(np.insert(plain, 3, [np.nan, np.nan]), abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("isolates", [3, 60])
def test_nodes_without_neighbours_do_not_depend_on_where_zero_lies(isolates):
    random = np.random.default_rng(0)
    relation = synthetic.from_links(300 + isolates, np.transpose(synthetic.nearest_pairs(300, random)))
    features, target = synthetic.autoregressive("lag", relation, random, intercept=0)
    target = synthetic.hide(target, 0.6, random)
    target[-1] = np.nan
    low, high = (synthetic.dataset(relation, target + shift, features) for shift in (0, 100))
    rows, fitted = np.flatnonzero(low.scored), Lag().fit(high)
    assert fitted.predict(high, rows) == pytest.approx(Lag().fit(low).predict(low, rows) + 100, abs=1e-5)
    marked = np.column_stack([features, relation.degrees == 0])
    oracle = DenseAutoregression("lag", relation, marked, target + 100)
    assert fitted.terms()[-2].name == "no_neighbours"
    assert fitted.predict(high, rows) == pytest.approx(oracle.conditional_mean(figures(fitted)[0]), abs=1e-6)


def test_labels_outside_the_training_rows_are_evidence_but_not_fitted():
    relation, features, target = drawn("lag", 200, 0.7)
    weight = (np.arange(200) < 120).astype(float)
    data = synthetic.dataset(relation, target, features, weight=weight)
    fitted, blind = Lag().fit(data), Lag().fit(data.hide(np.arange(120, 200)))
    assert figures(fitted)[0] == pytest.approx(figures(blind)[0])
    expected = DenseAutoregression("lag", relation, features, target).conditional_mean(figures(fitted)[0])
    assert fitted.predict(data, np.flatnonzero(data.scored)) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_rho_near_one_stops_with_a_named_warning(model):
    nodes = np.arange(400)
    ring = synthetic.from_links(400, np.column_stack([nodes, (nodes + 1) % 400]))
    with pytest.warns(BoundaryWarning, match="boundary"):
        fitted = MODELS[model].fit(synthetic.dataset(ring, np.sin(nodes * 2 * np.pi / 400)))
    assert fitted.rho == pytest.approx(0.999)


def test_a_ring_of_100_000_nodes_gets_the_errors_of_the_closed_form():
    size, random = 100_000, np.random.default_rng(0)
    ring = synthetic.from_links(size, np.column_stack([np.arange(size), (np.arange(size) + 1) % size]))
    rho = (
        Error().fit(synthetic.dataset(ring, synthetic.autoregress(ring, 0.6, random.standard_normal(size)))).terms()[-1]
    )
    spectrum = np.cos(2 * np.pi * np.arange(size) / size)
    expected = 1 / np.sqrt(2 * size * np.var(spectrum / (1 - rho.estimate * spectrum)))
    assert rho.classical_std_error == pytest.approx(expected, rel=0.01)
    assert rho.estimate == pytest.approx(0.6, abs=3 * expected)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("size", [50, 1500])
def test_without_links_it_is_least_squares(model, size):
    random = np.random.default_rng(0)
    features, target = random.standard_normal((size, 2)), synthetic.hide(random.standard_normal(size), 0.8, random)
    estimates, errors = figures(MODELS[model].fit(synthetic.dataset(synthetic.from_links(size, []), target, features)))
    known = ~np.isnan(target)
    expected = np.linalg.lstsq(np.column_stack([np.ones(size), features])[known], target[known])[0]
    assert estimates == pytest.approx([*expected, 0], abs=1e-3)
    assert np.isnan(errors[-1])


@pytest.mark.parametrize(("directed", "rho"), [(True, 0.9), (False, 0.99), (False, -0.9)])
def test_many_small_cycles_give_the_rho_of_the_closed_form(directed, rho):
    nodes, length = np.arange(28_000), 14
    relation = synthetic.from_links(
        28_000, np.column_stack([nodes, nodes // length * length + (nodes + 1) % length]), directed
    )
    target = synthetic.autoregress(relation, rho, np.random.default_rng(0).standard_normal(28_000))
    lagged, roots = synthetic.row_standardised(relation) @ target, np.exp(2j * np.pi * np.arange(length) / length)

    def deviance(rho):
        return (
            np.log(np.var(target - rho * lagged))
            - 2 * np.log(np.abs(1 - rho * (roots if directed else roots.real))).mean()
        )

    found = Lag().fit(synthetic.dataset(relation, target)).terms()[-1]
    exact = minimize_scalar(deviance, bounds=(-0.999, 0.999), options={"xatol": 1e-8}).x
    assert found.estimate == pytest.approx(exact, abs=0.25 * found.classical_std_error)
