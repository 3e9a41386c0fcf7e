"""The promoted model that a run scores with, and the run's data as that model sees it."""

import logging
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from kinscore.data import Dataset, Segments
from kinscore.data.part_work import over_parts, sifted, spared
from kinscore.data.targets import Targets, each_target
from kinscore.errors import DataError, JobError
from kinscore.job import Job
from kinscore.job.candidates import Options
from kinscore.loading.relations import Wanted
from kinscore.model_store import ModelStore
from kinscore.model_store.store import Model
from kinscore.models.temporal.model import FittedTemporal
from kinscore.stages.folders import store_folder
from kinscore.stages.meaning import retiring_keys
from kinscore.stages.run import Run
from kinscore.validation import Scorer
from kinscore.validation.ranking import FittedChoice
from kinscore.validation.settings import BASELINES
from kinscore.warehouse import Connections

log = logging.getLogger(__name__)

_TRIAL_ROWS = 50


def open_store(job: Job, connections: Connections | None = None) -> ModelStore:
    return ModelStore(store_folder(job, connections))


def choose_promoted(run: Run) -> None:
    """Fix the model that a run scores with, so that a promotion while it runs changes nothing."""
    store = open_store(run.job, run.connections)
    if (move := store.promoted(run.as_of)) is None:
        if store.promoted():
            raise JobError(
                f"No model of the job {run.job.name} had been promoted by {run.as_of.isoformat()}, and a later one "
                'has seen what happened since. Score a later time, or train and score this one with mode "both".'
            )
        if any(each.outcome == "passed" for each in store.versions()):
            raise JobError(
                f"The job {run.job.name} has models in {store.folder}, but none is promoted, as a backfill or a shadow "
                'run promotes nothing. Use kinscore models promote, or run it with mode "train" for the present.'
            )
        raise JobError(
            f'The job {run.job.name} has no promoted model in {store.folder}. Run it with mode "train" first. If '
            'that ran on another machine, set the job\'s "store" to a shared folder or an object-store URL.'
        )
    if changed := retiring_keys(store, move.model_id, run.job):
        raise JobError(
            f"{', '.join(changed)}: the promoted model {move.model_id} was trained with another value. "
            'Change it back, or run the job with mode "train".'
        )
    run.hold("promoted", store.version(move.model_id))


def promoted_model(run: Run) -> Model:
    return open_store(run.job, run.connections).model(run.get("promoted").model_id)


def promoted_scorers(run: Run) -> dict[str, Scorer]:
    return open_store(run.job, run.connections).scorers(run.get("promoted").model_id)


def promoted_weights(run: Run) -> Wanted:
    """Return the forms of the relations that the promoted model chose. They hold whatever the job lists today."""
    return chosen_weights(run.job, promoted_scorers(run).values())


def chosen_weights(job: Job, scorers: Collection[Scorer]) -> Wanted:
    wanted: dict[str, dict[str, Options]] = {}
    for scorer in scorers:
        is_blind = scorer.name in BASELINES or isinstance(scorer.fitted, FittedTemporal)
        chosen = scorer.fitted.chosen if isinstance(scorer.fitted, FittedChoice) else {}
        for name, (key, spec) in job.all_relations().items():
            forms = spec.candidates()
            if isinstance(scorer.fitted, FittedChoice) and name in chosen and chosen[name].keys() == set(spec.OPTIONS):
                wanted.setdefault(name, {})[scorer.fitted.names[name]] = chosen[name]
            elif name in chosen or (len(forms) > 1 and not is_blind):
                raise JobError(
                    f"{key}: the promoted model was trained on another kind of relation, or with no candidates for it. "
                    'Change it back, or run the job with mode "train".'
                )
            elif len(forms) > 1:
                wanted[name] = dict(islice(forms.items(), 1))
    return wanted


def as_the_model_sees_it(run: Run, data: Dataset | Targets) -> Dataset | Targets:
    scorers, loaded = promoted_scorers(run), each_target(data)

    def seen(name: str) -> Dataset:
        if name not in scorers:
            raise DataError("The promoted model has no fit for it, as it is new or was withheld then. Train again.")
        return _recounted(tried_on(scorers[name], loaded[name]), loaded[name])

    datasets, reasons = sifted(over_parts(loaded, lambda name: spared(name, partial(seen, name))))
    if isinstance(data, Segments):
        return replace(data.without(reasons), datasets=datasets)
    return Targets(datasets) if isinstance(data, Targets) else datasets[data.task.target]


def _recounted(data: Dataset, loaded: Dataset) -> Dataset:
    """Labels of a class that the model lacks have become unknown, and the gate must not count them."""
    # The counts of a sharded run are those of the whole, and its data is a sample.
    kept = int(data.labelled.sum()) / int(loaded.labelled.sum()) if loaded.labelled.any() else 1
    labels = round(data.counts["labels"] * kept)
    if lost := data.counts["labels"] - labels:
        log.warning(
            '%s labels of "%s" are of a class that the promoted model never saw, and are left out. Train again.',
            *(f"{lost:,}", data.task.target),
        )
    return replace(data, counts=data.counts | {"labels": labels})


def tried_on(scorer: Scorer, data: Dataset) -> Dataset:
    """Return data in a model's terms, or raise what scoring would raise about its features and relations."""
    data, rows = scorer.fitted.view(data.under(scorer.task)), np.arange(min(len(data), _TRIAL_ROWS))
    scorer.fitted.predict(data.take(rows).hide(rows), rows)
    return data
