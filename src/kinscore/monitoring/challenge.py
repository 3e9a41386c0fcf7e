"""Whether a new model is worse than the promoted one.

The promoted model was fitted on most of today's labels, so on those it would look better than it is. The two meet
only on labels that have arrived since. Where those are few, their own validations are compared.
"""

import zlib
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.data.metrics import share_removed
from kinscore.linalg.threads import own_threads
from kinscore.resampling import Bootstrap
from kinscore.stored import stored
from kinscore.validation import Scorer, Settings, Training
from kinscore.validation.assessment import FOLDS_ROW, LOSS_REDUCTION, find_metric
from kinscore.validation.bounds import metric_bounds
from kinscore.validation.folds import plan_folds
from kinscore.validation.settings import CONSTANT

LEAST_NEW_LABELS = 30
# One other row in five then passes for a labelled one, so the marks cannot show that any id was there.
_BITS_PER_LABEL = 4


@stored("standing")
@dataclass(frozen=True, eq=False)
class Standing:
    """How a model did in its own validation.

    :param loss_left: its held-out loss over the constant's.
    :param scheme: that of its folds.
    :param seen: a Bloom filter of the rows whose labels it had. A row that is not marked is certainly new to it.
    """

    loss_left: float | None
    scheme: str
    seen: np.ndarray

    @classmethod
    def of(cls, data: Dataset, metrics: pa.Table) -> "Standing":
        rows = np.flatnonzero(data.labelled)
        # An odd number of bytes, as the low bits of a checksum alone spread badly.
        marks = np.zeros(8 * (len(rows) * _BITS_PER_LABEL // 8 | 1), bool)
        marks[_checksums(data, rows) % len(marks)] = True
        return replace(cls.of_metrics(metrics), seen=np.packbits(marks))

    @classmethod
    def of_metrics(cls, metrics: pa.Table) -> "Standing":
        """Return a standing that marks no rows, which serves for ``by_record`` alone."""
        lift = find_metric(metrics, LOSS_REDUCTION, CONSTANT)["value"]
        return cls(None if lift is None else 1 - lift, find_metric(metrics, FOLDS_ROW)["label"], np.zeros(0, np.uint8))

    def has_not_seen(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        marks = np.unpackbits(self.seen)
        return np.asarray(marks[_checksums(data, rows) % len(marks)] == 0)


@dataclass(frozen=True)
class Contest:
    is_lost: bool
    account: str


def by_record(own: Standing, standing: Standing, worse_by: float) -> Contest | None:
    """Compare two models by their own validations, if those were of one kind."""
    if own.loss_left is None or not standing.loss_left or own.scheme != standing.scheme:
        return None
    excess = own.loss_left / standing.loss_left - 1
    return Contest(excess > worse_by, f"By their own validations its loss is {_against(excess)} the promoted model's.")


def challenge(
    data: Dataset,
    training: Training,
    own: Standing,
    holder: Scorer,
    standing: Standing,
    bootstrap: Bootstrap,
    settings: Settings,
    worse_by: float,
) -> Contest:
    """The new model loses if its loss is higher by more than the share ``worse_by``, and that is no accident.

    On new labels, it is no accident if their interval says so, or if the two validations say the same.
    """
    record = by_record(own, standing, worse_by)
    is_new = standing.has_not_seen(data, training.cross_fit.rows)
    if is_new.sum() < LEAST_NEW_LABELS or not holder.task.is_like(data.task):
        unmatched = "It has other folds than the promoted model had, and too few new labels to compare."
        return record or Contest(False, unmatched)
    excess, least = _head_to_head(data, training, holder, is_new, bootstrap, settings)
    account = f"On {is_new.sum():,} new labels its loss is {_against(excess)} the promoted model's"
    account += f"; {record.account[0].lower()}{record.account[1:]}" if record else "."
    return Contest(excess > worse_by and (bool(record and record.is_lost) or least > 0), account)


def _against(excess: float) -> str:
    return f"{abs(excess):.1%} {'above' if excess > 0 else 'below'}"


@own_threads()
def _head_to_head(
    data: Dataset, training: Training, holder: Scorer, is_new: np.ndarray, bootstrap: Bootstrap, settings: Settings
) -> tuple[float, float]:
    """Return the share by which the new model's loss is higher, and the lower end of its interval.

    Both predict each fold from the same labels, and both as they would publish.
    """
    held_out, task = training.cross_fit, data.task
    mine, theirs = held_out.as_published(data, training.scorer.name), held_out.predictions[training.scorer.name].copy()
    for fold in plan_folds(data, settings.folds, settings.seed).folds:
        at = np.searchsorted(held_out.rows, fold.rows)
        if is_new[at].any():
            seen, rows, others = fold.apply(data)
            seen = fold.as_it_unfolds(data, seen) if holder.fitted.looks_back else seen
            theirs[at] = task.hold_out(partial(holder.fitted.predict, seen), rows, others)
    theirs = task.calibrated(theirs, held_out.evidence, holder.calibration)
    new = held_out.take(is_new)
    lift = share_removed(new.loss(data, mine[is_new]), new.loss(data, theirs[is_new]))
    (bounds,) = metric_bounds([lift], bootstrap.on(new.rows), settings.level)
    return -float(np.nan_to_num(lift.value)), -bounds["upper"]


def _checksums(data: Dataset, rows: np.ndarray) -> np.ndarray:
    ids = data.ids.take(rows).to_pylist()
    periods = [0] * len(rows) if data.timeline is None else data.timeline.period[rows].tolist()
    texts = (f"{key}@{period}".encode() for key, period in zip(ids, periods, strict=True))
    return np.fromiter(map(zlib.crc32, texts), np.int64, len(rows))
