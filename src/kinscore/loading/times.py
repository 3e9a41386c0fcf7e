"""Time as int64 microseconds since 1970, in UTC, and when a dated row starts to count."""

from datetime import UTC, datetime, timedelta

import numpy as np

from kinscore.data.clock import DAY
from kinscore.errors import DataError
from kinscore.job.durations import duration_parts
from kinscore.warehouse.source import Column

# Stands for infinity: about 126,000 years, so that a duration can still be added or taken away.
FAR = 4 * 10**18

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def show_time(time: int | np.integer) -> str:
    return str(np.datetime_as_string(np.datetime64(int(time), "us"), "D" if time % DAY == 0 else "auto"))


def select_moment(column: Column) -> str:
    """Return SQL for the moment m of an event, which counts at a time t only if m < t. NULL stays NULL.

    A DATE does not say when in the day the event was, so it stands for the day's last microsecond.
    """
    return _select_time(column, DAY - 1 if column.type == "DATE" else 0)


def select_period(column: Column) -> str:
    """Return SQL for the start of a period. A DATE starts at midnight."""
    return _select_time(column, 0)


def _select_time(column: Column, offset: int) -> str:
    if column.kind == "null":
        return "NULL::BIGINT"
    if column.kind != "date":
        raise DataError(
            f"{column} is {column.type}, but a time is a DATE or a TIMESTAMP. Convert it in the source query, "
            "with a cast, make_date() or to_timestamp()."
        )
    value = column.sql
    # A cast would round nanoseconds, and so move an event over a boundary.
    finite = f"epoch_ns({value}) // 1000" if column.type.endswith("_NS") else f"epoch_us({value}) + {offset}"
    return f"(CASE {value} WHEN 'infinity' THEN {FAR} WHEN '-infinity' THEN -{FAR} ELSE {finite} END)::BIGINT"


def shift(times: np.ndarray, duration: str, sign: int) -> np.ndarray:
    """Add a duration to times, or take it away if ``sign`` is −1, as DuckDB does with an INTERVAL.

    Months come first, and keep the day of the month where the new month has it: 31 January + 1 month is 28 February.
    """
    months, rest = duration_parts(duration)
    times = np.asarray(times, np.int64)
    if months:
        days, within_day = np.divmod(times, DAY)
        month = days.astype("datetime64[D]").astype("datetime64[M]")
        start, new_start, new_end = (
            (month + np.timedelta64(step, "M")).astype("datetime64[D]").astype(np.int64)
            for step in (0, sign * months, sign * months + 1)
        )
        times = np.minimum(new_start + days - start, new_end - 1) * DAY + within_day
    return np.asarray(times + sign * rest)
