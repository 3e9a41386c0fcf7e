"""The tables of metrics and coefficients, with intervals from the relational bootstrap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.data.metrics import Metric, share_removed
from kinscore.data.top_k import Pool
from kinscore.linalg.threads import own_threads, together
from kinscore.models import Fitted
from kinscore.records import to_table
from kinscore.resampling import Bootstrap, Sample
from kinscore.validation.bounds import metric_bounds
from kinscore.validation.coefficients import coefficient_table
from kinscore.validation.cross_fit import CrossFit
from kinscore.validation.current import CURRENT, Current, read_current
from kinscore.validation.ranking import EXCESS_LOSS, ranking_table
from kinscore.validation.settings import BASELINES, GRAPH_BLIND, Settings
from kinscore.validation.training import Training, published

LOSS_REDUCTION = "loss_reduction"
FOLDS_ROW = "folds"
IN_SAMPLE = "Of the fit to all training rows, and not held out."

# A model, a metric and, for a lift, the baseline.
_Key: TypeAlias = tuple[str, str, str | None]

METRICS = pa.schema(
    [(name, pa.string()) for name in ("model", "metric", "label", "baseline")]
    + [(name, pa.float64()) for name in ("value", "lower", "upper")]
    + [("note", pa.string())]
)


@dataclass(frozen=True, eq=False)
class Assessment:
    """:param held_out: the predictions that the metrics are of, where they are kept."""

    metrics: pa.Table
    coefficients: pa.Table
    held_out: CrossFit | None = None

    @property
    def lift(self) -> dict[str, Any]:
        """The share of the better graph-blind model's loss that the job's model removes."""
        return self._least_lift(GRAPH_BLIND)

    def _least_lift(self, baselines: Sequence[str]) -> dict[str, Any]:
        rows = [find_metric(self.metrics, LOSS_REDUCTION, baseline) for baseline in baselines]
        row = min(rows, key=lambda each: -np.inf if each["value"] is None else each["value"])
        return {key: value for key, value in row.items() if key != "label"}

    @property
    def lift_over_current(self) -> dict[str, Any] | None:
        """The lift over the user's current scores, in the first of these metrics that they have."""
        rows = {row["metric"]: row for row in self.metrics.to_pylist() if row["baseline"] == CURRENT}
        return next((rows[metric] for metric in (LOSS_REDUCTION, "auc", "accuracy") if metric in rows), None)

    @property
    def folds(self) -> dict[str, Any]:
        """The ``scheme`` that ran, the ``count`` of its folds, and a ``description``."""
        row = find_metric(self.metrics, FOLDS_ROW)
        return {"scheme": row["label"], "count": int(row["value"]), "description": row["note"]}


def find_metric(metrics: pa.Table, metric: str, baseline: str | None = None) -> dict[str, Any]:
    """Return the row of the job's own model, which comes before the others'."""
    return next(row for row in metrics.to_pylist() if (row["metric"], row["baseline"]) == (metric, baseline))


@own_threads()
def assess(data: Dataset, training: Training, settings: Settings, bootstrap: Bootstrap | None = None) -> Assessment:
    name, fitted, held_out = training.scorer.name, training.scorer.fitted, published(data, training.cross_fit)
    bootstrap = bootstrap or settings.bootstrap_of(fitted.view(data))
    # Communities are found on one core, while the other works out the influence on the coefficients.
    metrics, coefficients = together(
        lambda: metric_table(data, held_out, name, fitted, bootstrap, settings),
        lambda: coefficient_table(data, fitted, bootstrap, settings),
    )
    return Assessment(metrics, coefficients, held_out)


@own_threads()
def metric_table(
    data: Dataset, held_out: CrossFit, name: str, fitted: Fitted, bootstrap: Bootstrap, settings: Settings
) -> pa.Table:
    """Each model's held-out metrics, the job's paired lift over each baseline, its fit's statistics, and the folds."""
    sample = bootstrap.on(held_out.rows)
    rows = bounded_rows(_compare(data, held_out, name, BASELINES, settings.k), sample, settings.level)
    if settings.current:
        rows += _against_current(data, held_out, name, bootstrap, sample, settings)
    rows += statistic_rows(name, fitted.statistics(data, settings.seed), IN_SAMPLE)
    rows += [
        {
            "model": name,
            "metric": EXCESS_LOSS,
            "label": row["weights"],
            "value": row[EXCESS_LOSS],
            "note": row["verdict"],
        }
        | {end: row[end] for end in ("lower", "upper")}
        for row in ranking_table(fitted).to_pylist()
    ]
    rows.append(folds_row(name, held_out.folds.max() + 1, held_out.scheme, held_out.description))
    return to_table(rows, METRICS)


