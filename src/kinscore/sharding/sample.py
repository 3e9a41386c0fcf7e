"""Choosing the rows that a sharded job is fitted and validated on."""

from collections.abc import Collection

import numpy as np

from kinscore.data import Dataset
from kinscore.seeds import generator

# With fewer rows than this, a class could be missing from the fit of some fold.
_LEAST_PER_CLASS = 10


def draw_sample(targets: Collection[Dataset], communities: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return about ``size`` ascending rows: whole communities at random, and a few more rows of any rare class.

    Communities that have rows to fit on get at least half of the room, in case labels are found in few places.
    """
    random, masses = generator(seed, "sampled communities"), np.bincount(communities)
    training = [np.flatnonzero(each.observed.labelled & (each.weight > 0)) for each in targets]
    is_useful, is_drawn = np.zeros(len(masses), bool), np.zeros(len(masses), bool)
    for rows in training:
        is_useful[communities[rows]] = True
    useful = masses[is_useful].sum()
    room = min(useful, size * max(useful / len(communities), 0.5))
    for stratum, own_room in (is_useful, room), (~is_useful, size - room):
        shuffled = random.permutation(np.flatnonzero(stratum))
        is_drawn[shuffled[np.cumsum(masses[shuffled]) - masses[shuffled] < own_room]] = True
    is_in = is_drawn[communities]
    for data, rows in zip(targets, training, strict=True):
        classes = data.task.groups(data.observed.target[rows])
        classes = np.zeros(len(rows), int) if classes is None else classes
        drawn = np.bincount(classes, is_in[rows]).astype(int)
        for rare in np.flatnonzero(drawn < _LEAST_PER_CLASS):
            is_in[random.permutation(rows[(classes == rare) & ~is_in[rows]])[: _LEAST_PER_CLASS - drawn[rare]]] = True
    return np.flatnonzero(is_in).astype(np.int32)
