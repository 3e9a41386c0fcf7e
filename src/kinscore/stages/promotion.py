"""A run and the model store: which model it scores with, and what becomes of the one that it trains."""

import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any, Literal

import numpy as np

from kinscore.artifacts import ArtifactError
from kinscore.data import Dataset, Segments
from kinscore.data.part_work import over_parts, sifted, spared
from kinscore.data.parts import Part, by_segment, within
from kinscore.data.segments import listed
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
from kinscore.stages.meaning import changed_keys, meaning_of
from kinscore.stages.run import Run
from kinscore.stages.withholding import fitted_data, run_counts
from kinscore.validation import Scorer
from kinscore.validation.ranking import FittedChoice
from kinscore.validation.settings import BASELINES
from kinscore.warehouse import Connections

log = logging.getLogger(__name__)

Fate = Literal["promoted", "rejected", "refused", "stored"]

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
    if changed := changed_keys(version, run.job):
        raise JobError(
            f"{', '.join(changed)}: the promoted model {move.model_id} was trained with another value. "
            'Change it back, or run the job with mode "train".'
        )
    run.hold("promoted", version)


def promoted_model(run: Run) -> Model:
    return open_store(run.job, run.connections).model(run.get("promoted").model_id)


def promoted_scorers(run: Run) -> dict[str, Scorer]:
    return open_store(run.job, run.connections).scorers(run.get("promoted").model_id)


def promoted_weights(run: Run) -> Wanted:
    """Return the forms of the relations that the promoted model chose. They hold whatever the job lists today."""
    return _weights(run.job, promoted_scorers(run).values())


def _weights(job: Job, scorers: Collection[Scorer]) -> Wanted:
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
        return _recounted(_tried(scorers[name], loaded[name]), loaded[name])

    datasets, reasons = sifted(over_parts(loaded, lambda name: spared(name, partial(seen, name))))
    if isinstance(data, Segments):
        return replace(data.without(reasons), datasets=datasets)
    return Targets(datasets) if isinstance(data, Targets) else datasets[data.task.target]


def contest(run: Run, meet: Callable[[str, Reference, float], Mapping[str, Contest]]) -> dict[str, Any]:
    """Compare a run's model with the promoted one. Return the ``holder``, whether it ``is_lost``, and ``accounts``.

    :param meet: given that model's id and ``gate.worse_by``, returns the results by part. It raises a ``DataError`` if
        the model cannot score the run's data.
    """
    store, gate = open_store(run.job, run.connections), run.job.gate
    holder = move.model_id if (move := store.promoted()) else None
    found: dict[str, Any] = {"holder": holder, "is_lost": False, "accounts": []}
    if holder in (None, run.get("identity")["model_id"]) or not gate or _why_not_promoted(run, store):
        return found
    assert holder is not None
    try:
        if changed := changed_keys(store.version(holder), run.job):
            account = f"The promoted model was trained with another {changed[0]}, so it is no rival."
            return found | {"accounts": [account]}
        results = meet(holder, store.reference(holder), gate.worse_by)
    except ArtifactError:
        return found | {"accounts": [f"The promoted model {holder} cannot be read, so it is no rival."]}
    except DataError as error:
        return found | {"accounts": [f"The promoted model cannot score this data, so it is no rival. {error}"]}
    if run.job.partition_by:
        return found | _contest_of_segments(results, len(by_segment(run.get("reference").standings)))
    accounts = [Part.named(name).titled(each.account, len(results) > 1) for name, each in results.items()]
    return found | {"is_lost": any(each.is_lost for each in results.values()), "accounts": accounts}


def _contest_of_segments(results: Mapping[str, Contest], passed: int) -> dict[str, Any]:
    """A segment is ``lost`` with any of its targets, and the model only with every segment that passed the gate."""
    lost = {str(Part.named(name).segment): each.account for name, each in results.items() if each.is_lost}
    accounts = [f"In {len(lost):,} of {passed:,} segments the new fit is worse than the promoted one, which stays."]
    return {"is_lost": len(lost) == passed, "lost": list(lost), "accounts": accounts + listed(lost) if lost else []}


def meet_on_labels(
    run: Run, bootstraps: Mapping[str, Bootstrap], holder: str, theirs: Reference, worse_by: float
) -> dict[str, Contest]:
    """A segment that the promoted model lacks, or cannot score, has no rival."""
    scorers, own = open_store(run.job, run.connections).scorers(holder), run.get("reference").standings
    trainings = run.get("training")
    datasets = {name: each for name, each in each_target(fitted_data(run)).items() if name in own and name in scorers}

    def meet(name: str) -> Contest:
        data, rival = datasets[name], (scorers[name], theirs.standings[name])
        _tried(scorers[name], data)
        return challenge(data, trainings[name], own[name], *rival, bootstraps[name], run.settings, worse_by)

    return sifted(over_parts(datasets, lambda name: spared(name, partial(meet, name))))[0]


def with_earlier_fits(run: Run, reference: Reference, segments: Collection[str]) -> Reference:
    """Give some segments the promoted model's fits, which they would go on with if each were a job of its own."""
    store, data = open_store(run.job, run.connections), run.get("dataset")
    move, datasets = store.promoted(run.as_of), data.datasets | data.idle
    columns = {each.scorer.task.target: each.scorer.task.fields for each in run.get("training").values()}

    def still_serves(name: str, scorer: Scorer) -> Scorer:
        _weights(run.job, [scorer])
        _tried(scorer, datasets[name])
        if scorer.task.fields != columns[scorer.task.target]:
            raise DataError("Its scores have other columns.")
        return scorer

    with suppress(ArtifactError):
        if move and not changed_keys(store.version(move.model_id), run.job):
            theirs, earlier = store.reference(move.model_id), store.scorers(move.model_id)
            wanted = [name for name in within(earlier, set(segments)) if name in datasets]
            carried = sifted({name: spared(name, partial(still_serves, name, earlier[name])) for name in wanted})[0]
            profiles = reference.profiles | {name: theirs.profiles[name] for name in carried}
            standings = reference.standings | {name: theirs.standings[name] for name in carried}
            return Reference(profiles, standings, carried)
    return reference


def settle(run: Run, reference: Reference | None) -> tuple[Fate, list[str]]:
    """Put a run's model in the store, and promote it if it may be. Doing so again changes nothing.

    :param reference: None for a model that the gate refused, of which only the refusal is kept.
    """
    store, assessment = open_store(run.job, run.connections), run.get("assessment")
    result, now = assessment["contest"], datetime.now(UTC)
    outcome: Any = "refused" if reference is None else "rejected" if result["is_lost"] else "passed"
    reasons = assessment["reasons"] or result["accounts"]
    about = run.run_id, run.as_of.isoformat(), now.isoformat(), outcome, reasons, meaning_of(run.job)
    version = Version(assessment["model_id"], assessment["model"], *about, run_counts(run))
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
