"""Scoring a run's shards one by one, and putting their scores together without holding them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from kinscore.artifacts import Location, restore, save
from kinscore.batched import Batched
from kinscore.data import PositiveOnly
from kinscore.data.metrics import ranks
from kinscore.data.parts import stacked
from kinscore.data.targets import each_target
from kinscore.diagnostics.overlap import Predicted, disagreement
from kinscore.memory import release_memory
from kinscore.monitoring.drift import score_sample
from kinscore.stages.promoted import promoted_scorers
from kinscore.stages.run import Run, Summary
from kinscore.stages.shards import real_rows
from kinscore.stages.units import offers
from kinscore.units import Units, gather
from kinscore.validation.batches import Batch
from kinscore.validation.scorer import Scoring
from kinscore.validation.scorers import Scorings

# What a shard tells the task that combines. It is small, whatever the shard's size.
_Result: TypeAlias = dict[str, Any]
_WATCHED_ROWS = 100_000


@offers("score")
def shard_units(run: Run) -> Units[_Result]:
    count = run.get("summaries/load")["counts"]["shards"] if run.job.shards else 0
    return {f"shard {number}": partial(_score_shard, run, number) for number in range(count)}


def score_shards(run: Run) -> tuple[dict[str, Any], Summary]:
    """Return the fields of the run's "scores", from which ``reopen_scores`` reads them, and the summary."""
    results, targets = list(gather(shard_units(run), "Shards").values()), run.job.target_names
    lengths = {name: sum(each["lengths"][name] for each in results) for name in results[0]["lengths"]}
    watched, found = {}, {}
    for name in targets:
        watched[name], own, guests = (
            Predicted.join([Predicted(*each["targets"][name][side]) for each in results])
            for side in ("watched", "own", "guests")
        )
        found[name] = disagreement(name, own, guests, watched[name].predictions)
    run.put("overlap", stacked(found))
    _rank(run, len(results))
    samples = {name: score_sample(each.predictions) for name, each in watched.items()}
    overlap = {name: table.select(["statistic", "value"]).to_pydict() for name, table in found.items()}
    overlap = {name: dict(zip(*each.values(), strict=True)) for name, each in overlap.items()}
    scores = {"samples": samples, "lengths": lengths, "empty": results[0]["empty"]}
    return scores, {"rows": lengths["scores"], "shards": len(results), "overlap": overlap}


def reopen_scores(run: Run) -> dict[str, Batched]:
    """Return the scores and the side tables by name, to be read a shard at a time."""
    scores, count = run.get("scores"), run.get("summaries/load")["counts"]["shards"]

    def parts(name: str) -> Iterator[pa.Table]:
        for number in range(count):
            found = restore(_folder(run, number) / name)
            yield _ranked(found, restore(_folder(run, number) / "ranks")) if name == "scores" else found

    return {
        name: Batched(scores["empty"][name].schema, rows, partial(parts, name))
        for name, rows in scores["lengths"].items()
    }


def _folder(run: Run, number: int) -> Location:
    return run.folder / "shard_scores" / run.get("identity")["model_id"] / str(number)


