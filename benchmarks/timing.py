"""How long some work takes."""

import time
from statistics import median


def timed(function, *arguments, repeats=1, clock=time.perf_counter, **keywords):
    """Return the median seconds of some calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        start, result = clock(), function(*arguments, **keywords)
        seconds.append(clock() - start)
    return median(seconds), result


def cpu_seconds(function, *arguments, **keywords):
    return timed(function, *arguments, clock=time.process_time, **keywords)[0]
