"""Loopy belief propagation in a pairwise Markov network, and Bethe's approximation of its log partition function."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinscore.linalg.kernels import kernel
from kinscore.linalg.prefetch import prefetch_row

# Sweeps after which messages are damped by half, as they may be swinging to and fro.
_UNDAMPED = 40
_COOLING = np.geomspace(0.1, 1, 30)
# A potential's entries are kept within e to this power, and so the product of this many messages cannot underflow.
_RANGE, _SAFE_PRODUCT = 40.0, 8
# A running product is moved into a sum of logs only when it is this far from one, as logs are slow.
_TINY = 1e-100
# Slots to look ahead: enough to cover a trip to main memory.
_AHEAD = 8


class Pairs(NamedTuple):
    """Compressed rows with a slot for each end of each pair.

    :param reverse: the slot of the same pair at its other end.
    :param kinds: each slot's table of potentials. Tables 2t and 2t + 1 are each other's transpose.
    """

    starts: np.ndarray
    others: np.ndarray
    reverse: np.ndarray
    kinds: np.ndarray

    @classmethod
    def of(cls, size: int, first: np.ndarray, second: np.ndarray, kinds: np.ndarray) -> "Pairs":
        nodes, others = np.concatenate([first, second]), np.concatenate([second, first])
        order = np.argsort(nodes, kind="stable")
        slots = np.empty_like(order)
        slots[order] = np.arange(len(order))
        starts = np.append(0, np.cumsum(np.bincount(nodes, minlength=size)))
        parts = others, np.roll(slots, len(first)), np.concatenate([2 * kinds, 2 * kinds + 1])
        return cls(starts, *(part[order].astype(np.int32) for part in parts))


@dataclass(frozen=True, eq=False)
class Beliefs:
    """:param nodes: a row of probabilities for each node.
    :param pairs: for each kind of pair, the expected number with each two classes.
    :param messages: into each slot's node. Those into a labelled node mean nothing.
    """

    nodes: np.ndarray
    pairs: np.ndarray
    log_partition: float
    messages: np.ndarray
    sweeps: int
    converged: bool


def propagate(
    pairs: Pairs,
    logits: np.ndarray,
    potentials: np.ndarray,
    labels: np.ndarray,
    tolerance: float,
    max_sweeps: int,
    start: np.ndarray,
) -> Beliefs:
    """Pass messages, node after node, until none would change by more than the tolerance as a share of itself.

    :param potentials: the log potentials of each kind of pair, with a row for each class of its first node.
    :param labels: the class at which each node is held, or −1.
    :param start: the messages of an earlier run, or else the classes' shares from which to find some.
    """
    classes, tops = logits.shape[1], potentials.max(axis=(1, 2), keepdims=True)
    tables = np.maximum(potentials - tops, -_RANGE)
    tables = np.ascontiguousarray(np.stack([tables, tables.transpose(0, 2, 1)], axis=1).reshape(-1, classes, classes))
    messages = start.copy() if start.ndim == 2 else _cooled(pairs, logits, tables, labels, start)
    tables = np.exp(tables)
    sweeps, converged = _pass(pairs, logits, tables, labels, messages, tolerance, max_sweeps, many := _many(classes))
    nodes, counts = np.empty_like(logits), np.zeros(potentials.shape)
    log_partition = _read_nodes(pairs, logits, labels, messages, nodes, many)
    log_partition += _read_pairs(pairs, tables, labels, messages, nodes, counts, many) + float(np.sum(counts * tops))
    return Beliefs(nodes, counts, log_partition, messages, sweeps, converged)


def _many(classes: int) -> int | None:
    """None stands for two. Numba compiles that case apart, with its loops over the classes unrolled."""
    return None if classes == 2 else classes


def _cooled(
    pairs: Pairs, logits: np.ndarray, potentials: np.ndarray, labels: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return messages to start from, in which the labels have spread and the classes keep their shares.

    A strongly coupled network has many fixed points, and left to itself it tips into one where a single class has
    nearly every node. So the potentials are brought in slowly, while a shift of all logits holds the shares.
    """
    messages, nodes = np.full((len(pairs.others), len(shares)), 1 / len(shares)), np.empty_like(logits)
    shift, is_free = np.zeros(len(shares)), (labels < 0) & (np.diff(pairs.starts) > 0)
    for strength in _COOLING if is_free.any() else ():
        shifted = strength * logits + shift
        _pass(pairs, shifted, np.exp(strength * potentials), labels, messages, 0.0, 1, _many(len(shares)))
        _read_nodes(pairs, shifted, labels, messages, nodes, _many(len(shares)))
        shift += np.clip(np.log(shares / (is_free @ nodes / is_free.sum() + 1e-12)), -1, 1)
    return messages


