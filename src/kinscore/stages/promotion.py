"""What becomes of the model that a run trains: its contest with the promoted one, and its place in the store."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from kinscore.artifacts import ArtifactError
from kinscore.data.part_work import over_parts, sifted, spared
from kinscore.data.parts import Part, by_segment, within
from kinscore.data.segments import listed
from kinscore.data.targets import each_target
from kinscore.errors import DataError
from kinscore.model_store import ModelStore, Move, Reference, Version
from kinscore.monitoring import Contest, challenge
from kinscore.resampling import Bootstrap
from kinscore.stages.meaning import meaning_of, retiring_keys
from kinscore.stages.promoted import chosen_weights, open_store, tried_on
from kinscore.stages.run import Run
from kinscore.stages.withholding import fitted_data, run_counts
from kinscore.validation import Scorer

Fate = Literal["promoted", "rejected", "refused", "stored"]

NO_CONTEST: dict[str, Any] = {"holder": None, "is_lost": False, "accounts": []}


def contest(run: Run, meet: Callable[[str, Reference, float], Mapping[str, Contest]]) -> dict[str, Any]:
    """Compare a run's model with the promoted one. Return the ``holder``, whether it ``is_lost``, and ``accounts``.

    :param meet: given that model's id and ``gate.worse_by``, returns the results by part. It raises a ``DataError`` if
        the model cannot score the run's data.
    """
    store, gate = open_store(run.job, run.connections), run.job.gate
    holder = move.model_id if (move := store.promoted()) else None
    found = NO_CONTEST | {"holder": holder}
    if holder in (None, run.get("identity")["model_id"]) or not gate or _why_not_promoted(run, store):
        return found
    assert holder is not None
    try:
        if changed := retiring_keys(store, holder, run.job):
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
        if scorers[name].task.kind != data.task.kind:
            raise DataError(f"It was trained for {scorers[name].task.kind}, and the task is now {data.task.kind}.")
        tried_on(scorers[name], data)
        return challenge(data, trainings[name], own[name], *rival, bootstraps[name], run.settings, worse_by)

    return sifted(over_parts(datasets, lambda name: spared(name, partial(meet, name))))[0]


def with_earlier_fits(run: Run, reference: Reference, segments: Collection[str]) -> Reference:
    """Give some segments the promoted model's fits, which they would go on with if each were a job of its own."""
    store, data = open_store(run.job, run.connections), run.get("dataset")
    move, datasets = store.promoted(run.as_of), data.datasets | data.idle
    columns = {each.scorer.task.target: each.scorer.task.fields for each in run.get("training").values()}

    def still_serves(name: str, scorer: Scorer) -> Scorer:
        chosen_weights(run.job, [scorer])
        tried_on(scorer, datasets[name])
        if scorer.task.fields != columns[scorer.task.target]:
            raise DataError("Its scores have other columns.")
        return scorer

    with suppress(ArtifactError):
        if move and not retiring_keys(store, move.model_id, run.job):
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
