from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from pydantic import ValidationError
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist
from scipy.special import expit, log_expit
from sklearn.metrics import roc_auc_score

import kinscore
from kinscore.cli import main
from kinscore.data import Features
from kinscore.errors import DataError
from kinscore.job.models import ModelSpec
from kinscore.models.links.latent import LatentSpace, design, locality, sampler, simulation
from kinscore.models.links.latent.geometry import Geometry
from kinscore.models.links.latent.likelihood import Likelihood, Pairs
from tests.links.graphs import communities, link_data, public
from tests.links.spaces import COEFFICIENTS, closeness, planted, with_camps
from tests.support.warehouse import query
from tests.test_guides import blocks

KINDS = [(geometry, directed) for geometry in ("distance", "projection") for directed in (False, True)]


def all_pairs(data):
    return data.distinct(*np.divmod(np.arange(len(data) ** 2), len(data)))


@pytest.fixture(scope="module")
def fitted():
    data, positions, log_odds = planted(400, degree=24)
    return data, LatentSpace().fit(data), positions, log_odds


@pytest.mark.parametrize(("geometry", "directed"), KINDS)
@pytest.mark.parametrize("dimensions", [3, 8])
def test_the_likelihood_and_its_gradient_follow_the_formula(geometry, directed, dimensions):
    random = np.random.default_rng(0)
    src, dst = all_pairs(link_data(7, [], [], directed))
    table, change = random.normal(size=(2, 7, 2 + dimensions))
    response, weight = np.float32([random.random(len(src)) < 0.3, random.uniform(1, 3, len(src))])

    def formula(table):
        odds = table[src, 0] + table[dst, int(directed)] + closeness(table[:, 2:], geometry, directed)[src, dst] - 1
        return weight @ log_expit(np.where(response, odds, -odds))

    pairs = Pairs(src, dst, np.ones((1, len(src)), np.float32), response, weight)
    likelihood = Likelihood(Geometry(geometry == "distance", directed), is_binary=True)
    found = likelihood(table.astype(np.float32), np.array([-1.0]), [pairs], total=True)
    assert found.log_likelihood == pytest.approx(formula(table), rel=1e-3)
    slope = (formula(table + 1e-6 * change) - formula(table - 1e-6 * change)) / 2e-6
    assert np.sum(found.slope * change) == pytest.approx(slope, rel=2e-3, abs=2e-3)


def test_case_control_with_every_non_link_is_exact():
    data = communities(120, members=30)
    exact, every, some = (
        LatentSpace(likelihood=name, controls=count).fit(data).log_odds(data, *all_pairs(data))
        for name, count in [("exact", 3), ("case_control", 100), ("case_control", 3)]
    )
    assert np.array_equal(exact, every)
    assert 0.9 < np.corrcoef(exact, some)[0, 1] < 0.9999


@pytest.mark.parametrize("options", [{}, {"geometry": "projection"}, {"estimator": "bayes", "draws": 60}], ids=str)
def test_sampsons_factions_are_apart(shared, options):
    data, nodes = public(shared / "data" / "sampson", directed=True)
    positions, groups = LatentSpace(**options).fit(data).layout().positions, np.array(nodes["group"].to_pylist())
    names = np.unique(groups)
    centres = [positions[groups == name].mean(axis=0) for name in names]
    assert len(names) == 3
    assert np.array_equal(names[cdist(positions, centres).argmin(axis=1)], groups)


def assert_recovered(fit, positions):
    assert procrustes(positions, fit.layout().positions[:, :2])[2] < 0.2
    for term in fit.terms()[1:]:
        assert abs(term.estimate - COEFFICIENTS[term.name]) < 3 * term.classical_std_error
        assert term.classical_std_error < 0.4 * abs(COEFFICIENTS[term.name])


def test_a_planted_space_is_recovered_with_its_dimensions(fitted):
    _, fit, positions, _ = fitted
    assert not fit.is_exact
    assert fit.statistics()["dimensions"] == 2
    assert fit.statistics()["sender_sd"] == pytest.approx(0.5, abs=0.15)
    assert_recovered(fit, positions)


@pytest.mark.parametrize(("geometry", "directed"), KINDS[1:])
def test_other_planted_spaces_are_recovered_with_their_nodes_renumbered(geometry, directed, monkeypatch):
    monkeypatch.setattr(locality, "_LARGE", 0)
    data, positions, _ = planted(200, 0, directed, geometry)
    assert_recovered(LatentSpace(geometry, dimensions=2).fit(data), positions)


def test_an_error_allows_for_the_node_effects_that_could_stand_in(fitted):
    data, fit, _, _ = fitted
    error = next(term.classical_std_error for term in fit.terms() if term.name == "nodecov(age)")
    # That of regressing the true effects on age. A logistic regression's would be about half of it.
    assert 1 < error / (0.5 / 10 / np.sqrt(len(data))) < 2


