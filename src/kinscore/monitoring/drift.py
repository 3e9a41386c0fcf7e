"""How far a day's features, graph, autocorrelation and scores are from those of the training run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset, LinkData
from kinscore.data.columns import as_kind, kind_of
from kinscore.diagnostics.table import DIAGNOSTICS
from kinscore.graph import Relation
from kinscore.monitoring.histogram import Histogram
from kinscore.records import to_table
from kinscore.stored import stored

LEAST_ROWS = 100
_MOST_ROWS = 100_000
_AUTOCORRELATIONS = ("moran", "assortativity", "temporal", "space_time")
# The rows to score are compared where both runs have enough of them, and else all rows.
_SCORED, _ALL = "rows to score", "rows"

_Row = dict[str, Any]


@stored("population")
@dataclass(frozen=True, eq=False)
class Population:
    """Some rows' features, and their degrees by relation."""

    features: dict[str, Histogram]
    degrees: dict[str, Histogram]
    labelled_neighbours: Histogram | None


@stored("profile")
@dataclass(frozen=True, eq=False)
class Profile:
    """What a training run saw of one target. It holds counts in bins, and nothing of any one row.

    :param autocorrelation: the target's, as rows of the diagnostics.
    """

    populations: dict[str, Population]
    autocorrelation: list[_Row]
    scores: Histogram | None

    @classmethod
    def of(cls, data: Dataset | LinkData, diagnostics: pa.Table) -> "Profile":
        populations = {
            name: Population(
                {key: Histogram.of(column.take(rows)) for key, column in data.features.columns.items()},
                {key: Histogram.of(_column(each.degrees, rows)) for key, each in _relations(data).items()},
                Histogram.of(_column(data.labelled_neighbours, rows)) if isinstance(data, Dataset) else None,
            )
            for name, rows in _populations(data).items()
        }
        return cls(populations, _autocorrelation(data, diagnostics), None)

    def with_scores(self, sample: pa.Array) -> "Profile":
        return replace(self, scores=Histogram.of(sample) if len(sample) >= LEAST_ROWS else None)

    def shared_population(self, data: Dataset | LinkData) -> tuple[str, Population, np.ndarray]:
        return next(
            (name, self.populations[name], rows)
            for name, rows in _populations(data).items()
            if name in self.populations
        )


def score_sample(predictions: np.ndarray) -> pa.Array:
    """Return some predictions as one column: a number, the second class's probability, or the likeliest class."""
    sample = predictions[_thinned(np.arange(len(predictions)))]
    if sample.ndim == 2 and sample.shape[1] > 2:
        return pa.array(sample.argmax(axis=1)).cast(pa.string())
    return pa.array(sample[:, -1] if sample.ndim == 2 else sample, pa.float64())


def drift_table(profile: Profile, data: Dataset | LinkData, diagnostics: pa.Table, scores: pa.Array) -> pa.Table:
    """Return rows for the diagnostics, with the statistics drift_feature, _graph, _autocorrelation and _scores."""
    among, before, rows = profile.shared_population(data)
    found = [
        {"variable": name, "statistic": "drift_feature"} | _moved(histogram, column, among)
        for name, histogram, column in _features(before, data, rows)
    ]
    graph: list[tuple[str, str | None, Histogram, np.ndarray]] = [
        ("degree", name, before.degrees[name], relation.degrees)
        for name, relation in _relations(data).items()
        if name in before.degrees
    ]
    if before.labelled_neighbours and isinstance(data, Dataset):
        graph.append(("labelled_neighbours", None, before.labelled_neighbours, data.labelled_neighbours))
    found += [
        {"variable": variable, "relation": name, "statistic": "drift_graph"}
        | _moved(histogram, _column(values, rows), among)
        for variable, name, histogram, values in graph
    ]
    found += _autocorrelation_changes(profile.autocorrelation, _autocorrelation(data, diagnostics))
    last: _Row = {"note": f"undefined: both runs need {LEAST_ROWS} rows to score"}
    if profile.scores is not None and len(scores) >= LEAST_ROWS:
        last = _moved(profile.scores, scores, _SCORED)
    scored = data.task.target if isinstance(data, Dataset) else "probability"
    return to_table([*found, {"variable": scored, "statistic": "drift_scores"} | last], DIAGNOSTICS)


