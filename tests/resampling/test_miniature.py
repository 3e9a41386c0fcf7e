import numpy as np
import pytest

from kinscore.graph.communities import find_communities
from kinscore.resampling import community_moments
from kinscore.resampling.community import CommunityBootstrap, RowSample
from kinscore.resampling.miniature import miniature
from tests import synthetic


@pytest.mark.parametrize("shape", synthetic.SHAPES)
def test_a_miniature_keeps_the_degrees_and_the_share_of_links_that_cross(shape):
    graph = synthetic.graph(shape, 30_000, np.random.default_rng(0))
    communities = find_communities(graph, np.ones(graph.size), 300)
    nodes, small = miniature(graph.to_scipy(), communities, 4)
    assert len(nodes) == pytest.approx(graph.size / 4, rel=0.05)
    assert np.mean(small.degrees == graph.degrees[nodes]) > 0.99
    crossing = graph.across(communities).degrees[nodes].sum()
    assert small.across(communities[nodes]).degrees.sum() == pytest.approx(crossing, rel=0.1)


def test_intervals_from_a_miniature_are_those_from_the_whole_graph(monkeypatch):
    random = np.random.default_rng(1)
    graph = synthetic.graph("communities", 40_000, random)
    fields = [synthetic.autoregress(graph, rho, random.standard_normal(graph.size)) for rho in (0.0, 0.6, 0.85)]
    bootstrap, rows = CommunityBootstrap(graph, np.ones(graph.size, bool), 0), np.arange(0, graph.size, 2)
    values = np.column_stack(fields)[rows]
    whole = RowSample(bootstrap, rows).spread(values).std_errors
    monkeypatch.setattr(community_moments, "_MINIATURE", (10_000, 1000, 30))
    found = RowSample(bootstrap, rows).spread(values).std_errors
    assert not np.array_equal(found, whole)
    assert found == pytest.approx(whole, rel=0.12)
