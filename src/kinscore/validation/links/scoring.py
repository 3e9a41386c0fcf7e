"""Score given pairs, each node's likeliest new links, or the least expected of the existing ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from scipy.special import expit

from kinscore.data import LinkData
from kinscore.data.metrics import ranks
from kinscore.linalg.threads import own_threads
from kinscore.models.links import LinkFit
from kinscore.progress import counting
from kinscore.stored import stored
from kinscore.validation.links.folds import PARTS, random_parts
from kinscore.validation.links.scorer import LinkScorer, excess_of, values_of
from kinscore.validation.links.shortlists import STRIP, Shortlists, Strip

# With more links than this, they are scored a fifth at a time and not a tenth.
_MANY_LINKS = 200_000


@stored("top_links")
@dataclass(frozen=True, eq=False)
class Top:
    """The likeliest new links of some rows, or of all. They are ranked within each."""

    count: int = 10
    rows: np.ndarray | None = None


@stored("given_pairs")
@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of different rows, which come back in the same order. The likeliest has rank 1."""

    src: np.ndarray
    dst: np.ndarray


@stored("least_expected_links")
@dataclass(frozen=True)
class LeastExpected:
    """Existing links. The least likely has rank 1."""

    count: int = 100


Request: TypeAlias = Top | Pairs | LeastExpected


class _Scores(NamedTuple):
    src: np.ndarray
    dst: np.ndarray
    excess: np.ndarray
    rank: np.ndarray
    reports: np.ndarray
    value: np.ndarray


@own_threads()
def score_links(
    scorer: LinkScorer, data: LinkData, request: Request, fit: LinkFit | None = None, seed: int = 0
) -> pa.Table:
    """:param fit: of this very graph, if there is one. Otherwise the scorer's rule is applied to it."""
    scorer.check(data, ranks_existing=isinstance(request, LeastExpected))
    fitted = cache(lambda: fit or scorer.rule.on(data, seed))
    if isinstance(request, Top):
        parts = _top(data, fitted, request)
    elif isinstance(request, Pairs):
        parts = [_given(scorer, data, fitted, request, seed)]
    else:
        found = _given(scorer, data, fitted, Pairs(data.src, data.dst), seed)
        least = np.argsort(scorer.log_odds(data, found.excess, found.reports), kind="stable")[: request.count]
        parts = [_Scores(*(each[least] for each in found))._replace(rank=np.arange(1, len(least) + 1))]
    parts = parts or [_given(scorer, data, fitted, Pairs(data.src[:0], data.dst[:0]), seed)]
    return pa.concat_tables(_table(scorer, data, parts.pop(0)) for _ in range(len(parts)))


def _table(scorer: LinkScorer, data: LinkData, scores: _Scores) -> pa.Table:
    ids = data.keys.column(0)
    columns = {
        "src": ids.take(scores.src),
        "dst": ids.take(scores.dst),
        "probability": expit(scorer.log_odds(data, scores.excess, scores.reports)),
        "rank": scores.rank,
        "is_linked": scores.reports > 0,
    }
    value = {} if data.value is None else {"value": pa.array(scores.value, pa.float64(), from_pandas=True)}
    return pa.table(columns | value)


def _top(data: LinkData, fitted: Callable[[], LinkFit], request: Top) -> list[_Scores]:
    shortlists, parts = Shortlists(data, fitted(), request.count), []
    strips = shortlists.strips(np.arange(len(data)) if request.rows is None else request.rows)
    with counting("Strips of nodes", len(strips)) as step:
        for rows in strips:
            parts.append(_best(data, fitted(), shortlists.of(rows), request.count))
            step()
    return parts


def _best(data: LinkData, fit: LinkFit, strip: Strip, count: int) -> _Scores:
    excess = strip.arranged(excess_of(fit, data, *strip.pairs))
    best = np.argsort(-excess, axis=1, kind="stable")[:, :count]
    at, rank = np.nonzero(np.take_along_axis(strip.targets, best, axis=1) >= 0)
    src, dst = strip.rows[at], strip.targets[at, best[at, rank]]
    values = np.empty(0) if data.value is None else values_of(fit, data, src, dst)
    return _Scores(src, dst, excess[at, best[at, rank]], rank + 1, np.zeros(len(src), np.int8), values)


def _given(scorer: LinkScorer, data: LinkData, fitted: Callable[[], LinkFit], pairs: Pairs, seed: int) -> _Scores:
    """A link is hidden with the same others whatever is asked for, so that it has one probability."""
    src, dst = data.oriented(pairs.src, pairs.dst)
    places, excess, values = data.find(src, dst), np.empty(len(src)), np.empty(len(src))

    def fill(fit: LinkFit, graph: LinkData, chosen: np.ndarray) -> None:
        for some in np.split(chosen, range(STRIP, len(chosen), STRIP)):
            excess[some] = excess_of(fit, graph, src[some], dst[some])
            values[some] = values_of(fit, graph, src[some], dst[some])

    if (places < 0).any():
        fill(fitted(), data, np.flatnonzero(places < 0))
    parts = random_parts(data, PARTS if data.links <= _MANY_LINKS else PARTS // 2, seed) if (places >= 0).any() else []
    with counting("Parts of the links", len(parts)) as step:
        for hidden in parts:
            if len(chosen := np.flatnonzero(np.isin(places, hidden))):
                rest = data.hide(hidden)
                fill(scorer.rule.on(rest, seed), rest, chosen)
            step()
    reports = data.reports_at(places)
    return _Scores(pairs.src, pairs.dst, excess, ranks(scorer.log_odds(data, excess, reports)), reports, values)
