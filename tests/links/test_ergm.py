from dataclasses import replace

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import yaml
from pydantic import ValidationError
from scipy.special import expit, logit

from kinscore.cli import main
from kinscore.data import Features
from kinscore.errors import DataError
from kinscore.job.models import ModelSpec
from kinscore.models.links.ergm import Ergm, estimation
from tests.links.ergm_oracles import every_graph, exact_maximum, structure
from tests.links.graphs import communities, ergm_draws, link_data, public
from tests.support.warehouse import query
from tests.test_guides import blocks

WEALTH = ["edges", {"nodecov": "wealth"}]


def figures(fit):
    return np.array([(term.estimate, term.best_std_error) for term in fit.terms()])


def of(graph, **features):
    return link_data(
        len(graph), *np.reshape(graph.edges, (-1, 2)).T, features={k: pa.array(v) for k, v in features.items()}
    )


def cliques():
    return of(nx.disjoint_union(nx.complete_graph(5), nx.complete_graph(5)), side=list("aaaaabbbbb"))


@pytest.fixture(scope="module")
def florentine(shared):
    data, nodes = public(shared / "data" / "florentine")
    return replace(data, features=Features(16, {"wealth": nodes["wealth"].combine_chunks().cast(pa.float64())}))


def test_florentine_has_the_exact_estimates_and_errors(florentine):
    assert figures(Ergm(["edges"]).fit(florentine)) == pytest.approx(np.array([[-1.609438, 0.244949]]), abs=1e-6)
    fit = Ergm(WEALTH).fit(florentine)
    assert [term.name for term in fit.terms()] == ["edges", "nodecov.wealth"]
    assert figures(fit) == pytest.approx(np.array([[-2.594929, 0.536056], [0.010546, 0.004674]]), abs=1e-4)


def test_florentines_triangles_by_both_estimators(florentine):
    pseudo = Ergm(["edges", "triangle"], "mple").fit(florentine)
    assert figures(pseudo)[:, 0] == pytest.approx([-1.700935, 0.220849], abs=1e-5)
    assert [term.classical_std_error for term in pseudo.terms()] == pytest.approx([0.308321, 0.427599], abs=1e-4)
    assert figures(pseudo)[1, 1] > 0.5
    fit = Ergm(["edges", "triangle"]).fit(florentine)
    assert (np.abs(figures(fit) - [[-1.67, 0.34], [0.15, 0.56]]) < [[0.05, 0.04], [0.08, 0.08]]).all()
    src, dst = florentine.non_links(100, np.random.default_rng(0))
    partners = (florentine.graph.to_scipy() @ florentine.graph.to_scipy())[src, dst]
    for each in (fit, fit.rule.on(florentine)):
        assert each.log_odds(florentine, src, dst) == pytest.approx(np.polyval(figures(fit)[::-1, 0], partners))


@pytest.mark.parametrize(
    ("wave", "expected"),
    [(None, [[-1.76001, 0.20495], [2.31963, 0.41409]]), (3, [[-2.15355, 0.21769], [2.29665, 0.47900]])],
)
def test_sampsons_mutuality_is_exact(shared, wave, expected):
    data, nodes = public(shared / "data" / "sampson", directed=True)
    if wave:
        rows = pq.read_table(shared / "data" / "sampson" / "edges_waves.parquet", filters=[("wave", "=", wave)])
        data = data.with_links(*(pc.index_in(rows[end], nodes["id"]).to_numpy() for end in ("src", "dst")))
    assert figures(Ergm(["edges", "mutual"]).fit(data)) == pytest.approx(np.array(expected), abs=1e-4)
    assert figures(Ergm(["edges", "mutual"], "mcmc").fit(data)) == pytest.approx(np.array(expected), abs=0.07)


@pytest.mark.parametrize(
    ("term", "name"), [("triangle", "triangle"), ("gwesp", "gwesp.fixed.0.5"), ("stars", "kstar2")]
)
def test_mcmc_agrees_with_all_graphs_on_six_nodes(term, name, six_nodes):
    data = link_data(6, [0, 0, 1, 2, 3, 2, 1], [1, 2, 2, 3, 4, 5, 3])
    observed = structure(data.graph.to_scipy().toarray(), False)
    exact, errors = exact_maximum(np.column_stack([six_nodes["edges"], six_nodes[name]]), np.array([7, observed[name]]))
    fit = Ergm(["edges", term]).fit(data)
    noise = np.array(list(fit.statistics().values()))
    assert (np.abs(figures(fit)[:, 0] - exact) < 3.5 * noise).all() and (noise < 0.06 * errors).all()
    assert figures(fit)[:, 1] == pytest.approx(errors, rel=0.15)


@pytest.fixture(scope="module")
def six_nodes():
    return structure(every_graph(6, False), False)