def test_the_draws_agree_with_importance_sampling_from_the_prior(monkeypatch):
    # Lighter tails than the default prior's, so that both methods settle quickly.
    monkeypatch.setattr(sampler, "PRIOR_FREEDOM", 10)
    monkeypatch.setattr(design, "_INTERCEPT_SD", 2.0)
    data, random, count = link_data(5, [0, 0, 1, 3], [1, 2, 2, 4]), np.random.default_rng(0), 100_000
    src, dst = all_pairs(data)
    positions = random.normal(size=(count, 5, 2)) * np.sqrt(10 / random.chisquare(10, (count, 1, 1)))
    effects = random.normal(size=(count, 5)) * np.sqrt(10 / random.chisquare(10, (count, 1)))
    odds = effects[:, src] + effects[:, dst] - np.linalg.norm(positions[:, src] - positions[:, dst], axis=2)
    odds += (intercepts := random.normal(0, 2, count))[:, None]
    weights = np.exp(log_expit(np.where(data.find(src, dst) >= 0, odds, -odds)).sum(axis=1))
    fit = LatentSpace(dimensions=2, estimator="bayes", draws=400).fit(data)
    assert expit(fit.log_odds(data, src, dst)) == pytest.approx(np.average(expit(odds), 0, weights), abs=0.04)
    (term,) = fit.terms()
    assert term.estimate == pytest.approx(np.average(intercepts, 0, weights), abs=0.2)
    assert term.classical_std_error == pytest.approx(np.sqrt(np.cov(intercepts, aweights=weights)), rel=0.15)


@pytest.mark.parametrize(("geometry", "directed"), [KINDS[0], KINDS[3]])
def test_signed_values_are_predicted_and_leave_presence_alone(geometry, directed):
    data, _ = with_camps(communities(150, 0, directed, members=30))
    hidden = np.arange(0, data.links, 10)
    seen, pairs, model = data.hide(hidden), (data.src[hidden], data.dst[hidden]), LatentSpace(geometry, 2)
    seen = replace(seen, value=np.where(np.arange(seen.links) % 20, seen.value + 100, np.nan))
    fit, plain = model.fit(seen), replace(seen, value=None)
    for each in (fit, fit.rule.on(seen)):
        assert np.sqrt(np.mean((each.values(seen, *pairs) - 100 - data.value[hidden]) ** 2)) < 1
    assert np.array_equal(fit.log_odds(seen, *pairs), model.fit(plain).log_odds(plain, *pairs))


def test_estimates_keep_presence_and_values_apart():
    fit = kinscore.fit(with_camps(communities(60, members=30))[0], "latent_space")
    assert list(fit.estimates) == ["intercept", "intercept:value", "closeness:value"]
    assert list(fit.estimates.values()) == fit.coefficients["estimate"].to_pylist()


