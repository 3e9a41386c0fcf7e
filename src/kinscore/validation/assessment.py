"""The tables of metrics and coefficients, with intervals from the relational bootstrap."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from kinscore.data import Dataset
from kinscore.data.metrics import Metric, share_removed
from kinscore.linalg.product import LANES
from kinscore.linalg.threads import own_threads
from kinscore.models import Fitted
from kinscore.records import to_table
from kinscore.resampling import CommunityBootstrap
from kinscore.validation.training import BASELINES, GRAPH_BLIND, Settings, Training, published

LOSS_REDUCTION = "loss_reduction"

METRICS = pa.schema(
    [(name, pa.string()) for name in ("model", "metric", "label", "baseline")]
    + [(name, pa.float64()) for name in ("value", "lower", "upper")]
)
COEFFICIENTS = pa.schema(
    [(name, pa.string()) for name in ("term", "label", "relation")]
    + [(name, pa.float64()) for name in ("estimate", "std_error", "lower", "upper")]
    + [("method", pa.string()), ("classical_std_error", pa.float64())]
)


@dataclass(frozen=True, eq=False)
class Assessment:
    metrics: pa.Table
    coefficients: pa.Table

    @property
    def lift(self) -> dict[str, Any]:
        """The share of the graph-blind model's loss that the job's model removes."""
        row = find_lift(self.metrics, LOSS_REDUCTION, GRAPH_BLIND)
        return {key: value for key, value in row.items() if key != "label"}


def find_lift(metrics: pa.Table, metric: str, baseline: str) -> dict[str, Any]:
    return next(row for row in metrics.to_pylist() if (row["metric"], row["baseline"]) == (metric, baseline))


@own_threads()
def make_bootstrap(data: Dataset, settings: Settings) -> CommunityBootstrap:
    entities = None if data.timeline is None else data.timeline.entity
    return CommunityBootstrap(data.graph, data.observed.labelled & (data.weight > 0), settings.seed, entities)


def assess(data: Dataset, training: Training, settings: Settings) -> Assessment:
    bootstrap = make_bootstrap(data, settings)
    coefficients = coefficient_table(data, training.scorer.fitted, bootstrap, settings)
    return Assessment(metric_table(data, training, bootstrap, settings), coefficients)


@own_threads()
def metric_table(data: Dataset, training: Training, bootstrap: CommunityBootstrap, settings: Settings) -> pa.Table:
    """Each model's held-out metrics, then the paired lift of the job's model over each baseline."""
    held_out, task, name = training.cross_fit, data.task, training.name
    truth = data.target[held_out.rows]
    predictions = published(data, held_out)
    predictions = {name: predictions[training.scorer.name], **predictions}
    measured = {model: task.metrics(truth, each, held_out.folds, settings.k) for model, each in predictions.items()}
    found: dict[tuple[str, str, str | None], Metric] = {
        (model, metric, None): value for model, values in measured.items() for metric, value in values.items()
    }
    losses = {model: held_out.loss(data, each) for model, each in predictions.items()}
    for baseline in BASELINES:
        found[name, LOSS_REDUCTION, baseline] = share_removed(losses[name], losses[baseline])
        for metric, value in measured[name].items():
            found[name, metric, baseline] = value.lift_over(measured[baseline][metric])
    spread = bootstrap.on(held_out.rows).spread(np.column_stack([metric.influence for metric in found.values()]))
    rows = []
    for ((model, metric, versus), each), reach in zip(found.items(), spread.half_widths(settings.level), strict=True):
        # Where no row moves a metric, as with a recall of zero, resampling says nothing of its error.
        reach = reach if reach > 1e-12 * abs(each.value) else np.nan
        lower, upper = np.clip([each.value - reach, each.value + reach], *each.bounds)
        rows.append(
            {"model": model, "metric": metric, "baseline": versus, "value": each.value, "lower": lower, "upper": upper}
        )
    return to_table(rows, METRICS)


@own_threads()
def coefficient_table(data: Dataset, fitted: Fitted, bootstrap: CommunityBootstrap, settings: Settings) -> pa.Table:
    terms, influence = fitted.terms(), fitted.influence(data, settings.seed)
    errors, reaches = np.full((2, len(terms)), np.nan)
    if influence is not None:
        sample = bootstrap.on(influence.rows)
        for start in range(0, len(influence.terms), LANES // 2):
            part = slice(start, start + LANES // 2)
            spread = sample.spread(influence.values(part))
            errors[influence.terms[part]] = spread.std_errors
            reaches[influence.terms[part]] = spread.half_widths(settings.level)
    # Resampling misses a term that rests on one community, which leaves no residual there, and part of the error
    # that a network term gets from links between communities. An intercept has neither fault.
    has_floor = np.array([term.name != "intercept" for term in terms], bool)
    classical = np.array([term.classical_std_error for term in terms]) * (has_floor & (errors > 0))
    errors, reaches = np.fmax(errors, classical), np.fmax(reaches, classical * ndtri((1 + settings.level) / 2))
    rows = [
        {
            "term": term.name,
            "label": term.label,
            "relation": term.relation,
            "estimate": term.estimate,
            "classical_std_error": term.classical_std_error,
        }
        for term in terms
    ]
    # No row moves a term whose error is zero, so the data cannot say how far it might be off.
    for at in np.flatnonzero(errors > 0):
        estimate, reach = terms[at].estimate, reaches[at]
        rows[at].update(std_error=errors[at], lower=estimate - reach, upper=estimate + reach, method=settings.bootstrap)
    return to_table(rows, COEFFICIENTS)
