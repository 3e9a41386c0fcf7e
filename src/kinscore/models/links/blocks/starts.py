"""Rough partitions to search from, each of which sees another kind of structure."""

import numpy as np

from kinscore.data import LinkData
from kinscore.graph import EdgeList
from kinscore.graph.communities import find_communities
from kinscore.linalg.product import LANES, as_block

_ROUNDS = 4
_STEPS_A_ROUND = 3
_CLUSTERED_ROWS = 10_000


def by_communities(data: LinkData, count: int) -> np.ndarray:
    """Deal Louvain's communities out to the blocks, the largest first."""
    communities = find_communities(data.undirected, np.ones(len(data)), len(data))
    return np.argsort(np.argsort(-np.bincount(communities), kind="stable"))[communities] % count


def by_degree(degrees: np.ndarray, count: int) -> np.ndarray:
    """Cut the range of log-degrees evenly, which sets a core apart from its periphery."""
    levels = np.log1p(degrees.sum(axis=0))
    return np.minimum(count * (levels - levels.min()) / max(np.ptp(levels), 1e-9), count - 1).astype(int)


def embedding(graph: EdgeList, count: int, random: np.random.Generator) -> np.ndarray:
    """Return each node's direction among the leading singular vectors of (D + d̄)^-½ A (D + d̄)^-½.

    Singular values ignore signs, so nodes that link to the same others are close, whether or not they link to each
    other. A vector weighs as much as it stands out from the last one, which is taken for noise.
    """
    sending, receiving = (1 / np.sqrt(side.degrees + side.degrees.mean()) for side in (graph, graph.transposed))
    columns = min(graph.size, LANES * min(2, 1 + count // LANES))
    left = as_block(random.standard_normal((graph.size, columns), np.float32))
    for _ in range(_ROUNDS):
        for _ in range(_STEPS_A_ROUND):
            left = graph.product(graph.transposed.product(left, receiving, sending), sending, receiving)
        left = as_block(_principal(left)[0])
    right, turn, squares = _principal(graph.transposed.product(left, receiving, sending))
    places = np.hstack([left @ turn, right]) if graph.directed else right
    places *= np.tile(squares - 0.9 * squares.min(), 1 + graph.directed)
    places /= np.maximum(np.sqrt(np.einsum("ij,ij->i", places, places)), 1e-20)[:, None]
    return places


def _principal(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a thin block's left and right singular vectors and its squared singular values, damping rounding noise."""
    squares, turn = np.linalg.eigh(block.T @ block)
    return block @ (turn / np.sqrt(np.maximum(squares, 1e-6 * squares[-1]))), turn, squares


def by_direction(places: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Cluster unit vectors by k-means on a sample, from seeds that are drawn far apart."""
    placed = np.flatnonzero(places.any(axis=1))
    sample = places[random.choice(placed, min(len(placed), _CLUSTERED_ROWS), replace=False)]
    centres, distance = np.empty((count, places.shape[1]), np.float32), np.full(len(sample), 2.0)
    for centre in centres:
        centre[:] = sample[np.argmax(distance**2 / random.exponential(size=len(sample)))]
        distance = np.minimum(distance, 1 - sample @ centre)
    for _ in range(5):
        centres = np.eye(count, dtype=np.float32)[(sample @ centres.T).argmax(axis=1)].T @ sample
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-20)
    return (places @ centres.T).argmax(axis=1)
