"""Hidden links and sampled non-links, each scored by a fit that saw neither as a link."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kinscore.caching import cached_property
from kinscore.data import LinkData
from kinscore.errors import DataError
from kinscore.models.links import LinkFit, LinkModel
from kinscore.models.links.constant import ConstantLinks
from kinscore.models.links.neighbours import SIMPLE_SCORES, simple_scores
from kinscore.models.links.sampling import standing_for, weighted_non_links
from kinscore.seeds import generator
from kinscore.stored import stored
from kinscore.units import Units, gather
from kinscore.validation.links.folds import LinkFold, LinkPlan
from kinscore.validation.links.scorer import excess_of, values_of
from kinscore.validation.links.shortlists import Shortlists
from kinscore.validation.settings import CONSTANT, Settings

log = logging.getLogger(__name__)

# Over all folds: the most hidden links that are scored, and the most that are looked for in their node's list.
_SCORED, _LOOKED_FOR = 50_000, 2000
# Draws of non-links for each hidden link, and the least over all folds.
_DRAWS_PER_LINK, _LEAST_DRAWS = 6, 40_000
_USUAL_LIST = 10


@stored("held_out_links")
@dataclass(frozen=True, eq=False)
class HeldOutLinks:
    """The folds' pairs together. By ``weight``, they stand for all the graph's links and all its non-links.

    :param scores: by model. The job's own and the constant's are excess log-odds, and the simple scores are as defined.
    :param looked_for: the places of those hidden links that have ``hits``.
    :param hits: by model, each such link's chance to be in its node's list, with a column for each of ``lengths``.
    :param errors: by model, the hidden links' values less the predicted ones, in the order of the links.
    """

    src: np.ndarray
    dst: np.ndarray
    is_link: np.ndarray
    weight: np.ndarray
    scores: dict[str, np.ndarray]
    looked_for: np.ndarray
    hits: dict[str, np.ndarray]
    errors: dict[str, np.ndarray]
    lengths: tuple[int, ...]
    folds: int = 1
    scheme: str = "random"
    description: str = ""


def list_lengths(k: int) -> tuple[int, ...]:
    return tuple(sorted({_USUAL_LIST, k}))


def link_fold_units(
    data: LinkData, name: str, model: LinkModel, plan: LinkPlan, settings: Settings
) -> Units[tuple[HeldOutLinks, str | None]]:
    """Each gives a fold's pairs and, if the model could not be fitted there, the reason."""
    total = sum(len(fold.hidden) for fold in plan.folds)

    def measure(number: int, fold: LinkFold) -> tuple[HeldOutLinks, str | None]:
        rest, failure = fold.rest(data), None
        try:
            fit = model.fit(rest, settings.seed, final=False)
        except DataError as error:
            # On a small graph, the only links that a term rests on may be among the hidden.
            fit, failure = ConstantLinks().fit(rest), str(error)
        random = generator(settings.seed, "held-out pairs", number)
        return _Fold(data, rest, fold, name, fit, len(fold.hidden) / total).measure(settings.k, random), failure

    return {f"fold {number + 1}": partial(measure, number, fold) for number, fold in enumerate(plan.folds)}


def hold_out(data: LinkData, name: str, model: LinkModel, plan: LinkPlan, settings: Settings) -> HeldOutLinks:
    folds = gather(link_fold_units(data, name, model, plan, settings), "Folds").values()
    parts, failures = [part for part, _ in folds], [failure for _, failure in folds if failure]
    description = plan.description
    if len(failures) == len(parts):
        raise DataError(f"{name} cannot be fitted once some links are hidden to validate it: {failures[0]}")
    if failures:
        description += f"; {name} could not be fitted in {len(failures)}, where the constant stands in for it"
        log.warning("%s could not be fitted in %d of the folds: %s", name, len(failures), failures[0])
    starts = np.cumsum([0] + [len(part.src) for part in parts])
    joined = {key: _joined([getattr(part, key) for part in parts]) for key in _BY_PAIR}
    looked_for = np.concatenate([part.looked_for + start for part, start in zip(parts, starts, strict=False)])
    about: dict[str, Any] = {"folds": len(parts), "scheme": plan.scheme, "description": description}
    return HeldOutLinks(looked_for=looked_for, lengths=parts[0].lengths, **joined, **about)


