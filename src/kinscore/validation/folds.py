"""Which labels are held out together, and what a fit may see while they are."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from kinscore.data import Dataset, Timeline
from kinscore.data.dataset import FAR
from kinscore.data.timeline import NEVER, SETTLED_SHARE
from kinscore.errors import DataError
from kinscore.graph.communities import find_communities
from kinscore.graph.hops import hops_from
from kinscore.seeds import generator

log = logging.getLogger(__name__)

# Hiding more than a tenth of the labels at a time overstates the loss, as the rest then have fewer labelled neighbours.
FOLDS = 10
FORWARD_FOLDS = 3
# With more labels than this, one fold is enough.
HOLDOUT_LABELS = 50_000
# Short periods are held out together until they have this share of the labels.
_LEAST_SHARE = 0.02
# Random folds stand unless the rows to score are this much further from a label, and there are labels for blocks.
_HOPS_THAT_MATTER = 0.5
_LABELS_FOR_BLOCKS = 50
_BUFFERS = (0, 1, 2, 4)


@dataclass(frozen=True, eq=False)
class Fold:
    """:param periods: the first and the last that are held out, if the fold runs forward in time.
    :param buffer: the labels within this many hops of the rows are hidden too.
    :param settled_until: the last period to fit on.
    """

    rows: np.ndarray
    periods: tuple[int, int] | None = None
    buffer: int = 0
    settled_until: int = NEVER

    def apply(self, data: Dataset) -> tuple[Dataset, np.ndarray, np.ndarray]:
        """Return what a fit may see and, as numbered there, the fold's rows and the unlabelled rows beside them."""
        others = ~data.labelled & (data.weight > 0)
        if self.periods is None or data.timeline is None:
            is_held = np.zeros(len(data), bool)
            is_held[self.rows] = True
            hidden = hops_from(data.graph, is_held, self.buffer + 1) <= self.buffer
            return data.hide(np.flatnonzero(hidden)), self.rows, np.flatnonzero(others)
        first, last = self.periods
        is_kept = data.timeline.period <= last
        past = data.take(np.flatnonzero(is_kept))
        timeline = data.timeline.take(is_kept)
        is_unknown = timeline.known_from > first
        timeline = replace(timeline, known_from=np.where(is_unknown, NEVER, timeline.known_from))
        past = replace(past, timeline=timeline, weight=past.weight * (timeline.period <= self.settled_until))
        beside = np.flatnonzero(others[is_kept] & (timeline.period >= first))
        return past.hide(np.flatnonzero(is_unknown)), (np.cumsum(is_kept) - 1)[self.rows], beside


def plan_folds(data: Dataset, folds: int | str, seed: int) -> list[Fold]:
    """Imitate scoring: forward in a panel, in blocks for rows far from labels, else at random."""
    rows = data.training_rows
    if len(rows) < 2:
        raise DataError(f"target: validation needs at least 2 labelled rows to train on, and there are {len(rows)}.")
    if data.timeline is not None:
        if forward := _forward(rows, data.timeline, folds):
            return forward
        log.warning(
            "No period has labels both of its own and from before it, so folds are random, not forward in time, "
            "and the links' effect cannot be learnt. Load more periods."
        )
    count = min(len(rows), FOLDS if folds == "auto" else int(folds))
    origins, inverse = np.unique(data.origin[rows], return_inverse=True)
    assigned = (generator(seed, "folds").permutation(len(origins)) % count)[inverse]
    used = 1 if folds == "auto" and len(rows) > HOLDOUT_LABELS else count
    plan = [Fold(rows[assigned == fold]) for fold in range(used)]
    # With confirmed cases alone, the hidden cases and the rows to score are not meant to be alike.
    if folds == "auto" and data.timeline is None and data.observed is data and len(rows) >= _LABELS_FOR_BLOCKS:
        return _most_like_scoring(data, plan)
    return plan


def _most_like_scoring(data: Dataset, random_plan: list[Fold]) -> list[Fold]:
    """Return the plan whose held-out rows are as far from a label, on average, as the rows to score."""
    wanted = data.scored & ~data.labelled & (data.graph.degrees > 0)
    if not wanted.any():
        return random_plan
    target = hops_from(data.graph, data.labelled, FAR)[wanted].mean()

    def shortfall(plan: list[Fold]) -> float:
        hops = []
        for fold in plan[:3]:
            seen = fold.apply(data)[0]
            if len(seen.training_rows) < len(data.training_rows) / 2:
                return np.inf
            hops.append(hops_from(data.graph, seen.labelled, FAR)[fold.rows[data.graph.degrees[fold.rows] > 0]])
        return float(target - np.concatenate(hops).mean()) if any(map(len, hops)) else np.inf

    if target < 1 + _HOPS_THAT_MATTER or not _HOPS_THAT_MATTER < (gap := shortfall(random_plan)) < np.inf:
        return random_plan
    blocks = _blocks(data)[: len(random_plan)]
    plans = [[Fold(rows, buffer=buffer) for rows in blocks] for buffer in _BUFFERS]
    gaps = [abs(shortfall(plan)) for plan in plans]
    best = plans[int(np.argmin(gaps))]
    if min(gaps) >= gap or any(len(fold.apply(data)[0].training_rows) < 2 for fold in best):
        return random_plan
    log.info("The rows to score lie far from labels, so folds are communities, with %d hops of buffer.", best[0].buffer)
    return best


def _blocks(data: Dataset) -> list[np.ndarray]:
    """Deal communities into folds, largest first, each to the fold with the fewest labels."""
    rows = data.training_rows
    graph = data.graph.without_giants(len(data) / FOLDS)[0]
    communities = find_communities(graph, np.bincount(rows, minlength=len(data)), len(rows) / FOLDS)[rows]
    sizes, totals = np.bincount(communities), np.zeros(FOLDS)
    fold_of = np.zeros(len(sizes), int)
    for community in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        fold_of[community] = totals.argmin()
        totals[fold_of[community]] += sizes[community]
    return [rows[fold_of[communities] == fold] for fold in np.flatnonzero(totals)]


def _forward(rows: np.ndarray, timeline: Timeline, folds: int | str) -> list[Fold]:
    """Take periods from the latest back. ``auto`` stops where a fold would have under half of the first one's past."""
    period, known_from = timeline.period[rows], timeline.known_from[rows]
    periods, counts = np.unique(period, return_counts=True)
    nearly_all = np.cumsum(counts) - counts + np.ceil(SETTLED_SHARE * counts).astype(int) - 1
    settled_at = known_from[np.lexsort((known_from, period))[nearly_all]]
    plan: list[Fold] = []
    end, least_past = len(periods), 2.0
    while end and len(plan) < (FORWARD_FOLDS if folds == "auto" else int(folds)):
        start = max(0, end - 1 - int(np.searchsorted(np.cumsum(counts[:end][::-1]), _LEAST_SHARE * len(rows))))
        first, last = int(periods[start]), int(periods[end - 1])
        until = int(periods[settled_at <= first].max(initial=-NEVER))
        past = np.count_nonzero((period <= until) & (known_from <= first))
        if past < least_past:
            break
        plan.append(Fold(rows[(first <= period) & (period <= last)], (first, last), settled_until=until))
        if folds == "auto":
            least_past = max(least_past, past / 2) if len(plan) == 1 else least_past
            if sum(len(fold.rows) for fold in plan) > HOLDOUT_LABELS:
                break
        end = start
    return plan
