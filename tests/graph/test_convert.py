import subprocess
import sys
from datetime import date

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from kinscore.errors import DataError, JobError
from kinscore.graph.convert import to_networkx
from kinscore.loading import load

NODES = pa.table({"id": list("cabd"), "y": [3.0, 1.0, 2.0, None], "street": [1, 1, 1, 2]})
# In the order of the source: c, a, b, d.
ONE_WAY = np.array([[0, 2, 0, 0], [0, 0, 3, 0], [0, 5, 0, 0], [0, 0, 0, 0]])


def load_with(nodes=NODES, **keywords):
    return load(nodes=nodes, target="y", features=[], **keywords)


def links(edges):
    data = load_with(edges=edges)
    graph = to_networkx(data.graph, data.ids)
    assert list(graph) == list("abcd")
    return graph.is_directed(), {one + other: weight for one, other, weight in graph.edges(data="weight")}


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.coo_matrix, sparse.dok_array])
def test_a_matrix_is_in_the_order_of_the_source_and_undirected_if_symmetric(kind):
    assert links(kind(ONE_WAY)) == (True, {"ca": 2, "ab": 3, "ba": 5})
    assert links(kind(ONE_WAY + ONE_WAY.T + np.eye(4))) == (False, {"ac": 2, "ab": 8})
    assert load_with(relations={"r": kind(ONE_WAY)}).counts["links"] == 3


def test_keywords_overrule_a_matrix():
    matrix = sparse.csr_array(ONE_WAY)
    assert links({"table": matrix, "directed": False}) == (False, {"ac": 2, "ab": 8})
    assert links({"table": matrix > 0, "directed": False}) == (False, {"ac": 1, "ab": 1})
    assert links({"table": matrix, "weight": None}) == (True, {"ca": 1, "ab": 1, "ba": 1})
    assert links({"table": matrix + matrix.T, "directed": True}) == (True, {"ac": 2, "ca": 2, "ab": 8, "ba": 8})


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_a_graph_comes_out_as_it_went_in(kind):
    graph = kind([("a", "b", {"weight": 2.5}), ("c", "b", {"weight": 1})])
    graph.add_node("d")
    data = load_with(relations={"r": graph})
    assert nx.utils.graphs_equal(to_networkx(data.graph, data.ids), graph)


def test_a_graphs_attributes_give_weights_and_times():
    calls = [("a", "b", {"minutes": 2, "at": date(2020, 1, 1)}), ("b", "a", {"at": date(9000, 1, 1)})]
    graph = nx.MultiGraph(calls)
    assert links(graph) == (False, {"ab": 1})
    assert links({"table": graph, "weight": "minutes"}) == (False, {"ab": 3})
    assert links({"table": graph, "weight": "minutes", "time": "at", "directed": True}) == (True, {"ab": 2, "ba": 2})
    assert links(nx.Graph()) == (False, {})


def test_a_shared_entity_comes_out_as_pairs():
    data = load_with(relations={"street": {"same": "street"}})
    assert sorted(to_networkx(data.graph, data.ids).edges) == [("a", "b"), ("a", "c"), ("b", "c")]
    with pytest.raises(DataError, match="as many different ids"):
        to_networkx(data.graph, list("aabc"))


@pytest.mark.parametrize(
    ("edges", "error", "message"),
    [
        (sparse.eye_array(3), DataError, "edges: the matrix is 3 × 3, but .* 4 nodes"),
        (sparse.csr_array(-ONE_WAY), DataError, "3 negative values"),
        (sparse.csr_array(ONE_WAY * 1j), DataError, "a weight is a real number"),
        (nx.grid_2d_graph(2, 2), DataError, "nodes must be the ids"),
        (nx.Graph([("a", 1), (2, 3)]), DataError, "nodes must be plain values of one type"),
        (nx.path_graph(4), DataError, "not among the nodes"),
        ({"table": nx.Graph([("a", "b")]), "weight": "minutes"}, JobError, 'no column "minutes"'),
    ],
)
def test_a_mistake_is_named(edges, error, message):
    with pytest.raises(error, match=message):
        load_with(edges=edges)


def test_a_panel_takes_no_matrix():
    nodes = {"table": NODES.append_column("t", [[date(2020, 1, 1)] * 4]), "time": "t"}
    with pytest.raises(JobError, match="a panel has several"):
        load_with(nodes, horizon="1 day", edges=sparse.eye_array(4))


def test_loading_does_not_import_networkx():
    code = "import sys, kinscore.loading; print('networkx' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
