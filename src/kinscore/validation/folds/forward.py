"""A panel's folds, each of which predicts a period from what was known at its start."""

import numpy as np

from kinscore.data import Timeline
from kinscore.data.timeline import NEVER, SETTLED_SHARE
from kinscore.validation.folds.plan import HOLDOUT_LABELS, Fold

FORWARD_FOLDS = 3
# Short periods are held out together until they have this share of the labels.
_LEAST_SHARE = 0.02


def forward_folds(rows: np.ndarray, timeline: Timeline, count: int | None) -> list[Fold]:
    """Take periods from the latest back. With no count, stop where a fold has under half of the first one's past."""
    period, known_from = timeline.period[rows], timeline.known_from[rows]
    periods, counts = np.unique(period, return_counts=True)
    nearly_all = np.cumsum(counts) - counts + np.ceil(SETTLED_SHARE * counts).astype(int) - 1
    settled_at = known_from[np.lexsort((known_from, period))[nearly_all]]
    plan: list[Fold] = []
    end, least_past = len(periods), 2.0
    while end and len(plan) < (count or FORWARD_FOLDS):
        start = max(0, end - 1 - int(np.searchsorted(np.cumsum(counts[:end][::-1]), _LEAST_SHARE * len(rows))))
        first, last = int(periods[start]), int(periods[end - 1])
        until = int(periods[settled_at <= first].max(initial=-NEVER))
        past = np.count_nonzero((period <= until) & (known_from <= first))
        if past < least_past:
            break
        plan.append(Fold(rows[(first <= period) & (period <= last)], (first, last), settled_until=until))
        if count is None:
            least_past = max(least_past, past / 2) if len(plan) == 1 else least_past
            if sum(len(fold.rows) for fold in plan) > HOLDOUT_LABELS:
                break
        end = start
    return plan
