"""The rows of the diagnostics table for a graph whose links are predicted."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtr

from kinscore.data import LinkData
from kinscore.diagnostics.links.degrees import chance_degrees, degrees_of, summarise_degrees
from kinscore.diagnostics.links.patterns import Pattern, patterns
from kinscore.diagnostics.links.rewiring import rewired
from kinscore.diagnostics.verdict import LEVEL, Row
from kinscore.progress import counted
from kinscore.seeds import generator

_DRAWS = 20
# The random graphs have about this many nodes and links in all, but there is always one.
_DRAWN = 2_000_000
# With fewer draws, their spread is too rough to give.
_TESTED = 8
_SAME_DENSITY = "expected if every pair were as likely as any other"
_ALIKE = ("homophily", "mean_cosine")


def link_rows(data: LinkData, seed: int) -> list[Row]:
    sizes = {"nodes": len(data), "links": data.links}
    if not data.pairs:
        return [{"relation": "edges", "statistic": key, "value": float(value)} for key, value in sizes.items()]
    totals = sizes | {"density": data.density, "mean_degree": data.density * (len(data) - 1)}
    rows: list[Row] = [{"statistic": key, "value": float(value)} for key, value in totals.items()]
    rows += [*_of_degrees(data), *_of_patterns(data, seed)]
    return [{"relation": "edges"} | row for row in (*rows, {"statistic": "verdict", "note": _sentence(rows)})]


def _of_degrees(data: LinkData) -> Iterator[Row]:
    degrees, chance = degrees_of(data), chance_degrees(data)
    alone = len(data) * (1 - data.density) ** ((len(data) - 1) * len(degrees))
    found = {"isolated_nodes": (float(data.isolated.sum()), alone)}
    for name, own in degrees.items():
        expected = summarise_degrees(name, chance)
        found |= {key: (value, expected[key]) for key, value in summarise_degrees(name, own).items()}
    found.pop("zero_degree", None)
    for key, (value, usual) in found.items():
        note = "undefined: there are no links" if np.isnan(value) else _SAME_DENSITY
        yield {"statistic": key, "value": float(value), "expected": float(usual), "note": note}


def _of_patterns(data: LinkData, seed: int) -> list[Row]:
    measured, count = patterns(data), int(np.clip(_DRAWN // (len(data) + data.links), 1, _DRAWS))
    graphs = rewired(data, count, 3 if count > 1 else 1, generator(seed, "rewiring"))
    draws = np.array([[each.measure(graph) for each in measured] for graph in counted("Random graphs", graphs)], float)
    return [_beside(each, float(each.measure(data)), own) for each, own in zip(measured, draws.T, strict=True)]


def _beside(pattern: Pattern, value: float, draws: np.ndarray) -> Row:
    """The p-value takes the draws to be normal, and the graph to be one more of them."""
    row: Row = {"variable": pattern.variable, "statistic": pattern.statistic, "value": value}
    if np.isnan(value):
        return row | {"note": f"undefined: {pattern.undefined}"}
    if not (count := len(draws := draws[~np.isnan(draws)])):
        return row | {"note": "it is undefined in random graphs with the same degrees"}
    note = f"expected from {count} random graph{'s' * (count > 1)} with the same degrees"
    row |= {"expected": float(draws.mean()), "note": note}
    if count >= _TESTED and (error := float(draws.std(ddof=1))) > 1e-12 * np.abs(draws).max():
        distance = abs(value - draws.mean()) / error / np.sqrt(1 + 1 / count)
        row |= {"std_error": error, "p_value": float(2 * stdtr(count - 1, -distance))}
    return row


def _stands_out(row: Row) -> bool:
    """Whether a statistic is above chance by enough to matter, and by more than noise where that is known."""
    return bool(row["value"] - row.get("expected", np.nan) > 0.02 and row.get("p_value", 0) <= LEVEL)


def _sentence(rows: list[Row]) -> str:
    named = {row["statistic"]: row for row in rows}
    if not named["links"]["value"]:
        return "There are no links."
    tail = max((row for key, row in named.items() if key.startswith("tail_")), key=lambda row: row["value"])
    parts = []
    if tail["value"] > 2 * tail["expected"]:
        parts.append(f"There are hubs: the top 1% of nodes hold {_shares(tail, 'of link ends')}")
    if "reciprocity" in named and _stands_out(named["reciprocity"]):
        parts.append(f"Links tend to be returned: {_shares(named['reciprocity'], 'are')}")
    if _stands_out(named["transitivity"]):
        parts.append(f"A node's neighbours tend to be linked: {_shares(named['transitivity'], 'of their pairs are')}")
    alike = [row for row in rows if row["statistic"] in _ALIKE and _stands_out(row)]
    if names := [row["variable"] for row in sorted(alike, key=lambda row: row["expected"] - row["value"])]:
        parts.append(f"Linked nodes are alike in {', '.join(names[:3])}{' and more' * (len(names) > 3)}")
    return ". ".join(parts or ["These statistics show no clear departure from chance"]) + "."


def _shares(row: Row, words: str) -> str:
    return f"{row['value']:.1%} {words}, against {row['expected']:.1%} by chance"
