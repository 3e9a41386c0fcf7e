"""Sums over the pairs that share entities, without visiting the pairs."""

import numpy as np
from scipy.sparse import csr_array

from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import compact

# Members that may be visited in all, and for each node at least, to count distinct neighbours.
_VISITS = 200_000_000
_VISITS_PER_NODE = 64


def pair_products(
    left_by_entity: csr_array, right_by_entity: csr_array, left: csr_array, right: csr_array, weights: np.ndarray
) -> np.ndarray:
    """Return Σ_i weights[i] · F[i, j] · G[i, j] for each j.

    F is left_by_entityᵀ right_by_entity and G is left rightᵀ, and all four hold only ones. The time is the sum over
    nodes of their number of entities squared.
    """
    patterns = [(each.indptr, each.indices) for each in (left_by_entity, right_by_entity, left, right)]
    return _pair_products(*(array for pattern in patterns for array in pattern), np.array(weights, float))


def count_distinct(dependants: csr_array, members: csr_array) -> np.ndarray:
    """Count the nodes that are members of any of each node's entities.

    A node's largest entity is counted whole, and only the others are visited. Where even those are too
    large, which takes two huge entities, the count is that of the largest alone.
    """
    by_entity = compact(members.T)
    arrays = [array for each in (dependants, members, by_entity) for array in (each.indptr, each.indices)]
    return _count_distinct(*arrays, max(_VISITS_PER_NODE, _VISITS // max(1, dependants.shape[0])))


@kernel
def _pair_products(
    outer_starts: np.ndarray,
    outer_nodes: np.ndarray,
    inner_starts: np.ndarray,
    inner_nodes: np.ndarray,
    left_starts: np.ndarray,
    left_entities: np.ndarray,
    right_starts: np.ndarray,
    right_entities: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    sums, together = np.zeros(len(weights)), np.zeros(len(outer_starts) - 1)
    for entity in range(len(together)):
        nodes = outer_nodes[outer_starts[entity] : outer_starts[entity + 1]]
        for node in nodes:
            for at in range(left_starts[node], left_starts[node + 1]):
                together[left_entities[at]] += weights[node]
        for node in inner_nodes[inner_starts[entity] : inner_starts[entity + 1]]:
            for at in range(right_starts[node], right_starts[node + 1]):
                sums[node] += together[right_entities[at]]
        for node in nodes:
            for at in range(left_starts[node], left_starts[node + 1]):
                together[left_entities[at]] = 0
    return sums


@kernel
def _count_distinct(
    starts: np.ndarray,
    entities: np.ndarray,
    member_starts: np.ndarray,
    member_entities: np.ndarray,
    entity_starts: np.ndarray,
    entity_members: np.ndarray,
    max_visits: int,
) -> np.ndarray:
    counts, seen_by = np.zeros(len(starts) - 1, np.int64), np.zeros(len(starts) - 1, np.int64)
    for node in range(len(counts)):
        largest, total = -1, 0
        for entity in entities[starts[node] : starts[node + 1]]:
            size = entity_starts[entity + 1] - entity_starts[entity]
            total += size
            if size > counts[node]:
                largest, counts[node] = entity, size
        if total - counts[node] > max_visits:
            continue
        for entity in entities[starts[node] : starts[node + 1]]:
            for at in range(entity_starts[entity], entity_starts[entity + 1] if entity != largest else 0):
                other = entity_members[at]
                if seen_by[other] != node + 1:
                    seen_by[other], is_new = node + 1, True
                    for theirs in range(member_starts[other], member_starts[other + 1]):
                        is_new &= member_entities[theirs] != largest
                    counts[node] += is_new
    return counts
