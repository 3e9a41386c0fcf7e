"""The statistics on the links' own weights, and the correlogram."""

from itertools import permutations

import esda
import libpysal
import networkx as nx
import numpy as np
import pytest
from scipy.stats import chi2_contingency

import kinscore
from kinscore.diagnostics import shifts
from kinscore.diagnostics.inputs import standardised
from kinscore.diagnostics.pairs import Pairs
from kinscore.diagnostics.rings import rings
from kinscore.errors import DataError
from kinscore.graph import EdgeList, SharedEntities, WeightedSum
from tests import synthetic


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.filterwarnings("ignore")
def test_getis_ord_and_join_counts_match_esda(random):
    relation = synthetic.graph("communities", 300, random)
    values = synthetic.autoregress(relation, 0.3, random.exponential(size=300))
    weights = libpysal.weights.W.from_sparse(relation.to_scipy().astype(float))
    peer, ours = esda.G(values, weights, permutations=0), kinscore.getis_ord(relation, values, 0)
    assert (ours.value, ours.expected, ours.std_error**2) == pytest.approx((peer.G, peer.EG, peer.VG), rel=1e-8)
    classes = (values > 1.3).astype(int)
    peer = esda.Join_Counts(classes, weights, permutations=0)
    for graph in (relation, relation.to_scipy()):
        ours = kinscore.join_counts(graph, classes, 0)
        assert (ours.within[1].value, ours.within[0].value, ours.between.value) == (peer.bb, peer.ww, peer.bw)


def test_the_nulls_are_those_of_all_720_permutations(random):
    src, dst = np.array([0, 0, 0, 1, 2, 3, 4]), np.array([1, 2, 3, 0, 3, 4, 2])
    relation = EdgeList.from_pairs(6, src, dst, random.uniform(1, 3, 7), directed=True)
    weights, orders = relation.to_scipy().toarray().astype(float), np.array(list(permutations(range(6))))
    values, classes = np.array([0.0, 0, 0, 1, 2, 9]), np.array(list("aaabbc"))
    joins, y, same = kinscore.join_counts(relation, classes, 9999), values[orders], classes[orders]
    z, same, both_a = y - 2, same[:, :, None] == same[:, None], (same == "a")[:, :, None] & (same == "a")[:, None]
    relational = np.einsum("pi,ij,pj->p", z, weights, z) / (z**2 @ (weights.sum(0) + weights.sum(1)) / 2)
    for found, exact in (
        (kinscore.getis_ord(relation, values, 9999), np.einsum("pi,ij,pj->p", y, weights, y) / (12**2 - 86)),
        (joins.within["a"], np.sum(both_a * weights, axis=(1, 2))),
        (joins.between, np.sum(~same * weights, axis=(1, 2))),
        (kinscore.relational_autocorrelation(relation, values, 9999), relational),
    ):
        tail = min(np.mean(exact >= exact[0] - 1e-9), np.mean(exact <= exact[0] + 1e-9))
        assert (found.value, found.p_value) == (pytest.approx(exact[0]), pytest.approx(min(1, 2 * tail), abs=0.03))
        if exact is not relational:
            assert (found.expected, found.std_error) == pytest.approx((exact.mean(), exact.std()))


