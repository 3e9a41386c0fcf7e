"""The Ising model after Dagan et al.: what the network effect adds, how errors fall, and inference."""

from itertools import product

import numpy as np
from scipy.special import softmax

import kinscore
from benchmarks.public_data import has_data, sources
from benchmarks.results import Figure
from kinscore.models.ising import Ising
from kinscore.models.ising.field import Field
from kinscore.models.learners import Examples, Network
from tests import synthetic

SLOPES = np.array([[1.0, -0.5, -0.5], [0.4, 0.4, -0.8]])
# The first two classes attract each other, and the third keeps to itself. Rows and columns sum to zero.
MATRIX = np.array([[-0.5, 1.0, -0.5], [1.0, -0.5, -0.5], [-0.5, -0.5, 1.0]])
EFFECTS = {"single": 1.0, "matrix": MATRIX}


def cora_accuracies(seed, variants):
    """Return the accuracy on a hidden half of the network alone, and then of ``ising`` with each set of options."""
    data = kinscore.load(**sources("cora"), target="topic", task="classification", features=["features"])
    hidden = np.sort(np.random.default_rng([5, seed]).permutation(len(data))[: len(data) // 2])
    seen = data.hide(hidden).take(np.arange(len(data)))
    design = seen.features.encoded[1]
    found = [Network().fit(Examples.of(seen, design), seed).margins(design.take(hidden))]
    found += [Ising(**options).fit(seen, seed, final=False).predict(seen, hidden) for options in variants]
    return np.array([np.mean(each.argmax(axis=1) == data.target[hidden]) for each in found])


def estimation_errors(effect, size, share, draws):
    """Return the root mean squared error of the slopes, and of the network effect or its cells."""
    truth, errors = np.append(SLOPES, EFFECTS[effect]), []
    for seed in range(draws):
        random = np.random.default_rng([6, size, seed])
        relation, features = synthetic.graph("nearest", size, random), random.standard_normal((size, 2))
        labels = synthetic.gibbs(relation, features @ SLOPES, EFFECTS[effect], random, sweeps=20)
        data = synthetic.dataset(relation, synthetic.hide(labels, share, random), features, 3)
        errors.append([term.estimate for term in Ising(effect=effect).fit(data, seed).terms()[3:]] - truth)
    return np.sqrt([np.mean(part**2) for part in np.split(np.array(errors), [SLOPES.size], axis=1)])


def rates(effect, share, sizes, draws):
    """Return the power of n that each of those errors follows, and the errors."""
    errors = np.array([estimation_errors(effect, size, share, draws) for size in sizes])
    return np.polyfit(np.log(sizes), np.log(errors), 1)[0], errors


def enumerated(coupling, own, matrix, labels):
    """Return the exact marginals of the unknown labels, by summing over all their values."""
    unknown, classes = np.flatnonzero(labels < 0), len(matrix)
    states = np.tile(labels, (classes ** len(unknown), 1))
    states[:, unknown] = list(product(range(classes), repeat=len(unknown)))
    pairs = sum(coupling[i, j] * matrix[states[:, i], states[:, j]] for i, j in np.argwhere(np.triu(coupling)))
    chances = softmax(own[np.arange(len(labels)), states].sum(axis=1) + pairs)
    return np.array([np.bincount(states[:, node], chances, classes) for node in unknown])


def inference_errors(effect, strength, graphs):
    """Return the largest error in a probability, of Gibbs sampling and of mean field, on 12 nodes with 3 labelled.

    :param strength: β, or the size of the matrix's largest eigenvalue.
    """
    errors, effects = [], strength * np.array([1.0 if effect == "single" else MATRIX / np.linalg.norm(MATRIX, 2)])
    for seed in range(graphs):
        random = np.random.default_rng([7, seed])
        relation, own = synthetic.from_links(12, random.integers(12, size=(22, 2))), random.standard_normal((12, 3))
        field = Field([relation.normalised], np.array([0, 1, 2] + [-1] * 9, np.int16), 3)
        matrix = effects[0] if effect == "matrix" else effects[0] * np.eye(3)
        exact = enumerated(synthetic.normalised(relation).toarray(), own, matrix, field.labels)[field.unknown - 3]
        found = field.gibbs(own[field.unknown], effects, random), field.mean_field(own[field.unknown], effects)
        errors.append([np.abs(each - exact).max() for each in found])
    return np.max(errors, axis=0)


def cora():
    variants = [{"learner": "network"}, {"learner": "network", "effect": "matrix"}]
    variants += [{"learner": "network", "inference": "gibbs"}, {"learner": "boosting"}, {}]
    alone, *others = 100 * np.mean([cora_accuracies(seed, variants) for seed in range(3)], axis=0)
    yield Figure("cora, half labelled, three splits: accuracy of the two-layer network alone", alone)
    for options, accuracy in zip(variants, others, strict=True):
        yield Figure(f"  of ising with {options or 'its defaults'}", accuracy)
    yield Figure("  points that the network effect adds to the network", others[0] - alone, at_least=8)


def run(sizes):
    for effect, strength in product(EFFECTS, (0.5, 3)):
        gibbs, mean_field = inference_errors(effect, strength, 10)
        case = f"{effect} effect of strength {strength}, 12 nodes: largest gap to enumeration"
        yield Figure(f"{case}, gibbs", gibbs, at_most=0.05)
        yield Figure(f"{case}, mean_field", mean_field, at_most=0.01 if strength < 1 else None)
    for effect, share in product(EFFECTS, (1, 0.5)):
        powers, errors = rates(effect, share, (500, 2000, 8000), 25)
        for name, power, error in zip(("slopes", "network effect"), powers, errors.T, strict=True):
            case = f"{effect}, {share:.0%} labelled, {name}: errors {' '.join(f'{each:.3f}' for each in error)}"
            yield Figure(f"{case}, as n to the power", power, -0.65, -0.35)
    if has_data():
        yield from cora()
