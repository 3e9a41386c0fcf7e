"""Which links are hidden from which fit."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from kinscore.data import LinkData
from kinscore.errors import DataError, JobError
from kinscore.seeds import generator
from kinscore.validation.folds import FoldsSetting, Scheme

# A fold hides one link in so many.
PARTS = 10
# Folds are added until so many links have been hidden.
_ENOUGH = 2000
_FORWARD_FOLDS = 3


@dataclass(frozen=True, eq=False)
class LinkFold:
    """Places among the links: those to be found, and others that the fit may not see, such as later ones.

    :param rows: the nodes that the fold has, if not all.
    """

    hidden: np.ndarray
    withheld: np.ndarray
    rows: np.ndarray | None = None

    def rest(self, data: LinkData) -> LinkData:
        """Return the graph that the fit sees."""
        rest = data.hide(np.append(self.hidden, self.withheld))
        return rest if self.rows is None else rest.among(self.rows)


@dataclass(frozen=True, eq=False)
class LinkPlan:
    scheme: str
    folds: list[LinkFold]

    @property
    def description(self) -> str:
        count, hidden = len(self.folds), sum(len(fold.hidden) for fold in self.folds)
        which = "the latest links, by time" if self.scheme == "forward" else "links at random"
        among = " among nodes that keep a link" if any(fold.rows is not None for fold in self.folds) else ""
        return f"{count} fold{'s' * (count > 1)} that hide{'s' * (count == 1)} {which}, {hidden:,} in all{among}"


def scheme_of(data: LinkData, setting: FoldsSetting) -> Scheme:
    asked = Scheme("auto", setting) if isinstance(setting, int) else Scheme.of(setting, False)
    if asked.scheme not in ("auto", "random", "forward"):
        raise JobError(f"validation.folds: {asked.scheme} hides nodes' labels. For links, choose random or forward.")
    if asked.scheme == "forward" and data.time is None:
        raise JobError(
            "validation.folds: forward hides the latest links, so it needs edges.time. Set it, or use random."
        )
    return asked


def plan_link_folds(data: LinkData, setting: FoldsSetting, seed: int) -> LinkPlan:
    asked = scheme_of(data, setting)
    if data.links < 2 or data.links == data.pairs:
        raise DataError(
            f"edges: {data.links:,} of the {data.pairs:,} pairs are linked, but validation needs two links and one "
            "pair without. Check the source of the edges."
        )
    parts, needed = max(PARTS, asked.count or 0), ceil(_ENOUGH * PARTS / data.links)
    if data.time is not None and asked.scheme != "random":
        if folds := _forward(data.time, parts, asked.count or min(needed, _FORWARD_FOLDS)):
            return LinkPlan("forward", _without_giveaways(data, folds))
        if asked.scheme == "forward":
            raise DataError(
                "validation.folds: over half of the links share the latest time, so forward would leave too few to "
                "fit on. Use random, or give edges.time a finer column."
            )
    hidden = random_parts(data, parts, seed)[: asked.count or needed]
    return LinkPlan("random", _without_giveaways(data, [LinkFold(each, each[:0]) for each in hidden]))


def _without_giveaways(data: LinkData, folds: list[LinkFold]) -> list[LinkFold]:
    """Leave out a fold's nodes that have no link, if most of them have one in the whole graph.

    Such a node is known only for its hidden links, so being there gives them away, and scoring will meet none like it.
    Where that leaves nothing to compare in any fold, as in a star, all nodes stay.
    """
    kept, alone = [], int(data.isolated.sum())
    for fold in folds:
        rest = fold.rest(data)
        has_link = ~rest.isolated
        rows = np.flatnonzero(has_link)
        if len(data) - len(rows) <= 2 * alone:
            kept.append(fold)
            continue
        is_between = has_link[data.src[fold.hidden]] & has_link[data.dst[fold.hidden]]
        if 0 < is_between.sum() < len(rows) * (len(rows) - 1) // (1 if data.directed else 2) - rest.links:
            kept.append(LinkFold(fold.hidden[is_between], np.append(fold.withheld, fold.hidden[~is_between]), rows))
    return kept or folds


def random_parts(data: LinkData, parts: int, seed: int) -> list[np.ndarray]:
    """Deal the links into parts, none of them empty."""
    order = generator(seed, "link folds").permutation(data.links)
    return [np.sort(order[part::parts]) for part in range(min(parts, data.links))]


def _forward(time: np.ndarray, parts: int, count: int) -> list[LinkFold]:
    """Step back from the latest link, as far as the middle one. Links of the same time stay together."""
    order = np.argsort(time, kind="stable")
    cuts = np.flatnonzero(np.diff(time[order])) + 1
    cuts, stop = cuts[2 * cuts >= len(time)], len(time)
    folds: list[LinkFold] = []
    while len(folds) < count and len(cuts):
        start = cuts[np.argmin(np.abs(stop - cuts - len(time) / parts))]
        folds.append(LinkFold(np.sort(order[start:stop]), order[stop:]))
        cuts, stop = cuts[cuts < start], start
    return folds
