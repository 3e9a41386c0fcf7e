from collections import Counter
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest

from kinscore.diagnostics.links import goodness
from kinscore.diagnostics.links.goodness import goodness_of_fit
from kinscore.models.links.constant import ConstantFit, ConstantLinks
from tests.links.graphs import communities, link_data


@dataclass(frozen=True, eq=False)
class Uniform(ConstantFit):
    def simulate(self, data, count, seed):
        random, empty = np.random.default_rng(seed), data.with_links([], [])
        return [empty.with_links(*empty.non_links(data.links, random)) for _ in range(count)]


UNIFORM = Uniform(ConstantLinks())


@pytest.mark.parametrize("directed", [False, True])
def test_the_observed_shares_are_networkxs_and_triangles_are_missed(directed):
    graph = nx.disjoint_union_all([nx.powerlaw_cluster_graph(70, 3, 0.8, 0), nx.path_graph(20), nx.empty_graph(2)])
    graph = nx.compose(nx.DiGraph([(0, 3), (3, 0), (4, 0), *graph.edges]), nx.empty_graph(92, nx.DiGraph))
    graph, plain = graph if directed else graph.to_undirected(), graph.to_undirected()
    found = goodness_of_fit(UNIFORM, link_data(92, *np.array(graph.edges).T, directed))
    hops = dict(nx.all_pairs_shortest_path_length(graph))
    names = ("in_degree", "out_degree") if directed else ("degree",)
    expected = {name: [degree for _, degree in getattr(graph, name)] for name in names} | {
        "shared_partners": [len(nx.common_neighbors(plain, *link)) for link in plain.edges],
        "distance": [hops[a].get(b, 99) for a in graph for b in graph if a != b],
    }
    totals = Counter()
    for row in found.table.to_pylist():
        own = np.array(expected[row["statistic"]])
        is_in = (own >= row["least"]) & (row["most"] is None or own <= row["most"])
        assert row["observed"] == pytest.approx(is_in.mean())
        assert row["lower"] - 1e-12 <= row["simulated"] <= row["upper"] + 1e-12
        totals[row["statistic"]] += row["observed"] + row["simulated"]
    assert totals == pytest.approx(dict.fromkeys(expected, 2))
    share = np.mean(np.array(expected["shared_partners"]) > 0)
    assert f"misses the triangles: {share:.0%} of links have 1 or more shared partners" in found.verdict


def test_a_model_does_not_miss_its_own_graph():
    (data,) = UNIFORM.simulate(communities(100), 1, seed=5)
    assert "are like this one" in goodness_of_fit(UNIFORM, data).verdict


def test_samples_give_nearly_the_same_shares(monkeypatch):
    data = communities(500)
    monkeypatch.setattr(goodness, "_DRAWN", 0)
    whole = goodness_of_fit(UNIFORM, data)
    monkeypatch.setattr(goodness, "_SEARCHED", 0)
    monkeypatch.setattr(goodness, "_SAMPLED_LINKS", 600)
    sampled, exact = (
        {(row["statistic"], row["least"]): row["observed"] for row in each.table.to_pylist()}
        for each in (goodness_of_fit(UNIFORM, data), whole)
    )
    assert 0 < max(abs(share - sampled.get(key, 0)) for key, share in exact.items()) < 0.06


def test_no_links_and_no_simulations_are_no_error():
    data = link_data(2, [], [])
    assert goodness_of_fit(UNIFORM, data).table["observed"].to_pylist() == [1, 0, 0, 1]
    assert "simulates no graphs" in goodness_of_fit(ConstantLinks().fit(data), data).verdict
