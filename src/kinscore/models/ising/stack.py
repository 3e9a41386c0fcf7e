"""Some nodes' rows of every J, laid out for the loops that count votes and redraw labels."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array, diags_array, vstack

from kinscore.graph import Weights
from kinscore.linalg.kernels import kernel

# Nodes are sorted by degree within stretches of this many, so that their labels are still written in the cache.
_STRETCH = 4096
# Up to this many are visited as they come.
_FEW_NODES = 30_000
# The votes for each of two classes, and their difference, of a label that is unknown, the first and the second.
_LOW, _HIGH, _LEAD = np.array([[0, 1, 0], [0, 0, 1], [0, -1, 1]], np.float32)


class Stack(NamedTuple):
    """Every J, one below the other, in compressed rows: the links of ``nodes``, then all nodes' shared entities."""

    nodes: np.ndarray
    starts: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    entity_starts: np.ndarray
    entities: np.ndarray
    scales: np.ndarray


def by_degree(couplings: list[Weights], nodes: np.ndarray) -> np.ndarray:
    """Return the order to visit the nodes in. The processor then foresees where each row ends, and is twice as fast."""
    if len(nodes) <= _FEW_NODES:
        return np.arange(len(nodes))
    degrees = sum(np.diff(coupling.relation.structure()[0].indptr)[nodes] for coupling in couplings)
    return np.argsort(np.arange(len(nodes)) // _STRETCH * 256 + np.minimum(degrees, 255), kind="stable")


def stacked(couplings: list[Weights], nodes: np.ndarray) -> Stack:
    structures = [coupling.relation.structure() for coupling in couplings]
    links = list[csr_array]()
    for coupling, (pairs, members) in zip(couplings, structures, strict=True):
        if members.nnz:
            # Copies of a row share its entities, but must not vote for each other: negative links undo those votes.
            pairs = coupling.relation.factors()[0]
            pairs = csr_array(pairs - diags_array(pairs.diagonal()))
        links.append(rows := pairs[nodes])
        rows.data *= np.repeat(coupling.side(coupling.left)[nodes].astype(np.float32), np.diff(rows.indptr))
        rows.data *= coupling.side(coupling.right).astype(np.float32)[rows.indices]
    pairs = vstack(links, format="csr") if len(links) > 1 else links[0]
    members = block_diag([members for _, members in structures], format="csr")
    indices = (nodes, pairs.indptr, pairs.indices, members.indptr, members.indices)
    nodes, starts, neighbours, entity_starts, entities = (each.astype(np.int32, copy=False) for each in indices)
    scales = np.concatenate([coupling.side(coupling.left) for coupling in couplings])
    return Stack(nodes, starts, neighbours, pairs.data, entity_starts, entities, scales)


def count_votes(stack: Stack, places: np.ndarray, labels: np.ndarray, votes: np.ndarray) -> None:
    """Fill effects × K × nodes with Σ_j J_ij [labels_j = k], each node's at its place."""
    _votes(stack, _totals(stack, labels, votes.shape[1]), labels, places, votes)


def redraw(
    stack: Stack,
    labels: np.ndarray,
    own: np.ndarray,
    effects: np.ndarray,
    uniforms: np.ndarray,
    chances: np.ndarray | None,
) -> None:
    """Draw each node's label in turn, by inverting its conditional distribution at a uniform number."""
    if own.shape[1] == 2 and effects.ndim == 1 and chances is None and not len(stack.entities):
        # The same draws, with every logarithm taken at once and not node by node.
        _sweep_two(stack, labels, own, effects.copy(), logistic_noise(uniforms))
        return
    kinds = (effects.copy(), np.empty((0, 0, 0))) if effects.ndim == 1 else (np.empty(0), effects.copy())
    chances = np.empty((0, 0)) if chances is None else chances
    _sweep(stack, _totals(stack, labels, own.shape[1]), labels, own, *kinds, uniforms, chances)


def logistic_noise(uniforms: np.ndarray) -> np.ndarray:
    noise = uniforms.astype(np.float32)
    with np.errstate(divide="ignore"):
        return np.log(np.divide(noise, 1 - noise, out=noise), out=noise)


def _totals(stack: Stack, labels: np.ndarray, classes: int) -> np.ndarray:
    """Σ scale_j [labels_j = k] over each shared entity's members, with a first column for unknown labels."""
    totals = np.zeros((stack.entities.max(initial=-1) + 1, classes + 1))
    if len(totals):
        _add_totals(stack, labels, totals)
    return totals


@kernel
def _add_totals(stack: Stack, labels: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(stack.scales)):
        for at in range(stack.entity_starts[row], stack.entity_starts[row + 1]):
            totals[stack.entities[at], labels[row % len(labels)] + 1] += stack.scales[row]


@kernel(inline="always")
def _gather(
    stack: Stack, totals: np.ndarray, labels: np.ndarray, at: int, coupling: int, effect: float, sums: np.ndarray
) -> None:
    """Add a node's votes under one J to ``sums``, whose first place takes those of unknown labels."""
    row = coupling * len(stack.nodes) + at
    first, end = np.uint64(stack.starts[row]), np.uint64(stack.starts[row + 1])
    if len(sums) == 3:
        # Two sums stay in registers, so that no link waits for the one before it. A comparison would be a branch.
        low = high = 0.0
        for link in range(first, end):
            kind = np.uint8(labels[np.uint32(stack.neighbours[link])] + 1)
            low += stack.weights[link] * _LOW[kind]
            high += stack.weights[link] * _HIGH[kind]
        sums[1] += effect * low
        sums[2] += effect * high
    else:
        for link in range(first, end):
            sums[np.uint32(labels[np.uint32(stack.neighbours[link])] + 1)] += effect * stack.weights[link]
    if len(totals):
        row = coupling * len(labels) + stack.nodes[at]
        for member in range(stack.entity_starts[row], stack.entity_starts[row + 1]):
            for slot in range(len(sums)):
                sums[slot] += effect * stack.scales[row] * totals[stack.entities[member], slot]
            sums[labels[stack.nodes[at]] + 1] -= effect * stack.scales[row] ** 2


@kernel
def _votes(stack: Stack, totals: np.ndarray, labels: np.ndarray, places: np.ndarray, votes: np.ndarray) -> None:
    sums = np.zeros(votes.shape[1] + 1)
    for effect in range(votes.shape[0]):
        for at in range(len(stack.nodes)):
            _gather(stack, totals, labels, at, effect, 1.0, sums)
            for label in range(votes.shape[1]):
                votes[effect, label, places[at]], sums[label + 1] = sums[label + 1], 0.0


@kernel
def _sweep_two(stack: Stack, labels: np.ndarray, own: np.ndarray, effects: np.ndarray, noise: np.ndarray) -> None:
    for at in range(len(stack.nodes)):
        lead = own[at, 1] - own[at, 0] + noise[at]
        for effect in range(len(effects)):
            row, pull = np.uint64(effect * len(stack.nodes) + at), np.float32(0)
            for link in range(np.uint64(stack.starts[row]), np.uint64(stack.starts[row + np.uint64(1)])):
                pull += stack.weights[link] * _LEAD[np.uint8(labels[np.uint32(stack.neighbours[link])] + 1)]
            lead += effects[effect] * pull
        labels[np.uint32(stack.nodes[at])] = lead > 0


@kernel(fastmath=True)
def _sweep(
    stack: Stack,
    totals: np.ndarray,
    labels: np.ndarray,
    own: np.ndarray,
    effects: np.ndarray,
    matrices: np.ndarray,
    uniforms: np.ndarray,
    chances: np.ndarray,
) -> None:
    classes = own.shape[1]
    logits, votes = np.zeros(classes + 1), np.zeros(classes + 1)
    for at in range(len(stack.nodes)):
        node = stack.nodes[at]
        for label in range(classes):
            logits[label + 1] = own[at, label]
        for effect in range(len(effects)):
            _gather(stack, totals, labels, at, effect, effects[effect], logits)
        for effect in range(len(matrices)):
            votes[:] = 0.0
            _gather(stack, totals, labels, at, effect, 1.0, votes)
            for theirs in range(classes):
                for label in range(classes if votes[theirs + 1] else 0):
                    logits[label + 1] += matrices[effect, label, theirs] * votes[theirs + 1]
        top, total = logits[1], 0.0
        for label in range(2, classes + 1):
            top = max(top, logits[label])
        for label in range(1, classes + 1):
            total += np.exp(logits[label] - top)
            logits[label] = total
        for label in range(classes if len(chances) else 0):
            chances[at, label] += (logits[label + 1] - (logits[label] if label else 0.0)) / total
        drawn = 0
        for label in range(1, classes):
            drawn += logits[label] < uniforms[at] * total
        for row in range(node, len(stack.scales) if len(totals) else 0, len(labels)):
            for member in range(stack.entity_starts[row], stack.entity_starts[row + 1]):
                totals[stack.entities[member], labels[node] + 1] -= stack.scales[row]
                totals[stack.entities[member], drawn + 1] += stack.scales[row]
        labels[node] = drawn
