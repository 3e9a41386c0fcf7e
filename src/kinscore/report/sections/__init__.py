"""The sections of a report, in order. Each is a function of the facts, and returns None if it has nothing to say."""

from collections.abc import Callable

from kinscore.report.blocks import Section
from kinscore.report.facts import Facts
from kinscore.report.sections import (
    calibration,
    coefficients,
    dependence,
    drift,
    goodness,
    graph,
    layout,
    lift,
    loading,
    provenance,
    segments,
    shards,
    tree,
    trend,
    weights,
)

OF_EACH_TARGET: list[Callable[[Facts], Section | None]] = [
    drift.section,
    dependence.section,
    lift.section,
    weights.section,
    tree.section,
    calibration.section,
    coefficients.section,
    trend.section,
]
OF_LINKS: list[Callable[[Facts], Section | None]] = [
    drift.section,
    graph.section,
    lift.section,
    calibration.section,
    layout.section,
    goodness.section,
    coefficients.section,
    trend.section,
]
OF_THE_RUN: list[Callable[[Facts], Section | None]] = [shards.section, loading.section, provenance.section]


def sections(facts: Facts) -> list[Section]:
    makers = OF_LINKS if facts.is_of_links else OF_EACH_TARGET
    own = [(each, make(each)) for each in facts.by_target() for make in makers]
    titled = [section._replace(title=each.titled(section.title)) for each, section in own if section]
    return list(filter(None, [segments.section(facts), *titled, *(make(facts) for make in OF_THE_RUN)]))