@pytest.mark.parametrize(("directed", "is_relation"), [(True, False), (False, True)])
def test_a_covariate_that_marks_few_pairs_gives_them_their_rate(directed, is_relation, monkeypatch):
    monkeypatch.setattr(locality, "_LARGE", 0 if is_relation else 10_000)
    random, rows = np.random.default_rng(0), np.arange(3000)
    is_linked = (random.random(3000) < 0.3) & (directed | (rows % 2 == 0))
    data = link_data(
        3000, *np.hstack([random.integers(3000, size=(2, 3000)), [rows[is_linked], rows[is_linked] ^ 1]]), directed
    )
    if is_relation:
        data = replace(data, others={"home": link_data(3000, rows, rows ^ 1).undirected})
    else:
        data = replace(data, features=Features(3000, {"home": pa.array(rows // 2).cast(pa.string())}))
    fit, apart = LatentSpace(dimensions=2).fit(data), rows[data.find(rows, rows ^ 1) < 0]
    assert expit(fit.log_odds(data, apart, apart ^ 1)).mean() == pytest.approx(0.25, abs=0.1)
    assert fit.terms()[1].classical_std_error < 0.5


def test_suggestions_hold_the_likeliest_unlinked_targets():
    data, rows = communities(500, members=50), np.arange(500)
    fit = LatentSpace().fit(data)
    src, dst = np.divmod(np.arange(500**2), 500)
    scores = np.where((src != dst) & (data.find(src, dst) < 0), fit.log_odds(data, src, dst), -np.inf).reshape(500, -1)
    found = fit.suggestions(data, rows, 10)
    assert np.isfinite(scores[rows[:, None], found][found >= 0]).all()
    assert (np.argsort(-scores)[:, :5, None] == found[:, None]).any(axis=2).mean() > 0.9


@pytest.mark.parametrize("tries_all", [True, False])
def test_simulated_links_come_at_the_fitted_rates(fitted, monkeypatch, tries_all):
    data, fit, _, _ = fitted
    if not tries_all:
        monkeypatch.setattr(simulation, "_ALL_PAIRS", 0)
        monkeypatch.setattr(simulation, "_PROPOSALS", 15)
    pairs = all_pairs(data)
    chances = expit(fit.log_odds(data, *pairs))
    rates = np.mean([graph.find(*pairs) >= 0 for graph in fit.simulate(data, 4, 0)], axis=0)
    bands = np.digitize(chances, [0.02, 0.1, 0.3])
    assert np.bincount(bands, rates) == pytest.approx(np.bincount(bands, chances), rel=0.15)


def test_the_rule_keeps_its_coefficients_on_another_graph(fitted):
    _, fit, _, _ = fitted
    later, _, truth = planted(150, seed=1)
    again, pairs = fit.rule.on(later), later.non_links(2000, np.random.default_rng(0))
    assert [term.estimate for term in again.terms()[1:]] == [term.estimate for term in fit.terms()[1:]]
    assert roc_auc_score(truth[pairs] > np.median(truth[pairs]), again.log_odds(later, *pairs)) > 0.9
    with pytest.raises(DataError, match=r"trained with absdiff\(age\)"):
        fit.rule.on(replace(later, features=Features(150, {})))
    with pytest.raises(DataError, match="directed"):
        fit.rule.on(replace(later, directed=True))


def test_covariates_of_any_scale_constant_or_repeated():
    data, _, _ = planted(60)
    age = data.features.columns["age"].to_numpy()
    odd = {"age": age * 1e6, "copy": age, "same": np.full(60, 0.1)}
    plain, found = (
        {term.name: term for term in LatentSpace().fit(replace(data, features=Features(60, columns))).terms()}
        for columns in ({"age": pa.array(age)}, {name: pa.array(values) for name, values in odd.items()})
    )
    assert found["absdiff(age)"].estimate * 1e6 == pytest.approx(plain["absdiff(age)"].estimate, rel=0.01)
    left_out = {name for name, term in found.items() if np.isnan(term.estimate)}
    assert left_out == {"absdiff(copy)", "nodecov(copy)", "absdiff(same)", "nodecov(same)"}


ODD_GRAPHS = {
    "two nodes": (2, [0], [1]),
    "one link among isolates": (300, [0], [1]),
    "complete": (6, *np.nonzero(np.ones((6, 6)))),
    "star": (40, [0] * 39, range(1, 40)),
}


@pytest.mark.parametrize("name", ODD_GRAPHS)
@pytest.mark.parametrize(("geometry", "directed"), [KINDS[0], KINDS[3]])
def test_an_odd_graph_has_finite_results(name, geometry, directed):
    size, src, dst = ODD_GRAPHS[name]
    data = link_data(size, src, dst, directed, {"side": pa.array(["a", "b"] * (size // 2))})
    data = replace(data, value=np.full(data.links, -3.0))
    fit, pairs = LatentSpace(geometry, dimensions=2).fit(data), all_pairs(data)
    assert expit(fit.log_odds(data, *pairs)).sum() == pytest.approx(data.links, rel=0.1, abs=0.55)
    assert fit.values(data, *pairs) == pytest.approx(-3)
    assert np.abs(fit.layout().positions).max() < 30


def test_without_effects_there_are_none():
    fit = LatentSpace(effects=False, dimensions=3).fit(communities(60, members=20))
    assert not fit.presence.space.table[:, :2].any()
    assert fit.layout().positions.shape == (60, 3)
    assert "sender" not in fit.layout().effects


@pytest.mark.parametrize(
    ("options", "size", "links", "message"),
    [
        ({}, 5, 0, "at least one link"),
        ({"estimator": "bayes"}, 501, 1, "up to 500 nodes"),
        ({"likelihood": "exact"}, 10_000, 1, "up to 25,000,000 pairs"),
    ],
)
def test_a_graph_that_cannot_be_fitted_is_refused(options, size, links, message):
    with pytest.raises(DataError, match=message):
        LatentSpace(**options).check(link_data(size, [0] * links, [1] * links))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "bayes", "likelihood": "case_control"}, "exact likelihood"),
        ({"likelihood": "exact", "controls": 5}, "controls is for"),
        ({"draws": 100}, "draws is for"),
        ({"estimator": "gmm"}, "variational, bayes"),
    ],
)
def test_options_that_clash_are_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        ModelSpec(name="latent_space", **options)


def test_the_guides_job_suggests_links_with_the_sign_of_their_value(tmp_path):
    data, camps = with_camps(planted(60, directed=True, degree=10)[0])
    pq.write_table(pa.table({"id": data.ids, **data.features.columns}), tmp_path / "traders.parquet")
    pq.write_table(pa.table({"src": data.src, "dst": data.dst, "rating": data.value}), tmp_path / "ratings.parquet")
    (text,) = blocks("link_models.md#latent_space", "yaml")
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(yaml.safe_load(text) | {"validation": {"folds": 2}}))
    assert main(["run", str(tmp_path / "job.yaml")]) == 0
    job = {"output": {"database": str(tmp_path / "out.duckdb")}}
    rows = query(job, "SELECT src, dst, value FROM introductions")
    assert np.mean([camps[src] * camps[dst] * value > 0 for src, dst, value in rows]) > 0.9
    assert query(job, "SELECT count(position), count(receiver) FROM introductions_positions") == [(60, 60)]
