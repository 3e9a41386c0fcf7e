from collections import Counter
from dataclasses import replace

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import kinscore
from kinscore.data import Features
from kinscore.diagnostics.links.degrees import degrees_of
from kinscore.diagnostics.links.rewiring import rewired
from kinscore.graph import EdgeList
from tests.links.graphs import communities, link_data


def diagnosed(data):
    return {row["variable"] or row["statistic"]: row for row in kinscore.diagnose(data).to_pylist()}


@pytest.mark.parametrize("directed", [False, True])
def test_the_statistics_are_networkxs(directed):
    linked, random = communities(200, directed=directed, members=20), np.random.default_rng(0)
    graph = nx.empty_graph(203, nx.DiGraph if directed else nx.Graph)
    graph.add_edges_from(zip(linked.src.tolist(), linked.dst.tolist(), strict=True))
    town = nx.community.louvain_communities(plain := graph.to_undirected(), seed=0)
    nx.set_node_attributes(graph, {node: str(at) for at, nodes in enumerate(town) for node in nodes}, "town")
    nx.set_node_attributes(graph, dict(enumerate(random.integers(9, size=203).astype(float))), "age")
    columns = {
        name: pa.array([value if node else None for node, value in graph.nodes(name)]) for name in ("age", "town")
    }
    found = diagnosed(link_data(203, linked.src, linked.dst, directed, columns))
    known, name = graph.subgraph(range(1, 203)), "in_degree" if directed else "degree"
    degrees = sorted(degree for _, degree in getattr(graph, name))
    expected = {
        "density": nx.density(graph),
        "transitivity": nx.transitivity(plain),
        "isolated_nodes": nx.number_of_isolates(graph),
        "components": nx.number_connected_components(plain),
        "largest_component": max(map(len, nx.connected_components(plain))),
        "degree_assortativity": nx.degree_assortativity_coefficient(graph),
        "age": nx.numeric_assortativity_coefficient(known, "age"),
        "town": nx.attribute_assortativity_coefficient(known, "town"),
        f"median_{name}": degrees[101],
        f"max_{name}": degrees[-1],
        f"tail_{name}": sum(degrees[-3:]) / sum(degrees),
    } | ({"reciprocity": nx.reciprocity(graph)} if directed else {})
    assert {key: found[key]["value"] for key in expected} == pytest.approx(expected)
    assert "neighbours tend to be linked" in found["verdict"]["note"]
    assert found["verdict"]["note"].endswith("alike in town.")


def test_a_random_graph_is_what_chance_would_give():
    random, empty = np.random.default_rng(1), link_data(600, [], [], directed=True)
    words = pa.FixedSizeListArray.from_arrays(random.random(1200, np.float32), 2)
    data = replace(empty.with_links(*empty.non_links(3000, random)), features=Features(600, {"words": words}))
    found = diagnosed(replace(data, others={"firm": EdgeList.from_pairs(600, *empty.non_links(9000, random))}))
    assert all(found[key]["p_value"] > 0.01 for key in ("reciprocity", "transitivity", "words", "firm"))
    for key in ("median_in_degree", "p90_out_degree", "std_in_degree", "tail_out_degree"):
        assert found[key]["value"] == pytest.approx(found[key]["expected"], rel=0.15)
    assert "no clear departure" in found["verdict"]["note"]


@pytest.mark.parametrize(("directed", "size", "graphs"), [(False, 5, 12), (True, 4, 9)])
def test_rewiring_draws_every_graph_with_the_same_degrees_equally_often(directed, size, graphs):
    data = link_data(size, np.arange(size), np.roll(np.arange(size), 1), directed)
    drawn = list(rewired(data, 500, 3, np.random.default_rng(0)))
    assert all(np.all(own == 2 - directed) for each in drawn for own in degrees_of(each).values())
    tally = Counter((*each.src, *each.dst) for each in drawn)
    assert len(tally) == graphs
    assert stats.chisquare(list(tally.values())).pvalue > 0.001


def test_hubs_keep_their_degrees_and_are_no_evidence_of_triangles():
    graph = nx.disjoint_union(nx.empty_graph(3), nx.gnm_random_graph(300, 300, seed=0))
    graph.add_edges_from((hub, node) for hub in range(3) for node in range(3 + hub, 303, 1 + hub))
    data = link_data(303, *np.array(graph.edges).T)
    (drawn,) = rewired(data, 1, 3, np.random.default_rng(0))
    assert degrees_of(drawn)["degree"].tolist() == [degree for _, degree in graph.degree]
    found = diagnosed(drawn)
    assert found["transitivity"]["p_value"] > 0.01
    assert found["verdict"]["note"].startswith("There are hubs")


@pytest.mark.parametrize("graph", [nx.empty_graph(3), nx.path_graph(2), nx.complete_graph(4)], ids=str)
def test_what_is_undefined_is_null_with_a_reason(graph):
    features = {"age": pa.array([1.0] * len(graph)), "town": pa.nulls(len(graph), pa.string())}
    found = diagnosed(link_data(len(graph), *np.reshape(list(graph.edges), (-1, 2)).T, features=features))
    for key in ("age", "town", "degree_assortativity"):
        assert found[key]["value"] is None
        assert found[key]["note"].startswith("undefined")
    assert not any(row["p_value"] for row in found.values())
