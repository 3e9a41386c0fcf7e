"""Dated pairs, and what each period sees of them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kinscore.job.durations import mean_length
from kinscore.loading.features import FLOAT32
from kinscore.loading.times import select_moment, shift
from kinscore.loading.wording import count
from kinscore.warehouse.source import Reader

log = logging.getLogger(__name__)


def cut_off(
    reader: Reader, key: str, time: str | None, window: str | None, starts: np.ndarray, *, keep_null: bool = True
) -> tuple[Reader, str]:
    """Return the rows from the start of the first window to the last period, and the SQL for their moments."""
    if time is None:
        return reader, "NULL::BOOLEAN"
    moment = select_moment(reader.column(f"{key}.time", time))
    seen = f"{moment} < {starts[-1]}" + (f" AND {moment} >= {shift(starts, window, -1).min()}" if window else "")
    return reader.narrowed(f"coalesce({seen}, {keep_null})"), moment


def without_null_times(rows: pa.Table, key: str, time: str | None) -> pa.Table:
    if time is None or not (nulls := rows["moment"].null_count):
        return rows
    warn_of_null_times(key, time, nulls)
    return rows.filter(rows["moment"].is_valid())


def warn_of_null_times(key: str, time: str | None, nulls: int) -> None:
    if nulls:
        log.warning('%s.time: column "%s" is NULL in %s, which no period may see.', key, time, count(nulls, "row"))


def decay(age: np.ndarray, half_life: str) -> np.ndarray:
    return np.exp2(-age / mean_length(half_life))


@dataclass(frozen=True)
class Events:
    """Entries of a matrix, each of which counts only after its moment, or always if there are no moments.

    Weights are summed over a pair's events, each halved for every ``half_life`` of its age. Without weights a
    pair counts once, and its age is that of its latest event.
    """

    shape: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray | None = None
    moments: np.ndarray | None = None
    window: str | None = None
    half_life: str | None = None

    def at(self, starts: np.ndarray) -> Iterator[csr_array]:
        """Yield the matrix that each of some ascending times sees."""
        if self.moments is None:
            return repeat(self.whole(), len(starts))
        events = self._part(np.argsort(self.moments))
        assert events.moments is not None
        ends = np.searchsorted(events.moments, starts)
        if self.window is None:
            return events._accumulated(starts, ends)
        spans = map(slice, np.searchsorted(events.moments, shift(starts, self.window, -1)), ends)
        return (_without_faded(events._part(span)._seen_from(start)) for span, start in zip(spans, starts, strict=True))

    def whole(self) -> csr_array:
        """Return all the events, whatever their age."""
        values = np.ones(len(self.rows), bool) if self.weights is None else self.weights.astype(np.float64)
        return csr_array((values, (self.rows, self.columns)), shape=self.shape)

    def _accumulated(self, starts: np.ndarray, ends: np.ndarray) -> Iterator[csr_array]:
        """Add each period's new events to what the last one saw, so that none is visited twice."""
        total, last_start, last_end = None, 0, 0
        for start, end in zip(starts, ends, strict=True):
            new = self._part(slice(last_end, end))._seen_from(start)
            if total is not None:
                old = total * decay(start - last_start, self.half_life) if self.half_life else total
                new = old.maximum(new) if self.weights is None else old + new
            total, last_start, last_end = _without_faded(new), start, end
            yield total

    def _seen_from(self, start: int) -> csr_array:
        """The events must be in the order of time."""
        if self.half_life is None or self.moments is None:
            return self.whole()
        if self.weights is None:
            pairs = self.rows.astype(np.int64) * self.shape[1] + self.columns
            latest = self._part(len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1])
            return replace(latest, weights=np.ones(len(latest.rows)))._seen_from(start)
        # Rounded, a pair's weights sum to the same total in any order.
        weights = self.weights * decay(start - self.moments, self.half_life)
        return replace(self, weights=weights.astype(np.float32)).whole()

    def _part(self, which: slice | np.ndarray) -> "Events":
        weights, moments = (None if each is None else each[which] for each in (self.weights, self.moments))
        return replace(self, rows=self.rows[which], columns=self.columns[which], weights=weights, moments=moments)


def _without_faded(matrix: csr_array) -> csr_array:
    """Drop the weights that have decayed below what single precision holds."""
    if matrix.dtype != bool:
        matrix.data[matrix.data < FLOAT32.tiny] = 0
        matrix.eliminate_zeros()
    return matrix