def test_mutuality_with_a_covariate_is_the_likelihoods_maximum():
    x, graphs = np.array([0.0, 1, 3, 7]), every_graph(4, True)
    data = link_data(4, [0, 1, 2, 3, 0], [1, 0, 1, 0, 2], True, {"x": pa.array(x)})
    stack = np.concatenate([graphs, data.graph.to_scipy().toarray()[None]])
    found = structure(stack, True)
    statistics = np.column_stack([found["edges"], found["mutual"], stack.sum(axis=1) @ x])
    fit = Ergm(["edges", "mutual", {"nodeicov": "x"}]).fit(data)
    assert pytest.approx(np.array(exact_maximum(statistics[:-1], statistics[-1])), abs=1e-3) == figures(fit).T


def test_the_errors_of_a_sample_allow_for_the_sampling(monkeypatch):
    data, terms = communities(200, members=30), ["edges", {"absdiff": "x"}]
    data = link_data(200, data.src, data.dst, features={"x": pa.array(np.random.default_rng(0).normal(size=200))})
    whole = figures(Ergm(terms).fit(data))
    monkeypatch.setattr(estimation, "_MOST", 300)
    drawn = np.array([figures(Ergm(terms).fit(data, seed)) for seed in range(30)])
    added = np.sqrt((drawn[:, :, 1] ** 2).mean(axis=0) - whole[:, 1] ** 2)
    assert np.sqrt(((drawn[:, :, 0] - whole[:, 0]) ** 2).mean(axis=0)) == pytest.approx(added, rel=0.3)
    assert (added > whole[:, 1]).all()


def test_a_large_simulated_graph_gives_back_its_coefficients(monkeypatch):
    monkeypatch.setattr(estimation, "_MOST", 30_000)
    truth = np.array([-5.8, 1.0])
    again = Ergm(["edges", "gwesp"], "mple").fit(next(ergm_draws(["edges", "gwesp"], truth, 1200)))
    assert "of 719,400 dyads" in again.remarks()[0]
    assert (np.abs(figures(again)[:, 0] - truth) < 3 * figures(again)[:, 1]).all()
    assert figures(again)[1, 1] > 1.4 * again.terms()[1].classical_std_error


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0), (1e-9, 0), (1e200, 0), (1, 1e9)])
@pytest.mark.parametrize("more", [[], ["triangle"]])
def test_the_scale_of_a_covariate_only_scales_its_coefficient(florentine, scale, offset, more):
    wealth = pa.array(florentine.features.columns["wealth"].to_numpy() * scale + offset)
    scaled = Ergm(WEALTH + more).fit(replace(florentine, features=Features(16, {"wealth": wealth})))
    expected = figures(Ergm(WEALTH + more).fit(florentine))[1]
    assert figures(scaled)[1] * scale == pytest.approx(expected, rel=0.15 if more else 1e-4)


def test_a_redundant_term_has_no_estimate_and_changes_no_other(florentine):
    wealth = florentine.features.columns["wealth"]
    data = replace(florentine, features=Features(16, {"wealth": wealth, "copy": wealth, "one": pa.array([0.1] * 16)}))
    found = figures(Ergm([*WEALTH, {"nodecov": ["copy", "one"]}, {"absdiff": "one"}]).fit(data))
    assert found[:2] == pytest.approx(figures(Ergm(WEALTH).fit(data)))
    assert np.isnan(found[2:]).all()


def test_lazegas_slowly_mixing_chain_is_not_taken_for_degeneracy(shared, monkeypatch):
    monkeypatch.setitem(estimation._EFFECTIVE_DRAWS, True, 100)
    data, nodes = public(shared / "data" / "lazega")
    matched = ["practice", "gender", "office"]
    columns = {name: nodes[name].combine_chunks().cast(pa.float64()) for name in ["seniority", *matched]}
    terms = ["edges", {"gwesp": 0.7781}, {"nodecov": "seniority"}, {"nodefactor": "practice"}, {"nodematch": matched}]
    found = figures(Ergm(terms).fit(replace(data, features=Features(36, columns))))
    statnet = [-6.510, 0.897, 0.0237, 0.408, 0.767, 0.692, 1.155]
    assert (np.abs(found[:, 0] - statnet) < 0.4 * found[:, 1]).all()


def test_default_terms_from_a_graph_of_high_degrees_suit_a_new_node():
    graph = nx.gnp_random_graph(60, 0.3, seed=0)
    rule = Ergm().fit(of(graph), final=False).rule
    graph.add_node(60)
    later = of(graph)
    assert expit(rule.on(later).log_odds(later, np.arange(60), np.full(60, 60))) == pytest.approx(0.3, abs=0.2)


def test_simulated_graphs_have_the_observed_statistics_on_average(florentine):
    graphs = Ergm(WEALTH).fit(florentine).simulate(florentine, 200, 0)
    wealth = florentine.features.columns["wealth"].to_numpy()
    found = np.array([(each.links, each.graph.degrees @ wealth) for each in graphs])
    assert (np.abs(found.mean(axis=0) - [20, 2168]) < 3 * found.std(axis=0) / np.sqrt(200)).all()


