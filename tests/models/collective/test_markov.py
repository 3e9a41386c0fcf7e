"""Belief propagation and the likelihood against enumeration, and the fit against known parameters."""

import logging
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import logsumexp, softmax

import kinscore
from kinscore.errors import DataError, JobError
from kinscore.graph import EdgeList, SharedEntities
from kinscore.models.collective import MarkovNetwork, markov
from kinscore.models.collective.bethe import Parameters
from kinscore.models.collective.conditional import NodeTemplate
from kinscore.models.collective.templates import Template, _cliques
from tests import synthetic

TARGET = [0, np.nan, 2, np.nan, np.nan, 1, np.nan, 0, np.nan, np.nan, np.nan, 1]


def twelve(kind, random):
    """A tree of 12 nodes in one form or another, or with six more links."""
    src, dst = np.arange(1, 12), random.integers(np.arange(1, 12))
    if kind == "loopy":
        src, dst = (np.append(each, random.integers(12, size=6)) for each in (src, dst))
    if kind == "mutual":
        src, dst = np.append(src, dst[:5]), np.append(dst, src[:5])
    relations = {"edges": EdgeList.from_pairs(12, src, dst, random.uniform(1, 3, len(src)), directed=kind == "mutual")}
    if kind == "shared":
        relations = {
            "edges": synthetic.from_links(12, [(0, 1), (1, 2), (8, 9), (9, 10), (9, 11)], directed=True),
            "device": SharedEntities.of(12, np.array([2, 3, 4, 5, 4, 6, 7, 8]), np.repeat([0, 1], 4)),
        }
    return replace(synthetic.dataset(relations["edges"], TARGET, random.normal(size=(12, 2)), 3), relations=relations)


def enumerated(data, own, matrices, priors):
    """Return the log partition function and the nodes' marginals, with the known labels held."""
    members = data.relations["device"].members.toarray() if "device" in data.relations else np.empty((12, 0))
    choices = [range(3) if np.isnan(label) else [int(label)] for label in [*data.target, *[np.nan] * members.shape[1]]]
    states, coupling = np.array(list(product(*choices))), synthetic.normalised(data.relations["edges"]).tocoo()
    weight = own[np.arange(12), states[:, :12]].sum(axis=1) + priors[-1][states[:, 12:]].sum(axis=1)
    once = 1 if data.relations["edges"].directed else 0.5
    weight += matrices[0][states[:, coupling.row], states[:, coupling.col]] @ coupling.data * once
    for node, entity in np.argwhere(members):
        weight += matrices[1][states[:, node], states[:, 12 + entity]] / np.sqrt(members[node].sum())
    return logsumexp(weight), np.tensordot(softmax(weight), np.eye(3)[states[:, :12]], 1)


def posed(kind, seed=0):
    random = np.random.default_rng(seed)
    data = twelve(kind, random)
    templates, count = tuple(map(Template, data.relations)), len(data.relations)
    shapes = (3, 2), count, (count, 3, 3), (count, 3)
    return (
        data,
        templates,
        markov._likelihood(data, templates, 0.7, 0),
        Parameters(*(random.normal(size=each) for each in shapes)),
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("kind", "error"), [("tree", 1e-7), ("mutual", 1e-7), ("shared", 1e-7), ("loopy", 0.01)])
def test_beliefs_are_those_of_enumeration(kind, error, seed):
    data, templates, likelihood, parameters = posed(kind, seed)
    node = NodeTemplate.of(data, np.random.default_rng(seed).normal(size=(3, 3)))
    matrices, directed = likelihood.matrices(parameters), {name: each.directed for name, each in data.relations.items()}
    found = markov.FittedMarkovNetwork(node, matrices, parameters.priors, templates, directed).beliefs(data)
    log_partition, marginals = enumerated(data, node.logits(data), matrices, parameters.priors)
    assert found.converged
    assert found.nodes[:12] == pytest.approx(marginals, abs=error)
    assert found.log_partition == pytest.approx(log_partition, abs=10 * error)


@pytest.mark.parametrize("kind", ["tree", "mutual", "shared", "loopy"])
def test_the_gradient_is_the_slope_of_the_loss(kind):
    _, _, likelihood, parameters = posed(kind)
    flat = parameters.flat()

    def at(point):
        return likelihood.at(parameters.like(point), tolerance=1e-12)

    slopes = [(at(flat + step).loss - at(flat - step).loss) / 2e-5 for step in 1e-5 * np.eye(len(flat))]
    assert at(flat).gradient.flat() == pytest.approx(slopes, abs=1e-6)


def test_on_a_tree_the_loss_is_the_exact_likelihood_of_each_half_given_the_other():
    data, _, likelihood, parameters = posed("mutual")
    parameters = parameters._replace(own=np.zeros((3, 2)))
    model = np.zeros((12, 3)), likelihood.matrices(parameters), parameters.priors
    exact = sum(enumerated(data.hide(half), *model)[0] - enumerated(data, *model)[0] for half in likelihood.groups)
    prior = likelihood.precisions(parameters).flat() @ parameters.flat() ** 2 / 2
    assert likelihood.at(parameters, tolerance=1e-12).loss == pytest.approx(exact + prior)


