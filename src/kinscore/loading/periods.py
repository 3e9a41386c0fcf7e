"""Which rows start in each period, and which outcomes are known by then."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kinscore.caching import cached_property
from kinscore.data import Timeline
from kinscore.errors import DataError
from kinscore.graph import EdgeList
from kinscore.loading.times import FAR
from kinscore.loading.wording import count
from kinscore.warehouse.source import Column

MAX_PERIODS = 5000
MAX_ENTRIES = 250_000_000


@dataclass(frozen=True)
class Period:
    """``rows`` start in this period. ``latest`` has each entity's latest row whose outcome is known by then, or −1."""

    rows: np.ndarray
    latest: np.ndarray


@dataclass(frozen=True)
class Periods:
    """The distinct times from which rows look back. Without a timeline there is one, ``as_of``.

    :param entity: each row's place among the distinct ids.
    """

    entity: np.ndarray
    starts: np.ndarray
    timeline: Timeline | None

    @classmethod
    def of_panel(cls, column: Column, timeline: Timeline, is_unlinked: bool) -> "Periods":
        """Links are made period by period, so only a panel without any may have as many as it likes."""
        starts = np.unique(timeline.period)
        if len(starts) > MAX_PERIODS and not is_unlinked:
            raise DataError(
                f"{column} has {len(starts):,} different times, over the limit of {MAX_PERIODS:,} periods. "
                "Round them in the source query, as with date_trunc('month', …), or read fewer."
            )
        return cls(timeline.entity, starts, timeline)

    @property
    def is_panel(self) -> bool:
        return self.timeline is not None

    def __iter__(self) -> Iterator[Period]:
        """Go through a panel's periods in order. ``latest`` is updated in place."""
        latest = np.full(self.entity[-1] + 1, -1, np.int32)
        for rows, newly_known in self._steps:
            # An entity's rows are in the order of time, and a late outcome must not displace a newer one.
            np.maximum.at(latest, self.entity[newly_known], newly_known)
            yield Period(rows, latest)

    @cached_property
    def own_past(self) -> np.ndarray:
        """For each row, its own entity's latest row whose outcome is known by its period, or −1."""
        assert self.timeline is not None
        return self.timeline.latest_known()

    @cached_property
    def _steps(self) -> list[tuple[np.ndarray, np.ndarray]]:
        assert self.timeline is not None
        return list(zip(self._by_period(self.timeline.period), self._by_period(self.timeline.known_from), strict=True))

    def _by_period(self, times: np.ndarray) -> list[np.ndarray]:
        """Group the rows by the first period that starts at or after their time."""
        first = np.searchsorted(self.starts, times).astype(np.int16)
        ends = np.cumsum(np.bincount(first, minlength=len(self.starts)))
        return np.split(np.argsort(first, kind="stable").astype(np.int32), ends)[: len(self.starts)]


def checked_periods(column: Column, periods: pa.Array) -> np.ndarray:
    starts = np.asarray(periods.fill_null(-FAR).to_numpy())
    if missing := int((starts == -FAR).sum()):
        raise DataError(f"{column} is NULL or infinite in {count(missing, 'row')}. Filter them in the source query.")
    return starts


@dataclass
class Entries:
    """Collects a relation's arrays period by period, and stops before they outgrow memory."""

    key: str
    parts: list[tuple[np.ndarray, ...]] = field(default_factory=list)
    size: int = 0

    def add(self, *arrays: np.ndarray) -> None:
        self.size += len(arrays[0])
        check_entries(self.key, self.size)
        self.parts.append(arrays)

    def joined(self) -> list[np.ndarray]:
        parts, self.parts = self.parts, []
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def edge_list(self, size: int) -> EdgeList:
        """Return directed links from the sources, targets and weights of distinct pairs."""
        src, dst, weights = self.joined()
        return EdgeList.from_matrix(csr_array((weights, (src, dst)), shape=(size, size)), True)


def check_entries(key: str, entries: float) -> None:
    if entries > MAX_ENTRIES:
        raise DataError(
            f"{key}: needs more than the limit of {MAX_ENTRIES:,} links or memberships. "
            "Read fewer periods, set a shorter window, ask for fewer neighbours, or ignore the commonest values."
        )
