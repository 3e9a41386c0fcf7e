"""The tables of metrics and coefficients, with intervals from the relational bootstrap."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from kinscore.data import Dataset
from kinscore.data.metrics import Metric, share_removed
from kinscore.linalg.threads import own_threads
from kinscore.records import to_table
from kinscore.resampling import Bootstrap, make_bootstrap
from kinscore.validation.bounds import metric_bounds
from kinscore.validation.coefficients import coefficient_table
from kinscore.validation.training import BASELINES, GRAPH_BLIND, Settings, Training, published

LOSS_REDUCTION = "loss_reduction"

METRICS = pa.schema(
    [(name, pa.string()) for name in ("model", "metric", "label", "baseline")]
    + [(name, pa.float64()) for name in ("value", "lower", "upper")]
    + [("note", pa.string())]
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


def assess(data: Dataset, training: Training, settings: Settings) -> Assessment:
    bootstrap = make_bootstrap(data, settings.bootstrap, settings.seed)
    coefficients = coefficient_table(data, training.scorer.fitted, bootstrap, settings)
    return Assessment(metric_table(data, training, bootstrap, settings), coefficients)


@own_threads()
def metric_table(data: Dataset, training: Training, bootstrap: Bootstrap, settings: Settings) -> pa.Table:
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
    bounds = metric_bounds(list(found.values()), bootstrap.on(held_out.rows), settings.level)
    rows = [
        {"model": model, "metric": metric, "baseline": versus, "value": each.value} | interval
        for ((model, metric, versus), each), interval in zip(found.items(), bounds, strict=True)
    ]
    return to_table(rows, METRICS)