@pytest.mark.parametrize("effect", [2, -2])
def test_it_recovers_known_parameters_from_half_of_the_labels(effect):
    random = np.random.default_rng(0)
    relation, features = synthetic.graph("communities", 15_000, random), random.normal(size=(15_000, 1))
    labels = synthetic.gibbs(relation, features @ [[0, 1]], effect, random)
    found = kinscore.fit(
        synthetic.dataset(relation, synthetic.hide(labels, 0.5, random), features, 2), "markov_network"
    ).estimates
    assert found["x0:1"] == pytest.approx(1, abs=0.12)
    assert found["neighbour=1:1"] - found["neighbour=0:1"] == pytest.approx(effect, abs=0.3)
    assert (found["fit_converged"], found["propagation_converged"]) == (1, 1)


def accuracy(data, labels, **options):
    rows = np.flatnonzero(data.scored)
    return np.mean(MarkovNetwork(**options).fit(data).predict(data, rows).argmax(axis=1) == labels[rows])


@pytest.mark.parametrize("joint", [True, False])
def test_a_directed_template_is_asymmetric(joint):
    random = np.random.default_rng(0)
    labels, src = np.arange(900) % 3, np.repeat(np.arange(900), 3)
    relation = EdgeList.from_pairs(900, src, 3 * random.integers(300, size=2700) + (src + 1) % 3, directed=True)
    assert (
        accuracy(synthetic.dataset(relation, synthetic.hide(labels, 0.5, random), None, 3), labels, joint=joint) > 0.95
    )


@pytest.mark.parametrize("members", [8, 500])
def test_members_of_a_shared_entity_share_its_class(members):
    random, entities = np.random.default_rng(0), np.arange(4000) // members
    labels = (entities % 4 == 0) ^ (random.random(4000) < 0.05)
    relation = SharedEntities.of(4000, np.arange(4000), entities)
    data = synthetic.dataset(relation, synthetic.hide(labels, 0.4, random), random.normal(size=(4000, 1)), 2)
    assert accuracy(data, labels) > 0.9


@pytest.mark.parametrize("joint", [True, False])
def test_a_template_across_a_feature_finds_links_that_mean_the_opposite(joint):
    random = np.random.default_rng(0)
    (labels, side), (src, dst) = random.integers(2, size=(2, 800)), random.integers(800, size=(2, 5000))
    keep = (labels[src] == labels[dst]) == (side[src] == side[dst])
    relation, features = EdgeList.from_pairs(800, src[keep], dst[keep]), {"side": pa.array(side.astype(str))}
    data = synthetic.dataset(relation, synthetic.hide(labels, 0.5, random), features, 2)
    templates = [{"relation": "edges"}, {"relation": "edges", "across": "side"}]
    assert accuracy(data, labels, joint=joint) < 0.6 < 0.9 < accuracy(data, labels, joint=joint, templates=templates)


def test_a_failure_to_converge_is_logged_and_reaches_the_coefficients(monkeypatch, caplog):
    monkeypatch.setattr(markov, "_MAX_SWEEPS", 1)
    with caplog.at_level(logging.WARNING, "kinscore"):
        table = kinscore.fit(posed("loopy")[0], "markov_network").coefficients
    assert "Belief propagation did not converge" in caplog.text
    assert [row["estimate"] for row in table.to_pylist() if row["term"] == "propagation_converged"] == [0]


@pytest.mark.parametrize(
    ("templates", "message"),
    [
        (["calls"], 'no relation "calls". Use edges, device'),
        ([{"relation": "edges", "across": "region"}], '"region" is not one'),
        ([{"relation": "device", "across": "x0"}], "has shared entities"),
        (["edges", "edges"], "twice"),
    ],
)
def test_a_wrong_template_is_named(templates, message):
    with pytest.raises((JobError, DataError), match=message):
        kinscore.fit(posed("shared")[0], {"name": "markov_network", "templates": templates})


def test_it_refuses_weights_and_other_relations():
    data = posed("tree")[0]
    with pytest.raises(JobError, match=r"train\.weight"):
        kinscore.fit(replace(data, weight=np.arange(1.0, 13)), "markov_network")
    with pytest.raises(DataError, match="other relations"):
        MarkovNetwork().fit(data).predict(posed("mutual")[0], np.array([1]))


def test_copies_of_a_row_never_meet_at_a_shared_entity():
    random = np.random.default_rng(0)
    graph = SharedEntities.of(40, np.arange(80) % 40, random.integers(6, size=80))
    data = synthetic.dataset(graph, random.integers(2, size=40), classes=2).take(random.integers(40, size=60))
    nodes, entities, _, count = _cliques(data, Template("edges"), 0)
    assert len(nodes) == data.graph.structure()[1].nnz
    assert len(set(zip(data.origin[nodes], entities, strict=True))) == len(nodes)
    assert set(entities) == set(range(count))
