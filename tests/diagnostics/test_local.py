from dataclasses import replace
from itertools import combinations, permutations

import esda
import libpysal
import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import false_discovery_control

import kinscore
from kinscore.diagnostics import local_schema, local_table, shifts
from kinscore.errors import DataError, JobError
from kinscore.graph import EdgeList, SharedEntities
from tests import synthetic

STATISTICS = [kinscore.local_moran, kinscore.local_geary, kinscore.local_getis_ord]
P4 = [(0, 1), (1, 2), (2, 3)]


def by_formula(statistic, weights, values):
    z = (values - values.mean()) / values.std()
    if statistic is kinscore.local_moran:
        return z * (weights @ z) * (len(z) - 1) / len(z)
    if statistic is kinscore.local_geary:
        return np.sum(weights * (z[:, None] - z) ** 2, axis=1)
    return weights @ values / (values.sum() - values)


@pytest.mark.filterwarnings("ignore")
def test_matches_esda():
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", 200, random, directed=True, weighted=True)
    values = synthetic.autoregress(relation, 0.5, random.exponential(size=200))
    weights = libpysal.weights.W.from_sparse(synthetic.row_standardised(relation))
    peer = esda.Moran_Local(values, weights, permutations=0)
    ours, scale = kinscore.local_moran(relation, values, 0), 199 / 200
    assert ours.value == pytest.approx(peer.Is, rel=1e-9)
    # esda's moments are of the statistic scaled by n.
    assert ours.expected == pytest.approx(peer.EIc * scale, rel=1e-9)
    assert ours.std_error == pytest.approx(np.sqrt(peer.VIc) * scale, rel=1e-6)
    assert list(ours.quadrant) == [["high-high", "low-high", "low-low", "high-low"][at - 1] for at in peer.q]
    peer = esda.Geary_Local(weights, permutations=0).fit(values)
    assert kinscore.local_geary(relation, values, 0).value == pytest.approx(peer.localG, rel=1e-9)
    peer = esda.G_Local(values, weights, permutations=0)
    assert kinscore.local_getis_ord(relation, values, 0).value == pytest.approx(peer.Gs, rel=1e-9)


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("links", [[*P4, (3, 4), (4, 5)], [(0, 1), (0, 2), (0, 3), (0, 4), (4, 5)]])
def test_each_nodes_null_is_that_of_the_120_permutations_that_keep_its_value(statistic, links):
    relation, values = synthetic.from_links(6, links), np.array([0.0, 0, 0, 1, 2, 9])
    weights, orders = synthetic.row_standardised(relation).toarray(), np.array(list(permutations(range(6))))
    every, found = (
        np.array([by_formula(statistic, weights, values[each]) for each in orders]),
        statistic(relation, values, 5999),
    )
    for node in range(6):
        exact = every[orders[:, node] == node, node]
        moments = found.value[node], found.expected[node], found.std_error[node]
        assert moments == pytest.approx((exact[0], exact.mean(), exact.std()), abs=1e-9)
        tail = min(np.mean(exact >= exact[0] - 1e-9), np.mean(exact <= exact[0] + 1e-9))
        assert found.p_value[node] == pytest.approx(min(1, 2 * tail), abs=0.04)


@pytest.mark.parametrize("statistic", STATISTICS)
def test_nodes_without_a_value_or_a_neighbour_are_flagged_and_a_loop_is_dropped(statistic):
    found = statistic(synthetic.from_links(6, [*P4, (0, 0), (3, 5)]), [1, 2, 4, 8, 3, np.nan])
    assert list(found.note[4:]) == ["undefined: no neighbour has a value", "undefined: the node has no value"]
    assert np.isnan([found.value[4:], found.p_value[4:], found.q_value[4:], found.z_score[4:]]).all()
    weights = synthetic.row_standardised(synthetic.from_links(5, P4)).toarray()
    assert found.value[:4] == pytest.approx(by_formula(statistic, weights, np.array([1.0, 2, 4, 8, 3]))[:4])


