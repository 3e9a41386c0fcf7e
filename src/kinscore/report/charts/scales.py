"""Axes, and the shapes that all charts draw with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import ceil, floor, log10
from typing import NamedTuple

from kinscore.report.blocks import Shape

WIDTH = 400
# The usual width of a character in a label.
LETTER = 6.6
_DAY = 86_400


class Series(NamedTuple):
    """:param style: the colour: "first", "second", "bad", "chance", or "guide" for a dashed line with no dots.
    :param whiskers: each an x, and the lower and upper y.
    """

    name: str
    style: str
    points: Sequence[tuple[float, float]]
    whiskers: Sequence[tuple[float, float, float]] = ()
    has_line: bool = True


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Mapping[float, str]

    @classmethod
    def covering(cls, title: str, values: Iterable[float | None], is_share: bool = False) -> "Axis":
        """Reach just past the values, with up to six round ticks."""
        known = [value for value in values if value is not None] or [0]
        low, high = min(known), max(known)
        margin = (high - low) / 20 if high - low > 1e-9 * abs(high) else abs(high) / 10 or 0.1
        low, high = low - margin, high + margin
        power = 10.0 ** floor(log10((high - low) / 6))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (power * factor) < 6)
        ticks = [step * at for at in range(ceil(low / step), floor(high / step) + 1)]
        return cls(title, low, high, {tick: f"{tick * 100:,.10g}%" if is_share else _tick(tick) for tick in ticks})

    @classmethod
    def for_series(cls, title: str, series: Iterable[Series], *others: float, is_share: bool = False) -> "Axis":
        """Cover the heights of some series, and other values."""
        heights = [y for each in series for _, *ys in (*each.points, *each.whiskers) for y in ys]
        return cls.covering(title, [*heights, *others], is_share)

    @classmethod
    def of_logarithms(cls, title: str, values: Sequence[float], form: Callable[[float], str]) -> "Axis":
        """Cover logarithms to base ten, with ticks at the powers of ten and, if those are few, between them."""
        # The least reach, a factor of five, always has two ticks.
        margin = max(0.1, (0.7 - (reach := max(values) - min(values))) / 2)
        low, high = min(values) - margin, max(values) + margin + reach / 25
        factors = (1, 2, 5) if high - low < 2.2 else (1,)
        ticks = [factor * 10.0**power for power in range(floor(low), ceil(high)) for factor in factors]
        return cls(title, low, high, {log10(tick): form(tick) for tick in ticks if low <= log10(tick) <= high})

    @classmethod
    def of_times(cls, seconds: Sequence[float]) -> "Axis":
        """Cover times in seconds since 1970, with ticks at the first, the last and perhaps one between."""
        first, last = min(seconds), max(seconds)
        reach = last - first or _DAY
        middle = min(seconds, key=lambda each: abs(each - first - reach / 2))
        ticks = [first, last, *([middle] if 0.35 < (middle - first) / reach < 0.65 else [])]
        form = "%Y-%m-%d" if reach >= _DAY else "%b %d %H:%M"
        labels = {tick: f"{datetime.fromtimestamp(tick, UTC):{form}}" for tick in ticks}
        return cls("as_of, in UTC", first - reach / 10, last + reach / 10, labels)

    def place(self, value: float, start: float, end: float) -> float:
        """Return where a value lies if the axis runs from ``start`` to ``end``. One past an end lies at that end."""
        return start + (end - start) * min(1, max(0, (value - self.low) / (self.high - self.low)))


def _tick(value: float) -> str:
    size, suffix = (1e6, "M") if 1e6 <= abs(value) < 1e12 else (1e3, "k") if 1e4 <= abs(value) < 1e6 else (1, "")
    return f"{value / size:,.10g}{suffix}"


def shape(tag: str, style: str, text: str = "", **attributes: float | str) -> Shape:
    rounded = {name: value if isinstance(value, str) else round(value, 1) for name, value in attributes.items()}
    return Shape(tag, {"class": style} | rounded, text)


def label(text: str, x: float, y: float, style: str = "") -> Shape:
    return shape("text", style, text, x=x, y=y)


def strokes(style: str, *lines: Sequence[tuple[float, float]]) -> Shape:
    """Draw lines, each through its points."""
    return shape("path", style, d="".join("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in line) for line in lines))
