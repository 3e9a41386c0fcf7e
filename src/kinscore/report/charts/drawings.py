"""A map of points, and a matrix that is too large for its figures to be printed."""

from collections.abc import Mapping, Sequence
from math import log10

from kinscore.report.blocks import Chart, Shape
from kinscore.report.charts.scales import WIDTH, label, shape, strokes
from kinscore.report.formats import number

_HEIGHT, _MARGIN = 300, 8
# Beyond this factor either way, a cell's shade gets no deeper.
_DEEPEST = 100


def scatter(
    points: Sequence[Sequence[float]], styles: Sequence[str], links: Sequence[Sequence[int]], legend: Mapping[str, str]
) -> Chart:
    """Draw points on one scale for both axes, with lines between those that ``links`` pairs."""
    (left, right), (low, high) = ((min(each), max(each)) for each in zip(*points, strict=True))
    scale = 1 / (max((right - left) / (WIDTH - 2 * _MARGIN), (high - low) / (_HEIGHT - 2 * _MARGIN)) or 1)
    at = [
        (WIDTH / 2 + scale * (x - (left + right) / 2), _HEIGHT / 2 - scale * (y - (low + high) / 2)) for x, y in points
    ]
    shapes = [shape("rect", "track", x=0, y=0, width=WIDTH, height=_HEIGHT)]
    shapes += [strokes("tie", *([at[first], at[second]] for first, second in links))] * bool(links)
    for style in sorted(set(styles), key=lambda each: (-styles.count(each), each)):
        dots = "".join(f"M{x:.1f} {y:.1f}h0" for (x, y), own in zip(at, styles, strict=True) if own == style)
        shapes.append(shape("path", f"dots {style}{' few' * (len(points) <= 200)}", d=dots))
    return Chart(WIDTH, _HEIGHT, shapes, {name: style for name, style in legend.items() if style in styles})


def matrix(names: Sequence[str], ratios: Sequence[Sequence[float]], legend: Mapping[str, str]) -> Chart:
    """Shade each cell by the logarithm of its ratio: in the first colour above one, and in the second below."""
    side = min(64, (_HEIGHT - 20) / len(names))
    left, step = (WIDTH - side * len(names)) / 2, 1 if side >= 10 * max(map(len, names)) else 2
    shapes = list[Shape]()
    for down, name in list(enumerate(names))[::step]:
        shapes.append(label(name, left - 5, 20 + (down + 0.5) * side + 4, "quiet end"))
        shapes.append(label(name, left + (down + 0.5) * side, 13, "quiet middle"))
    for down, row in enumerate(ratios):
        for across, ratio in enumerate(row):
            x, y = left + across * side, 20 + down * side
            depth = log10(min(_DEEPEST, max(1 / _DEEPEST, ratio))) / log10(_DEEPEST)
            style, opacity = ("first", 0.1 + 0.65 * depth) if depth > 0 else ("second", 0.05 - 0.25 * depth)
            box = {"x": x, "y": y, "width": side - 1, "height": side - 1}
            shapes.append(shape("rect", f"fill {style}", "", opacity=f"{opacity:.2f}", **box))
            if side >= 40:
                text = f"{ratio:.2f}" if ratio < 1 else number(ratio)
                shapes.append(label(text, x + side / 2, y + side / 2 + 4, "middle"))
    return Chart(WIDTH, 22 + side * len(names), shapes, legend)
