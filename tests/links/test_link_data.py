from dataclasses import replace

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from kinscore.data.pair_covariates import PairCovariates
from kinscore.graph import SharedEntities
from kinscore.models.links.neighbours import simple_scores, two_hops
from tests.links.graphs import communities, link_data


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("count", [5, 40, 1000])
def test_non_links_are_distinct_unlinked_and_uniform(directed, count):
    data, random = link_data(12, [0, 1, 2, 5, 5], [1, 0, 7, 3, 5], directed), np.random.default_rng(0)
    tally, wanted = np.zeros((12, 12)), min(count, data.pairs - data.links)
    for _ in range(200):
        src, dst = data.non_links(count, random)
        assert len(set(zip(src, dst, strict=True))) == len(src) == wanted
        tally[src, dst] += 1
    is_open = (data.graph.to_scipy().toarray() == 0) & (
        ~np.eye(12, dtype=bool) if directed else np.triu(np.ones((12, 12), bool), 1)
    )
    assert not tally[~is_open].any()
    assert stats.chisquare(tally[is_open]).pvalue > 0.001


def test_a_hidden_link_is_found_no_more():
    data = replace(link_data(5, [3, 0, 4], [1, 2, 0]), value=np.array([1.0, -2.0, 3.0]))
    assert data.find(np.array([2, 4, 1, 1]), np.array([0, 0, 3, 2])).tolist() == [0, 1, 2, -1]
    assert data.hide([1]).find(np.array([4, 1]), np.array([0, 3])).tolist() == [-1, 1]
    assert data.hide([1]).value.tolist() == [1, 3]


def test_the_simple_scores_and_two_hops_are_networkxs():
    data = communities(300)
    graph, (src, dst) = nx.from_scipy_sparse_array(data.graph.to_scipy()), data.non_links(500, np.random.default_rng(0))
    pairs, found = list(zip(src.tolist(), dst.tolist(), strict=True)), simple_scores(data, src, dst)
    assert found["common_neighbours"].tolist() == [len(nx.common_neighbors(graph, *pair)) for pair in pairs]
    assert found["adamic_adar"] == pytest.approx([each[2] for each in nx.adamic_adar_index(graph, pairs)])
    assert found["preferential_attachment"].tolist() == [each[2] for each in nx.preferential_attachment(graph, pairs)]
    for node, others in enumerate(two_hops(data, np.arange(20), 4).tolist()):
        scores = {
            b: score
            for _, b, score in nx.resource_allocation_index(graph, [(node, b) for b in nx.non_neighbors(graph, node)])
        }
        assert [scores[each] for each in others] == pytest.approx(sorted(scores.values())[:-5:-1], rel=0.02)


def test_covariates_follow_their_definitions():
    features = {
        "age": pa.array([10.0, 30.0, None]),
        "town": pa.array(["a", "a", None]),
        "words": pa.array([[1, 0], [3, 4], None], pa.list_(pa.float32(), 2)),
        "tags": pa.array([["p"], ["q"], ["p", "q"]]),
    }
    others = {"firm": SharedEntities.of(3, np.array([0, 2]), np.array([0, 0]))}
    covariates = PairCovariates(replace(link_data(3, [], [], features=features), others=others))
    found = dict(zip(covariates.names, covariates(np.array([0, 0]), np.array([1, 2])).T.round(4).tolist(), strict=True))
    assert found == {
        "absdiff(age)": [20, 10],
        "nodecov(age)": [40, 30],
        "cosine(tags)": [0, 0.7071],
        "nodematch(town)": [1, 0],
        "cosine(words)": [0.6, 0],
        "edgecov(firm)": [0, 1],
    }
