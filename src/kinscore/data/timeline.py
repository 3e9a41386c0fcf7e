"""Where a panel's rows lie in time."""

from dataclasses import dataclass

import numpy as np

from kinscore.stored import stored

NEVER = np.iinfo(np.int64).max


def past_feature(target: str) -> str:
    """Name the feature that holds an entity's own latest known outcome. It uses no link, so baselines have it too."""
    return f"last known {target}"


@stored("timeline")
@dataclass(frozen=True, eq=False)
class Timeline:
    """Rows are sorted by entity, then period. Times are int64 microseconds since 1970, in UTC.

    Loading has already applied time to the evidence: a row's links point only at rows whose outcome was
    known by its period, and never at its own entity's.

    :param entity: numbers the ids from 0.
    :param known_from: the earliest period that may use the row's outcome, always after its own; NEVER if that is
        past ``as_of``.
    """

    entity: np.ndarray
    period: np.ndarray
    known_from: np.ndarray

    def take(self, rows: np.ndarray) -> "Timeline":
        return Timeline(self.entity[rows], self.period[rows], self.known_from[rows])
