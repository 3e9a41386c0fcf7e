"""Pseudosamples as datasets, and how their links are made."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import triu

import kinscore
from kinscore.graph import EdgeList, SharedEntities, WeightedSum
from kinscore.linalg import threads
from kinscore.resampling.iid import IidBootstrap
from kinscore.resampling.pseudo_units import Units
from kinscore.resampling.relinking.attributes import Attributes
from kinscore.resampling.relinking.copies import Copies, Links, join_copies
from kinscore.resampling.relinking.stand_ins import find_stand_ins
from kinscore.resampling.subgraph import SubgraphBootstrap
from kinscore.resampling.subgraph_search import Search
from tests import synthetic

METHODS = pytest.mark.parametrize("method", [IidBootstrap, SubgraphBootstrap])


def several_relations(size=400):
    random = np.random.default_rng(0)
    src, dst = synthetic.nearest_pairs(size, random, 3)
    features, target = synthetic.autoregressive("lag", EdgeList.from_pairs(size, src, dst), random)
    nodes = {"id": np.arange(size), "x": features[:, 0], "kind": random.choice(list("abc"), size)}
    nodes |= {"y": synthetic.hide(target, 0.8, random), "home": random.integers(150, size=size)}
    links = pa.table({"src": src, "dst": dst, "w": random.uniform(1, 2, len(src))})
    relations = {"calls": {"table": links, "weight": "w", "directed": True}, "home": {"same": "home"}}
    relations["region"] = {"same": "kind"}
    return kinscore.load(nodes=pa.table(nodes), relations=relations, target="y", features=["x", "kind"])


def ragged_panel():
    random = np.random.default_rng(0)
    job = synthetic.panel(300, 6, 2, random)
    nodes = job["nodes"]["table"]
    nodes = nodes.append_column("home", pa.array(nodes["id"].to_numpy() // 4)).filter(random.random(len(nodes)) < 0.9)
    job["relations"] = {"calls": job.pop("edges"), "home": {"same": "home"}}
    return kinscore.load(**job | {"nodes": {"table": nodes, "time": "month"}, "horizon": "2 months"})


@pytest.mark.parametrize("directed", [False, True])
def test_copies_are_joined_inside_their_subgraph_and_else_to_a_copy_of_the_neighbour(directed):
    random = np.random.default_rng(0)
    graph = synthetic.graph("communities", 200, random, directed)
    held = Search(graph).draw(10, 200, random).tocsc()
    copies, matrix = Copies(held.indptr, held.indices), graph.to_scipy()
    src, dst = (matrix if directed else triu(matrix)).nonzero()
    links, requests = join_copies(src, dst, copies, copies, np.inf, directed=directed)
    assert np.array_equal(copies.node[links.src], src[links.link])
    assert np.array_equal(copies.node[links.dst], dst[links.link])
    assert np.array_equal(
        np.bincount(links.link, minlength=len(src)), np.minimum(copies.counts[src], copies.counts[dst])
    )
    made = EdgeList.from_pairs(200, links.src, links.dst, directed=directed).to_scipy().toarray()
    together = copies.subgraph[:, None] == copies.subgraph
    assert np.array_equal(made * together, matrix.toarray()[copies.node][:, copies.node] * together)
    by_original = made @ np.eye(200)[copies.node]
    assert by_original.max() == 1
    assert matrix[copies.node[requests.src], requests.dst].all()
    assert not by_original[requests.src, requests.dst].any()


@pytest.mark.parametrize(("alpha", "full", "chosen"), [(0.15, [], 1), (0.15, [1], 4), (0.9, [1], 5), (0.15, [1, 4], 5)])
def test_the_stand_in_is_a_copy_or_else_the_most_similar_by_links_or_attributes(alpha, full, chosen):
    # 0 misses 1. 4 has two of the neighbours of 1 but not its label, and 5 has its label alone.
    graph = synthetic.from_links(7, [(0, 1), (1, 2), (1, 3), (4, 2), (4, 3), (5, 6)])
    data = synthetic.dataset(graph, [0, 1, 0, 0, 0, 1, 0], classes=2)
    copies = Copies(np.arange(8, dtype=np.int32), np.arange(7, dtype=np.int32))
    request, room = Links(*np.array([[0], [1], [0]], np.int32)), np.array([0, 1, 0, 0, 1, 1, 1])
    room[full] = 0
    search = room, graph.to_scipy(), Attributes.of(data, Units.of(data)), alpha
    assert list(find_stand_ins(request, request.take([]), copies, copies, *search, directed=False).dst) == [chosen]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("size", [1, 7, 60])
def test_no_copy_has_more_links_than_its_original_or_a_link_to_its_own_copy(directed, size):
    random = np.random.default_rng(size)
    data = synthetic.dataset(synthetic.graph("communities", 600, random, directed), random.normal(size=600))
    sample = SubgraphBootstrap(data, size=size).pseudosample(0)
    src, dst = sample.graph.to_scipy().nonzero()
    assert len(sample) == 600
    assert (sample.graph.degrees <= data.graph.degrees[sample.origin]).all()
    assert (sample.graph.transposed.degrees <= data.graph.transposed.degrees[sample.origin]).all()
    assert (sample.origin[src] != sample.origin[dst]).all()
    room = [each.degrees[sample.origin].sum() for each in (data.graph, data.graph.transposed)]
    assert len(src) == pytest.approx(min(data.graph.degrees.sum(), *room), rel=0.03)


@pytest.mark.parametrize("factored", [False, True])
def test_a_hub_in_every_subgraph_does_not_multiply_its_links(factored):
    size = 100_000
    leaves = np.arange(1, size)
    graph = EdgeList.from_pairs(size, 0 * leaves, leaves)
    if factored:
        graph = SharedEntities.of(size, np.append(0 * leaves, leaves), np.append(leaves, leaves))
    sample = SubgraphBootstrap(synthetic.dataset(graph, np.arange(size)), size=4).pseudosample(0)
    assert np.count_nonzero(sample.origin == 0) == size / 4
    assert 0.5 < sample.graph.links / graph.links < 1.1


@METHODS
@pytest.mark.parametrize("make", [several_relations, ragged_panel])
def test_rows_keep_their_origin_and_relations_their_kind_and_degree(method, make):
    data = make()
    samples = list(map(method(data).pseudosample, range(8)))
    origin = samples[0].origin
    assert len(np.unique(origin)) < 0.8 * len(origin)
    assert samples[0].keys == data.keys.take(origin)
    assert samples[0].features.columns["x"] == data.features.columns["x"].take(origin)
    assert np.array_equal(samples[0].target, data.target[origin], equal_nan=True)
    assert len(samples[0].to_networkx()) == len(origin)
    for name, relation in data.relations.items():
        copy = samples[0].relations[name]
        matrix = copy.to_scipy()
        src, dst = matrix.nonzero()
        assert (type(copy), copy.directed) == (type(relation), relation.directed)
        assert (data.ids.to_numpy()[origin[src]] != data.ids.to_numpy()[origin[dst]]).all()
        assert np.array_equal(copy.count_neighbours(np.ones(len(origin), bool)), np.diff(matrix.indptr))
        degree = np.mean([each.relations[name].degrees.mean() for each in samples])
        assert degree == pytest.approx(relation.degrees.mean(), rel=0.1)


@METHODS
def test_a_panels_ids_come_whole_and_no_link_reveals_an_outcome_early(method):
    data = ragged_panel()
    sample = method(data).pseudosample(0)
    timeline, (src, dst) = sample.timeline, sample.graph.to_scipy().nonzero()
    copies = np.split(sample.origin, np.flatnonzero(np.diff(timeline.entity)) + 1)
    assert len(copies) == timeline.entity[-1] + 1 == 300
    for rows in copies:
        assert np.array_equal(rows, np.flatnonzero(data.timeline.entity == data.timeline.entity[rows[0]]))
    assert len(src) > 1000
    assert (timeline.known_from[dst] <= timeline.period[src]).all()


@METHODS
@pytest.mark.parametrize(("make", "model"), [(several_relations, "linear"), (ragged_panel, "ising")])
@pytest.mark.usefixtures("quick_diagnostics")
def test_a_pseudosample_is_fitted_and_diagnosed(method, make, model):
    data = make()
    sample = method(data).pseudosample(0)
    slopes = [kinscore.fit(each, model).estimates["x"] for each in (data, sample)]
    assert slopes[1] == pytest.approx(slopes[0], abs=0.4)
    assert "moran" in kinscore.diagnose(sample)["statistic"].to_pylist()


@METHODS
@pytest.mark.parametrize("size", [1, 2, 30])
@pytest.mark.parametrize("factored", [False, True])
def test_data_without_links_or_labels_is_resampled(method, size, factored):
    graph = SharedEntities.of(size, np.arange(size), np.arange(size)) if factored else synthetic.from_links(size, [])
    sample = method(synthetic.dataset(graph, np.full(size, np.nan))).pseudosample(0)
    assert (len(sample), sample.graph.links) == (size, 0)


def test_a_pseudo_graph_depends_on_the_seed_and_the_replicate_and_not_on_threads(monkeypatch):
    data, found = kinscore.latent_groups(60_000, between=3), []
    for count, seed, replicate in (1, 0, 1), (3, 0, 1), (1, 1, 1), (1, 0, 0):
        monkeypatch.setenv("KINSCORE_THREADS", str(count))
        threads._pool.cache_clear()
        found.append(SubgraphBootstrap(data, seed, 10).pseudosample(replicate).graph.neighbours)
    threads._pool.cache_clear()
    assert [np.array_equal(found[0], each) for each in found[1:]] == [True, False, False]


def test_taking_repeated_rows_repeats_them_in_every_kind_of_relation():
    for data in several_relations(), ragged_panel():
        rows = np.random.default_rng(0).integers(len(data), size=300)
        assert isinstance(data.graph, WeightedSum)
        for relation in data.graph, *data.relations.values():
            expected, taken = relation.to_scipy().toarray()[rows][:, rows], relation.take(rows)
            assert np.allclose(taken.product(np.eye(300)), expected, atol=1e-6)
            if relation is not data.graph:
                assert np.allclose(taken.column_squares(np.ones(300)), (expected**2).sum(axis=0))
