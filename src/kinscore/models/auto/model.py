"""The three layers together. Each learns only from what the one below said of labels that it had not seen."""

from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from kinscore.data import Dataset, Features
from kinscore.data.encoding import Encoding
from kinscore.linalg.threads import parallel_map
from kinscore.memory import release_memory
from kinscore.models.auto.coding import Coding
from kinscore.models.auto.correction import Correction, Questions
from kinscore.models.auto.evidence import Evidence, Gathering
from kinscore.models.auto.first_layer import FirstLayer, Predicted, fit_first_layer
from kinscore.models.auto.gains import Gain, blend_remarks, blend_terms, gains_of
from kinscore.models.auto.linear_blend import Blending, LinearBlend, credence
from kinscore.models.auto.links import Links
from kinscore.models.auto.other_targets import OtherTargets
from kinscore.models.auto.scaling import Scaling
from kinscore.models.auto.views import OWN_TREES, Views
from kinscore.models.boosting import FittedBoosting
from kinscore.models.contract import Fitted, Model, Term
from kinscore.models.learners import Examples
from kinscore.models.learners.contract import as_predictions
from kinscore.models.learners.trees import stopping_folds
from kinscore.stored import stored
from kinscore.units import PARALLEL_NODES

# Labels are spread to as many rows at a time as have this many cells of sources, or this many for each node. A fixed
# number alone would walk a large graph ever more often.
_BATCH_CELLS, _CELLS_PER_NODE = 30_000_000, 32
# The upper layers take this many cells at a time.
_STRIP_CELLS = 1_000_000
# The blend knows what to do without labels in reach once it has seen this many such rows.
_REMOTE_ROWS = 30


@dataclass(frozen=True)
class Auto(Model):
    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedAuto":
        release_memory(len(data))
        (encoding, design), observed, links = data.features.encoded, data.observed, Links.of(data)
        chosen, examples = Examples.of(observed, design).thinned(seed)
        rows, folds, coding = observed.training_rows[chosen], stopping_folds(examples, seed, 2), Coding.of(examples)
        views = Views(design, Scaling.fit(encoding, design, links, rows, seed), links)
        target = coding.values(observed)[rows]
        first_layer, layers = fit_first_layer(views, coding, examples, rows, target, folds, seed)
        predicted = first_layer.predict(views, coding)
        gathering, others = Gathering.fit(coding, observed, predicted), OtherTargets.of(data)

        def held_out(item: tuple[int, FirstLayer]) -> Evidence:
            hidden = rows[folds == item[0]]
            # In a panel a label reaches only later rows, so none can come back to its own.
            seen = observed if data.timeline is not None else data.hide(hidden).observed
            found = gathering.gather(seen, links, item[1].predict(views, coding), hidden)
            return replace(found, others=others.at(seen, links, hidden)) if others else found

        each_of = parallel_map if len(data) <= PARALLEL_NODES else map
        evidence = Evidence.join(list(each_of(held_out, enumerate(layers))))
        views.forget_matrices()
        order = np.argsort(folds, kind="stable")[np.sum(folds < 0) :]
        examples = examples.take(order)
        if not examples.classes:
            examples = replace(examples, target=target[order, 0].astype(float))
        if others:
            others, evidence = others.fit(evidence, coding, examples, target[order], folds[order])
        # The upper layers see only the held-out rows, and need two folds of them even where the trees ran one.
        upper = folds[order] // 2 if folds.max() > 1 else folds[order]
        blending = Blending(evidence, coding, examples, target[order], folds[order], upper)
        blend, margins = blending.fit()
        summary = _summary(views, evidence, rows[order])
        asked = Questions.of(margins[-1], blend.for_trees(blending.sources), evidence.amounts, summary)
        correction, corrected = Correction.fit(asked, examples, upper, seed)
        fitted = FittedAuto(
            *(encoding, links.layout, views.scaling, first_layer, gathering, blend, correction),
            reach=_reach(examples, evidence.amounts.sum(axis=1), margins[1], corrected),
            gains=gains_of(blending, coding, [*margins, corrected]) if final else (),
            others=others,
        )
        fitted.remember(data, views, predicted)
        return fitted


def _summary(views: Views, evidence: Evidence, rows: np.ndarray) -> np.ndarray:
    outputs = evidence.sources.shape[1]
    summary = views.shown_to_trees(rows, outputs)
    return summary if evidence.others is None or outputs > 1 else np.hstack([summary, evidence.others])


