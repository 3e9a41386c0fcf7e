"""The neighbours' vote against the harmonic solution."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import kinscore
from kinscore.data import PositiveOnly
from kinscore.graph import SharedEntities
from kinscore.models.collective import NeighbourVote
from kinscore.validation.gate import refusals
from tests import synthetic

NAN = np.nan


def vote(data, joint=True):
    return NeighbourVote(joint).fit(data).predict(data, np.flatnonzero(~data.labelled))


@pytest.mark.parametrize("classes", [3, None], ids=["classes", "numbers"])
@pytest.mark.parametrize("kind", ["undirected", "directed", "shared", "several"])
def test_it_is_the_harmonic_solution(kind, classes):
    random = np.random.default_rng(0)
    listed = synthetic.graph("communities", 300, random, directed=kind != "undirected", weighted=True)
    shared = SharedEntities.of(300, np.tile(np.arange(300), 2), random.integers(60, size=600))
    relations = {"shared": {"a": shared}, "several": {"a": shared, "b": listed}}.get(kind, {"b": listed})
    data = synthetic.dataset(listed, synthetic.hide(random.integers(3, size=300), 0.1, random), None, classes)
    data, known = replace(data, relations=relations), data.labelled
    mean = synthetic.row_standardised(data.graph).toarray()[~known]
    expected = np.linalg.solve(
        np.eye(len(mean)) - mean[:, ~known], mean[:, known] @ data.task.as_columns(data.target[known])
    )
    assert vote(data).reshape(expected.shape) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("size", "directed"), [(3000, False), (500, True)])
def test_labels_reach_along_a_long_path(size, directed):
    relation = synthetic.from_links(size, [(at + 1, at) for at in range(size - 1)], directed)
    found = vote(synthetic.dataset(relation, [0, *[NAN] * (size - 2), 1], None, 2))
    assert found[:, 1] == pytest.approx(0 if directed else np.linspace(0, 1, size)[1:-1], abs=1e-6)


@pytest.mark.parametrize("joint", [True, False])
@pytest.mark.parametrize("directed", [True, False])
def test_a_hub_gets_its_neighbours_shares_and_a_component_without_labels_the_prior(joint, directed):
    relation = synthetic.from_links(13, [*((0, leaf) for leaf in range(1, 9)), (9, 10), (10, 9)], directed)
    data = synthetic.dataset(relation, [NAN, *[0] * 6, 1, 1, NAN, NAN, NAN, 1], None, 2)
    assert vote(data, joint) == pytest.approx(np.array([[0.75, 0.25], *[[0.65, 0.35]] * 3]))
    assert kinscore.fit(data, {"name": "neighbour_vote", "joint": joint}).score(data)["probability"][
        0
    ].as_py() == pytest.approx(0.25)


def test_node_by_node_it_hears_labelled_neighbours_alone():
    data = synthetic.dataset(synthetic.from_links(5, [(0, 1), (1, 2), (2, 3), (3, 4)]), [0, NAN, NAN, NAN, 1], None, 2)
    assert vote(data, joint=False)[:, 1] == pytest.approx([0, 0.5, 1])


def test_wrong_unanimous_votes_do_not_close_the_gate():
    random = np.random.default_rng(0)
    labels = np.repeat(random.integers(2, size=300), 2) ^ (random.random(600) < 0.08)
    data = synthetic.dataset(synthetic.from_links(600, np.arange(600)), labels, None, 2)
    metrics, wrong = kinscore.fit(data, "neighbour_vote").metrics, np.mean(labels[::2] != labels[1::2])
    loss = next(row["value"] for row in metrics.to_pylist() if row["metric"] == "log_loss")
    entropy = -wrong * np.log(wrong) - (1 - wrong) * np.log(1 - wrong)
    # A tenth of the rows have their only neighbour in their own fold.
    assert loss == pytest.approx(0.9 * entropy + 0.1 * np.log(2), abs=0.03)
    assert not refusals(data, metrics, [], None)


def test_confirmed_cases_rank_the_others_by_their_distance():
    data = synthetic.dataset(synthetic.from_links(6, [(at, at + 1) for at in range(5)]), [1, *[NAN] * 5], None, 2)
    data = replace(data, task=PositiveOnly("y", pa.array([False, True])))
    assert (np.diff(vote(data)[:, 1]) < 0).all()
