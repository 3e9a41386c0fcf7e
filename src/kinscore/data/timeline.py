"""Where a panel's rows lie in time."""

from dataclasses import dataclass

import numpy as np

from kinscore.caching import cached_property
from kinscore.data.clock import Clock
from kinscore.graph import EdgeList, Relation
from kinscore.stored import stored

NEVER = np.iinfo(np.int64).max
# A period is fitted on once this share of its outcomes is in. Before that, those known are the quick ones, and where
# one class settles sooner than another they are no fair sample.
SETTLED_SHARE = 0.9


def past_feature(target: str) -> str:
    """Name the feature that holds an entity's own latest known outcome. It uses no link, so baselines have it too."""
    return f"last known {target}"


@stored("timeline")
@dataclass(frozen=True, eq=False)
class Timeline:
    """Rows are sorted by entity, then period. Times are int64 microseconds since 1970, in UTC.

    Loading has already applied time to the evidence: a row's links point only at rows whose outcome was
    known by its period. They point at other entities' rows, except in a relation of previous rows, where all point
    at the entity's own.

    :param entity: numbers the ids from 0.
    :param known_from: the earliest period that may use the row's outcome, always after its own; NEVER if that is
        past ``as_of``.
    """

    entity: np.ndarray
    period: np.ndarray
    known_from: np.ndarray

    @cached_property
    def _periods(self) -> tuple[np.ndarray, np.ndarray]:
        periods = np.unique(self.period)
        return periods, np.searchsorted(periods, self.period)

    @cached_property
    def clock(self) -> Clock | None:
        """The step from one row of an entity to the next, if it is regular."""
        follows = self.entity[1:] == self.entity[:-1]
        return Clock.of(self.period[:-1][follows], self.period[1:][follows])

    def latest_known(self, among: np.ndarray | bool = True) -> np.ndarray:
        """For each row, its own entity's latest marked row whose outcome is known by its period, or −1."""
        (periods, ranks), known = self._periods, np.flatnonzero(among & (self.known_from < NEVER))
        base = self.entity.astype(np.int64) * (len(periods) + 1)
        first_user = np.searchsorted(base + ranks, base[known] + np.searchsorted(periods, self.known_from[known]))
        latest = np.full(len(base) + 1, -1)
        np.maximum.at(latest, first_user, known)
        latest = np.maximum.accumulate(latest[:-1])
        return np.where(self.entity[latest] == self.entity, latest, -1)

    def centred(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Subtract from the marked rows their period's mean, column by column. The other rows become zero."""
        inverse = self._periods[1]
        sums = np.column_stack([np.bincount(inverse, column * among) for column in values.T])
        return (values - (sums / np.maximum(np.bincount(inverse, among), 1)[:, None])[inverse]) * among[:, None]

    def stays_within_entities(self, relation: Relation) -> bool:
        """Say whether a relation is one of previous rows, with any links."""
        return isinstance(relation, EdgeList) and relation.links > 0 and not relation.across(self.entity).links

    def settled_until(self) -> int:
        """Return the latest period that has nearly as large a share of its outcomes in as any."""
        periods, inverse = self._periods
        sizes = np.bincount(inverse)
        shares = np.bincount(inverse, self.known_from < NEVER) / sizes
        return int(periods[shares >= SETTLED_SHARE * shares[sizes >= np.median(sizes)].max()][-1])

    def take(self, rows: np.ndarray) -> "Timeline":
        """An id whose periods start over is a copy, and so another entity. Entities are then numbered afresh."""
        entity, period = self.entity[rows], self.period[rows]
        is_same, starts_over = entity[1:] == entity[:-1], period[1:] <= period[:-1]
        if (is_same & starts_over).any() or (entity[1:] < entity[:-1]).any():
            entity = np.append(0, np.cumsum(~is_same | starts_over)).astype(entity.dtype)
        return Timeline(entity, period, self.known_from[rows])
