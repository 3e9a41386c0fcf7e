"""The nodes that a space puts closest to a node, allowing for their effects, without visiting all pairs."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from kinscore.data import LinkData
from kinscore.linalg.threads import over_rows
from kinscore.models.links.latent.geometry import lengths
from kinscore.models.links.latent.space import Space

# Each tier holds the most attractive nodes of the last, one in so many.
_NARROWING = 16
# A search may return nodes this much further, as a share, than the true nearest.
_SLACK = 2.0
_PAIRS_AT_A_TIME = 1 << 18


def places(positions: np.ndarray, is_distance: bool) -> np.ndarray:
    """Return points that are near where the positions are close: for projections, their directions."""
    return positions if is_distance else positions / lengths(positions)


class Nearest:
    """Search trees of all nodes and of ever fewer, so that a popular node is found from further away."""

    def __init__(self, space: Space) -> None:
        self._space, self._places = space, places(space.positions, space.geometry.is_distance)
        appeal = space.table[:, int(space.geometry.directed)].copy()
        if not space.geometry.is_distance and not space.geometry.directed:
            appeal += lengths(space.positions)[:, 0] * lengths(space.positions).mean()
        order, self._tiers = np.argsort(-appeal, kind="stable").astype(np.int32), []
        while len(order):
            self._tiers.append((order, KDTree(self._places[order], balanced_tree=False)))
            order = order[: len(order) // _NARROWING]

    def __call__(self, data: LinkData, rows: np.ndarray, count: int) -> np.ndarray:
        """Return the likeliest unlinked targets that the trees find for each row, padded with −1."""
        out = np.full((len(rows), count), -1, np.int32)
        strip = max(1, _PAIRS_AT_A_TIME // max(1, 4 * count))

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, strip):
                chosen = slice(first, min(stop, first + strip))
                best = self._best(data, np.asarray(rows[chosen], np.int32), count)
                out[chosen, : best.shape[1]] = best

        if count:
            over_rows(fill, len(rows), 16 * out.size)
        return out

    def _found(self, rows: np.ndarray, count: int) -> Iterator[np.ndarray]:
        for depth, (members, tree) in enumerate(self._tiers):
            # The nearest of all are largely the node's own neighbours.
            wanted = min(len(members), count if depth else 2 * count + 8)
            yield members[tree.query(self._places[rows], wanted, eps=_SLACK)[1].reshape(len(rows), wanted)]

    def _best(self, data: LinkData, rows: np.ndarray, count: int) -> np.ndarray:
        found = np.sort(np.hstack(list(self._found(rows, count))), axis=1)
        src, dst = np.repeat(rows, found.shape[1]), found.ravel()
        is_open = (np.diff(found, axis=1, prepend=-1).ravel() > 0) & (src != dst) & (data.find(src, dst) < 0)
        scores = np.where(is_open, sum(self._space.moments(src, dst)), -np.inf).reshape(found.shape)
        order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(np.where(is_open, dst, -1).reshape(found.shape), order, axis=1)
