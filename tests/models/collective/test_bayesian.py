"""The Bayesian network against enumeration and known parameters, and its refusal of cycles."""

from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, log_softmax, softmax

import kinscore
from kinscore.data import PositiveOnly
from kinscore.errors import DataError
from kinscore.graph import EdgeList, SharedEntities
from kinscore.models.collective import BayesianNetwork
from kinscore.models.collective.bayesian import FittedBayesianNetwork
from kinscore.models.collective.conditional import NodeTemplate
from tests import synthetic

NAN = np.nan


def posed(seed, target):
    """Twelve nodes in a shuffled order of time, with two relations that have some links in common."""
    random, relations = np.random.default_rng(seed), {}
    order = random.permutation(12)
    for name in "ab":
        parents, children = order[np.sort(random.integers(12, size=(2, 20)), axis=0)]
        relations[name] = EdgeList.from_pairs(12, children, parents, random.uniform(1, 3, 20), directed=True)
    data = replace(synthetic.dataset(relations["a"], target, random.normal(size=(12, 1)), 3), relations=relations)
    node, matrices = NodeTemplate.of(data, random.normal(size=(2, 3))), random.normal(size=(2, 3, 3))
    return data, FittedBayesianNetwork(node, matrices, {"a": True, "b": True}, False, True, 0)


def enumerated(data, fitted):
    classes = len(fitted.node.shares)
    states = np.eye(classes)[
        list(product(*(range(classes) if np.isnan(each) else [int(each)] for each in data.target)))
    ]
    logits = fitted.node.logits(data)
    for relation, matrix in zip(data.relations.values(), fitted.matrices, strict=True):
        logits = logits + synthetic.row_standardised(relation).toarray() @ (states - fitted.node.shares) @ matrix.T
    return np.tensordot(softmax(np.sum(states * log_softmax(logits, axis=2), axis=(1, 2))), states, 1)


@pytest.mark.parametrize("seed", range(4))
def test_marginals_are_those_of_enumeration(seed):
    data, fitted = posed(seed, [0, NAN, 2, NAN, NAN, 1, NAN, NAN, NAN, NAN, NAN, 1])
    rows, exact = np.flatnonzero(data.scored), enumerated(data, fitted)
    assert fitted.predict(data, rows) == pytest.approx(exact[rows], abs=0.01)


def test_node_by_node_a_row_hears_labelled_parents_and_children_and_no_further():
    relation = synthetic.from_links(5, [(at + 1, at) for at in range(4)], directed=True)
    data = synthetic.dataset(relation, [1, NAN, NAN, NAN, 0], None, 2)
    node, matrices = NodeTemplate.of(data, np.zeros((1, 2))), 2 * np.eye(2)[None]
    fitted = FittedBayesianNetwork(node, matrices, {"edges": True}, False, False, 0)
    assert fitted.predict(data, np.arange(1, 4))[:, 1] == pytest.approx(expit([2, 0, -2]))


def test_with_confirmed_cases_alone_each_row_is_judged_given_all_the_others():
    data, _ = posed(0, [1, NAN, NAN, 1, *[NAN] * 7, 1])
    data = replace(data, task=PositiveOnly("y", pa.array([False, True])))
    fitted, rows = BayesianNetwork().fit(data), np.flatnonzero(data.scored)
    exact = [
        enumerated(replace(data, target=np.where(np.arange(12) == row, NAN, data.observed.target)), fitted)[row]
        for row in rows
    ]
    assert fitted.predict(data, rows) == pytest.approx(np.array(exact), abs=1e-6)


def test_it_recovers_known_parameters_with_most_parents_unknown():
    random, size = np.random.default_rng(0), 8000
    children = np.repeat(np.arange(1, size), 2)
    relation = EdgeList.from_pairs(
        size, children, np.maximum(children - random.integers(1, 30, len(children)), 0), directed=True
    )
    features, uniforms, labels = random.normal(size=(size, 1)), random.random(size), np.zeros(size)
    for node in range(1, size):
        parents = relation.neighbours[relation.starts[node] : relation.starts[node + 1]]
        labels[node] = uniforms[node] < expit(features[node, 0] + 4 * (labels[parents].mean() - 0.5))
    found = kinscore.fit(
        synthetic.dataset(relation, synthetic.hide(labels, 0.4, random), features, 2), "bayesian_network"
    ).estimates
    assert found["x0:1"] == pytest.approx(1, abs=0.12)
    assert 2 * (found["parent=1:1"] - found["parent=0:1"]) == pytest.approx(4, abs=0.35)


def named(relations):
    data = synthetic.dataset(next(iter(relations.values())), [0, 1, 0, 1, NAN], None, 2)
    return replace(data, keys=pa.table({"id": list("vwxyz")}), relations=relations)


@pytest.mark.parametrize(
    ("relations", "shown"),
    [
        ({"a": synthetic.from_links(5, [(0, 1), (1, 2), (2, 3), (3, 1), (3, 4)], True)}, "3 nodes .* w → x → y → w,"),
        ({"a": synthetic.from_links(5, [(2, 4)], True), "b": synthetic.from_links(5, [(4, 2)], True)}, "x → z → x,"),
        ({"a": synthetic.from_links(5, [(1, 3)])}, '"a" is undirected.* w → y → w'),
        ({"a": SharedEntities.of(5, np.array([2, 3]), np.array([0, 0]))}, "undirected.* x → y → x"),
    ],
)
def test_a_cycle_is_shown_with_its_ids(relations, shown):
    with pytest.raises(DataError, match=shown):
        BayesianNetwork().check(named(relations))


@pytest.mark.parametrize("joint", [True, False])
def test_a_cycle_in_a_later_graph_is_refused_and_a_long_one_is_shortened(joint):
    links = [(at + 1, at) for at in range(99)]
    data = synthetic.dataset(synthetic.from_links(100, links, True), [*np.arange(99) % 2, NAN], None, 2)
    later = replace(data, relations={"edges": synthetic.from_links(100, [*links, (0, 99)], True)})
    with pytest.raises(DataError, match=r"0 → 99 → .* → 92 → \(90 more\) → 1 → 0,"):
        BayesianNetwork(joint=joint).fit(data).predict(later, np.array([99]))