_BY_PAIR = ("src", "dst", "is_link", "weight", "scores", "hits", "errors")


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class _Fold:
    """:param share: of all the hidden links, those that this fold has."""

    data: LinkData
    rest: LinkData
    fold: LinkFold
    name: str
    fit: LinkFit
    share: float

    def measure(self, k: int, random: np.random.Generator) -> HeldOutLinks:
        data, lengths = self.data, list_lengths(k)
        links = random.permutation(self.fold.hidden)[: int(np.ceil(_SCORED * self.share))]
        *others, weight = self._non_links(max(_DRAWS_PER_LINK * len(links), int(_LEAST_DRAWS * self.share)), random)
        ends = np.searchsorted(self._rows, [data.src[links], data.dst[links]]).astype(np.int32)
        src, dst = (np.append(*each) for each in zip(ends, others, strict=True))
        weight = self.share * np.append(np.full(len(links), data.links / len(links)), weight)
        looked_for = np.arange(min(len(links), int(np.ceil(_LOOKED_FOR * self.share))))
        is_turned = (random.random(len(looked_for)) < 0.5) & (not data.directed)
        asking, wanted = (np.where(is_turned, b[looked_for], a[looked_for]) for a, b in (ends, ends[::-1]))
        hits = self._hits(asking, wanted, lengths)
        errors = {}
        if data.value is not None:
            predicted = {self.name: values_of(self.fit, self.rest, *ends), CONSTANT: self.rest.mean_value}
            errors = {name: data.value[links] - each for name, each in predicted.items()}
        scores = self._scores(src, dst) | {CONSTANT: np.zeros(len(src))}
        src, dst, is_link = self._rows[src], self._rows[dst], np.arange(len(src)) < len(links)
        return HeldOutLinks(src, dst, is_link, weight, scores, looked_for, hits, errors, lengths)

    @cached_property
    def _rows(self) -> np.ndarray:
        """The row in the whole graph of each of the fold's nodes."""
        return (np.arange(len(self.data)) if self.fold.rows is None else self.fold.rows).astype(np.int32)

    def _non_links(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw from the graph that the fit saw, as that is where its likely pairs are."""
        src, dst, weight = weighted_non_links(self.rest, count, random)
        is_kept = ~np.isin(self.data.find(self._rows[src], self._rows[dst]), self.fold.hidden)
        unlinked = self.rest.pairs - self.rest.links - len(self.fold.hidden)
        weight = standing_for(weight[is_kept], unlinked) * ((self.data.pairs - self.data.links) / unlinked)
        return src[is_kept], dst[is_kept], weight

    def _scores(self, src: np.ndarray, dst: np.ndarray) -> dict[str, np.ndarray]:
        return {self.name: excess_of(self.fit, self.rest, src, dst)} | simple_scores(self.rest, src, dst)

    def _hits(self, src: np.ndarray, dst: np.ndarray, lengths: tuple[int, ...]) -> dict[str, np.ndarray]:
        """Make the lists as scoring does, with ties in random order. The constant's are drawn from all nodes."""
        shortlists = Shortlists(self.rest, self.fit, max(lengths))
        hits = {name: np.empty((len(src), len(lengths))) for name in (self.name, *SIMPLE_SCORES)}
        for some in shortlists.strips(np.arange(len(src))):
            rows, at = np.unique(src[some], return_inverse=True)
            strip = shortlists.of(rows)
            is_it = strip.targets[at] == dst[some, None]
            for name, scores in self._scores(*strip.pairs).items():
                hits[name][some] = _chances(strip.arranged(scores)[at], is_it, lengths)
        open_to = len(self.rest) - 1 - np.diff(self.rest.graph.starts)[src]
        return hits | {CONSTANT: np.minimum(np.array(lengths) / open_to[:, None], 1)}


def _chances(scores: np.ndarray, is_it: np.ndarray, lengths: tuple[int, ...]) -> np.ndarray:
    """Return the chance that the marked entry of each row, if it has one, is among the highest so many."""
    own = np.take_along_axis(scores, is_it.argmax(axis=1)[:, None], axis=1)
    above, level = (scores > own).sum(axis=1, keepdims=True), (scores == own).sum(axis=1, keepdims=True)
    return np.clip((np.array(lengths) - above) / np.maximum(level, 1), 0, 1) * is_it.any(axis=1, keepdims=True)
