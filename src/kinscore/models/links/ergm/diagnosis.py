"""Why a model cannot be fitted, and what to try."""

import numpy as np
from scipy.special import comb, entr

from kinscore.data import LinkData
from kinscore.errors import DataError
from kinscore.models.links.ergm.chain import Graph
from kinscore.models.links.ergm.changes import DEGREE, GWESP, MUTUAL, TRIANGLE
from kinscore.models.links.ergm.dyads import Strip
from kinscore.models.links.ergm.statistics import Statistics

COMPLETE = "the complete graph is far likelier under it than any graph like this one"
_TAMER = {"triangle": "gwesp", "kstar": "gwdegree", "ostar": "gwodegree", "istar": "gwidegree"}


class DegenerateModelError(DataError):
    """The model puts its weight on graphs that are nothing like the one observed."""


class InfiniteEstimateError(DataError):
    """The likelihood keeps rising as a coefficient grows."""


def degeneracy(statistics: Statistics, symptom: str) -> str:
    swaps = [f"{{{_TAMER[term.name]}: 0.5}} in place of {term}" for term in statistics.terms if term.name in _TAMER]
    smaller = [
        f"{{{term.name}: {term.argument / 2:g}}} in place of {term}"
        for term in statistics.terms
        if term.name.startswith("gw") and term.argument
    ]
    advice = " and ".join(swaps) or " or ".join([*smaller[:1], "a nodematch term for the groups that the links form"])
    return f"the model is degenerate: {symptom}. Try {advice}."


def degenerate(statistics: Statistics, symptom: str) -> DegenerateModelError:
    return DegenerateModelError(
        f"model.terms: {degeneracy(statistics, symptom)} To score pairs with these terms anyway, set estimator: mple."
    )


def infinite(statistics: Statistics, signs: np.ndarray) -> InfiniteEstimateError:
    """:param signs: the way in which each coefficient runs off, or 0."""
    moving = [(name, sign) for name, sign in zip(statistics.names, signs, strict=True) if sign]
    named = [each for each in moving if each[0] != "edges"] or moving
    listed = ", ".join(f"{name} ({'+' if sign > 0 else '−'}∞)" for name, sign in named)
    return InfiniteEstimateError(
        f"model.terms: the estimate is infinite for {listed}, which leaves no doubt about some pairs: all of them are "
        "linked, or none is. Remove the term, or merge its categories."
    )


def prefers_complete(graph: Graph, data: LinkData, strips: list[Strip], coefficients: np.ndarray) -> bool:
    """Whether the complete graph outweighs, a hundredfold, all the graphs that have the observed statistics.

    There are at most exp(pairs × the entropy of the density) of those. A chain can take for ever to find this out.
    """
    size, statistics = len(data), graph.statistics
    complete = np.sum([strip.weights @ strip.changes(graph).sum(axis=0) for strip in strips], axis=0)
    for at, each in enumerate(statistics.each):
        if each.kind == MUTUAL:
            complete[at] = data.pairs / 2
        elif each.kind == DEGREE:
            complete[at] = size * each.values[0][: size - 1].sum()
        elif each.kind == TRIANGLE:
            complete[at] = comb(size, 3) * (8 if data.directed else 1)
        elif each.kind == GWESP:
            complete[at] = data.pairs * each.values[1][size - 2]
    entropy = data.pairs * (entr(data.density) + entr(1 - data.density))
    return bool(coefficients @ (complete - graph.totals) > entropy + np.log(100))
