"""A scheme as a job asks for it, and the folds that come of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from kinscore.data import Dataset
from kinscore.data.timeline import NEVER, Timeline, past_feature
from kinscore.graph.hops import hops_from
from kinscore.seeds import deal_by_origin, generator

# Hiding more than a tenth of the labels at a time overstates the loss, as the rest then have fewer labelled neighbours.
FOLDS = 10
# With more labels than this, one fold is enough.
HOLDOUT_LABELS = 50_000

FoldsSetting: TypeAlias = int | str | Mapping[str, Any]


@dataclass(frozen=True)
class Scheme:
    """A job's ``validation.folds``, spelt out."""

    scheme: str
    count: int | None = None
    hops: int | None = None
    labelled: float | None = None
    column: str | None = None

    @classmethod
    def of(cls, setting: FoldsSetting, is_panel: bool) -> "Scheme":
        if isinstance(setting, int):
            return cls("forward" if is_panel else "random", setting)
        return cls(setting) if isinstance(setting, str) else cls(**setting)


@dataclass(frozen=True, eq=False)
class Fold:
    """:param periods: the first and the last that are held out, if the fold runs forward in time.
    :param settled_until: the last period to fit on.
    :param withheld: further rows whose labels are hidden, but not predicted.
    :param origins: where several periods are forecast at once, the first of each such window. Otherwise every period
        is forecast from its own start.
    """

    rows: np.ndarray
    periods: tuple[int, int] | None = None
    settled_until: int = NEVER
    withheld: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    origins: np.ndarray | None = None

    def visible(self, data: Dataset) -> np.ndarray:
        """Mark the labels that are left, outside a forward fold."""
        visible = data.labelled.copy()
        visible[self.rows] = visible[self.withheld] = False
        return visible

    def left_to_fit(self, data: Dataset) -> int:
        return int(self.visible(data)[data.training_rows].sum())

    def apply(self, data: Dataset) -> tuple[Dataset, np.ndarray, np.ndarray]:
        """Return what a fit may see and, as numbered there, the fold's rows and the unlabelled rows beside them."""
        others = ~data.labelled & (data.weight > 0)
        if self.periods is None or data.timeline is None:
            return data.hide(np.append(self.rows, self.withheld)), self.rows, np.flatnonzero(others)
        first, last = self.periods
        is_kept = data.timeline.period <= last
        past = data.take(np.flatnonzero(is_kept))
        timeline, name = self._in_windows(data.timeline.take(is_kept)), past_feature(data.task.target)
        if self.origins is not None and name in past.features.columns:
            columns = past.features.columns | {name: past.past_outcomes(timeline.latest_known())}
            past = replace(past, features=replace(past.features, columns=columns))
        is_unknown = timeline.known_from > first
        timeline = replace(timeline, known_from=np.where(is_unknown, NEVER, timeline.known_from))
        past = replace(past, timeline=timeline, weight=past.weight * (timeline.period <= self.settled_until))
        beside = np.flatnonzero(others[is_kept] & (timeline.period >= first))
        return past.hide(np.flatnonzero(is_unknown)), (np.cumsum(is_kept) - 1)[self.rows], beside

    def as_it_unfolds(self, data: Dataset, seen: Dataset) -> Dataset:
        """Give a forward fold's outcomes back to what ``apply`` returned, each from the time at which it is known.

        This is never for a fit, only for the predictions of a model that ``looks_back``.
        """
        if self.periods is None or data.timeline is None:
            return seen
        is_kept = data.timeline.period <= self.periods[1]
        return replace(seen, target=data.target[is_kept], timeline=self._in_windows(data.timeline.take(is_kept)))

    def _in_windows(self, timeline: Timeline) -> Timeline:
        """An outcome that comes in during a window is known only from the next."""
        if self.origins is None:
            return timeline
        known_from = timeline.known_from
        delayed = np.append(self.origins, NEVER)[np.searchsorted(self.origins, known_from)]
        return replace(timeline, known_from=np.where(known_from > self.origins[0], delayed, known_from))


@dataclass(frozen=True, eq=False)
class Plan:
    """:param scheme: the name of the one that runs, which is never ``auto``.
    :param details: phrases that say how it was set.
    """

    folds: list[Fold]
    scheme: str
    details: tuple[str, ...] = ()

    @property
    def keeps_neighbours(self) -> bool:
        """Other plans hide a row's neighbours on purpose, so their predictions are worse than its score need be."""
        return self.scheme in ("random", "forward", "column") and not any(len(fold.withheld) for fold in self.folds)

    @property
    def description(self) -> str:
        name = "" if self.scheme == "column" else f"{self.scheme} "
        return ", ".join([f"{len(self.folds)} {name}fold{'s' * (len(self.folds) > 1)}", *self.details])


def deal_at_random(data: Dataset, count: int, seed: int) -> np.ndarray:
    """Return each training row's fold. Copies of one row stay together."""
    return deal_by_origin(data.origin[data.training_rows], count, generator(seed, "folds"))


def make_folds(
    data: Dataset, assigned: np.ndarray, limit: int, hops: int = 0, is_buffered: np.ndarray | bool = True
) -> list[Fold]:
    """Return at most ``limit`` folds, given each training row's number. A row with −1 is in none.

    The labels within ``hops`` of a fold's buffered rows are withheld from it.
    """
    rows, folds = data.training_rows, []
    for number in np.flatnonzero(np.bincount(assigned[assigned >= 0]))[:limit]:
        fold = Fold(rows[assigned == number])
        if hops:
            is_core = np.zeros(len(data), bool)
            is_core[rows[(assigned == number) & is_buffered]] = True
            is_near = hops_from(data.graph, is_core, hops + 1) <= hops
            fold = replace(fold, withheld=np.flatnonzero(is_near & fold.visible(data)))
        folds.append(fold)
    return folds


def buffer_phrase(hops: int) -> tuple[str, ...]:
    return (f"with a buffer of {hops} hop{'s' * (hops > 1)}",) if hops else ()
