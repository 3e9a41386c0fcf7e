"""A run and the model store: which model it scores with, and what becomes of the one that it trains."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal

import numpy as np

from kinscore.artifacts import ArtifactError
from kinscore.data import Dataset
from kinscore.data.targets import Targets, each_target
from kinscore.errors import DataError, JobError
from kinscore.job import Job
from kinscore.job.candidates import Options
from kinscore.loading.relations import Wanted
from kinscore.model_store import ModelStore, Move, Reference, Version
from kinscore.model_store.store import Model
from kinscore.models.temporal.model import FittedTemporal
from kinscore.monitoring import Contest, challenge
from kinscore.resampling import Bootstrap
from kinscore.stages.folders import store_folder
from kinscore.stages.run import Run
from kinscore.validation import Scorer
from kinscore.validation.links import LinkScorer
from kinscore.validation.ranking import FittedChoice
from kinscore.validation.scorers import each_scorer
from kinscore.validation.settings import BASELINES
from kinscore.warehouse import Connections

log = logging.getLogger(__name__)

Fate = Literal["promoted", "rejected", "refused", "stored"]

# With another value for any of these, a stored model's scores would answer another question than the job asks.
_MEANING = ("positive", "transform", "labels", "prior", "horizon")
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
    version = store.version(move.model_id)
    if changed := _changed_keys(version, run.job):
        raise JobError(
            f"{', '.join(changed)}: the promoted model {move.model_id} was trained with another value. "
            'Change it back, or run the job with mode "train".'
        )
    run.hold("promoted", version)


def promoted_model(run: Run) -> Model:
    return open_store(run.job, run.connections).model(run.get("promoted").model_id)


def promoted_scorers(run: Run) -> dict[str, Scorer]:
    return _of_nodes(promoted_model(run))


def _of_nodes(model: Model) -> dict[str, Scorer]:
    # A model is used only where it has the job's meaning, and that of links has no target.
    assert not isinstance(model, LinkScorer)
    return each_scorer(model)


def promoted_weights(run: Run) -> Wanted:
    """Return the forms of the relations that the promoted model chose. They hold whatever the job lists today."""
    wanted: dict[str, dict[str, Options]] = {}
    for scorer in promoted_scorers(run).values():
        is_blind = scorer.name in BASELINES or isinstance(scorer.fitted, FittedTemporal)
        chosen = scorer.fitted.chosen if isinstance(scorer.fitted, FittedChoice) else {}
        for name, (key, spec) in run.job.all_relations().items():
            listed = spec.candidates()
            if isinstance(scorer.fitted, FittedChoice) and name in chosen and chosen[name].keys() == set(spec.OPTIONS):
                wanted.setdefault(name, {})[scorer.fitted.names[name]] = chosen[name]
            elif name in chosen or (len(listed) > 1 and not is_blind):
                raise JobError(
                    f"{key}: the promoted model was trained on another kind of relation, or with no candidates for it. "
                    'Change it back, or run the job with mode "train".'
                )
            elif len(listed) > 1:
                wanted[name] = dict(islice(listed.items(), 1))
    return wanted


def as_the_model_sees_it(run: Run, data: Dataset | Targets) -> Dataset | Targets:
    scorers = promoted_scorers(run)
    datasets = {name: _recounted(_tried(scorers[name], each), each) for name, each in each_target(data).items()}
    return Targets(datasets) if isinstance(data, Targets) else datasets[data.task.target]


def contest(run: Run, meet: Callable[[Model, Reference, float], Mapping[str, Contest]]) -> dict[str, Any]:
    """Compare a run's model with the promoted one. Return the ``holder``, whether it ``is_lost``, and ``accounts``.

    :param meet: given that model and ``gate.worse_by``, returns the results by target. It raises a ``DataError`` if
        the model cannot score the run's data.
    """
    store, gate = open_store(run.job, run.connections), run.job.gate
    holder = move.model_id if (move := store.promoted()) else None
    found: dict[str, Any] = {"holder": holder, "is_lost": False, "accounts": []}
    if holder in (None, run.get("identity")["model_id"]) or not gate or _why_not_promoted(run, store):
        return found
    assert holder is not None
    try:
        version, model, theirs = store.version(holder), store.model(holder), store.reference(holder)
    except ArtifactError:
        return found | {"accounts": [f"The promoted model {holder} cannot be read, so it is no rival."]}
    if changed := _changed_keys(version, run.job):
        return found | {"accounts": [f"The promoted model was trained with another {changed[0]}, so it is no rival."]}
    try:
        results = meet(model, theirs, gate.worse_by)
    except DataError as error:
        return found | {"accounts": [f"The promoted model cannot score this data, so it is no rival. {error}"]}
    accounts = [
        f'Target "{name}": {each.account}' if len(results) > 1 else each.account for name, each in results.items()
    ]
    return found | {"is_lost": any(each.is_lost for each in results.values()), "accounts": accounts}


def meet_on_labels(
    run: Run, bootstraps: Mapping[str, Bootstrap], model: Model, theirs: Reference, worse_by: float
) -> dict[str, Contest]:
    scorers, own = _of_nodes(model), run.get("reference").standings
    datasets, trainings, found = each_target(run.get("dataset")), run.get("training"), {}
    for name, data in datasets.items():
        _tried(scorers[name], data)
    for name, data in datasets.items():
        rival = scorers[name], theirs.standings[name]
        found[name] = challenge(data, trainings[name], own[name], *rival, bootstraps[name], run.settings, worse_by)
    return found


def settle(run: Run, reference: Reference | None) -> tuple[Fate, list[str]]:
    """Put a run's model in the store, and promote it if it may be. Doing so again changes nothing.

    :param reference: None for a model that the gate refused, of which only the refusal is kept.
    """
    store, assessment = open_store(run.job, run.connections), run.get("assessment")
    result, now = assessment["contest"], datetime.now(UTC)
    outcome: Any = "refused" if reference is None else "rejected" if result["is_lost"] else "passed"
    reasons = assessment["reasons"] or result["accounts"]
    about = run.run_id, run.as_of.isoformat(), now.isoformat(), outcome, reasons, _meaning(run.job)
    version = Version(assessment["model_id"], assessment["model"], *about, run.get("summaries/load")["counts"])
    kept = store.add(version, None if reference is None else run.get("model"), reference)
    holder = move.model_id if (move := store.promoted()) else None
    if outcome != "passed":
        return outcome, reasons
    if kept.outcome == "rolled_back":
        return "stored", ["This very model was rolled back, so only kinscore models promote brings it back."]
    if cause := _why_not_promoted(run, store):
        return "stored", [cause]
    if holder not in (result["holder"], version.model_id):
        return "stored", [f"Model {holder} was promoted while this run was under way, and they were not compared."]
    if holder != version.model_id:
        # A run for a time to come has seen only what is there now.
        store.move(Move("promote", version.model_id, min(run.as_of, now).isoformat(), run.run_id))
    return "promoted", reasons


def _why_not_promoted(run: Run, store: ModelStore) -> str | None:
    if run.backfill:
        return f"The run is {run.backfill}, which promotes nothing."
    if run.job.output.mode == "none":
        return "A shadow run promotes nothing."
    if (move := store.promoted()) and run.as_of < datetime.fromisoformat(move.since):
        return f"The run is behind model {move.model_id}, which holds from {move.since}, so it promotes nothing."
    if run.mode == "both" and not run.get("summaries/load")["counts"]["rows_to_score"]:
        return 'The run has nothing to publish, so its input was not compared with earlier runs\'. Use mode "train".'
    return None


def _meaning(job: Job) -> dict[str, Any]:
    if job.is_links and job.edges:
        return {"task": job.task} | {f"edges.{key}": getattr(job.edges, key) for key in ("directed", "value", "round")}
    return {"target": sorted(job.target_names)} | job.model_dump(mode="json", include=set(_MEANING))


def _changed_keys(version: Version, job: Job) -> list[str]:
    return [key for key, value in _meaning(job).items() if str(version.meaning.get(key)) != str(value)]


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


def _tried(scorer: Scorer, data: Dataset) -> Dataset:
    """Return data in a model's terms, or raise what scoring would raise about its features and relations."""
    data, rows = scorer.fitted.view(data.under(scorer.task)), np.arange(min(len(data), _TRIAL_ROWS))
    scorer.fitted.predict(data.take(rows).hide(rows), rows)
    return data
