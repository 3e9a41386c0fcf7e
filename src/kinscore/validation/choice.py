"""Any model, with its weights chosen by validation as part of its fit.

A fit inside a fold chooses again, from that fold's visible labels. Choosing by the other folds' losses would be cheaper
but leaks: they were predicted from the hidden labels, so two neighbours that agree by chance favour their link twice.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from kinscore.data import Dataset
from kinscore.data.candidates import Candidate, Chosen
from kinscore.data.metrics import Metric
from kinscore.models import Model, build_model
from kinscore.models.temporal import Temporal
from kinscore.progress import counting
from kinscore.resampling import Sample
from kinscore.units import Units
from kinscore.validation.bagging import Bagging
from kinscore.validation.composite import Composite, cost_of, parts_of
from kinscore.validation.cross_fit import cross_fit, fold_units
from kinscore.validation.folds import Plan, Scheme, plan_folds
from kinscore.validation.folds.forward import forward_plan
from kinscore.validation.ranking import FittedChoice, rank
from kinscore.validation.settings import BASELINES, Settings

# Inside a fold the choice rests on at most this many folds, and on no more once they hold this many labels.
_INNER_FOLDS, _INNER_LABELS = 3, 3000
# With fewer labels than this left in a fold, it takes the first candidate.
_LEAST_LABELS = 10
# The options of a model that may list candidates.
_CHOOSABLE = ("normalisation", "alpha", "measure", "significance")


def model_for(data: Dataset, name: str, options: Mapping[str, Any], settings: Settings) -> Model:
    """Return the model that a job names or, if its weights or options have candidates, one that chooses first."""
    options = {**build_model(name, data.task).tries, **options}
    bagging = options.pop("bagging", None)
    lists = {key: options[key] for key in _CHOOSABLE if isinstance(options.get(key), tuple | list)}
    variants = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    models = {
        ", ".join(f"{key}: {value}" for key, value in each.items()): build_model(name, data.task, options | each)
        for each in variants
    }
    first = next(iter(models.values()))
    is_blind = name in BASELINES or isinstance(first, Temporal)
    if bagging is not None:
        models = {key: Bagging(model, **bagging) for key, model in models.items()}
    if is_blind or (len(models) == 1 and all(len(each) == 1 for each in data.candidates.values())):
        return next(iter(models.values()))
    return Choice(models, settings)


class _Entry(NamedTuple):
    model: Model
    forms: dict[str, Candidate]

    @property
    def chosen(self) -> Chosen:
        return {relation: form.options for relation, form in self.forms.items()}


@dataclass(frozen=True)
class Choice(Composite):
    """:param models: by the option in which they differ, if there are several."""

    models: dict[str, Model]
    settings: Settings

    def _entries(self, data: Dataset) -> dict[str, _Entry]:
        entries = {}
        for forms, option in product(product(*data.candidates.values()), self.models):
            entry = _Entry(self.models[option], dict(zip(data.candidates, forms, strict=True)))
            parts = [f"{relation} ({form.name})" for relation, form in entry.forms.items()]
            entries[", ".join(filter(None, [*parts, option]))] = entry
        return entries

    def check(self, data: Dataset) -> None:
        for entry in self._entries(data).values():
            entry.model.check(data.choose(entry.chosen))

    def parts(self, data: Dataset, seed: int, *, final: bool) -> Iterator[Units[Any]]:
        entries, plan, unscored = self._entries(data), self._plan(data, seed, final), _unscored(data)
        yield {
            fold: unit
            for name, entry in entries.items()
            for fold, unit in fold_units(unscored.choose(entry.chosen), {name: entry.model}, plan, seed).items()
        }
        winner = entries[_contest(data, entries, plan, seed)[0]]
        yield from parts_of(winner.model, lambda: data.choose(winner.chosen), seed, final=final)

    def fits(self, data: Dataset) -> int:
        return _INNER_FOLDS * sum(cost_of(entry.model, data) for entry in self._entries(data).values())

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> FittedChoice:
        entries, plan = self._entries(data), self._plan(data, seed, final)
        best, losses = _contest(data, entries, plan, seed)
        winner = entries[best]
        names = {relation: form.name for relation, form in winner.forms.items()}
        chosen = data.choose(winner.chosen)
        fitted = FittedChoice(winner.model.fit(chosen, seed, final=final), winner.chosen, names, ())
        if not final:
            return fitted
        rows = np.sort(np.concatenate([fold.rows for fold in plan.folds]))

        def sample(name: str) -> Sample:
            """The difference between two candidates' errors is dependent along the links of both."""
            rival = [form.relation for key, form in entries[name].forms.items() if form is not winner.forms[key]]
            both = {str(at): each for at, each in enumerate([chosen.graph, *rival])}
            return self.settings.bootstrap_of(replace(data, relations=both, strengths={}, candidates={})).on(rows)

        return replace(fitted, ranks=rank(losses, best, sample, self.settings.level))

    def _plan(self, data: Dataset, seed: int, final: bool) -> Plan:
        return plan_folds(data, self.settings.folds, seed) if final else self._inner_plan(data, seed)

    def _inner_plan(self, data: Dataset, seed: int) -> Plan:
        """The job's own scheme, except that a user's column or labelled share may not fit the labels that are left."""
        asked = Scheme.of(self.settings.folds, data.timeline is not None)
        scheme = "auto" if asked.column or asked.labelled else asked.scheme
        if len(data.training_rows) < _LEAST_LABELS:
            return Plan([], scheme)
        if data.timeline is not None and scheme in ("auto", "forward"):
            plan = forward_plan(data, data.timeline, asked.count)
        else:
            plan = plan_folds(data, self.settings.folds if scheme == asked.scheme else scheme, seed)
        enough = 1 + np.searchsorted(np.cumsum([len(fold.rows) for fold in plan.folds]), _INNER_LABELS)
        return replace(plan, folds=plan.folds[: min(_INNER_FOLDS, int(enough))])


def _unscored(data: Dataset) -> Dataset:
    """With no row to score, the folds skip what only reasons need."""
    return replace(data, scored=np.zeros(len(data), bool))


def _contest(data: Dataset, entries: Mapping[str, _Entry], plan: Plan, seed: int) -> tuple[str, dict[str, Metric]]:
    """Return the best candidate, and each one's loss on the same folds, of its predictions as they would be written."""
    if not plan.folds:
        return next(iter(entries)), {}
    data, losses = _unscored(data), {}
    with counting("Candidates", len(entries)) as step:
        for name, entry in entries.items():
            held_out = cross_fit(data.choose(entry.chosen), {name: entry.model}, plan, seed)
            losses[name] = held_out.loss(data, held_out.as_published(data, name))
            step()
    return min(losses, key=lambda name: np.nan_to_num(losses[name].value, nan=np.inf)), losses
