"""From cuts in orders of the training rows to questions that any row can answer."""

import numpy as np
from scipy.sparse import csr_array

from kinscore.models.trees.clustering.cuts import Cuts
from kinscore.models.trees.clustering.level import Level
from kinscore.models.trees.clustering.orders import Orders
from kinscore.models.trees.columns import halfway


def questions(orders: Orders, level: Level, cuts: Cuts) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return a tree's arrays for a level, and which rows go first. What a node never saw joins its larger child."""
    nodes = np.flatnonzero(cuts.order >= 0)
    asks, thresholds = np.full(level.count, -1), np.full(level.count, np.nan)
    order, place = cuts.order[nodes], cuts.place[nodes]
    asks[nodes] = orders.column[order]
    thresholds[nodes] = halfway(orders.keys[order, place], orders.keys[order, place + 1])
    places = np.flatnonzero(cuts.order[level.node] >= 0)
    node = level.node[places]
    rows, is_null = orders.rows[cuts.order[node], places], np.isinf(orders.keys[cuts.order[node], places])
    is_first = np.where(np.isinf(thresholds[node]), ~is_null, places <= cuts.place[node])
    null_first = 2 * (cuts.place + 1 - level.bounds[:-1]) > level.sizes
    listed = np.zeros((level.count, max(orders.widths.values(), default=1)), bool)
    for at in np.intersect1d(order, list(orders.widths)):
        own = np.flatnonzero(cuts.order[node] == at)
        codes, unnamed = orders.codes[at][level.rows[rows[own]]], orders.widths[at] - 2
        # Only named categories can be listed, so those too rare for a name go second. Otherwise the larger child does.
        is_swapped = null_first.copy()
        is_swapped[node[own][codes == unnamed]] = is_first[own][codes == unnamed]
        is_first[own] ^= is_swapped[node[own]]
        listed[node[own], codes] = is_first[own] & (codes < unnamed)
        is_null[own], null_first[node[own]], thresholds[node[own]] = codes > unnamed, False, np.nan
    null_first[node[is_null]] = is_first[is_null]
    goes_first = np.zeros(len(level), bool)
    goes_first[rows] = is_first
    thresholds[np.isinf(thresholds)] = np.inf
    return {"asks": asks, "thresholds": thresholds, "null_first": null_first, "listed": csr_array(listed)}, goes_first
