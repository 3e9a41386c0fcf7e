"""Boosted trees that all labels share: each split is chosen on a sketch of the errors, and each leaf moves every label.

The sketch is a random projection, as in Iosipoi and Vakhrushev's SketchBoost.
"""

from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import logit

from kinscore.data.design import Design
from kinscore.linalg.logistic import logistic
from kinscore.linalg.threads import parallel_map
from kinscore.models.learners import trees as boosted
from kinscore.models.learners.forest import Forest
from kinscore.models.multilabel.marks import LabelRule, Marks, blocks
from kinscore.seeds import deal_by_origin, generator

# The trees' splits and their number are chosen on this many labels and rows, and a single tree sees fewer of each.
_DECIDING_LABELS, _DECIDING_ROWS = 64, 20_000
_SKETCH, _ROWS_FOR_A_TREE = 8, 3000
_RATE, _LEAF_PENALTY, _MOST_TREES = 0.25, 8.0, 200
# The held-out loss must fall by this share within this many trees.
_WORTHWHILE, _PATIENCE = 1e-3, 8
_FEWEST_ROWS = 20


def fit_trees(design: Design, marks: Marks, seed: int) -> LabelRule:
    """Grow the trees with a fifth of the rows held out, and then set their leaves from all rows, for all labels."""
    start, deciding = logit(marks.prior).astype(np.float32), marks.busiest(_DECIDING_LABELS)
    grown = []
    if len(marks) >= _FEWEST_ROWS and design.width > 1 and len(deciding):
        random = generator(seed, "shared trees")
        rows = np.sort(random.permutation(len(marks))[:_DECIDING_ROWS])
        grown = _grow(design.take(rows), marks.select(deciding).take(rows), random)
    if not grown:
        return LabelRule(start[None], np.arange(design.width) == 0)
    forest, bounds = _as_forest(grown)
    leaves = np.ascontiguousarray(forest.margins(design).T, np.int32) - bounds[:-1, None]
    members = [_members(each, marks.weight, count) for each, count in zip(leaves, np.diff(bounds), strict=True)]
    coefficients = np.vstack([start, np.zeros((bounds[-1], len(start)), np.float32)])

    def fill(labels: np.ndarray) -> None:
        observed, margins = marks.columns(labels), np.tile(start[labels], (len(marks), 1))
        for tree, reached in enumerate(leaves):
            chance = logistic(margins)
            steps = _steps(members[tree], observed - chance, chance)
            coefficients[1 + bounds[tree] : 1 + bounds[tree + 1], labels] = steps
            margins += steps[reached]

    parallel_map(fill, blocks(np.flatnonzero(marks.telling), len(marks)))
    return LabelRule(coefficients, trees=forest)


def _members(leaves: np.ndarray, weight: np.ndarray, count: int) -> csc_array:
    """Return the rows' weights, leaves × rows."""
    return csc_array((weight, leaves, np.arange(len(leaves) + 1, dtype=np.int32)), (count, len(leaves)))


def _steps(members: csc_array, errors: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Return a damped Newton step for each leaf and label."""
    steps = (members @ errors) / (members @ (chance * (1 - chance)) + _LEAF_PENALTY)
    return np.asarray(_RATE * np.clip(steps, -3, 3))


def _grow(design: Design, marks: Marks, random: np.random.Generator) -> list[Any]:
    """Return scikit-learn's trees, up to the one after which the held-out loss is least."""
    from sklearn.tree import DecisionTreeRegressor

    matrix, observed = boosted.as_matrix(design), marks.matrix.toarray(order="C")
    is_held = deal_by_origin(marks.origin, 5, random) == 0
    seen, weight = np.flatnonzero(~is_held), marks.weight * ~is_held
    if not len(seen):
        return []
    margins, size = np.tile(logit(marks.take(seen).prior).astype(np.float32), (len(marks), 1)), len(seen)
    settings = {
        "max_leaf_nodes": int(np.clip(np.sqrt(size) / 3, 4, 32)),
        "min_samples_leaf": int(np.clip(np.sqrt(size) / 2, 3, 20)),
        "max_features": float(np.clip(2 / np.sqrt(design.width), 0.1, 1)),
    }
    grown: list[Any] = []
    losses: list[float] = []
    while True:
        chance = logistic(margins)
        errors = observed - chance
        losses.append(-float(marks.weight[is_held] @ np.log(1 + 1e-7 - np.abs(errors[is_held])).sum(axis=1)))
        is_flat = len(grown) >= _PATIENCE and min(losses[-_PATIENCE:]) > (1 - _WORTHWHILE) * min(losses[:-_PATIENCE])
        if is_flat or len(grown) >= min(_MOST_TREES, boosted._MAX_ROUNDS):
            return grown[: int(np.argmin(losses))]
        rows = random.permutation(seen)[: min(_ROWS_FOR_A_TREE, 1 + 2 * size // 3)]
        sketch = errors[rows]
        if sketch.shape[1] > _SKETCH:
            sketch = sketch @ random.standard_normal((sketch.shape[1], _SKETCH))
        tree = DecisionTreeRegressor(**settings, random_state=random.integers(2**31))
        nodes = tree.fit(matrix[rows], sketch, weight[rows]).apply(matrix, check_input=False).astype(np.int32)
        margins += _steps(_members(nodes, weight, tree.tree_.node_count), errors, chance)[nodes]
        grown.append(tree.tree_)


def _as_forest(grown: list[Any]) -> tuple[Forest, np.ndarray]:
    """Return a forest whose margins are the leaves' numbers, a column for each tree, and where each tree's begin."""
    sizes = np.array([tree.node_count for tree in grown])
    roots = np.cumsum(sizes) - sizes
    columns, thresholds, left, right = (
        np.concatenate([getattr(tree, name) for tree in grown])
        for name in ("feature", "threshold", "children_left", "children_right")
    )
    is_leaf, children = left < 0, np.column_stack([left, right]) + roots.repeat(sizes)[:, None]
    forest = Forest(
        np.zeros(len(grown)),
        np.column_stack([roots, [tree.max_depth for tree in grown], np.arange(len(grown))]).astype(np.uint32),
        np.maximum(columns, 0).astype(np.uint32),
        np.where(is_leaf[:, None], np.arange(len(left))[:, None], children).astype(np.uint32),
        np.where(is_leaf, np.cumsum(is_leaf) - 1, thresholds),
    )
    return forest, np.cumsum([0, *(tree.n_leaves for tree in grown)], dtype=np.int32)