def test_the_contingency_coefficient_is_that_of_the_table_of_linked_pairs(random):
    relation = synthetic.graph("nearest", 200, random)
    classes, (src, dst) = synthetic.gibbs(relation, np.zeros((200, 3)), 2, random), relation.to_scipy().nonzero()
    chi = chi2_contingency(np.histogram2d(classes[src], classes[dst], 3)[0]).statistic
    found = kinscore.join_counts(relation, classes).contingency
    assert (found.value, found.p_value) == pytest.approx((np.sqrt(chi / (chi + len(src)) * 3 / 2), 0.001))
    cliques = SharedEntities.of(12, np.arange(12), np.arange(12) // 4)
    assert kinscore.join_counts(cliques, np.arange(12) // 4).contingency.value == pytest.approx(1)


def test_unknown_classes_are_left_out_and_rare_ones_pooled(random):
    path = synthetic.from_links(6, [(node, node + 1) for node in range(5)])
    found = kinscore.join_counts(path, ["<b>", "<b>", None, "x", "x", "<b>"])
    assert ({name: each.value for name, each in found.within.items()}, found.between.value) == ({"<b>": 1, "x": 1}, 1)
    assert kinscore.join_counts(path, ["x"] * 6).contingency.note == "undefined: every node has the same value"
    found = kinscore.join_counts(synthetic.graph("nearest", 200, random), np.arange(200) % 40, 0)
    assert (len(found.within), found.between.note) == (15, "the 25 rarest classes are pooled")
    with pytest.raises(DataError, match="6 nodes"):
        kinscore.join_counts(path, [1, 2])


def test_the_sums_of_a_deal_are_those_of_its_permutations(random):
    relation = synthetic.graph("communities", 1100, random, directed=True, weighted=True)
    pairs, values = Pairs(relation, relation.inverse_degrees), standardised(random.exponential(size=1100))[0]
    (deal,) = shifts.deals(values, 1100, random)
    dealt = deal.deck[deal.seats[:, None] + np.arange(1100)].astype(float)
    assert np.abs(np.sort(dealt, axis=0) - np.sort(values)[:, None]).max() < 1e-6
    products = np.sum(dealt * (synthetic.row_standardised(relation) @ dealt), axis=0)
    assert shifts.pair_sums(relation, relation.inverse_degrees, deal) == pytest.approx(products, abs=1e-3)
    assert pairs._margin_sums(deal) == pytest.approx(
        np.array([pairs.margins @ dealt**2, pairs.margins @ dealt]), abs=1e-3
    )


@pytest.mark.parametrize("statistic", [kinscore.moran, kinscore.geary, kinscore.getis_ord])
def test_on_a_large_graph_the_permutations_agree_with_the_approximation(statistic, random):
    found = statistic(synthetic.graph("nearest", 51_000, random), random.random(51_000), 1999)
    assert found.p_permutation == pytest.approx(found.p_analytic, abs=0.06)


def test_a_sum_of_relations_has_the_standard_error_of_its_matrix(random):
    both = WeightedSum(tuple(synthetic.graph(shape, 500, random) for shape in synthetic.SHAPES), (1.0, 2.0))
    ours, exact = (kinscore.moran(graph, np.arange(500) % 7, 0) for graph in (both, both.to_scipy()))
    assert (ours.value, ours.std_error) == (pytest.approx(exact.value), pytest.approx(exact.std_error, rel=0.02))


@pytest.mark.parametrize("kind", ["undirected", "directed", "shared"])
def test_the_correlogram_is_moran_at_each_distance_through_unlabelled_nodes(kind, random):
    relation = synthetic.graph("nearest", 120, random, kind == "directed", weighted=True)
    if kind == "shared":
        relation = SharedEntities.of(120, np.tile(np.arange(120), 2), random.integers(80, size=240))
    values = synthetic.hide(synthetic.autoregress(relation, 0.8, random.random(120)), 0.6, random)
    distances = nx.floyd_warshall_numpy(nx.DiGraph(relation.to_scipy()), weight=None)
    found = kinscore.correlogram(relation, values, 3, 0)
    assert found[1] == kinscore.moran(relation, values, 0)
    for hop in (2, 3):
        expected = kinscore.moran(synthetic.from_links(120, np.argwhere(distances == hop), True), values, 0)
        assert (found[hop].value, found[hop].std_error) == pytest.approx((expected.value, expected.std_error))


def test_a_distance_with_no_pairs_or_too_many_says_so(random):
    found = kinscore.correlogram(synthetic.from_links(4, [(0, 1)]), [1, 2, 3, 4], 2)[2]
    assert (found.value, found.note) == (None, "undefined: no two nodes with a value are this many hops apart")
    (two, sampled), *_, (four, reason) = rings(
        synthetic.graph("communities", 2000, random), np.ones(2000, bool), 4, 20_000, 0
    )
    assert (two.graph.links <= 20_000, "random nodes of 2,000" in sampled) == (True, True)
    assert (four, "too many" in reason) == (None, True)
