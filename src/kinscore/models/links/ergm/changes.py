"""Change statistics: what one link adds to each statistic, given the rest of the graph."""

from typing import NamedTuple

import numpy as np

from kinscore.data.link_data import place_of
from kinscore.models.links.ergm.network import LINK, NODE, PARTNERS, SIZE, START, Network, find, part, wide

# The kinds of statistic. Those from MUTUAL on depend on other links, and those from TRIANGLE on shared partners.
EDGES, SUM, LEVEL, MATCH, DIFFERENCE, PRODUCT, MUTUAL, DEGREE, TRIANGLE, GWESP = range(10)
KIND, ROW, SIDES, CODE = range(4)
SENDER, RECEIVER, BOTH = 1, 2, 3


class Formula(NamedTuple):
    """The statistics as the kernel reads them.

    :param table: for each, its kind, its row of ``values``, the ends that count, and the code of its level.
    :param values: rows of a number for each node, or for each degree or count of shared partners.
    :param starts: with ``columns`` and ``weights``, a sparse matrix. A product multiplies its rows ROW + src and
        CODE + dst.
    :param depth: 0 if no statistic needs shared partners, 3 for gwesp, and 4 if cycles count too.
    """

    table: np.ndarray
    values: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    depth: int


@part
def shared(net: Network, depth: int, src: int, dst: int, touched: np.ndarray) -> tuple[int, int, int]:
    """Count a pair's partners, its triangles, and the links that it gives a partner, which go into ``touched``.

    If directed, i → j has the partners i → k → j, and gives one to i → k where j → k and to k → j where k → i.
    """
    partners = triangles = found = 0
    for role in range(depth if net.offset else min(depth, 1)):
        first, second = src + net.offset * (role >> 1), dst + net.offset * (1 - (role & 1))
        few = first + (second - first) * (net.lists[first, SIZE] > net.lists[second, SIZE])
        many = first + second - few
        for at in range(net.lists[few, START], net.lists[few, START] + net.lists[few, SIZE]):
            link = find(net, many, wide(net.pool[at, NODE]))
            if link < 0:
                continue
            triangles, partners = triangles + 1, partners + (role == 0)
            given = -1 if not net.offset else first if role == 1 else second if role == 2 else -2
            if given in (-1, many):
                touched[found], found = link, found + 1
            if given in (-1, few):
                touched[found], found = net.pool[at, LINK], found + 1
    return partners, triangles, found


@part
def change(
    net: Network,
    formula: Formula,
    at: int,
    pair: tuple[int, int, int],
    counts: tuple[int, int, int],
    touched: np.ndarray,
) -> float:
    """Return one statistic's change, for a pair's ends and 1 if it is linked, and the result of ``shared``."""
    (src, dst, linked), values = pair, formula.values
    kind, row, sides = formula.table[at, KIND], formula.table[at, ROW], formula.table[at, SIDES]
    if kind == EDGES:
        return 1.0
    if kind == TRIANGLE:
        return float(counts[1])
    if kind == MUTUAL:
        return 1.0 * (find(net, dst, src) >= 0)
    if kind == PRODUCT:
        return _product(formula, row + src, formula.table[at, CODE] + dst)
    if kind == GWESP:
        total = values[row + 1, counts[0]]
        for each in range(counts[2]):
            total += values[row, net.links[touched[each], PARTNERS] - linked]
        return total
    if kind == DEGREE:
        src, dst = net.lists[src, SIZE] - linked, net.lists[dst + net.offset, SIZE] - linked
    first, second = values[row, src], values[row, dst]
    if kind == MATCH:
        return 1.0 * (first == second)
    if kind == DIFFERENCE:
        return abs(first - second)
    if kind == LEVEL:
        return 1.0 * (first == formula.table[at, CODE]) + (second == formula.table[at, CODE])
    return first * (sides & SENDER) + second * (sides >> 1)


@part
def _product(formula: Formula, first: int, second: int) -> float:
    starts, total = formula.starts, 0.0
    if starts[first + 1] - starts[first] > starts[second + 1] - starts[second]:
        first, second = second, first
    for at in range(starts[first], starts[first + 1]):
        place = place_of(formula.columns, starts[second], starts[second + 1], formula.columns[at])
        if place >= 0:
            total += formula.weights[at] * formula.weights[place]
    return total
