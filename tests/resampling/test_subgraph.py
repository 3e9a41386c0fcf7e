"""The subgraph bootstrap's first phase, its standard errors and those of iid, and slices of the benchmark."""

import networkx
import numpy as np
import pytest

import kinscore
from benchmarks import subgraph as benchmark
from kinscore.errors import JobError
from kinscore.graph import SharedEntities
from kinscore.resampling.iid import IidBootstrap
from kinscore.resampling.subgraph import SubgraphBootstrap
from kinscore.resampling.subgraph_search import Search
from tests import synthetic
from tests.test_guides import blocks


@pytest.mark.parametrize("shape", ["directed", "entities"])
def test_a_subgraph_is_a_ball_and_part_of_its_next_ring(shape):
    random = np.random.default_rng(0)
    graph = synthetic.graph("nearest", 200, random, directed=True)
    if shape == "entities":
        graph = SharedEntities.of(200, random.integers(200, size=300), random.integers(120, size=300))
    peer, held = networkx.Graph(graph.to_scipy()), Search(graph).draw(12, 1000, random)
    assert held.nnz == 1000
    for nodes in np.split(held.indices, held.indptr[1:-1])[:-1]:
        hops = networkx.shortest_path_length(peer, nodes[0])
        assert len(set(nodes)) == len(nodes)
        assert [hops[node] for node in nodes] == sorted(hops.values())[:12]


def test_isolated_nodes_are_drawn_as_often_as_the_rest():
    ring = synthetic.from_links(1000, [(node, (node + 1) % 700) for node in range(700)])
    held = Search(ring).draw(20, 200_000, np.random.default_rng(0))
    assert np.mean(held.indices >= 700) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("group", [4, 16, 45])
def test_the_default_size_is_that_of_separate_groups(group):
    assert SubgraphBootstrap(kinscore.latent_groups(100 * group, group, within=0.9, between=0.05)).size == group


def test_iid_gives_the_textbook_error_and_so_does_subgraph_without_links():
    values = np.random.default_rng(0).exponential(size=(500, 2))
    data, rows = synthetic.dataset(synthetic.from_links(500, []), values[:, 0]), np.arange(100, 500)
    iid, subgraph = (each(data).on(rows).spread(values[rows] / 400) for each in (IidBootstrap, SubgraphBootstrap))
    assert iid.std_errors == pytest.approx(values[rows].std(axis=0, ddof=1) / 20)
    assert iid.degrees_of_freedom == pytest.approx(399)
    assert subgraph.std_errors == pytest.approx(iid.std_errors, rel=0.1)


@pytest.mark.parametrize("method", [IidBootstrap, SubgraphBootstrap])
@pytest.mark.parametrize("is_panel", [False, True])
def test_the_closed_form_is_the_spread_over_pseudosamples(method, is_panel):
    random = np.random.default_rng(0)
    data = kinscore.load(**synthetic.panel(300, 4, 2, random)) if is_panel else kinscore.latent_groups(labelled=0.6)
    bootstrap, rows = method(data), data.training_rows
    means = [np.nanmean(bootstrap.pseudosample(replicate).target) for replicate in range(300)]
    spread = bootstrap.on(rows).spread(data.target[rows, None] / len(rows))
    assert spread.std_errors[0] == pytest.approx(np.std(means), rel=0.13)


def test_too_few_subgraphs_or_an_undefined_influence_give_a_reason():
    data, influence = kinscore.latent_groups(), np.column_stack([np.arange(300.0), np.full(300, np.inf)])
    for rows in np.arange(300), np.arange(0):
        spread = SubgraphBootstrap(data, size=150).on(rows).spread(influence[rows])
        assert np.isnan(spread.std_errors).all()
        assert "fewer than 3 subgraphs of 150" in spread.notes[0]
    spread = IidBootstrap(data).on(np.arange(300)).spread(influence)
    assert list(np.isnan(spread.std_errors)) == [note is not None for note in spread.notes] == [False, True]


@pytest.mark.parametrize(
    "options", [{"size": 0}, {"size": 301}, {"size": 2.5}, {"alpha": 1.5}, {"alpha": "a"}, {"seed": -1}], ids=str
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(JobError, match=f"^{next(iter(options))}: "):
        SubgraphBootstrap(kinscore.latent_groups(), **options)


def test_feature_scores_vary_more_truly_than_under_iid_and_most_truly_at_the_groups_size():
    ratios = benchmark.variance_ratios(0.2, sizes=(3, 15, 90), datasets=10, population=400)
    for kind in range(2):
        errors = {name: benchmark.error(each[:, kind]) for name, each in ratios.items()}
        assert errors[15] < min(errors[3], errors[90])
        assert max(errors[15], errors["auto"]) < 0.6 * errors["iid"]


def assert_faithful(data):
    _, degree, before, after = benchmark.fidelity(data, 10)
    assert abs(degree) < 0.1
    assert after == pytest.approx(before, abs=0.05)


@pytest.mark.parametrize("name", benchmark.SIMULATED)
def test_pseudo_graphs_keep_the_mean_degree_and_the_autocorrelation(name):
    assert_faithful(benchmark.SIMULATED[name]())


@pytest.mark.parametrize("name", ["cora", "us_county_2016", "polblogs"])
def test_so_do_those_of_public_data(name, shared):
    assert_faithful(benchmark.public(name, shared / "data"))


def test_the_guides_example_finds_what_it_says():
    names = {}
    exec("".join(blocks("bootstrap.md#pseudo-graphs", "python")), names)
    assert names["method"].size == 16
    assert np.std(names["means"]) == pytest.approx(np.sqrt((1 + 14 * 0.64) / 4 / 3000), rel=0.25)
