"""The change statistics and the sampler, against definitions and enumeration."""

from dataclasses import replace

import numba
import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit
from scipy.stats import chisquare

from kinscore.ergm_terms import parse_terms
from kinscore.graph import EdgeList, SharedEntities
from kinscore.models.links.ergm.chain import Chain, Graph
from kinscore.models.links.ergm.dyads import draw_dyads
from kinscore.models.links.ergm.kernel import _FAR_LINKS, _any_end
from kinscore.models.links.ergm.network import LINKS, Network
from kinscore.models.links.ergm.statistics import Statistics
from kinscore.models.links.guides import Guide
from tests.links.ergm_oracles import every_graph, moments, structure
from tests.links.graphs import communities, link_data

STRUCTURE = ["edges", "triangle", "gwesp", {"gwdegree": 0.7}, {"stars": [2, 3]}]
COVARIATES = [{"nodecov": "x"}, {"absdiff": "x"}, {"nodefactor": "g"}, {"nodematch": "g"}, {"cosine": "v"}]
both_ways = pytest.mark.parametrize("directed", [False, True])


def matrix(data):
    return data.graph.to_scipy().toarray().astype(float)


def described(size, links, directed):
    """Return a random graph with every term, and a function that gives a matrix's statistics by definition."""
    random = np.random.default_rng(0)
    x, g, v = random.normal(size=size), np.resize(["b", "a", "c", None], size), random.normal(size=(size, 3))
    features = {"x": pa.array(x), "g": pa.array(g), "v": pa.array(v.tolist(), pa.list_(pa.float32(), 3))}
    calls = EdgeList.from_pairs(
        size, np.array([0, 1, 2]), np.array([3, 2, 1]), np.array([2, 1, 0.5]), directed=directed
    )
    others = {"calls": calls, "firm": SharedEntities.of(size, np.array([0, 1, 3, 0, 1]), np.array([0, 0, 0, 1, 1]))}
    data = replace(link_data(size, *random.integers(size, size=(2, links)), directed, features), others=others)
    unit = v / np.linalg.norm(v, axis=1, keepdims=True)
    by_pair = {
        "nodecov.x": x[:, None] + x,
        "nodeicov.x": 0 * x[:, None] + x,
        "absdiff.x": np.abs(x[:, None] - x),
        "nodematch.g": (g[:, None] == g) & g.astype(bool),
        "cosine.v": unit @ unit.T,
        **{f"nodefactor.g.{level}": 1 * (g == level)[:, None] + (g == level) for level in "bc"},
        **{f"edgecov.{name}": relation.to_scipy().toarray() for name, relation in others.items()},
    }
    terms = [*STRUCTURE, *COVARIATES, {"edgecov": list(others)}, *["mutual", {"nodeicov": "x"}] * directed]
    statistics = Statistics(parse_terms(terms), data)

    def define(graphs):
        sums = {name: (graphs * each).sum(axis=(-1, -2)) / (2 - directed) for name, each in by_pair.items()}
        found = structure(graphs, directed) | sums
        return np.stack([found[name] for name in statistics.names], axis=-1)

    return data, statistics, define


@both_ways
def test_every_change_statistic_is_the_difference_that_the_link_makes(directed):
    data, statistics, define = described(11, 45, directed)
    graph, (src, dst) = Graph(statistics, data), np.nonzero(~np.eye(11, dtype=bool))
    pair = np.zeros((len(src), 11, 11))
    pair[np.arange(len(src)), src, dst] = 1
    pair = pair if directed else pair + pair.mT
    without = matrix(data) * (1 - pair)
    assert graph.totals == pytest.approx(define(matrix(data)), abs=1e-5)
    assert graph.changes(src, dst) == pytest.approx(define(without + pair) - define(without), abs=1e-5)


@both_ways
def test_a_chain_keeps_its_statistics_true_as_it_outgrows_its_room(directed):
    data, statistics, define = described(70, 50, directed)
    chain, coefficients = Chain(statistics, data, np.random.default_rng(0)), np.zeros(len(statistics))
    coefficients[[0, statistics.names.index("nodecov.x")]] = -3 - 0.7 * directed, 0.9
    for _ in range(3):
        found = chain.run(coefficients, 2, 5000)[-1]
        assert found == pytest.approx(define(matrix(data.with_links(*chain.links))), abs=1e-4)
    assert found[0] > 2 * data.links + 65


@pytest.mark.parametrize(("size", "directed", "plain"), [(5, False, False), (4, True, False), (5, False, True)])
def test_the_chain_has_the_means_of_all_graphs(size, directed, plain, monkeypatch):
    monkeypatch.setattr(Guide, "is_rare", True)
    data, statistics, define = described(size, 6, directed)
    coefficients = np.random.default_rng(1).normal(size=len(statistics)) / 5
    mean, covariance = moments(define(every_graph(size, directed)), coefficients)
    found = Chain(statistics, data, np.random.default_rng(0), plain=plain).run(coefficients, 20_000, 25)
    assert (np.abs(found.mean(axis=0) - mean) <= 0.04 * np.sqrt(covariance.diagonal())).all()


@both_ways
def test_a_chain_of_many_links_has_the_means_of_independent_pairs(directed):
    size, random = 1500, np.random.default_rng(0)
    x = random.normal(size=size)
    data = link_data(size, *random.integers(size, size=(2, 25_000)), directed, {"x": pa.array(x)})
    statistics = Statistics(parse_terms(["edges", {"nodecov": "x"}]), data)
    sums = (x[:, None] + x)[~np.eye(size, dtype=bool)]
    chances, terms = expit(-3.9 + 0.3 * sums), np.stack([np.ones(len(sums)), sums])
    mean, variance = (each / (2 - directed) for each in (terms @ chances, terms**2 @ (chances * (1 - chances))))
    found = Chain(statistics, data, random).run(np.array([-3.9, 0.3]), 30, 250_000)[6:]
    assert found[:, 0].min() > _FAR_LINKS
    assert (np.abs(found.mean(axis=0) - mean) < 0.8 * np.sqrt(variance)).all()


def test_each_of_many_links_is_proposed_equally_often():
    @numba.njit
    def drawn(net, count):
        return [_any_end(net, 4 * step) for step in range(count)]

    none, links = np.empty(0, int), _FAR_LINKS + 1
    net = Network.with_room(2, False, False, none, none, 0)
    net.counts[LINKS] = links
    ends = np.array(drawn(net, 300_000))
    assert (ends.min(), ends.max()) == (0, 2 * links - 1)
    assert chisquare(np.bincount(ends * 10 // (2 * links))).pvalue > 0.001


@both_ways
def test_a_sample_of_dyads_weighs_up_to_all_of_them(directed):
    data = communities(300, directed=directed, members=30)
    data = link_data(300, data.src, data.dst, directed, {"g": pa.array((np.arange(300) // 3).astype(str))})
    graph = Graph(Statistics(parse_terms(["edges", "triangle", {"nodematch": "g"}, "stars"]), data), data)

    def totals(count, seed):
        strips = draw_dyads(graph, data, count, np.random.default_rng(seed))
        return sum(strip.weights @ strip.changes(graph).sum(axis=0) for strip in strips)

    assert np.mean([totals(1000, seed) for seed in range(40)], axis=0) == pytest.approx(totals(10**6, 0), rel=0.025)
