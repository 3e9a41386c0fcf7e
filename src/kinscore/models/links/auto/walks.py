"""Walks between the two ends of a pair, found by setting out from both until they meet."""

from typing import NamedTuple

import numpy as np

from kinscore.data import LinkData
from kinscore.linalg.kernels import kernel
from kinscore.linalg.threads import over_rows
from kinscore.models.links.neighbours import adjacency, stride_of

# From each end: the most steps, and the most links that one step takes. Past that, links are sampled evenly.
_STEPS, _HOPS = 4, 1500
LENGTHS = tuple(range(2, 2 * _STEPS + 1))


def walks(data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
    """Return J^t[src, dst] for each of the ``LENGTHS`` t, where J = D^-½ A D^-½.

    Two steps are always taken from each end. More are taken only while the ends have not met and the walks are few,
    and the longer lengths are otherwise zero.
    """
    graph = adjacency(data)
    # The pairs of one end go together, and its walks are taken once: that end for which this saves the most.
    saving = data.undirected.degrees * np.bincount(np.append(src, dst), minlength=len(data))
    ends = np.where(saving[src] > saving[dst], (src, dst), (dst, src)).astype(np.int32)
    order = np.argsort(ends[0], kind="stable")
    ends, roots = np.ascontiguousarray(ends.T[order]), np.sqrt(data.undirected.inverse_degrees, dtype=np.float32)
    found = np.zeros((len(src), len(LENGTHS)), np.float32)

    def fill(start: int, stop: int) -> None:
        _walks(_Walks.on(*graph, roots), ends[start:stop], found[start:stop])

    over_rows(fill, len(src), min(200 * len(src), 1 << 19))
    out = np.empty_like(found)
    out[order] = found
    return out


class _Walks(NamedTuple):
    """A graph, and the walks from two ends, by side and step.

    :param mass: by node first, so that a node's share a cache line.
    :param reached: the nodes that have any, as many as ``counts`` says.
    :param taken: the steps from each end so far.
    :param onward: what one step from a node meets of the first end's last two masses.
    :param found_for: the first end, step and stride that a node's ``onward`` is for, as one number.
    """

    starts: np.ndarray
    neighbours: np.ndarray
    roots: np.ndarray
    mass: np.ndarray
    reached: np.ndarray
    counts: np.ndarray
    taken: np.ndarray
    onward: np.ndarray
    found_for: np.ndarray

    @classmethod
    def on(cls, starts: np.ndarray, neighbours: np.ndarray, roots: np.ndarray) -> "_Walks":
        size = len(roots)
        mass, reached = np.zeros((size, 2, _STEPS), np.float32), np.empty((2, _STEPS, size + 1), np.uint32)
        counts, taken = np.zeros((2, _STEPS), np.int64), np.zeros(2, np.int64)
        onward, found_for = np.empty((size, 2), np.float32), np.zeros(size, np.uint64)
        return cls(starts, neighbours, roots, mass, reached, counts, taken, onward, found_for)


@kernel(_nrt=False)
def _walks(state: _Walks, ends: np.ndarray, out: np.ndarray) -> None:
    """The second end's last step is only followed. It is kept if the ends have not met, which is seldom."""
    mass, counts, taken = state.mass, state.counts, state.taken
    for at in range(len(ends)):
        for side in range(1 if at and ends[at, 0] == ends[at - 1, 0] else 0, 2):
            for step in range(taken[side]):
                for place in range(counts[side, step]):
                    mass[state.reached[side, step, place], side, step] = 0
            taken[side] = 0
        for step in range(1, _STEPS):
            if step > 1 and counts[0, step - 1] > _HOPS // 4:
                break
            _lengthen(state, ends[at, 1], np.int64(1), step)
            if step > 1 and counts[1, step - 1] > _HOPS // 4:
                break
            _lengthen(state, ends[at, 0], np.int64(0), step + 1)
            shortest, odd, even = _meet(state, ends[at, 0], step)
            out[at, 2 * step - 2], out[at, 2 * step - 1], out[at, 2 * step] = shortest, odd, even
            if shortest + odd + even > 0:
                break


@kernel(_nrt=False)
def _lengthen(state: _Walks, end: int, side: int, steps: int) -> None:
    """Go on from one end until its walks have so many steps."""
    starts, neighbours, roots, mass, reached, counts, taken = state[:7]
    for step in range(taken[side], steps):
        count, sources = 0, counts[side, step - 1] if step else 1
        for source in range(sources):
            node = reached[side, step - 1, source] if step else np.uint32(end)
            degree = starts[node + 1] - starts[node]
            stride = 1 if degree * sources <= _HOPS else stride_of(degree, sources, _HOPS)
            passed = (mass[node, side, step - 1] if step else np.float32(1)) * roots[node] * np.float32(stride)
            for link in range(starts[node], starts[node + 1], stride):
                other = np.uint32(neighbours[np.uint64(link)])
                reached[side, step, count] = other
                count += mass[other, side, step] == 0
                mass[other, side, step] += passed * roots[other]
        counts[side, step], taken[side] = count, step + 1


@kernel(_nrt=False)
def _meet(state: _Walks, end: int, step: int) -> tuple[float, float, float]:
    """Return the masses of 2 · step links and the next two lengths. The odd one is the mean of its two halvings."""
    starts, neighbours, roots, mass, reached, counts, _, onward, found_for = state
    sources, shortest, odd, even = counts[1, step - 1], 0.0, 0.0, 0.0
    for source in range(sources):
        node = reached[1, step - 1, source]
        degree = starts[node + 1] - starts[node]
        stride = 1 if degree * sources <= _HOPS else stride_of(degree, sources, _HOPS)
        key = np.uint64(end) << np.uint64(33) | np.uint64(stride * _STEPS + step)
        if found_for[node] != key:
            found_for[node], near, far = key, np.float32(0), np.float32(0)
            for link in range(starts[node], starts[node + 1], stride):
                other = np.uint32(neighbours[np.uint64(link)])
                near, far = near + roots[other] * mass[other, 0, step - 1], far + roots[other] * mass[other, 0, step]
            onward[node, 0], onward[node, 1] = near * roots[node] * stride, far * roots[node] * stride
        own = mass[node, 1, step - 1]
        shortest += own * mass[node, 0, step - 1]
        odd += own * (mass[node, 0, step] + onward[node, 0]) / 2
        even += own * onward[node, 1]
    return shortest, odd, even
