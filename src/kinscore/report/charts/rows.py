"""Charts with a labelled row for each figure. A label goes above its row, so that a long one fits a narrow page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kinscore.report.blocks import Chart, Shape
from kinscore.report.charts.scales import LETTER, WIDTH, Axis, label, shape, strokes
from kinscore.report.formats import shortened

_LEFT, _RIGHT = 12, WIDTH - 12
_LABEL, _LANE, _GAP = 17, 10, 8


class Interval(NamedTuple):
    style: str
    lower: float | None
    upper: float | None


class Estimate(NamedTuple):
    """:param text: the value as it is to be printed."""

    name: str
    value: float
    text: str
    intervals: Sequence[Interval] = ()
    style: str = "first"

    @property
    def extent(self) -> list[float]:
        return [self.value, *(end for each in self.intervals for end in (each.lower, each.upper) if end is not None)]


def intervals(estimates: Sequence[Estimate], legend: Mapping[str, str], axis: Axis | None = None) -> Chart:
    """Draw each estimate's intervals one below another. With no ``axis``, each row has its own scale about zero."""
    shapes, top = list[Shape](), 0.0
    for estimate in estimates:
        reach = max(map(abs, estimate.extent)) or 1
        scale = axis or Axis("", -reach, reach, {})
        lanes = [each for each in estimate.intervals if None not in each] or [Interval(estimate.style, None, None)]
        shapes += _row(estimate, scale, top, _LANE * len(lanes))
        for at, (style, lower, upper) in enumerate(lanes):
            y = top + _LABEL + _LANE * (at + 0.5)
            if lower is not None and upper is not None:
                shapes.append(strokes(f"span {style}", [(_x(scale, lower), y), (_x(scale, upper), y)]))
            shapes.append(shape("circle", f"fill {style}", cx=_x(scale, estimate.value), cy=y, r=4))
        top += _LABEL + _LANE * len(lanes) + _GAP
    if axis:
        shapes += [label(text, _x(axis, tick), top + 8, "quiet middle") for tick, text in axis.ticks.items()]
        shapes.append(label(axis.title, WIDTH / 2, top + 26, "middle"))
    drawn = {each.style for estimate in estimates for each in estimate.intervals if None not in each}
    return Chart(WIDTH, top + (32 if axis else 0), shapes, {name: key for name, key in legend.items() if key in drawn})


def bars(estimates: Sequence[Estimate], limit: float | None = None) -> Chart:
    """Draw a bar from zero for each, on one scale, with a dashed mark at the ``limit``."""
    values = [0, 1.25 * (limit or 0), *(each.value for each in estimates)]
    scale, shapes = Axis("", min(values), max(values) if any(values) else 1, {}), list[Shape]()
    for at, estimate in enumerate(estimates):
        top = at * (_LABEL + _LANE + _GAP)
        left, right = sorted([_x(scale, 0), _x(scale, estimate.value)])
        shapes += _row(estimate, scale, top, _LANE)
        shapes.append(shape("rect", f"fill {estimate.style}", x=left, y=top + _LABEL, width=right - left, height=_LANE))
        if limit is not None:
            shapes.append(strokes("line guide", _upright(_x(scale, limit), top, _LANE)))
    return Chart(
        WIDTH, len(estimates) * (_LABEL + _LANE + _GAP), shapes, {} if limit is None else {f"limit, {limit:g}": "guide"}
    )


def _x(scale: Axis, value: float) -> float:
    return scale.place(value, _LEFT, _RIGHT)


def _upright(x: float, top: float, height: float) -> list[tuple[float, float]]:
    return [(x, top + _LABEL - 2), (x, top + _LABEL + height + 2)]


def _row(estimate: Estimate, scale: Axis, top: float, height: float) -> Iterator[Shape]:
    """The name, the value, and the track with its ticks and its zero."""
    room = int((_RIGHT - _LEFT) / LETTER) - len(estimate.text) - 2
    yield label(shortened(estimate.name, room), _LEFT, top + 11)
    yield label(estimate.text, _RIGHT, top + 11, "quiet end")
    yield shape("rect", "track", x=_LEFT, y=top + _LABEL, width=_RIGHT - _LEFT, height=height)
    if scale.ticks:
        yield strokes("grid", *(_upright(_x(scale, tick), top, height) for tick in scale.ticks))
    if scale.low <= 0 <= scale.high:
        yield strokes("zero", _upright(_x(scale, 0), top, height))
