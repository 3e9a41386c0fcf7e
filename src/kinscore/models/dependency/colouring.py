"""Split the rows into groups that can be redrawn at once, since none of a group depends on another."""

import numpy as np

from kinscore.graph import Relation
from kinscore.linalg.kernels import kernel

# Each group costs a call of the conditional. A larger clique, such as a large shared entity, is spread evenly over
# the groups, where each member is a small part of the others' aggregates.
MAX_COLOURS = 16


def colour(graph: Relation, rows: np.ndarray) -> list[np.ndarray]:
    """Give each row in turn the first colour that the fewest of its neighbours have. Groups keep the rows' order."""
    pairs, members = graph.symmetrised.structure()
    arrays = (each.astype(np.int64) for each in (pairs.indptr, pairs.indices, members.indptr, members.indices, rows))
    colours = _greedy(*arrays, np.zeros((members.shape[1], MAX_COLOURS), np.int32))[rows]
    return [rows[colours == each] for each in np.unique(colours)]


@kernel
def _greedy(
    starts: np.ndarray,
    neighbours: np.ndarray,
    entity_starts: np.ndarray,
    entities: np.ndarray,
    rows: np.ndarray,
    taken: np.ndarray,
) -> np.ndarray:
    colours, clashes = np.full(len(starts) - 1, -1), np.zeros(MAX_COLOURS, np.int64)
    for row in rows:
        clashes[:] = 0
        for neighbour in neighbours[starts[row] : starts[row + 1]]:
            if colours[neighbour] >= 0:
                clashes[colours[neighbour]] += 1
        shared = entities[entity_starts[row] : entity_starts[row + 1]]
        for entity in shared:
            for each in range(MAX_COLOURS):
                clashes[each] += taken[entity, each]
        colours[row] = np.argmin(clashes)
        for entity in shared:
            taken[entity, colours[row]] += 1
    return colours
