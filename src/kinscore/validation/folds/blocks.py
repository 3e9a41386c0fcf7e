"""Folds of whole communities, and the blend of those and random ones that is most like scoring."""

import numpy as np

from kinscore.data import Dataset
from kinscore.data.dataset import FAR
from kinscore.graph.communities import find_communities
from kinscore.graph.hops import hops_from
from kinscore.seeds import generator
from kinscore.validation.folds.plan import Fold, Plan, buffer_phrase, make_folds

_BUFFERS = (0, 1, 2, 4)
_SHARES = np.arange(1, 11) / 10
# Each hop to the nearest label is taken to leave this share of its worth.
_DECAY = 0.6
# Random folds stand unless the rows to score are more remote by this much, and by three standard errors besides.
_GAP_THAT_MATTERS = 0.05
_FOLDS_TO_MEASURE = 3
_GRID = np.linspace(0, 2, 81)


def label_communities(data: Dataset, count: int) -> np.ndarray:
    """Return each training row's community. None has more labels than one of ``count`` folds should."""
    rows = data.training_rows
    graph = data.graph.without_giants(len(data) / count)[0]
    found = find_communities(graph, np.bincount(rows, minlength=len(data)), len(rows) / count)
    return np.unique(found[rows], return_inverse=True)[1]


def deal_communities(communities: np.ndarray, count: int) -> np.ndarray:
    """Return each row's fold. Communities are dealt largest first, each to the fold with the fewest labels."""
    sizes, totals = np.bincount(communities), np.zeros(count)
    fold_of = np.zeros(len(sizes), int)
    for community in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        fold_of[community] = totals.argmin()
        totals[fold_of[community]] += sizes[community]
    return fold_of[communities]


def remoteness(data: Dataset, labelled: np.ndarray) -> np.ndarray:
    """How little the labels say of each row, from 0 to 2.

    It is the unlabelled share of a row's links or, if that is all of them, 2 − decay^(hops to a label − 1).
    """
    graph, marks = data.graph, labelled.astype(float)
    sides = [graph, graph.transposed] if graph.directed else [graph]
    known, total = (sum(side.product(each) for side in sides) for each in (marks, np.ones(len(data))))
    hops = hops_from(graph, labelled, FAR)
    return np.where(hops == 1, 1 - known / np.maximum(total, 1e-300), 2 - _DECAY ** (hops - 1.0))


def most_like_scoring(data: Dataset, at_random: np.ndarray, count: int, limit: int, seed: int) -> Plan | None:
    """Return folds whose rows are as remote from labels as the rows to score, or None if random ones are.

    Some share of the labels is held out in whole communities, with some buffer, and the rest at random. Share and
    buffer minimise the area between the two distribution functions of remoteness.
    """
    is_wanted = data.scored & ~data.labelled
    if not is_wanted.any():
        return None
    wanted = remoteness(data, data.labelled)[is_wanted]
    measured = min(limit, _FOLDS_TO_MEASURE)
    scattered = _held_out_remoteness(data, make_folds(data, at_random, measured))
    chance = scattered.std() * np.sqrt(1 / len(wanted) + 1 / len(scattered))
    if wanted.mean() - scattered.mean() <= _GAP_THAT_MATTERS + 3 * chance:
        return None
    communities = label_communities(data, count)
    blocked, target, base = deal_communities(communities, count), _distribution(wanted), _distribution(scattered)
    areas: dict[tuple[int, float], float] = {}
    for hops in _BUFFERS:
        folds = make_folds(data, blocked, measured, hops)
        if min(fold.left_to_fit(data) for fold in folds) < len(blocked) / 2:
            break
        change = _distribution(_held_out_remoteness(data, folds)) - base
        areas |= {(hops, share): np.abs(base + share * change - target).sum() for share in _SHARES}
    for hops, share in sorted(areas, key=areas.__getitem__):
        if areas[hops, share] >= np.abs(base - target).sum():
            break
        is_blocked = _whole_communities(communities, share, seed)
        assigned = at_random.copy()
        assigned[is_blocked] = deal_communities(communities[is_blocked], count)
        folds = make_folds(data, assigned, limit, hops, is_blocked)
        if min(fold.left_to_fit(data) for fold in folds) >= len(blocked) / 4:
            return _named(folds, hops, float(is_blocked.mean()))
    return None


def _named(folds: list[Fold], hops: int, share: float) -> Plan:
    reason = "as the rows to score lie far from labels"
    if share == 1:
        return Plan(folds, "buffered" if hops else "blocked", (*buffer_phrase(hops), reason))
    return Plan(folds, "mixed", (f"{share:.0%} of the labels in blocks", *buffer_phrase(hops), reason))


def _held_out_remoteness(data: Dataset, folds: list[Fold]) -> np.ndarray:
    return np.concatenate([remoteness(data, fold.visible(data))[fold.rows] for fold in folds])


def _distribution(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(values), _GRID, "right") / len(values)


def _whole_communities(communities: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Mark the rows of random communities that together have about this share of them."""
    sizes = np.bincount(communities)
    order = generator(seed, "blocks").permutation(len(sizes))
    is_chosen = np.empty(len(sizes), bool)
    is_chosen[order] = np.cumsum(sizes[order]) - sizes[order] / 2 <= share * len(communities)
    return is_chosen[communities]