def _reach(
    examples: Examples, amounts: np.ndarray, without: np.ndarray, with_labels: np.ndarray
) -> tuple[float, float]:
    """Return ``FittedAuto.reach``, from the held-out margins of the blends without and with the neighbours' labels."""
    remote = np.flatnonzero(amounts == 0)
    if len(remote) < _REMOTE_ROWS:
        return float(np.quantile(amounts[amounts > 0], 0.02)) if amounts.any() else 0.0, 0.0
    return 0.0, float(credence([examples.losses(each)[remote] for each in (with_labels, without)])[0])


@stored("auto")
@dataclass(frozen=True, eq=False)
class FittedAuto(Fitted):
    """:param reach: the least amount of labels in reach that the blend has experience of, and how far it is trusted
    with none. Between the two it gives way to the blend of features alone, as in a new region or a new graph.
    """

    encoding: Encoding
    layout: tuple[tuple[str, str], ...]
    scaling: Scaling
    first_layer: FirstLayer
    gathering: Gathering
    blend: LinearBlend
    correction: Correction
    reach: tuple[float, float]
    gains: tuple[Gain, ...]
    others: OtherTargets | None = None
    _last: WeakKeyDictionary[Features, Any] = field(default_factory=WeakKeyDictionary, init=False, repr=False)

    def remember(self, data: Dataset, views: Views, predicted: Predicted) -> None:
        """Keep what reads no label, since the same nodes are often predicted next with other labels hidden."""
        self._last.clear()
        self._last[data.features] = data.relations, views, predicted

    def _prepare(self, data: Dataset) -> tuple[Views, Predicted]:
        if (last := self._last.get(data.features)) and last[0] is data.relations:
            return last[1:]
        views = Views(data.features.design(self.encoding), self.scaling, Links.like(self.layout, data))
        predicted = self.first_layer.predict(views, self.gathering.coding)
        views.forget_matrices()
        self.remember(data, views, predicted)
        return views, predicted

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self._in_batches(data, rows, own_only=False)

    def predict_own(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self._in_batches(data, rows, own_only=True)

    def _in_batches(self, data: Dataset, rows: np.ndarray, own_only: bool) -> np.ndarray:
        (views, predicted), coding = self._prepare(data), self.gathering.coding
        cells = coding.outputs * len(self.blend.keys)

        def predict(batch: np.ndarray) -> list[np.ndarray]:
            spread = self.gathering.spread(data.observed, views.links, predicted, batch)
            others = self.others.at(data, views.links, batch) if self.others else np.empty(0)

            def margins(part: slice) -> np.ndarray:
                evidence = self.gathering.evidence(spread, predicted, part)
                if self.others:
                    evidence = self.others.added_to(replace(evidence, others=others[part]), coding)
                sources = self.blend.sources(evidence, coding)
                if own_only:
                    return self.blend.margins(sources, coding, 0)
                return self._margins(views, evidence, sources, batch[part])

            strip = 1 + _STRIP_CELLS // cells
            return parallel_map(margins, (slice(at, at + strip) for at in range(0, max(1, len(batch)), strip)))

        batches = np.array_split(rows, 1 + len(rows) * cells // max(_BATCH_CELLS, _CELLS_PER_NODE * len(data)))
        return as_predictions(coding.restore(np.vstack([each for batch in batches for each in predict(batch)])))

    def _margins(self, views: Views, evidence: Evidence, sources: np.ndarray, rows: np.ndarray) -> np.ndarray:
        coding, (least, at_zero), amounts = self.gathering.coding, self.reach, evidence.amounts.sum(axis=1)
        without, linear = (self.blend.margins(sources, coding, stage) for stage in (1, 2))
        summary = _summary(views, evidence, rows)
        corrected = self.correction.apply(
            Questions.of(linear, self.blend.for_trees(sources), evidence.amounts, summary)
        )
        trust = np.minimum(1, amounts / least) if least else np.where(amounts > 0, 1, at_zero)
        return without + trust[:, None] * (corrected - without)

    def terms(self) -> list[Term]:
        return blend_terms(self.gains, self.correction.shares, self.blend.keys, self.blend.parameters[-1])

    def remarks(self) -> list[str]:
        return blend_remarks(self.gains, self.layout)

    def baselines(self) -> dict[str, Fitted]:
        trees = self.first_layer.trees.get(OWN_TREES)
        return {"boosting": FittedBoosting(self.encoding, trees)} if trees else {}
