"""What a page is made of. All their text is plain, and the template escapes it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Shape(NamedTuple):
    """An SVG element. Its look comes from its ``class`` attribute, so that it follows the page's colours."""

    tag: str
    attributes: Mapping[str, object]
    text: str = ""


class Chart(NamedTuple):
    """:param legend: each label's class."""

    width: float
    height: float
    shapes: Sequence[Shape]
    legend: Mapping[str, str] = {}


class Table(NamedTuple):
    """:param labels: how many of the first columns hold words. The others hold figures."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1


class Figure(NamedTuple):
    """:param caption: how to read the chart.
    :param numbers: the same as a table, for those who cannot see the chart or want it exact.
    """

    title: str
    chart: Chart
    caption: str
    numbers: Table | None = None


class Section(NamedTuple):
    """:param details: tables that stay folded until they are asked for.
    :param tree: the root's box, as ``kinscore.report.tree`` makes it.
    :param listings: code by its title, also folded.
    """

    title: str
    text: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    details: Sequence[Table] = ()
    warnings: Sequence[str] = ()
    tree: Mapping[str, object] | None = None
    listings: Mapping[str, str] = {}


class Verdict(NamedTuple):
    """:param tone: "good", "bad" or "neutral".
    :param reasons: why nothing was published or promoted.
    :param findings: what was learnt about the model and the links.
    :param tiles: a few figures, by their labels.
    """

    tone: str
    headline: str
    consequence: str
    reasons: Sequence[str]
    findings: Sequence[str]
    tiles: Mapping[str, str]