def _score_shard(run: Run, number: int) -> _Result:
    sample, output = run.get("shards/sample"), run.job.output
    release_memory(run.get("summaries/load")["counts"]["nodes"])
    shard, scorings, order, told = restore(run.folder / "shards" / str(number)), {}, {}, {}
    rows, is_core = shard["rows"], shard["is_core"]
    for name, scoring in _scorings(run, shard, sample).items():
        scored = np.flatnonzero(scoring.data.scored)
        found = Predicted(rows[scored], scoring.predictions)
        # Both shards would have the same prediction from the fit.
        is_shared = shard["is_shared"].copy()
        for batch in scoring.out_of_fold:
            is_shared[batch.rows] = False
        own = found.only(is_core[scored])
        told[name] = {
            "watched": tuple(own.only(slice(0, None, 1 + scoring.data.counts["rows_to_score"] // _WATCHED_ROWS))),
            "own": tuple(found.only((is_shared & is_core)[scored])),
            "guests": tuple(found.only((is_shared & ~is_core)[scored])),
        }
        scorings[name], order[name] = _only(scoring, np.flatnonzero(is_core)), own
    scores = {
        name: each.scores(output.interval, output.threshold, output.min_probability) for name, each in scorings.items()
    }
    side = {"classes": Scorings(scorings).classes()} if output.classes else {}
    side |= {"reasons": _reasons(run, scorings)} if output.reasons else {}
    # Every shard's are open at once, and Arrow's maps, unlike NumPy's, hold no file descriptor.
    keys = {
        name: (pa.array(order[name].rows), pa.array(_rank_key(scorings[name], table)))
        for name, table in scores.items()
        if "rank" in table.column_names
    }
    for name, artifact in ({"scores": scores, "keys": keys} | side).items():
        save(artifact, _folder(run, number) / name)
    tables = {"scores": stacked(scores)} | side
    return {
        "targets": told,
        "lengths": {name: len(table) for name, table in tables.items()},
        "empty": {name: pa.Table.from_batches([], table.schema) for name, table in tables.items()},
    }


def _scorings(run: Run, shard: Mapping[str, Any], sample: np.ndarray) -> dict[str, Scoring]:
    """The model has seen the sample's labels, so those rows get the predictions of fits that have not."""
    datasets, rows = each_target(shard["data"]), shard["rows"]
    if run.mode == "score":
        scorers = promoted_scorers(run)
        return {name: scorers[name].scoring(data) for name, data in datasets.items()}
    places = np.minimum(np.searchsorted(rows, sample), len(rows) - 1)
    places, scorings = np.where(rows[places] == sample, places, -1), {}
    for name, data in datasets.items():
        training = run.get("training")[name]
        scorings[name] = training.scorer.scoring(data, _moved(training.out_of_fold, places, data.scored))
    return scorings


def _only(scoring: Scoring, rows: np.ndarray) -> Scoring:
    scored = np.zeros(len(scoring.data), bool)
    scored[rows] = scoring.data.scored[rows]
    batches = _moved(scoring.batches, np.arange(len(scored)), scored)
    return Scoring(scoring.scorer, replace(scoring.data, scored=scored), batches)


def _moved(batches: Sequence[Batch], places: np.ndarray, wanted: np.ndarray) -> list[Batch]:
    """Renumber the batches' rows, and keep those that have a place and are wanted there."""
    moved = []
    for batch in batches:
        rows, hidden = places[batch.rows], places[batch.hidden]
        if (kept := (rows >= 0) & wanted[rows]).any():
            own = None if batch.own is None else batch.own[kept]
            moved.append(Batch(rows[kept], batch.predictions[kept], batch.evidence[kept], hidden[hidden >= 0], own))
    return moved


def _reasons(run: Run, scorings: Mapping[str, Scoring]) -> pa.Table:
    """Every shard starts from the same base, which is the sample's."""
    tables = {}
    for name, sample in each_target(real_rows(run.get("dataset"))).items():
        scorer = scorings[name].scorer
        average = scorer.fitted.predict_own(sample.under(scorer.task), np.arange(len(sample))).mean(axis=0)
        tables[name] = scorings[name].reasons(run.job.output.reasons, average)
    return stacked(tables)


def _rank_key(scoring: Scoring, table: pa.Table) -> np.ndarray:
    """Confirmed cases alone give an order, but not always a probability."""
    if isinstance(scoring.scorer.task, PositiveOnly) and len(table):
        return np.ascontiguousarray(scoring.predictions[:, 1])
    return np.asarray(table["probability"].to_numpy())


def _rank(run: Run, count: int) -> None:
    """Rank all the shards' rows together, with ties in the order of the ids."""
    keys = [restore(_folder(run, number) / "keys") for number in range(count)]
    found: list[dict[str, np.ndarray]] = [{} for _ in keys]
    for name in keys[0]:
        by_id = np.argsort(np.concatenate([each[name][0] for each in keys]))
        ranked = np.empty(len(by_id), np.int64)
        ranked[by_id] = ranks(np.concatenate([each[name][1] for each in keys])[by_id])
        for own, part in zip(found, np.split(ranked, np.cumsum([len(each[name][0]) for each in keys])), strict=False):
            own[name] = part
    for number, own in enumerate(found):
        save(own, _folder(run, number) / "ranks")


def _ranked(scores: dict[str, pa.Table], ranked: Mapping[str, np.ndarray]) -> pa.Table:
    for name, values in ranked.items():
        scores[name] = scores[name].set_column(scores[name].column_names.index("rank"), "rank", pa.array(values))
    return stacked(scores)