@kernel(fastmath=True, error_model="numpy", _nrt=False, forceinline=True)
def _believe(
    pairs: Pairs,
    logits: np.ndarray,
    label: int,
    messages: np.ndarray,
    node: int,
    belief: np.ndarray,
    logs: np.ndarray,
    classes: int,
) -> tuple[float, float]:
    """Put a node's normalised belief in ``belief``, and return its normaliser as a log and a factor."""
    if label >= 0:
        for own in range(classes):
            belief[own] = own == label
        return logits[node, label], 1.0
    for own in range(classes):
        logs[own], belief[own] = logits[node, own], 1.0
    for count, slot in enumerate(range(pairs.starts[node], pairs.starts[node + 1])):
        if count and not count % _SAFE_PRODUCT:
            for own in range(classes):
                if belief[own] < _TINY:
                    logs[own], belief[own] = logs[own] + np.log(belief[own]), 1.0
        for own in range(classes):
            belief[own] *= messages[slot, own]
    top, total = logs[0], 0.0
    for own in range(1, classes):
        top = max(top, logs[own])
    for own in range(classes):
        belief[own] *= np.exp(logs[own] - top)
        total += belief[own]
    for own in range(classes):
        belief[own] /= total
    return top, total


@kernel(fastmath=True, error_model="numpy")
def _pass(
    pairs: Pairs,
    logits: np.ndarray,
    tables: np.ndarray,
    labels: np.ndarray,
    messages: np.ndarray,
    tolerance: float,
    max_sweeps: int,
    many: int | None,
) -> tuple[int, bool]:
    """Update the messages in place. A node sends again only once those that it receives have changed enough."""
    classes, news = 2 if many is None else many, np.full(len(labels), 1.0)
    belief, cavity, sent = np.empty(classes), np.empty(classes), np.empty(classes)
    for sweep in range(max_sweeps):
        is_quiet, step = True, 1.0 if sweep < _UNDAMPED else 0.5
        for node in range(len(labels)):
            if news[node] <= tolerance:
                continue
            is_quiet, news[node] = False, 0.0
            _believe(pairs, logits, labels[node], messages, node, belief, cavity, classes)
            for slot in range(pairs.starts[node], pairs.starts[node + 1]):
                prefetch_row(messages, pairs.reverse[min(slot + _AHEAD, len(messages) - 1)])
                other, back, kind = np.uint32(pairs.others[slot]), np.uint32(pairs.reverse[slot]), pairs.kinds[slot] ^ 1
                if labels[other] >= 0:
                    continue
                total, change = 0.0, 0.0
                for own in range(classes):
                    cavity[own] = belief[own] / messages[slot, own]
                for theirs in range(classes):
                    value = 0.0
                    for own in range(classes):
                        value += tables[kind, theirs, own] * cavity[own]
                    sent[theirs], total = value, total + value
                for theirs in range(classes):
                    old, new = messages[back, theirs], sent[theirs] / total
                    change = max(change, abs(new - old) / old)
                    messages[back, theirs] = (1 - step) * old + step * new
                news[other] += change
                news[node] = max(news[node], (1 - step) * change)
        if is_quiet:
            return sweep, True
    return max_sweeps, False


@kernel(fastmath=True, error_model="numpy")
def _read_nodes(
    pairs: Pairs, logits: np.ndarray, labels: np.ndarray, messages: np.ndarray, nodes: np.ndarray, many: int | None
) -> float:
    """Fill in the nodes' beliefs, and return their part of the log partition function."""
    classes, log_partition, scratch = 2 if many is None else many, 0.0, np.empty(logits.shape[1])
    for node in range(len(labels)):
        top, total = _believe(pairs, logits, labels[node], messages, node, nodes[node], scratch, classes)
        log_partition += top + np.log(total)
    return log_partition


@kernel(fastmath=True, error_model="numpy")
def _read_pairs(
    pairs: Pairs,
    tables: np.ndarray,
    labels: np.ndarray,
    messages: np.ndarray,
    nodes: np.ndarray,
    counts: np.ndarray,
    many: int | None,
) -> float:
    """Add up the pairs' beliefs by kind, and return their part of the log partition function."""
    classes, log_partition, product = 2 if many is None else many, 0.0, 1.0
    near, far = np.empty(classes), np.empty(classes)
    for node in range(len(labels)):
        for slot in range(pairs.starts[node], pairs.starts[node + 1]):
            prefetch_row(messages, pairs.reverse[min(slot + _AHEAD, len(messages) - 1)])
            other, kind, total = pairs.others[slot], pairs.kinds[slot], 0.0
            if kind % 2:
                continue
            for own in range(classes):
                near[own] = nodes[node, own] / (messages[slot, own] if labels[node] < 0 else 1.0)
                far[own] = nodes[other, own] / (messages[pairs.reverse[slot], own] if labels[other] < 0 else 1.0)
            for own in range(classes):
                for theirs in range(classes):
                    total += near[own] * tables[kind, own, theirs] * far[theirs]
            for own in range(classes):
                for theirs in range(classes):
                    counts[kind // 2, own, theirs] += near[own] / total * tables[kind, own, theirs] * far[theirs]
            product *= total
            if not _TINY < product < 1 / _TINY:
                log_partition, product = log_partition + np.log(product), 1.0
    return log_partition + np.log(product)
