"""Values and counts as loading's messages show them."""

import numpy as np


def shown(value: object) -> str:
    return repr(value[:80]) if isinstance(value, str) else str(value)


def count(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
