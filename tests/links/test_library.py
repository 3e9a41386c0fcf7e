"""The library's functions on a graph whose links are predicted."""

from uuid import UUID

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import kinscore
from kinscore.api.links import SavedLinkModel
from kinscore.errors import DataError, JobError
from kinscore.models.contract import Term
from kinscore.validation.links import LinkScorer, training
from kinscore.validation.links.assessment import link_coefficients
from kinscore.validation.links.calibration import LinkCalibration
from tests.links.graphs import communities
from tests.links.known import Neighbourly
from tests.test_guides import blocks

SAVED = SavedLinkModel(LinkScorer("plain", Neighbourly(), LinkCalibration(), False, {}, ()))


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    names = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("example"))
        exec("".join(blocks("links.md#the-library", "python")), names)
    return names


def test_the_guides_example_scores_the_same_after_saving(example):
    graph, listed = nx.karate_club_graph(), example["suggestions"].to_pylist()
    assert [row["rank"] for row in listed] == [1, 2, 3] * 34
    assert not any(graph.has_edge(row["src"], row["dst"]) for row in listed)
    assert example["asked"]["is_linked"].to_pylist() == [True, False]
    assert example["again"] == example["suspects"]


def test_validate_gives_a_fits_metrics(example):
    found = kinscore.validate(example["data"], "block_model", folds=3)
    assert found.metrics == example["fitted"].metrics
    assert (found.folds["scheme"], found.folds["count"]) == ("random", 3)


def test_simulated_graphs_have_about_as_many_links(example):
    assert np.mean([len(each.edges) for each in example["fitted"].simulate(20)]) == pytest.approx(78, rel=0.2)


def test_the_estimates_alone_run_no_folds(example, monkeypatch):
    monkeypatch.delattr(training, "hold_out")
    fitted = kinscore.fit(example["data"], "block_model")
    assert fitted.statistics == example["fitted"].statistics
    assert list(fitted.estimates) == fitted.coefficients["term"].to_pylist()


def test_an_ergm_of_edges_alone_gives_every_pair_the_density():
    graph = nx.florentine_families_graph()
    data = kinscore.load(task="links", nodes=pa.table({"id": [*graph, "Pucci"]}), edges=graph)
    fitted, (src, dst) = kinscore.fit(data, {"name": "ergm", "terms": ["edges"]}), np.triu_indices(16, 1)
    scores = fitted.score(data, candidates=pa.table({"src": data.ids.take(src), "dst": data.ids.take(dst)}))
    assert scores["probability"].to_pylist() == pytest.approx([20 / 120] * 120)
    assert fitted.estimates == {"edges": pytest.approx(np.log(20 / 100))}


def test_a_coefficients_interval_is_from_the_models_own_error():
    class Termed(Neighbourly):
        def terms(self):
            return [Term("edges", -1.5, 0.25), Term("scale", 2.0)]

    first, second = link_coefficients(Termed(), 0.9).to_pylist()
    assert (first["method"], first["upper"]) == ("model", pytest.approx(-1.5 + 0.25 * 1.644854))
    assert (second["method"], second["upper"]) == (None, None)


@pytest.mark.parametrize(
    "ids", [pa.array(["b", "é", "007", "B"]), pa.array([UUID(int=2**127 - at).bytes for at in range(-2, 2)], pa.uuid())]
)
def test_candidates_are_matched_by_id(ids):
    data = kinscore.load(task="links", edges=pa.table({"src": ids.take([0, 1, 2]), "dst": ids.take([1, 2, 3])}))
    pairs = pa.table({"a": ids.take([2, 1, 1, 3]), "b": ids.take([0, 0, 0, 3])})
    found = SAVED.score(data, candidates={"table": pairs, "src": "a", "dst": "b"}).sort_by("rank")
    assert found["src"].to_pylist() == ids.take([2, 1]).to_pylist()
    assert found["is_linked"].to_pylist() == [False, True]


def test_where_picks_the_nodes():
    assert SAVED.score(communities(30), top=2, where=np.arange(30) == 7)["src"].to_pylist() == [7, 7]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"top": 0}, "top: must be greater"),
        ({"top": 3, "least_expected": 3}, "one of"),
        ({"where": [1, 2]}, "True or False for each"),
        ({"candidates": pa.table({"src": [1], "dst": [99]})}, "candidates.*99"),
    ],
)
def test_a_bad_request_is_named(keywords, message):
    with pytest.raises((JobError, DataError), match=message):
        SAVED.score(communities(30), **keywords)


def test_models_of_links_and_of_nodes_refuse_each_others_data():
    links, nodes = (
        communities(30),
        kinscore.load(nodes=pa.table({"id": [1, 2, 3], "y": [0.5, 1, 3]}), target="y", features=[]),
    )
    for call in (
        lambda: kinscore.fit(nodes, "block_model"),
        lambda: SAVED.score(nodes),
        lambda: kinscore.screen(links),
    ):
        with pytest.raises(JobError, match='task="links"'):
            call()
    with pytest.raises(JobError, match="For links, choose from"):
        kinscore.fit(links, "ising")
    with pytest.raises(DataError, match="fitted to undirected"):
        SAVED.score(communities(30, directed=True))


def test_a_models_option_among_the_keywords_is_sent_to_the_model():
    with pytest.raises(JobError, match="terms: is an option of the model"):
        kinscore.fit(communities(100), "ergm", terms=["edges"])
