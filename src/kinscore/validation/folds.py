"""Which labels are held out together, and what a fit may see while they are."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from kinscore.data import Dataset, Timeline
from kinscore.data.timeline import NEVER
from kinscore.errors import DataError
from kinscore.seeds import generator

log = logging.getLogger(__name__)

# Hiding more than a tenth of the labels at a time overstates the loss, as the rest then have fewer labelled neighbours.
FOLDS = 10
FORWARD_FOLDS = 3
# With more labels than this, one fold is enough.
HOLDOUT_LABELS = 50_000
# Short periods are held out together until they have this share of the labels.
_LEAST_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Fold:
    """:param periods: the first and the last that are held out, if the fold runs forward in time."""

    rows: np.ndarray
    periods: tuple[int, int] | None = None

    def apply(self, data: Dataset) -> tuple[Dataset, np.ndarray, np.ndarray]:
        """Return what a fit may see and, as numbered there, the fold's rows and the unlabelled rows beside them."""
        others = ~data.labelled & (data.weight > 0)
        if self.periods is None or data.timeline is None:
            return data.hide(self.rows), self.rows, np.flatnonzero(others)
        first, last = self.periods
        is_kept = data.timeline.period <= last
        past = data.take(np.flatnonzero(is_kept))
        timeline = data.timeline.take(is_kept)
        is_unknown = timeline.known_from > first
        past = replace(past, timeline=replace(timeline, known_from=np.where(is_unknown, NEVER, timeline.known_from)))
        beside = np.flatnonzero(others[is_kept] & (timeline.period >= first))
        return past.hide(np.flatnonzero(is_unknown)), (np.cumsum(is_kept) - 1)[self.rows], beside


def plan_folds(data: Dataset, folds: int | str, seed: int) -> list[Fold]:
    """A panel's folds run forward, and any other's are random. The labels' values play no part in either."""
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
    return [Fold(rows[assigned == fold]) for fold in range(used)]


def _forward(rows: np.ndarray, timeline: Timeline, folds: int | str) -> list[Fold]:
    """Take periods from the latest back. ``auto`` stops where a fold would have under half of the first one's past."""
    period, known_from = timeline.period[rows], np.sort(timeline.known_from[rows])
    periods, counts = np.unique(period, return_counts=True)
    plan: list[Fold] = []
    end, least_past = len(periods), 2.0
    while end and len(plan) < (FORWARD_FOLDS if folds == "auto" else int(folds)):
        start = max(0, end - 1 - int(np.searchsorted(np.cumsum(counts[:end][::-1]), _LEAST_SHARE * len(rows))))
        first, last = int(periods[start]), int(periods[end - 1])
        past = np.searchsorted(known_from, first, "right")
        if past < least_past:
            break
        plan.append(Fold(rows[(first <= period) & (period <= last)], (first, last)))
        if folds == "auto":
            least_past = max(least_past, past / 2) if len(plan) == 1 else least_past
            if sum(len(fold.rows) for fold in plan) > HOLDOUT_LABELS:
                break
        end = start
    return plan