def statistic_rows(name: str, statistics: Mapping[str, float], note: str) -> list[dict[str, Any]]:
    return [{"model": name, "metric": key, "value": value, "note": note} for key, value in statistics.items()]


def folds_row(name: str, count: int, scheme: str, description: str) -> dict[str, Any]:
    """Return the row that ``Assessment.folds`` reads."""
    return {"model": name, "metric": FOLDS_ROW, "value": float(count), "label": scheme, "note": description}


def metric_names(data: Dataset, k: int) -> list[str]:
    """Return the metrics that a model of this dataset will have, without fitting one."""
    task, rows = data.task, data.training_rows[:2]
    constant = task.constant(data.target[rows], data.weight[rows])
    predictions = task.hold_out(lambda some: np.array([constant] * len(some)), rows, rows)
    return list(task.metrics(data.target[rows], predictions, np.zeros(len(rows)), k))


def _compare(data: Dataset, held_out: CrossFit, name: str, baselines: Sequence[str], k: int) -> dict[_Key, Metric]:
    truth, predictions, fitted_on = data.target[held_out.rows], held_out.predictions, data.weight > 0
    scored, unlabelled = int(data.scored.sum()), int(np.sum(data.scored & ~data.labelled))
    if "sample.nodes" in data.counts and scored:
        # The top k are taken from all the shards.
        scored, unlabelled = data.counts["rows_to_score"], data.counts["rows_to_score"] * unlabelled // scored
    pool = Pool(scored or len(data.training_rows), float(data.labelled[fitted_on].mean()), unlabelled)
    measured = {model: data.task.metrics(truth, each, held_out.folds, k, pool) for model, each in predictions.items()}
    losses = {model: held_out.loss(data, predictions[model]) for model in (name, *baselines)}
    return with_lifts(measured, losses, name, baselines)


def with_lifts(
    measured: dict[str, dict[str, Metric]], losses: dict[str, Metric], name: str, baselines: Sequence[str]
) -> dict[_Key, Metric]:
    """Return every model's metrics, and one model's lift in each that a baseline has too."""
    found: dict[_Key, Metric] = {
        (model, metric, None): value for model, values in measured.items() for metric, value in values.items()
    }
    for baseline in baselines:
        found[name, LOSS_REDUCTION, baseline] = share_removed(losses[name], losses[baseline])
        for metric, value in measured[baseline].items():
            found[name, metric, baseline] = measured[name][metric].lift_over(value)
    return found


def _against_current(
    data: Dataset, held_out: CrossFit, name: str, bootstrap: Bootstrap, sample: Sample, settings: Settings
) -> list[dict[str, Any]]:
    """The current scores' metrics and the lifts over them, both on the held-out rows that have such a score."""
    assert held_out.current is not None
    assert settings.current is not None
    lacks, note = read_current(data, settings.current).lacks, None
    is_known = Current(held_out.current).is_known
    if not is_known.any():
        metrics = [each for each in (LOSS_REDUCTION, *metric_names(data, settings.k)) if each not in lacks]
        note = "No held-out row has a current score."
        return [{"model": name, "metric": metric, "baseline": CURRENT, "note": note} for metric in metrics]
    pair = replace(held_out, predictions={name: held_out.predictions[name], CURRENT: held_out.current}).take(is_known)
    if not is_known.all():
        sample = bootstrap.on(pair.rows)
        note = f"On the {is_known.sum():,} of {len(is_known):,} held-out rows that have a current score."
    found = _compare(data, pair, name, [CURRENT], settings.k)
    found = {key: each for key, each in found.items() if CURRENT in key and key[1] not in lacks}
    rows = bounded_rows(found, sample, settings.level)
    return [row | {"note": " ".join(filter(None, [note, row["note"]])) or None} for row in rows]


def bounded_rows(found: dict[_Key, Metric], sample: Sample, level: float) -> list[dict[str, Any]]:
    bounds = metric_bounds(list(found.values()), sample, level)
    return [
        {"model": model, "metric": metric, "baseline": versus, "value": each.value}
        | interval
        | {"note": each.note or interval.get("note")}
        for ((model, metric, versus), each), interval in zip(found.items(), bounds, strict=True)
    ]
