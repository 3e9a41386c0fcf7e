import json
from itertools import combinations, permutations

import esda
import libpysal
import networkx as nx
import numpy as np
import pytest

import kinscore
from kinscore.diagnostics.autocorrelation import Observed
from kinscore.errors import DataError
from tests import synthetic


def path(size, isolates=0):
    return synthetic.from_links(size + isolates, [(node, node + 1) for node in range(size - 1)])


@pytest.mark.parametrize(("name", "target"), [("columbus", "crime"), ("boston", "cmedv"), ("house", "price")])
def test_matches_r(shared, name, target):
    reference, folder = json.loads((shared / "reference/spatialreg.json").read_text())[name], shared / "data" / name
    sources = {"nodes": folder / "nodes.parquet", "edges": folder / "edges.parquet"}
    data = kinscore.load(
        **sources, target=target, features=[], task="regression", transform="log" if name == "house" else None
    )
    table = kinscore.diagnose(data, permutations=0).to_pylist()
    rows = {row["statistic"]: row for row in table if (row["variable"], row["hop"]) == (target, 1)}
    for statistic in ("moran", "geary"):
        assert rows[statistic]["value"] == pytest.approx(reference[statistic]["value"], rel=1e-8)
        assert rows[statistic]["std_error"] ** 2 == pytest.approx(reference[statistic]["variance"], rel=1e-6)
    assert rows["moran"]["expected"] == pytest.approx(reference["moran"]["expected"])


def test_matches_esda_on_a_directed_weighted_graph():
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", 300, random, directed=True, weighted=True)
    values = synthetic.autoregress(relation, 0.15, random.exponential(size=300))
    weights = libpysal.weights.W.from_sparse(synthetic.row_standardised(relation))
    moran, geary = esda.Moran(values, weights, permutations=0), esda.Geary(values, weights, permutations=0)
    ours = kinscore.moran(relation, values, 0)
    assert (ours.value, ours.std_error, ours.p_value) == pytest.approx((moran.I, moran.seI_rand, moran.p_rand))
    ours = kinscore.geary(relation, values, 0)
    assert (ours.value, ours.std_error) == pytest.approx((geary.C, geary.seC_rand))


@pytest.mark.parametrize("values", [[[0], [0], [0], [1], [2], [9]], [[0, 1], [0, 0], [3, 1], [1, 0], [2, 5], [9, 0]]])
@pytest.mark.parametrize("relation", [path(6), path(5, isolates=1)])
def test_the_null_moments_are_those_of_all_720_permutations(values, relation):
    weights, centred = synthetic.row_standardised(relation).toarray(), values - np.mean(values, axis=0)
    scale, orders = 1 / weights.sum() / np.sum(centred**2), [centred[list(order)] for order in permutations(range(6))]
    morans = [6 * scale * np.sum(weights * (z @ z.T)) for z in orders]
    gearys = [5 / 2 * scale * np.sum(weights * np.sum((z[:, None] - z) ** 2, axis=2)) for z in orders]
    results = Observed(relation, np.ones(6, bool)).measure(np.array(values, float), 9999, 0)
    for found, exact in zip(results, (np.array(morans), np.array(gearys)), strict=True):
        assert (found.value, found.expected, found.std_error) == pytest.approx((exact[0], exact.mean(), exact.std()))
        tail = min(np.mean(exact >= exact[0] - 1e-9), np.mean(exact <= exact[0] + 1e-9))
        assert found.p_permutation == pytest.approx(min(1, 2 * tail), abs=0.03)


@pytest.mark.parametrize("size", [60, 2100])
def test_noise_is_rejected_about_one_time_in_twenty(size):
    random = np.random.default_rng(0)
    observed = Observed(synthetic.graph("communities", size, random), np.ones(size, bool))
    results = [observed.measure(random.standard_normal((size, 1)), 79, seed) for seed in range(800)]
    rates = np.mean(
        [[(each.p_analytic <= 0.05, each.p_permutation <= 0.05) for each in pair] for pair in results], axis=0
    )
    assert rates == pytest.approx(0.05, abs=0.02)


def test_when_all_permutations_tie_p_is_one():
    found = kinscore.moran(synthetic.from_links(4, list(combinations(range(4), 2))), [1, 2, 3, 9])
    assert (found.value, found.p_analytic, found.p_permutation) == (pytest.approx(-1 / 3), 1, 1)


def test_a_missing_value_is_left_out_with_its_links():
    remaining = synthetic.from_links(4, [(1, 2), (2, 3)])
    assert kinscore.moran(path(5), [1, np.nan, 3, 4, 8]) == kinscore.moran(remaining, [1, 3, 4, 8])


def test_the_seed_alone_decides_the_permutations():
    first, again, other = (kinscore.moran(path(9), [1, 5, 2, 2, 7, 3, 9, 0, 4], seed=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_does_not_matter(unit):
    assert kinscore.moran(path(4), unit * np.arange(1, 5)).value == pytest.approx(0.4)


@pytest.mark.parametrize("values", [[1, 2, 3], [1, 2, 3, np.inf]])
def test_unusable_values_are_refused(values):
    with pytest.raises(DataError, match="values"):
        kinscore.moran(path(4), values)


def test_a_scipy_matrix_and_a_networkx_graph_serve_as_the_graph():
    for graph in (path(4).to_scipy(), nx.path_graph("abcd")):
        assert kinscore.moran(graph, [1, 2, 3, 4]).value == pytest.approx(0.4)
    with pytest.raises(DataError, match="negative"):
        kinscore.moran(-path(4).to_scipy(), [1, 2, 3, 4])