@pytest.mark.parametrize("statistic", STATISTICS)
def test_ties_constants_seeds_and_bad_input(statistic):
    complete, path = synthetic.from_links(4, list(combinations(range(4), 2))), synthetic.from_links(4, P4)
    assert list(statistic(complete, [1, 2, 3, 9]).p_value) == [1, 1, 1, 1]
    assert set(statistic(path, [2, 2, 2, 2]).note) == {"undefined: every node has the same value"}
    assert "needs 4 nodes" in statistic(path, [1, np.nan, 3, 4]).note[0]
    first, again, other = (list(statistic(path, [1, 2, 4, 9], 99, seed).p_value) for seed in (1, 1, 2))
    assert first == again != other
    for values, count, cause in ((list("abcd"), 9, "values"), ([1, 2, 3, 4], 9.5, "permutations")):
        with pytest.raises(DataError, match=cause):
            statistic(path, values, count)


def test_g_of_negative_values_is_undefined_but_tested():
    path, values = synthetic.from_links(4, P4), np.array([-1.0, 2, 4, 9])
    found = kinscore.local_getis_ord(path, values)
    assert np.isnan(found.value).all()
    assert "negative" in found.note[0]
    assert found.p_value == pytest.approx(kinscore.local_getis_ord(path, values + 1).p_value)


def test_a_small_hot_spot_is_discovered_among_many_nodes_and_little_else():
    random = np.random.default_rng(0)
    relation, values = synthetic.graph("nearest", 5000, random), random.standard_normal(5000)
    near = synthetic.autoregress(relation, 0.9, 1.0 * (np.arange(5000) == 0))
    values[np.argsort(-near)[:25]] += 4
    found = kinscore.local_moran(relation, values)
    assert found.q_value == pytest.approx(false_discovery_control(found.p_value))
    assert np.sum(found.cluster[np.argsort(-near)[:25]] == "high-high") >= 20
    assert np.sum(found.q_value[np.argsort(-near)[80:]] <= 0.05) <= 5


@pytest.mark.parametrize("statistic", STATISTICS[:2])
def test_large_shared_entities_are_not_listed_and_give_the_same(statistic, monkeypatch):
    random = np.random.default_rng(0)
    shared = SharedEntities.of(1200, np.tile(np.arange(1200), 2), random.integers(40, size=2400))
    pairs, values = shared.to_scipy().tocoo(), random.exponential(size=1200)
    expected = statistic(EdgeList.from_pairs(1200, *pairs.coords, pairs.data, directed=True), values)
    monkeypatch.setattr(shifts, "_LISTED_LINKS", 0)
    monkeypatch.delattr(SharedEntities, "to_scipy")
    found = statistic(shared, values)
    assert found.z_score == pytest.approx(expected.z_score)
    assert np.mean(np.abs(found.p_value - expected.p_value)) < 0.01


def test_the_table_measures_each_of_many_classes_on_its_own_indicator():
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", 200, random)
    target = synthetic.hide(synthetic.gibbs(relation, np.zeros((200, 3)), 3, random), 0.7, random)
    data = synthetic.dataset(relation, target, classes=3)
    table = local_table(data)
    assert (table.schema, table["id"].to_pylist()) == (local_schema(data), list(range(200)))
    assert table["local_moran"].is_null().to_pylist() == table["local_note"].is_valid().to_pylist()
    for level in range(3):
        expected = kinscore.local_geary(relation, np.where(data.labelled, target == level, np.nan), 0).value
        assert table["local_geary"].to_numpy()[target == level] == pytest.approx(expected[target == level], nan_ok=True)
    with pytest.raises(JobError, match="Local_G"):
        local_schema(replace(data, keys=pa.table({"Local_G": np.arange(200)})))


def test_a_panels_table_is_of_its_latest_labelled_period():
    data = kinscore.load(**synthetic.panel(200, 4, 2, np.random.default_rng(0)))
    table = local_table(data, permutations=99)
    assert set(table["month"].to_pylist()) == {max(data.keys.filter(data.labelled)["month"].to_pylist())}
    assert (len(table), table["local_moran_p"].null_count < 20) == (200, True)
