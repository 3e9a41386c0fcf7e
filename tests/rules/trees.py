"""Trees that are built by hand, so that they ask what a fit seldom would."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from kinscore.data.intervals import ErrorProfile
from kinscore.models.trees import FittedTree, Tree
from kinscore.rules import ReadableTree
from kinscore.validation import Scorer

_PROFILE = ErrorProfile.fit(np.arange(20.0), np.zeros(20), np.ones(20))


@dataclass(frozen=True, eq=False)
class ByHand(FittedTree):
    tree: Tree

    def inputs(self, data):
        return data.features.columns


def built(data, columns, splits):
    """``splits`` gives, by node, the column's place, a threshold or a list of codes, and whether NULL goes first.

    The n-th split's children are the nodes 2n + 1 and 2n + 2.
    """
    size, random = 2 * len(splits) + 1, np.random.default_rng(0)
    asks, thresholds, null_first = np.full(size, -1), np.full(size, np.nan), np.zeros(size, bool)
    children, listed = np.full((size, 2), -1), np.zeros((size, max(len(each.levels) for each in columns) + 1), bool)
    for number, (node, (asks[node], question, null_first[node])) in enumerate(splits.items()):
        children[node] = 2 * number + 1, 2 * number + 2
        if isinstance(question, list):
            listed[node, question] = True
        else:
            thresholds[node] = question
    arrays = asks, thresholds, csr_array(listed), null_first, children, random.normal(size=size), np.ones(size, int)
    return ReadableTree(Scorer("by_hand", data.task, ByHand(Tree(tuple(columns), *arrays)), _PROFILE, data.sources))
