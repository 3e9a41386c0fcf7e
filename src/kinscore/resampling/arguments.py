"""Checks of the numbers that the library's callers pass to a bootstrap or a generator."""

from numbers import Real

import numpy as np

from kinscore.errors import JobError


def check_whole(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise JobError(f"{name}: expected a whole number of at least {least}, not {value!r}.")
    return int(value)


def is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high