def emptied_features(profile: Profile, data: Dataset | LinkData) -> list[str]:
    """Return an objection to each feature that most rows had at training, and that next to none have now."""
    among, before, rows = profile.shared_population(data)
    return [
        f'Feature "{name}" is NULL in {column.null_count:,} of {len(column):,} {among}, and at training in '
        f"{histogram.null_share:.0%}. Check the source or, if it is gone for good, remove it and train again."
        for name, histogram, column in _features(before, data, rows)
        if histogram.null_share < 0.5 and column.null_count >= 0.99 * len(column)
    ]


def _relations(data: Dataset | LinkData) -> Mapping[str, Relation]:
    return {"edges": data.undirected, **data.others} if isinstance(data, LinkData) else data.relations


def _populations(data: Dataset | LinkData) -> dict[str, np.ndarray]:
    """A panel's history hardly changes, so only its newest period is watched."""
    if isinstance(data, LinkData):
        return {_ALL: _thinned(np.arange(len(data)))}
    is_newest = np.ones(len(data), bool)
    if data.timeline is not None:
        is_newest = data.timeline.period == data.timeline.period.max()
    scored = np.flatnonzero(is_newest & data.scored)
    found = {_SCORED: scored} if len(scored) >= LEAST_ROWS else {}
    return {name: _thinned(rows) for name, rows in (found | {_ALL: np.flatnonzero(is_newest)}).items()}


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, _MOST_ROWS).astype(int)] if len(rows) > _MOST_ROWS else rows


def _column(values: np.ndarray, rows: np.ndarray) -> pa.Array:
    return pa.array(values[rows].astype(float))


def _features(
    before: Population, data: Dataset | LinkData, rows: np.ndarray
) -> Iterator[tuple[str, Histogram, pa.Array]]:
    for name in filter(before.features.__contains__, data.features.columns):
        histogram = before.features[name]
        column = as_kind(data.features.columns[name], histogram.kind)
        if kind_of(column) == histogram.kind:
            yield name, histogram, column.take(rows)


def _moved(before: Histogram, column: pa.Array, among: str) -> _Row:
    now = before.counting(column)
    note = f"population stability index of {len(column):,} {among}"
    if abs(now.null_share - before.null_share) >= 0.01:
        note += f"; NULL in {now.null_share:.0%}, and at training in {before.null_share:.0%}"
    return {"value": before.instability(now), "note": note}


def _autocorrelation(data: Dataset | LinkData, diagnostics: pa.Table) -> list[_Row]:
    if isinstance(data, LinkData):
        return []
    rows = diagnostics.select(["variable", "relation", "hop", "statistic", "value"]).to_pylist()
    return [
        row
        for row in rows
        if row["variable"] == data.task.target and row["statistic"] in _AUTOCORRELATIONS and row["hop"] in (1, None)
    ]


def _autocorrelation_changes(before: list[_Row], now: list[_Row]) -> Iterator[_Row]:
    today: Mapping[tuple[str, str], float | None] = {(row["relation"], row["statistic"]): row["value"] for row in now}
    for row in before:
        then, value = row["value"], today.get((row["relation"], row["statistic"]))
        change: _Row = {"note": f"undefined: one of the runs has no {row['statistic']}"}
        if then is not None and value is not None:
            change = {
                "value": abs(value - then),
                "note": f"{row['statistic']} is {value:.2f}, and at training {then:.2f}",
            }
        yield {"variable": row["variable"], "relation": row["relation"], "statistic": "drift_autocorrelation"} | change
