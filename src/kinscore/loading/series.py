"""One series, which needs no id and no horizon, and the periods after ``as_of`` that are to be forecast."""

from dataclasses import replace

import numpy as np

from kinscore.data.clock import DAY, Clock
from kinscore.errors import DataError, JobError
from kinscore.job import DataSpec
from kinscore.job.durations import duration_parts
from kinscore.job.spec import UNDATED_OUTCOME
from kinscore.loading.times import FAR, select_period, shift, show_time
from kinscore.warehouse.column_types import NUMBERS
from kinscore.warehouse.source import Column, Reader


def is_series(reader: Reader, spec: DataSpec) -> bool:
    found = spec.may_be_series and spec.nodes.id not in map(str.lower, reader.types)
    if spec.nodes.time and not (found or spec.horizon or spec.nodes.known_at):
        raise JobError(f'{UNDATED_OUTCOME}. Only one series, in a table with no column "id", needs neither.')
    return found


def with_series_id(reader: Reader, spec: DataSpec) -> Reader:
    """Give every row the target's name as its id, so that the series is a panel of one."""
    name = reader.bind(spec.target_names[0])
    return replace(reader, clause=f"(SELECT *, {name}::VARCHAR AS id FROM {reader.clause})")


def check_one_series(column: Column, periods: np.ndarray) -> None:
    if (repeats := periods[1:] == periods[:-1]).any():
        raise DataError(
            f'nodes: there is no column "id", so the rows are one series, but "{column.name}" repeats (first: '
            f"{show_time(periods[repeats.argmax()])}). Name the column that tells the series apart in nodes.id."
        )


def select_known_from(reader: Reader, spec: DataSpec, time: Column, as_of: int) -> str:
    """Return SQL for when an outcome is known: after the horizon or, without one, when the next step starts."""
    period = select_period(time)
    if spec.horizon:
        return _select_later(period, *duration_parts(spec.horizon))
    past = reader.narrowed(f"{period} BETWEEN {1 - FAR} AND {as_of}")
    times = past.fetch("nodes", columns=f"DISTINCT {period} AS period", order="period")["period"].to_numpy()
    following = f"lead({period}) OVER (ORDER BY {period})"
    if (clock := Clock.of(times[:-1], times[1:])) is None:
        return following
    return f"least({_select_later(period, clock.months, 0 if clock.months else clock.step)}, {following})"


def _select_later(period: str, months: int, rest: int) -> str:
    plain, next_day = (f"epoch_us(make_timestamp({period} + {days}) + to_months({months}))" for days in (0, DAY))
    # East of Greenwich a month starts on the last day of the one before, in UTC, and so must end on a last day.
    # The hour is for summer time.
    return f"(greatest({plain}, {next_day} - {DAY + DAY // 24}) + {rest})"


def select_seen(spec: DataSpec, period: str, target: Column, as_of: int) -> str:
    """Return SQL that is true for the rows that a run reads. A NULL period passes, to be refused by name."""
    until = int(shift(np.array(as_of), spec.ahead, 1)) if spec.ahead else as_of
    seen = f"coalesce({period} <= {until}, true)"
    if spec.ahead or not spec.forecasts or target.kind not in NUMBERS:
        return seen
    is_open = f"coalesce(isnan({target.sql}), true)" if target.kind == "float" else f"{target.sql} IS NULL"
    return f"({seen} OR ({is_open} AND {period} < {FAR}))"
