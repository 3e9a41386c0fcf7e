"""What a row must meet to reach a node."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

import numpy as np

from kinscore.models.trees import Tree


@dataclass(frozen=True)
class Condition:
    """The values of one of a tree's columns that are let through: low < x ≤ high, or some categories.

    :param codes: places among a category's levels. Their number stands for every other category.
    """

    column: int
    admits_null: bool
    low: float = -inf
    high: float = inf
    codes: frozenset[int] = frozenset()

    def __and__(self, other: "Condition") -> "Condition":
        bounds = max(self.low, other.low), min(self.high, other.high)
        return Condition(self.column, self.admits_null and other.admits_null, *bounds, self.codes & other.codes)

    @property
    def flags(self) -> list[bool]:
        """Those of false and true that pass, as the numbers 0 and 1."""
        return [flag for flag in (False, True) if self.low < flag <= self.high]

    def named(self, levels: tuple[str, ...]) -> tuple[bool, list[str]]:
        """Say whether the categories that pass are the ones named or all the others, and name them."""
        is_in = len(levels) not in self.codes
        return is_in, [level for code, level in enumerate(levels) if (code in self.codes) == is_in]


def sides(tree: Tree, node: int) -> tuple[Condition, Condition]:
    """Return what sends a row to a node's first child, and what to its second."""
    at, null_first = int(tree.asks[node]), bool(tree.null_first[node])
    if not tree.columns[at].is_category:
        threshold = float(tree.thresholds[node])
        return Condition(at, null_first, high=threshold), Condition(at, not null_first, low=threshold)
    own = slice(*tree.listed.indptr[node : node + 2])
    listed = frozenset(tree.listed.indices[own][tree.listed.data[own] != 0].tolist())
    others = frozenset(range(len(tree.columns[at].levels) + 1)) - listed
    return Condition(at, null_first, codes=listed), Condition(at, not null_first, codes=others)


def paths(tree: Tree) -> Iterator[tuple[int, list[Condition]]]:
    """Yield each leaf, first children first, with one condition for each column that is asked about above it."""
    waiting: list[tuple[int, dict[int, Condition]]] = [(0, {})]
    while waiting:
        node, met = waiting.pop()
        if tree.asks[node] < 0:
            yield node, list(met.values())
            continue
        for child, side in zip(tree.children[node, ::-1], sides(tree, node)[::-1], strict=True):
            waiting.append((int(child), met | {side.column: met.get(side.column, side) & side}))


def leaves_below(tree: Tree) -> np.ndarray:
    counts = np.ones(len(tree), np.int64)
    for node in np.flatnonzero(tree.asks >= 0)[::-1]:
        counts[node] = counts[tree.children[node]].sum()
    return counts
