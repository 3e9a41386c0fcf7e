"""Waiting for a lock that another process holds."""

import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from kinscore.errors import JobError, TransientError

log = logging.getLogger(__name__)
LOCK_WAIT = 60.0
_Held = TypeVar("_Held")


def wait_for(key: str, place: object, attempt: Callable[[], _Held | None]) -> _Held:
    """Repeat an attempt at a lock, which returns None while another process holds it."""
    limit, start, pause = lock_wait(), time.monotonic(), 0.0
    while (held := attempt()) is None:
        if time.monotonic() - start >= limit:
            raise TransientError(
                f"{key}: another process still holds {place} after {limit:g} s. "
                "Close it there, or set KINSCORE_LOCK_WAIT to more seconds."
            )
        if not pause:
            log.info("%s: another process holds %s. Waiting up to %g s.", key, place, limit)
        pause = min(2 * pause + 0.02, 0.5)
        time.sleep(pause)
    return held


def lock_wait() -> float:
    setting = os.environ.get("KINSCORE_LOCK_WAIT") or LOCK_WAIT
    with suppress(ValueError):
        if 0 <= float(setting) < math.inf:
            return float(setting)
    raise JobError(f"KINSCORE_LOCK_WAIT must be a number of seconds, not {setting!r}.")
