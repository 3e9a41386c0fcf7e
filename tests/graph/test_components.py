import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from kinscore.graph import EdgeList
from kinscore.graph.components import components


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("links", [0, 150, 300, 900])
def test_components_are_scipys_each_named_by_its_first_node(links, directed):
    graph = EdgeList.from_pairs(400, *np.random.default_rng(links).integers(400, size=(2, links)), directed=directed)
    expected = connected_components(graph.to_scipy(), connection="weak")[1]
    assert components(graph).tolist() == np.unique(expected, return_index=True)[1][expected].tolist()
