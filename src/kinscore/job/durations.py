"""Lengths of time, as a job writes them: ``90 days``, or ``1 month 2 weeks``."""

import re
from typing import Annotated

from pydantic import AfterValidator

from kinscore.job.fields import Text

_DAY = 86_400_000_000
# The months and the microseconds in each unit.
_UNITS = {
    "second": (0, 1_000_000),
    "minute": (0, 60_000_000),
    "hour": (0, 3_600_000_000),
    "day": (0, _DAY),
    "week": (0, 7 * _DAY),
    "month": (1, 0),
    "quarter": (3, 0),
    "year": (12, 0),
}
_TERM = re.compile(rf"([0-9]{{1,12}}) ?({'|'.join(_UNITS)})s?(?: |\Z)")
_MEAN_MONTH = 365.2425 / 12 * _DAY
MAX_YEARS = 1000


def duration_parts(duration: str) -> tuple[int, int]:
    """Return a duration's months, whose length depends on the calendar, and the rest in microseconds."""
    terms = [(int(number), _UNITS[unit]) for number, unit in _TERM.findall(duration)]
    return sum(number * unit[0] for number, unit in terms), sum(number * unit[1] for number, unit in terms)


def mean_length(duration: str) -> float:
    """Return a duration in microseconds, with months of the average length."""
    months, microseconds = duration_parts(duration)
    return months * _MEAN_MONTH + microseconds


def _duration(text: str) -> str:
    duration = " ".join(text.lower().split())
    if _TERM.sub("", duration):
        raise ValueError(
            f'"{text[:80]}" is not a duration. Write a whole number and a unit, such as 90 days or 1 month. '
            f"The units are {', '.join(_UNITS)}"
        )
    if not 0 < mean_length(duration) <= MAX_YEARS * 12 * _MEAN_MONTH:
        raise ValueError(f"must be longer than zero and at most {MAX_YEARS:,} years")
    return duration


Duration = Annotated[Text, AfterValidator(_duration)]
