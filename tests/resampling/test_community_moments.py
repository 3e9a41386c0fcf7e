import numpy as np
import pytest

from kinscore.graph import SharedEntities
from kinscore.resampling import community_moments
from kinscore.resampling.community_moments import Observed, Partition
from tests import synthetic


@pytest.mark.parametrize("shape", [*synthetic.SHAPES, "shared entities"])
def test_the_surroundings_of_a_few_nodes_give_the_moments_of_the_whole_graph(shape, monkeypatch):
    random, size = np.random.default_rng(0), 4000
    if shape in synthetic.SHAPES:
        graph = synthetic.graph(shape, size, random)
    else:
        graph = SharedEntities.of(size, np.arange(2 * size) % size, random.integers(size // 2, size=2 * size))
    partition, nodes = Partition(graph, np.arange(size) // 50, 0), np.arange(0, size, 30)
    values = random.standard_normal((len(nodes), 3))
    whole = Observed(partition, nodes).moments(values)
    monkeypatch.setattr(community_moments, "_LARGE", 0)
    observed = Observed(partition, nodes)
    assert observed._surroundings[0].relation.size < size / 2
    assert np.array(observed.moments(values)) == pytest.approx(np.array(whole), rel=1e-4, abs=1e-4)
