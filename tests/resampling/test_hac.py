from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

import kinscore
from kinscore.errors import DataError, JobError
from kinscore.graph import SharedEntities
from kinscore.resampling.balls import Balls
from kinscore.resampling.hac import HacBootstrap
from kinscore.validation import Settings, check_settings
from tests import synthetic
from tests.resampling.test_statistic import cliques


def ring(size):
    return synthetic.from_links(size, [(at, (at + 1) % size) for at in range(size)])


def dense_variances(links, nodes, values, bandwidth):
    """The flat and the overlap kernel's, pair by pair, for values on rows that lie at these nodes."""
    near = (shortest_path(links, directed=False, unweighted=True) <= bandwidth).astype(float)
    overlap = near @ near / np.sqrt(np.outer(near.sum(axis=1), near.sum(axis=1)))
    z, found = values - values.mean(), []
    for kernel in near[np.ix_(nodes, nodes)], overlap[np.ix_(nodes, nodes)]:
        q = z**2 / (z @ z)
        found.append(z @ kernel @ z / (1 - max(kernel.mean(), q @ kernel @ q - q @ q + 1 / len(z))))
    return found


@pytest.mark.parametrize("bandwidth", [1, 2])
@pytest.mark.parametrize("kind", ["directed", "entities", "both"])
def test_the_variance_is_the_sum_over_pairs(kind, bandwidth):
    random, size = np.random.default_rng(0), 400
    links = synthetic.graph("nearest", size, random, directed=True, weighted=True)
    entities = SharedEntities.of(size, random.integers(size, size=250), random.integers(90, size=250))
    relations = {"directed": {"a": links}, "entities": {"b": entities}, "both": {"a": links, "b": entities}}[kind]
    data = replace(synthetic.dataset(links, np.zeros(size)), relations=relations)
    rows = np.flatnonzero(random.random(size) < 0.6)
    values = synthetic.autoregress(links, 0.5, random.standard_normal((size, 10)))[rows]
    expected = [max(dense_variances(data.graph.to_scipy(), rows, each, bandwidth)) for each in values.T]
    assert HacBootstrap(data, 0, bandwidth).on(rows).spread(values).std_errors ** 2 == pytest.approx(expected)


def test_the_rows_of_an_id_in_a_panel_are_one_node():
    random = np.random.default_rng(0)
    data = kinscore.load(**synthetic.panel(200, 3, 1.0, random))
    entity, rows = data.timeline.entity, data.training_rows
    links = synthetic.from_links(200, entity[np.transpose(data.graph.to_scipy().nonzero())]).to_scipy()
    values = random.standard_normal(200)[entity[rows]] + random.standard_normal(len(rows))
    found = HacBootstrap(data, 0, 1).on(rows).spread(values[:, None])
    assert found.std_errors**2 == pytest.approx([max(dense_variances(links, entity[rows], values, 1))])


def test_a_negative_flat_sum_gives_way_to_the_overlap_kernel():
    values = np.resize([1.0, -1.0], 100)
    flat, overlap = dense_variances(ring(100).to_scipy(), np.arange(100), values, 1)
    found = kinscore.bootstrap(synthetic.dataset(ring(100), values), values, "hac", bandwidth=1)
    assert flat < 0 < overlap == pytest.approx((100 * found.std_error) ** 2)


@pytest.mark.parametrize(("size", "bandwidth"), [(12, 1), (1000, 49), (8000, 249)])
def test_the_bandwidth_reaches_a_tenth_of_the_nodes_or_500(size, bandwidth):
    assert HacBootstrap(synthetic.dataset(ring(size), np.zeros(size))).bandwidth == bandwidth


def test_without_links_it_is_the_ordinary_error():
    values = np.random.default_rng(0).standard_normal(50)
    found = kinscore.bootstrap(synthetic.dataset(synthetic.from_links(50, []), values), values, "hac")
    assert found.std_error == pytest.approx(values.std(ddof=1) / np.sqrt(50))


def test_a_hub_that_joins_everything_gets_a_reason_and_no_interval():
    star = synthetic.from_links(50_000, [(0, at) for at in range(1, 50_000)])
    data = synthetic.dataset(star, np.random.default_rng(0).standard_normal(50_000))
    found = kinscore.bootstrap(data, data.target, "hac")
    assert np.isnan(found.lower)
    assert "`community`" in found.note
    with pytest.raises(DataError, match="Lower `bandwidth`, or use `community`"):
        check_settings(data, Settings(bootstrap="hac", bandwidth=2))


def test_huge_shared_entities_are_refused_before_any_fit():
    nodes = np.arange(100_000)
    data = synthetic.dataset(SharedEntities.of(len(nodes), nodes, nodes % 5), np.zeros(len(nodes)))
    with pytest.raises(DataError, match=r"too many\. Use `community`"):
        check_settings(data, Settings(bootstrap="hac"))


def test_a_statistic_that_rests_on_one_neighbourhood_gets_no_interval():
    data = cliques(40, 10, np.random.default_rng(0))
    local = np.append(data.target[:10] - data.target[:10].mean(), np.zeros(390))
    found = HacBootstrap(data).on(np.arange(400)).spread(np.column_stack([local, data.target, np.zeros(400)]))
    assert "near each other" in found.notes[0]
    assert found.std_errors[1] / 400 == pytest.approx(
        data.target.reshape(40, 10).mean(axis=1).std(ddof=1) / 40**0.5, 0.02
    )
    assert "no row moves it" in found.notes[2]


def test_coefficients_and_metrics_take_the_method_and_its_bandwidth():
    random, relation = np.random.default_rng(0), ring(300)
    data = synthetic.dataset(relation, synthetic.autoregress(relation, 0.8, random.standard_normal(300)))
    fitted = kinscore.fit(data, "linear", folds=2, bootstrap="hac", bandwidth=4)
    (intercept,) = fitted.coefficients.to_pylist()
    variance = max(dense_variances(relation.to_scipy(), np.arange(300), data.target / 300, 4))
    assert (intercept["method"], intercept["std_error"]) == ("hac", pytest.approx(variance**0.5, rel=0.01))
    rmse = next(row for row in fitted.metrics.to_pylist() if row["metric"] == "rmse")
    assert rmse["lower"] < rmse["value"] < rmse["upper"]
    with pytest.raises(JobError, match="bandwidth is for the bootstrap hac"):
        kinscore.fit(data, "linear", bandwidth=4)


def test_sums_over_balls_are_the_same_in_strips_and_with_rows_of_zeros(monkeypatch):
    random = np.random.default_rng(0)
    graph = synthetic.graph("nearest", 150, random)
    values, step = random.normal(size=(150, 3)) * (random.random((150, 1)) < 0.4), graph.to_scipy() + np.eye(150)
    monkeypatch.setattr("kinscore.resampling.balls._STRIP", 40)
    assert Balls(graph).sums(values, 2) == pytest.approx((step @ step > 0) @ values)
