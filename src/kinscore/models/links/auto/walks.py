"""Walks between the two ends of a pair, found by setting out from both until they meet."""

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
    graph, degrees = adjacency(data), data.undirected.degrees
    # The end with more links has the more walks, so its pairs go together and they are taken once.
    ends = np.where(degrees[src] > degrees[dst], (src, dst), (dst, src)).astype(np.int32)
    order = np.argsort(ends[0], kind="stable")
    ends, roots = np.ascontiguousarray(ends.T[order]), np.sqrt(data.undirected.inverse_degrees, dtype=np.float32)
    found = np.zeros((len(src), len(LENGTHS)), np.float32)
    over_rows(lambda a, b: _walks(*graph, roots, ends[a:b], found[a:b]), len(src), min(200 * len(src), 1 << 19))
    out = np.empty_like(found)
    out[order] = found
    return out


@kernel
def _walks(starts: np.ndarray, neighbours: np.ndarray, roots: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """A node's masses, by end and step, share a cache line. ``reached`` lists the nodes that have each."""
    size = len(roots)
    mass, counts = np.zeros((size, 2, _STEPS), np.float32), np.zeros((2, _STEPS), np.int64)
    reached = np.empty((2, _STEPS, size + 1), np.uint32)
    taken = np.zeros(2, np.int64)
    for at in range(len(ends)):
        for side in range(1 if at and ends[at, 0] == ends[at - 1, 0] else 0, 2):
            for step in range(taken[side]):
                for node in reached[side, step, : counts[side, step]]:
                    mass[node, side, step] = 0
            taken[side] = 0
        for step in range(_STEPS):
            for side in range(1 if taken[0] > step else 0, 2):
                count, sources = 0, counts[side, step - 1] if step else 1
                for source in range(sources):
                    node = reached[side, step - 1, source] if step else np.uint32(ends[at, side])
                    degree = starts[node + 1] - starts[node]
                    stride = stride_of(degree, sources, _HOPS) if degree else 1
                    passed = (mass[node, side, step - 1] if step else np.float32(1)) * roots[node] * np.float32(stride)
                    for link in range(starts[node], starts[node + 1], stride):
                        other = np.uint32(neighbours[np.uint64(link)])
                        reached[side, step, count] = other
                        count += mass[other, side, step] == 0
                        mass[other, side, step] += passed * roots[other]
                counts[side, step], taken[side] = count, step + 1
            for node in reached[1, step, : counts[1, step]]:
                out[at, 2 * step] += mass[node, 1, step] * mass[node, 0, step]
                if step:
                    out[at, 2 * step - 1] += mass[node, 1, step] * mass[node, 0, step - 1] / 2
            if step:
                for node in reached[1, step - 1, : counts[1, step - 1]]:
                    out[at, 2 * step - 1] += mass[node, 1, step - 1] * mass[node, 0, step] / 2
                if out[at].sum() > 0 or max(counts[0, step], counts[1, step]) > _HOPS // 4:
                    break
