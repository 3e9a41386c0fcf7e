"""The default model of a set of labels. Each layer learns from what the one below said of rows that it had not seen."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kinscore.data import Dataset
from kinscore.data.design import Design
from kinscore.linalg.logistic import logistic
from kinscore.linalg.threads import parallel_map
from kinscore.models.auto.evidence import Evidence
from kinscore.models.auto.gains import blend_remarks, blend_terms
from kinscore.models.auto.links import Links
from kinscore.models.auto.spreading import Key
from kinscore.models.auto.views import OWN_TREES, Views
from kinscore.models.contract import Fitted, Model, Term
from kinscore.models.learners import Examples
from kinscore.models.multilabel.baselines import FittedLabels
from kinscore.models.multilabel.evidence import OTHER_LABELS, Sources, around, components
from kinscore.models.multilabel.first_layer import OWN_RIDGE, LabelViews, fit_rules
from kinscore.models.multilabel.marks import Marks, task_of
from kinscore.models.multilabel.ridge import fit_ridge
from kinscore.models.multilabel.stacker import FEATURES_STAGE, OWN_STAGE, Pairs, Stacker, fit_stacker
from kinscore.seeds import deal_by_origin, generator
from kinscore.stored import stored

# Each inner fold is hidden from the links in two halves. Folds stop once this many rows are held out.
_FOLDS, _HELD_OUT = 5, 5000
# The stacker learns from samples of about this many labels and pairs, weighted to stand for all.
_LABELS, _PAIRS = 300, 120_000
_BATCH_PAIRS = 500_000


class _Sample(NamedTuple):
    """Some held-out pairs."""

    sources: np.ndarray
    context: np.ndarray
    truth: np.ndarray
    weight: np.ndarray
    origin: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True, eq=False)
class _Prepared:
    """What a dataset offers before any label is read."""

    links: Links
    designs: dict[str, Design]
    sizes: np.ndarray
    importance: np.ndarray

    @classmethod
    def of(cls, data: Dataset, links: Links, label_views: LabelViews) -> "_Prepared":
        views = Views(data.features.design(label_views.encoding), label_views.scaling, links)
        return cls(links, label_views.designs(views), views.sizes, task_of(data).importance)

    def pairs(self, evidence: Evidence, rows: np.ndarray, labels: np.ndarray, cells: np.ndarray) -> Pairs:
        """:param cells: positions in the evidence, counted along its rows."""
        row, label = np.divmod(cells, len(labels))
        of_rows = np.hstack([evidence.amounts, self.sizes[rows]], dtype=np.float32)
        context = np.column_stack([of_rows[row], self.importance[labels].astype(np.float32)[label]])
        return Pairs(evidence.sources[row, label], context)


@dataclass(frozen=True)
class LabelAuto(Model):
    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedLabelAuto":
        (encoding, design), marks, links = data.features.encoded, Marks.of(data), Links.of(data)
        views = LabelViews.fit(encoding, design, links, marks.rows, seed)
        fitting = _Fitting(data, marks, _Prepared.of(data, links, views), seed)
        parts = [each for fold in parallel_map(fitting.held_out, fitting.folds) for each in fold]
        sample = _Sample(*map(np.concatenate, zip(*(each for _, each, _ in parts), strict=True)))
        pairs, nothing = Pairs(sample.sources, sample.context), np.empty((len(sample.truth), 0))
        examples = Examples(Design.of_dense(nothing), sample.truth, sample.weight, 2, sample.origin)
        stacker = fit_stacker(parts[0][0], pairs, examples, sample.folds, seed)
        least = float(np.quantile(np.concatenate([amounts for _, _, amounts in parts]), 0.02))
        sources, axes = fitting.whole()
        fitted = FittedLabelAuto(views, links.layout, axes, sources, stacker, least)
        fitted.remember(data, fitting.prepared)
        return fitted


class _Fitting:
    def __init__(self, data: Dataset, marks: Marks, prepared: _Prepared, seed: int) -> None:
        self.data, self.marks, self.prepared, self.seed = data, marks, prepared, seed
        self._share, random = float(data.labelled.mean()), generator(seed, "inner folds")
        self._halves = deal_by_origin(marks.origin, 2 * _FOLDS, random)
        self.folds = range(min(_FOLDS, self._halves.max() + 1, -(-_HELD_OUT * _FOLDS // len(marks))))
        self._is_asked = random.random(len(marks)) < 2 * _HELD_OUT * _FOLDS / len(marks)
        chance = _inclusion(marks.telling + 0.5, _LABELS)
        self._labels = np.flatnonzero(random.random(len(chance)) < chance)
        self._label_weights = 1 / chance[self._labels]

    def _with_neighbours(
        self, sources: Sources, seen: Dataset, marks: Marks, axes: csr_array
    ) -> tuple[Sources, Design]:
        design = around(seen, self.prepared.links, axes, marks.prior)
        rule = fit_ridge(design.take(marks.rows), marks)
        return replace(sources, rules=sources.rules | {OTHER_LABELS: rule}), design

    def whole(self) -> tuple[Sources, csr_array]:
        marks, axes = self.marks, components(self.marks)
        sources = Sources(fit_rules(self.prepared.designs, marks, self.seed), marks.prior, self._share)
        return self._with_neighbours(sources, self.data, marks, axes)[0], axes

    def held_out(self, fold: int) -> list[tuple[tuple[Key, ...], _Sample, np.ndarray]]:
        """Return, in parts, the sources' names, a sample of the fold's pairs, and its rows' amounts of labels."""
        rest, parts = self.marks.take(np.flatnonzero(self._halves % _FOLDS != fold)), []
        sources = Sources(fit_rules(self.prepared.designs, rest, self.seed), rest.prior, self._share)
        axes = components(rest)
        for half in np.intersect1d([fold, fold + _FOLDS], self._halves):
            seen = self.data.hide(self.marks.rows[self._halves == half])
            own, design = self._with_neighbours(sources, seen, rest, axes)
            asked = self.marks.take(np.flatnonzero((self._halves == half) & self._is_asked))
            designs, random = self.prepared.designs | {OTHER_LABELS: design}, generator(self.seed, "pairs", int(half))
            for labels, evidence in own.gather(seen, self.prepared.links, designs, asked.rows, self._labels):
                # With few folds, their halves are the stacker's folds.
                sample = self._sample(evidence, asked, labels, fold if len(self.folds) > 2 else int(half), random)
                parts.append((evidence.keys, sample, evidence.amounts.sum(axis=1)))
        return parts

    def _sample(
        self, evidence: Evidence, asked: Marks, labels: np.ndarray, fold: int, random: np.random.Generator
    ) -> _Sample:
        """A pair is the likelier to be kept, the more it would surprise or move a rough blend."""
        truth, sources = asked.columns(labels).ravel(), evidence.sources
        weight = np.outer(asked.weight, self._label_weights[np.searchsorted(self._labels, labels)]).ravel()
        rough = logistic(sources[..., 0] + sources[..., 1:].mean(axis=-1)).ravel()
        wanted = _PAIRS * len(labels) / len(self._labels) / (2 * len(self.folds))
        chance = _inclusion(weight * np.sqrt(np.abs(truth - rough) + 1e-6), wanted)
        cells = np.flatnonzero(random.random(len(chance)) < chance)
        pairs, origin = self.prepared.pairs(evidence, asked.rows, labels, cells), asked.origin[cells // len(labels)]
        weight = weight[cells] / chance[cells]
        return _Sample(pairs.sources, pairs.context, truth[cells], weight, origin, np.full(len(cells), fold))


def _inclusion(sizes: np.ndarray, count: float) -> np.ndarray:
    """Return chances in proportion to the sizes, but at most 1, that sum to about the count."""
    if count >= len(sizes):
        return np.ones(len(sizes))
    scale = count / sizes.sum()
    for _ in range(12):
        scale *= count / np.minimum(1, scale * sizes).sum()
    return np.asarray(np.minimum(1, scale * sizes))


@stored("label_auto")
@dataclass(frozen=True, eq=False)
class FittedLabelAuto(Fitted):
    """:param axes: the labels' components.
    :param least: the least amount of labels in reach that the stacker has experience of. With less it gives way to the
        blend of features alone, as in a new region or a new graph.
    """

    views: LabelViews
    layout: tuple[tuple[str, str], ...]
    axes: csr_array
    sources: Sources
    stacker: Stacker
    least: float
    _last: list[Any] = field(default_factory=list, init=False, repr=False)

    def remember(self, data: Dataset, prepared: _Prepared) -> None:
        """Keep what reads no label, since the same nodes are often predicted next with other labels hidden."""
        self._last[:] = [(data.features, data.relations, prepared)]

    def _prepare(self, data: Dataset) -> _Prepared:
        for features, relations, prepared in self._last:
            if features is data.features and relations is data.relations:
                return prepared
        prepared = _Prepared.of(data, Links.like(self.layout, data), self.views)
        self.remember(data, prepared)
        return prepared

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self._predict(data, rows, own_only=False)

    def predict_own(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self._predict(data, rows, own_only=True)

    def _predict(self, data: Dataset, rows: np.ndarray, own_only: bool) -> np.ndarray:
        prepared, prior = self._prepare(data), self.sources.prior
        designs = prepared.designs | {OTHER_LABELS: around(data, prepared.links, self.axes, prior)}
        found = np.empty((len(rows), len(prior)))
        for labels, evidence in self.sources.gather(data, prepared.links, designs, rows, np.arange(len(prior))):
            cells, amounts = np.arange(len(rows) * len(labels)), evidence.amounts.sum(axis=1).repeat(len(labels))
            margins = [
                self._log_odds(prepared.pairs(evidence, rows, labels, batch), amounts[batch], own_only)
                for batch in np.array_split(cells, 1 + len(cells) // _BATCH_PAIRS)
            ]
            found[:, labels] = logistic(np.concatenate(margins)).reshape(len(rows), len(labels))
        return task_of(data).consistent(found)

    def _log_odds(self, pairs: Pairs, amounts: np.ndarray, own_only: bool) -> np.ndarray:
        own = self.stacker.linear(pairs, OWN_STAGE)
        if own_only:
            return own
        # Neighbours' features also tell known communities apart, which misleads in a new one, so they count half.
        without = (own + self.stacker.linear(pairs, FEATURES_STAGE)) / 2
        trust = np.minimum(1, amounts / self.least) if self.least else 1
        return without + trust * (self.stacker.log_odds(pairs) - without)

    def terms(self) -> list[Term]:
        stacker = self.stacker
        return blend_terms(stacker.gains, (1 - stacker.share, stacker.share), stacker.keys, stacker.parameters[-1])

    def remarks(self) -> list[str]:
        return blend_remarks(self.stacker.gains, self.layout)

    def baselines(self) -> dict[str, Fitted]:
        names = {"linear": OWN_RIDGE, "boosting": OWN_TREES}
        return {name: FittedLabels(self.views.encoding, self.sources.rules[key]) for name, key in names.items()}
