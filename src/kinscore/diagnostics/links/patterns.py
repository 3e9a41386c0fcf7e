"""Which nodes the links join. Each statistic is NaN where it is undefined."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from kinscore.data import LinkData
from kinscore.data.columns import as_matrix, category_codes, kind_of
from kinscore.data.pair_covariates import Covariate, PairCovariates
from kinscore.diagnostics.assortativity import assortativity
from kinscore.models.links.neighbours import simple_scores

# A covariate is averaged over at most this many links, evenly spaced.
_AVERAGED = 200_000


class Pattern(NamedTuple):
    """:param undefined: why it would be NaN."""

    statistic: str
    measure: Callable[[LinkData], float]
    undefined: str = "there are no links"
    variable: str | None = None


def patterns(data: LinkData) -> list[Pattern]:
    covariates = PairCovariates(data)
    found = [
        *[Pattern("reciprocity", reciprocity)] * data.directed,
        Pattern("transitivity", transitivity, "no node has two neighbours"),
        Pattern("components", lambda each: len(_component_sizes(each))),
        Pattern("largest_component", lambda each: _component_sizes(each).max()),
        Pattern("degree_assortativity", degree_assortativity, "the links' ends all have one degree"),
    ]
    for name, column in data.features.columns.items():
        if (kind := kind_of(column)) in ("number", "category"):
            values = as_matrix(column)[:, 0] if kind == "number" else category_codes(column)
            measure = partial(_of_numbers if kind == "number" else _of_categories, values)
            found.append(Pattern("homophily", measure, "the links' ends have fewer than two values", name))
        else:
            found.append(Pattern("mean_cosine", partial(_mean, covariates[f"cosine({name})"]), variable=name))
    overlaps = {name: partial(_mean, covariates[f"edgecov({name})"]) for name in data.others}
    return found + [Pattern("mean_weight", measure, variable=name) for name, measure in overlaps.items()]


def reciprocity(data: LinkData) -> float:
    """The share of links that are returned."""
    return float(np.mean(data.find(data.dst, data.src) >= 0)) if data.links else np.nan


def transitivity(data: LinkData) -> float:
    """The share of pairs of a node's neighbours that are linked, whatever the directions."""
    degrees = np.diff(data.undirected.starts).astype(float)
    paths = degrees @ (degrees - 1) / 2
    return float(shared_partners(data).sum() / paths) if paths else np.nan


def shared_partners(data: LinkData, most: int | None = None, random: np.random.Generator | None = None) -> np.ndarray:
    """Count the neighbours that the ends of each linked pair share, or of a sample of at ``most`` so many pairs."""
    src, dst = data.src, data.dst
    if data.directed:
        is_first = (src < dst) | (data.find(dst, src) < 0)
        src, dst = src[is_first], dst[is_first]
    if most and random and len(src) > most:
        chosen = np.sort(random.choice(len(src), most, replace=False))
        src, dst = src[chosen], dst[chosen]
    return simple_scores(data, src, dst)["common_neighbours"].astype(np.int64)


def degree_assortativity(data: LinkData) -> float:
    """The correlation of the degrees at a link's ends: the sender's out-degree and the receiver's in-degree."""
    degrees = data.degrees()
    return _correlation(degrees[0][data.src], degrees[-1][data.dst], data.directed)


def _component_sizes(data: LinkData) -> np.ndarray:
    # On a symmetric matrix the strong components are the weak ones, and finding them needs no transpose.
    return np.bincount(connected_components(data.undirected.to_scipy(), connection="strong")[1])


def _of_numbers(values: np.ndarray, data: LinkData) -> float:
    first, second = values[data.src], values[data.dst]
    is_known = ~np.isnan(first + second)
    return _correlation(first[is_known], second[is_known], data.directed)


def _of_categories(codes: np.ndarray, data: LinkData) -> float:
    known = np.flatnonzero(codes >= 0)
    return assortativity(data.graph if len(known) == len(data) else data.graph.take(known), codes[known])


def _correlation(first: np.ndarray, second: np.ndarray, directed: bool) -> float:
    if not directed:
        first, second = np.append(first, second), np.append(second, first)
    if not len(first) or not np.ptp(first) or not np.ptp(second):
        return np.nan
    return float(np.corrcoef(first / np.ptp(first), second / np.ptp(second))[0, 1])


def _mean(covariate: Covariate, data: LinkData) -> float:
    step = 1 + data.links // _AVERAGED
    return float(np.mean(covariate(data.src[::step], data.dst[::step]))) if data.links else np.nan
