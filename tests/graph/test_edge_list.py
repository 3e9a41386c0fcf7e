import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinscore.graph import EdgeList
from kinscore.graph.communities import find_communities
from tests import synthetic

rows = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7), st.integers(0, 3)), max_size=30)


@settings(derandomize=True, deadline=None)
@given(rows, st.booleans(), st.booleans(), st.integers(1, 40), st.sampled_from([np.float32, np.float64]))
def test_every_operation_equals_its_dense_form(rows, directed, weighted, columns, dtype):
    src, dst, weights = np.array(rows, int).reshape(-1, 3).T
    dense = np.zeros((8, 8))
    np.add.at(dense, (src, dst), (weights if weighted else 1) * (src != dst))
    dense = dense if directed else dense + dense.T
    dense = dense if weighted else np.sign(dense)
    relation = EdgeList.from_pairs(8, src, dst, weights if weighted else None, directed=directed)
    random = np.random.default_rng(0)
    (left, right), (block, add) = random.random((2, 8)), random.random((2, 8, columns)).astype(dtype)
    expected = 2 * left[:, None] * dense * right @ block - add
    assert relation.product(block, left, right, scale=2, add=add, add_scale=-1, out=add) == pytest.approx(
        expected, abs=1e-4
    )
    assert relation.transposed.degrees == pytest.approx(dense.sum(axis=0))
    assert relation.column_squares(left) == pytest.approx(left @ dense**2)
    assert relation.mutual_sum(left) == pytest.approx(left @ (dense * dense.T) @ left)
    assert np.array_equal(relation.count_neighbours(left > 0.5), (dense > 0) @ (left > 0.5).astype(int))
    groups, some = np.arange(8) % 3, np.array([5, 1, 2])
    assert np.array_equal(relation.across(groups).to_scipy().toarray(), dense * (groups[:, None] != groups))
    assert np.array_equal(relation.take(some).to_scipy().toarray(), dense[np.ix_(some, some)])


def test_communities_are_as_modular_as_a_peers_and_keep_to_their_limit():
    relation = synthetic.graph("communities", 3000, np.random.default_rng(0))
    graph, found = nx.from_scipy_sparse_array(relation.to_scipy()), find_communities(relation, np.ones(3000), 3000)
    parts = [np.flatnonzero(found == each).tolist() for each in np.unique(found)]
    peer = nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=0))
    assert nx.community.modularity(graph, parts) > peer - 0.01
    assert np.bincount(find_communities(relation, np.ones(3000), 40)).max() <= 40


@pytest.mark.parametrize("wrong", [-1, 4])
@pytest.mark.parametrize("weights", [None, np.ones(2)])
def test_a_row_number_outside_the_graph_is_refused(wrong, weights):
    with pytest.raises(ValueError, match=r"outside|index"):
        EdgeList.from_pairs(4, np.array([0, 1]), np.array([1, wrong]), weights)
