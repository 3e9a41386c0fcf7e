"""How much more often links join nodes of one class than their degrees would make them."""

import numpy as np

from kinscore.graph import Relation


def assortativity(graph: Relation, classes: np.ndarray) -> float:
    """Newman's r = (Σe_kk − Σa_k b_k) / (1 − Σa_k b_k), or NaN where the links touch fewer than two classes.

    e_kl is the share of the links' weight that runs from class k to class l; a and b are its margins.
    """
    total = graph.degrees.sum()
    if not total:
        return np.nan
    chance = np.bincount(classes, graph.degrees / total) @ np.bincount(classes, graph.transposed.degrees / total)
    within = 1 - graph.across(classes).degrees.sum() / total
    return float((within - chance) / (1 - chance)) if chance < 1 - 1e-12 else np.nan
