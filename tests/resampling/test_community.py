import numpy as np
import pytest

import kinscore
from benchmarks.coverage import intervals, summarise
from benchmarks.coverage_draws import Setting, draw_batch, graph_named
from benchmarks.everything.shapes import hubs
from kinscore.graph import EdgeList, SharedEntities
from kinscore.linalg.series import resolvent
from kinscore.linalg.threads import own_threads
from kinscore.resampling import CommunityBootstrap
from kinscore.resampling.community_moments import Observed
from kinscore.resampling.crossing import RHOS
from tests import synthetic
from tests.oracles import DenseAutoregression


def coverage_and_width(relation, values, share=1):
    labelled = np.random.default_rng(1).random(relation.size) < share
    values, sample = values[labelled], CommunityBootstrap(relation, labelled, 0).on(np.flatnonzero(labelled))
    reach, means = sample.spread(values / len(values)).half_widths(0.95), values.mean(axis=0)
    return np.mean(np.abs(means) <= reach), np.median(reach) / (1.96 * means.std())


@pytest.mark.parametrize("graph", ["latent groups", *synthetic.SHAPES])
@pytest.mark.parametrize(("rho", "shares"), [(0, [1]), (0.8, [1, 0.3])])
def test_intervals_for_a_mean_cover_and_are_not_wide(graph, rho, shares):
    values = Setting(graph, rho, 1).dependent(600, np.random.default_rng(0))
    for share in shares:
        coverage, width = coverage_and_width(graph_named(graph), values, share)
        assert 0.92 <= coverage <= 0.98, share
        assert width < 1.25, share


def test_a_giant_hub_leaves_the_interval_for_a_mean_of_use():
    random, size = np.random.default_rng(0), 20_000
    graph = EdgeList.from_pairs(size, *hubs(size, random))
    values = resolvent(graph.row_standardised, 0.8, random.standard_normal((size, 64), np.float32), 1e-3)
    coverage, width = coverage_and_width(graph, values.astype(float), 0.3)
    assert coverage >= 0.92
    assert width < 4


@pytest.mark.parametrize(("size", "crossing", "rho"), [(1000, 0.1, 0.95), (1000, 0.6, 0.8), (50, 0.1, 0.8)])
def test_intervals_widen_near_a_unit_root_and_on_dense_or_tiny_graphs(size, crossing, rho):
    random = np.random.default_rng(0)
    pairs = synthetic.community_pairs(size, random, 25, crossing=crossing)
    relation = synthetic.from_links(size, np.transpose(pairs))
    assert (
        coverage_and_width(relation, synthetic.autoregress(relation, rho, random.standard_normal((size, 600))))[0]
        >= 0.9
    )


@own_threads()
@pytest.mark.parametrize(("family", "share"), [("linear", 0.3), ("lag", 1), ("ising", 1)])
def test_fitted_statistics_are_covered_and_not_by_wide_intervals(family, share):
    setting = Setting("nearest", 0.8, share)
    for rows in intervals(setting, 0, *draw_batch(family, setting, 0, 60), ["community"]).values():
        given, covered, width = summarise(rows)
        assert given == 100
        assert covered >= 85
        assert 0.75 < width < 1.35


@pytest.mark.parametrize("model", ["lag", "error"])
def test_errors_of_a_partly_labelled_autoregression_are_near_those_of_the_dense_information(model):
    """The benchmark ``partly_labelled`` holds them to the spread over many draws."""
    random = np.random.default_rng(0)
    relation, ratios = synthetic.graph("nearest", 400, random), []
    for seed in range(8):
        features, target = synthetic.autoregressive(model, relation, random, 0.7)
        target = np.where(np.arange(400) % 3, np.nan, target)
        fitted = kinscore.fit(synthetic.dataset(relation, target, features), model, seed=seed)
        estimates, errors = (fitted.coefficients[name].to_numpy()[:4] for name in ("estimate", "std_error"))
        oracle = DenseAutoregression(model, relation, features, target)
        ratios.append(errors / oracle.std_errors(estimates, oracle.profile(estimates[-1])[2]))
    assert np.sqrt(np.mean(np.square(ratios), axis=0)) == pytest.approx(np.ones(4), rel=0.3)


def test_the_simulated_variances_are_those_of_dense_algebra():
    relation, nodes = synthetic.graph("communities", 600, np.random.default_rng(0)), np.arange(0, 600, 2)
    sums, products = Observed(CommunityBootstrap(relation, np.ones(600), 0).partition, nodes).families
    for at, rho in enumerate(RHOS[:5]):
        root = np.linalg.inv(np.eye(600) - rho * synthetic.row_standardised(relation).toarray())[nodes]
        centred = (root - root.mean(axis=0)) @ (root - root.mean(axis=0)).T
        assert sums.variances[at, 0] == pytest.approx(np.sum(root @ root.T) / np.trace(centred), rel=0.1)
        assert products.variances[at, 0] == pytest.approx(np.sum(centred**2) / np.sum(np.diag(centred) ** 2), rel=0.25)


def test_a_term_that_rests_on_one_community_is_no_surer_than_under_independence():
    random = np.random.default_rng(0)
    relation = synthetic.from_links(600, [(node, node + 1) for node in range(599) if (node + 1) % 6])
    data = synthetic.dataset(relation, random.standard_normal(600), (np.arange(600) < 6)[:, None] * 1.0)
    row = kinscore.fit(data, "linear").coefficients.to_pylist()[1]
    assert row["upper"] - row["estimate"] > 1.96 * data.target[:6].std() / np.sqrt(6)


def test_too_few_rows_give_a_reason_and_no_interval():
    relation = synthetic.from_links(6, [(node, node + 1) for node in range(5)])
    fitted = kinscore.fit(synthetic.dataset(relation, np.arange(6.0)), "linear")
    for row in fitted.coefficients.to_pylist() + fitted.metrics.to_pylist():
        assert row["lower"] is None
        assert row["note"]


@pytest.mark.parametrize("regions", [3, 20])
def test_regions_do_not_make_an_unrelated_feature_look_related(regions):
    random, region, covered = np.random.default_rng(0), np.arange(1000) % regions, []
    relation = SharedEntities.of(1000, np.arange(1000), region)
    for _ in range(100):
        values = random.standard_normal((regions, 2))[region] + random.standard_normal((1000, 2))
        row = kinscore.fit(synthetic.dataset(relation, values[:, 0], values[:, 1:]), "linear").coefficients.to_pylist()[
            1
        ]
        covered.append(row["lower"] < 0 < row["upper"])
    assert np.mean(covered) >= 0.85