def test_the_guides_examples_agree_and_a_job_loads_the_columns_that_terms_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(blocks("link_models.md#ergm", "python")), names)
    assert names["fitted"].estimates["nodematch.club"] > 1
    pq.write_table(names["members"], "members.parquet")
    pq.write_table(names["friendships"], "friendships.parquet")
    (text,) = blocks("link_models.md#ergm", "yaml")
    (tmp_path / "job.yaml").write_text(text + "validation: {folds: 2}\n")
    assert main(["run", "job.yaml"]) == 0
    written = query(yaml.safe_load(text), "SELECT term, estimate FROM kinscore_coefficients")
    assert dict(written) == pytest.approx(names["fitted"].estimates)


@pytest.mark.parametrize("seed", range(3))
def test_two_cliques_are_diagnosed_with_a_term_to_try(seed):
    with pytest.raises(DataError, match=r"degenerate.*Try \{gwesp: 0.5\} in place of triangle"):
        Ergm(["edges", "triangle"]).fit(cliques(), seed)


def test_a_large_degenerate_model_is_refused_unless_only_its_scores_are_wanted():
    data = of(nx.watts_strogatz_graph(400, 12, 0.3, seed=0))
    with pytest.raises(DataError, match=r"degenerate: the complete graph.*gwesp.*estimator: mple"):
        Ergm(["edges", "triangle"]).fit(data)
    fit = Ergm(["edges", "triangle"], "mple").fit(data)
    assert "degenerate" in fit.remarks()[-1] and fit.simulate(data, 1, 0) == []


@pytest.mark.parametrize(
    ("data", "terms", "message"),
    [
        (cliques(), ["edges", {"nodematch": "side"}], r"infinite for nodematch.side \(\+∞\)"),
        (cliques(), ["edges", {"nodematch": "side"}, "gwesp"], r"infinite for nodematch.side \(\+∞\)"),
        (of(nx.path_graph(9)), ["edges", "triangle"], r"infinite for triangle \(−∞\)"),
        (of(nx.empty_graph(5)), None, "there are no links"),
        (of(nx.complete_graph(2)), None, "every pair is linked"),
        (cliques(), ["edges", "mutual"], "mutual is for directed links"),
        (cliques(), [{"nodecov": "age"}], 'needs the column "age". List it in features'),
        (cliques(), [{"nodecov": "side"}], "Use nodematch or nodefactor"),
        (cliques(), [{"edgecov": "calls"}], "among the further relations"),
        (cliques(), ["stars", {"kstar": 2}], "both give kstar2"),
    ],
)
def test_what_cannot_be_estimated_is_named(data, terms, message):
    with pytest.raises(DataError, match=message):
        Ergm(terms).fit(data)


@pytest.mark.parametrize(
    "data",
    [cliques(), of(nx.star_graph(30)), of(nx.path_graph(3)), of(nx.cycle_graph(9)), link_data(2, [0], [1], True)],
)
def test_the_default_terms_fit_any_graph(data):
    odds = Ergm().fit(data, final=len(data) < 4).log_odds(data, *np.nonzero(~np.eye(len(data), dtype=bool)))
    assert expit(odds).mean() == pytest.approx(data.density, rel=0.02)


def test_a_rule_keeps_its_levels_and_takes_the_density_of_another_graph():
    graph = nx.gnm_random_graph(30, 90, seed=0)
    fit = Ergm(["edges", {"nodefactor": "grade"}]).fit(of(graph, grade=[9.0, 10, 11] * 10))
    assert [term.name for term in fit.terms()] == ["edges", "nodefactor.grade.10", "nodefactor.grade.11"]
    later = of(nx.path_graph(50), grade=[12.0] * 50)
    assert fit.rule.on(later).log_odds(later, np.array([0]), np.array([5])) == pytest.approx(logit(later.density))


def test_suggestions_hold_the_best_targets_that_no_path_leads_to():
    random, group = np.random.default_rng(0), np.arange(300) % 30
    x, (src, dst) = random.normal(size=300), np.triu_indices(300, 1)
    is_linked = random.random(len(src)) < expit(-7 + 5 * (group[src] == group[dst]) + (x[src] + x[dst]) / 2)
    data = link_data(300, src[is_linked], dst[is_linked], features={"x": pa.array(x), "g": pa.array(group.astype(str))})
    fit = Ergm(["edges", {"nodecov": "x"}, {"nodematch": "g"}]).fit(data)
    for node, targets in enumerate(fit.suggestions(data, np.arange(20), 8)):
        others = np.delete(np.arange(300), node)
        assert set(others[np.argsort(-fit.log_odds(data, 0 * others + node, others))[:3]]) <= set(targets)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (["edges", "triangel"], 'Did you mean "triangle"'),
        (["nodecov"], "needs the name of a column"),
        ([{"gwesp": -1}], "needs a decay from 0"),
        ([{"gwesp": {"fixed": True}}], "takes only its decay"),
        ([{"kstar": 2.5}], "needs a whole number"),
        ([{"edges": 1}], "takes no argument"),
        (["edges", "edges"], "lists edges twice"),
        ([], "lists no term"),
    ],
)
def test_a_wrong_term_is_refused_with_the_job(terms, message):
    with pytest.raises(ValidationError, match=message):
        ModelSpec(name="ergm", terms=terms)
