"""Walks between the two ends of a pair, found by setting out from both until they meet."""

import numba
import numpy as np

from kinscore.data import LinkData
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
    out, graph = np.zeros((len(src), len(LENGTHS)), np.float32), adjacency(data)
    roots, ends = (
        np.sqrt(data.undirected.inverse_degrees, dtype=np.float32),
        np.column_stack([src, dst]).astype(np.int32),
    )
    over_rows(lambda a, b: _walks(*graph, roots, ends[a:b], out[a:b]), len(src), min(200 * len(src), 1 << 19))
    return out


@numba.njit(nogil=True, cache=True)
def _walks(starts: np.ndarray, neighbours: np.ndarray, roots: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """A node's masses, by end and step, share a cache line. ``reached`` lists the nodes that have each."""
    size = len(roots)
    mass, counts = np.zeros((size, 2, _STEPS), np.float32), np.zeros((2, _STEPS), np.int64)
    reached = np.empty((2, _STEPS, size + 1), np.uint32)
    for at in range(len(ends)):
        for step in range(_STEPS):
            for side in range(2):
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
                counts[side, step] = count
            for side in range(2 if step else 1):
                for node in reached[side, step, : counts[side, step]]:
                    if not side:
                        out[at, 2 * step] += mass[node, 0, step] * mass[node, 1, step]
                    if step:
                        out[at, 2 * step - 1] += mass[node, side, step] * mass[node, 1 - side, step - 1] / 2
            if step and (out[at].sum() > 0 or counts[:, step].max() > _HOPS // 4):
                break
        for side in range(2):
            for step in range(_STEPS):
                for node in reached[side, step, : counts[side, step]]:
                    mass[node, side, step] = 0
        counts[:] = 0
