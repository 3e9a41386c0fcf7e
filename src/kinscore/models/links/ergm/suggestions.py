"""Likely targets that need not be two hops away: the nodes that draw links, overall and among their like."""

import numpy as np

from kinscore.models.links.ergm.chain import Graph
from kinscore.models.links.ergm.changes import DEGREE, DIFFERENCE, LEVEL, MATCH, PRODUCT, SUM
from kinscore.seeds import generator


class Suggestions:
    """Gathers targets by each thing that makes a link likelier, and keeps the best of them all."""

    def __init__(self, graph: Graph, coefficients: np.ndarray) -> None:
        self._graph, self._coefficients = graph, coefficients
        statistics, nodes = graph.statistics, np.arange(graph.size)
        kinds, each = statistics.kinds, statistics.each
        # These terms add a part for each end, so the first node ranks the others as any sender would.
        appeal = graph.log_odds(coefficients * np.isin(kinds, (SUM, LEVEL, DEGREE)), 0 * nodes, nodes)
        appeal[0] = np.inf
        matches = [each[at].values[0] for at in np.flatnonzero((kinds == MATCH) & (coefficients > 0))]
        groupings = [[], *([codes] for codes in matches), *[matches] * (len(matches) > 1)]
        self._orders = [_ordered(groups, -appeal, is_centred=False) for groups in groupings]
        for at in np.flatnonzero((kinds == DIFFERENCE) & (coefficients < 0)):
            self._orders.append(_ordered(matches, each[at].values[0], is_centred=True))
        is_related = (kinds == PRODUCT) & (coefficients > 0)
        self._guides = [guide for guide in statistics.guides if is_related[guide.statistic]]

    def __call__(self, rows: np.ndarray, count: int) -> np.ndarray:
        random = generator(0, "ergm suggestions", int(rows.sum()))
        found = [guide.targets(rows, count, random) for guide in self._guides]
        for order, places, is_centred in self._orders:
            found.append(order.take(places[rows, None] + np.arange(count) - is_centred * (count // 2), mode="clip"))
        targets = np.sort(np.hstack(found), axis=1)
        targets[(np.diff(targets, prepend=-1) == 0) | (targets == rows[:, None])] = -1
        if len(found) > 1:
            pairs = np.repeat(rows, targets.shape[1]), np.maximum(targets, 0).ravel()
            odds = self._graph.log_odds(self._coefficients, *pairs).reshape(targets.shape)
            targets = np.take_along_axis(targets, np.argsort(np.where(targets < 0, np.inf, -odds))[:, :count], axis=1)
        return targets.astype(np.int32)


def _ordered(groups: list[np.ndarray], key: np.ndarray, *, is_centred: bool) -> tuple[np.ndarray, np.ndarray, bool]:
    """Sort the nodes by group and key. Each looks around its own place, or else from the start of its group."""
    order, places = np.lexsort((key, *groups)), np.arange(len(key))
    is_start = is_centred | np.any([np.diff(each[order], prepend=np.nan) != 0 for each in groups], axis=0)
    places[order] = np.maximum.accumulate(places * is_start)
    return order, places, is_centred
