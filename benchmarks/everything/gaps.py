"""The worst gaps among the results, and a table of them for the docs."""

from itertools import pairwise
from statistics import median

from benchmarks.everything.design import DEFAULT_MODEL, HOME, Cell
from benchmarks.results import Figure

# Cache misses make linear work grow a little faster than its size.
GROWTH, SHAPE, INTERFACE, LOSS = 1.3, 3, 1.25, 1.05
# Seconds under this are mostly noise, and count as this.
_LEAST = 0.1


def faults(results):
    """Name the cells that failed, passed the cap, or did clearly worse than a constant."""
    return [
        f"{cell}: " + (result.get("failure") or f"its loss is {result['loss']} of the constant's")
        for cell, result in results.items()
        if "failure" in result or (result.get("loss") or 0) > LOSS
    ]


def gaps(results, clock="seconds"):
    """Return lists of figures by kind of gap, each with its worst first."""
    done = {cell: result for cell, result in results.items() if "failure" not in result}
    times = {cell: max(result[clock], _LEAST) for cell, result in done.items()}
    found = {
        "Time's growth over that of the size": _growth(times),
        "Memory's growth over that of the size": _growth({cell: result["peak"] for cell, result in done.items()}),
        "A shape's time over the median of the other shapes'": _shapes(times),
        "An interface's time over the library's and its own fixed cost": _interfaces(times),
        "Seconds that a cold start adds": _cold_starts(times),
    }
    return {kind: sorted(figures, key=lambda figure: -figure.value) for kind, figures in found.items()}


def _along(values, field):
    """Yield the sets of cells that differ in this field alone."""
    lines = {}
    for cell in sorted(values):
        lines.setdefault(cell._replace(**{field: None}), []).append(cell)
    return lines.values()


def _growth(values):
    for line in _along(values, "size"):
        for small, large in pairwise(line):
            ratio = values[large] / values[small] / (large.size / small.size)
            yield Figure(f"{large}, from {small.size:,}", ratio, at_most=GROWTH)


def _shapes(times):
    """Wide tables have twenty times the features, so they have no limit."""
    for line in _along(times, "shape"):
        for cell in line if len(line) > 1 else ():
            ratio = times[cell] / median(times[other] for other in line if other != cell)
            yield Figure(str(cell), ratio, at_most=None if cell.shape == "wide" else SHAPE)


def _interfaces(times):
    """An interface's fixed cost is the median of what it adds at each subject's smallest size."""
    for interface in "cli", "dag":
        warm = [cell for cell in times if (cell.interface, cell.start) == (interface, "warm")]
        alone = {cell: times[same] for cell in warm if (same := cell._replace(interface="library")) in times}
        added = [times[smallest] - alone[smallest] for smallest, *_ in _along(alone, "size")]
        for cell in alone:
            yield Figure(str(cell), times[cell] / (alone[cell] + max(median(added), 0)), at_most=INTERFACE)


def _cold_starts(times):
    for cell in times:
        if cell.start == "cold" and (warm := cell._replace(start="warm")) in times:
            yield Figure(str(cell), times[cell] - times[warm])


def markdown(results, clock="seconds"):
    """Return a row for each subject: the library's time by size, its peak, and its slowest shape at one size."""
    warm = {cell: result for cell, result in results.items() if (cell.interface, cell.start) == ("library", "warm")}
    sizes = sorted({cell.size for cell in warm})
    rows = [["Subject", "Shape", *(f"{size:,} nodes, s" for size in sizes), "Peak GB", "Slowest shape, times"]]
    rows.append(["---"] * len(rows[0]))
    for subject in dict.fromkeys(cell.subject for cell in warm):
        own = {cell: result for cell, result in warm.items() if cell.subject == subject}
        shape = HOME if any(cell.shape == HOME for cell in own) else next(iter(own)).shape
        line = [own.get(Cell(subject, shape, size)) for size in sizes]
        peak = max((result.get("peak", 0) for result in line if result), default=0)
        times = [_entry(result, clock) for result in line]
        rows.append([f"`{subject}`", shape, *times, f"{peak:.1f}" if peak else "", _slowest(own, shape, clock)])
    lines = [f"| {' | '.join(row)} |" for row in rows]
    others = {cell: result for cell, result in results.items() if cell.subject == DEFAULT_MODEL and cell not in warm}
    if others:
        lines += ["", "| `auto` on communities | Start | Nodes | s | Peak GB |", "| --- | --- | --- | --- | --- |"]
        lines += [
            f"| {cell.interface} | {cell.start} | {cell.size:,} | {_entry(result, clock)} | {_entry(result, 'peak')} |"
            for cell, result in sorted(others.items())
            if cell.shape == HOME
        ]
    return "\n".join(lines)


def _entry(result, key):
    if result is None or "failure" in result:
        return "" if result is None else "over the cap" if result["failure"].startswith("over") else "fails"
    return f"{result[key]:.{0 if result[key] >= 10 else 1 if result[key] >= 1 else 2}f}"


def _slowest(own, shape, clock):
    times = {cell: result[clock] for cell, result in own.items() if clock in result}
    ratios = [
        (cell.size, times[cell] / times[base], cell.shape)
        for cell in times
        if cell.shape != shape and (base := cell._replace(shape=shape)) in times
    ]
    return "{2}, {1:.1f}".format(*max(ratios)) if ratios else ""
