"""A stand-in for a large graph in simulations: some of its communities, with their loose ends joined."""

import numpy as np
from scipy.sparse import csr_array

from kinscore.graph import EdgeList
from kinscore.graph.relation import positions


def miniature(links: csr_array, communities: np.ndarray, every: int) -> tuple[np.ndarray, EdgeList]:
    """Keep one community in ``every``, by size. Return their nodes, and a graph in which each has the degree it had.

    The links from a kept community to one that is left out form a bundle. Bundles are joined to others of the same
    size, so that a long border stays one, and of opposite slope, so that a link from a hub to a leaf stays one.
    """
    is_kept = np.zeros(communities.max() + 1, bool)
    is_kept[np.argsort(-np.bincount(communities), kind="stable")[every // 2 :: every]] = True
    nodes = np.flatnonzero(is_kept[communities])
    rows, place, degrees = links[nodes], positions(nodes, len(communities)), np.diff(links.indptr)
    src, dst = np.repeat(nodes, degrees[nodes]), rows.indices
    inside, loose = np.flatnonzero((place[dst] >= 0) & (src < dst)), np.flatnonzero(place[dst] < 0)
    own, other = communities[src[loose]].astype(np.int64), communities[dst[loose]]
    _, bundle, sizes = np.unique(own * len(is_kept) + other, return_inverse=True, return_counts=True)
    # The communities' numbers settle a tie.
    slopes = np.bincount(bundle, np.log(degrees[src[loose]] / degrees[dst[loose]]) + 1e-6 * np.sign(own - other))
    loose = loose[np.lexsort((bundle, slopes[bundle], (np.sign(slopes) * sizes)[bundle]))]
    first, second = loose[: len(loose) // 2], loose[::-1][: len(loose) // 2]
    ends = np.append(src[inside], src[first]), np.append(dst[inside], src[second])
    weights = np.append(rows.data[inside], (rows.data[first] + rows.data[second]) / 2)
    return nodes, EdgeList.from_pairs(len(nodes), place[ends[0]], place[ends[1]], weights)
