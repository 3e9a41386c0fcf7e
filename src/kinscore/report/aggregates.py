"""What the pictures need beyond the result tables: binned figures that name no row, and do not grow with the data."""

from collections.abc import Sequence
from functools import singledispatch
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from kinscore.data import Classification, Dataset, MultiLabel, PositiveOnly, Regression, Task
from kinscore.data.intervals import fit_profile
from kinscore.data.metrics import share_removed
from kinscore.data.task import HeldOut
from kinscore.diagnostics.inputs import standardised
from kinscore.graph import Relation
from kinscore.linalg.threads import own_threads
from kinscore.resampling.iid import IidBootstrap
from kinscore.validation.bounds import metric_bounds
from kinscore.validation.cross_fit import CrossFit
from kinscore.validation.settings import BASELINES

Aggregate: TypeAlias = dict[str, Any]

MAX_RELATIONS = 4
# The Moran scatter covers this many standard deviations on either side of the mean.
REACH = 3.5
_CELLS = 28
_MAX_CLASSES = 8
_MAX_BINS = 10
_ROWS_PER_BIN = 30
_TOP_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)


@own_threads()
def of_links(data: Dataset) -> Aggregate:
    """For each relation, how the labels compare with those of the neighbours."""
    data = data.observed
    relations = islice(data.relations.items(), MAX_RELATIONS if data.labelled.any() else 0)
    found = {name: _likeness(data.task, data, graph) for name, graph in relations}
    return {"likeness": {name: each for name, each in found.items() if each}}


@own_threads()
def of_predictions(data: Dataset, held_out: CrossFit, name: str, level: float, interval: float) -> Aggregate:
    """The ordinary intervals of a model's lifts, and how its held-out predictions compare with the truth."""
    loss = held_out.loss(data, held_out.predictions[name])
    lifts = [share_removed(loss, held_out.loss(data, held_out.predictions[baseline])) for baseline in BASELINES]
    bounds = metric_bounds(lifts, IidBootstrap(data).on(held_out.rows), level)
    ordinary = {
        baseline: [each["lower"], each["upper"]]
        for baseline, each in zip(BASELINES, bounds, strict=True)
        if np.isfinite([each["lower"], each["upper"]]).all()
    }
    calibration = _calibration(data.task, held_out.held_out(data, name), held_out.halves, interval)
    return {"ordinary": ordinary, "loss": data.task.loss_name} | calibration


@singledispatch
def _likeness(task: Task, data: Dataset, graph: Relation) -> Aggregate:
    return {}


@_likeness.register
def _moran_scatter(task: Regression, data: Dataset, graph: Relation) -> Aggregate:
    """In a panel each period's mean is subtracted, so that the slope is the diagnostics' ``space_time``."""
    known, values = data.labelled, np.nan_to_num(data.target)[:, None]
    values = (values if data.timeline is None else data.timeline.centred(values, known))[known]
    if not np.ptp(values):
        return {}
    block = np.zeros((len(data), 2))
    block[known, 0], block[:, 1] = standardised(values)[0][:, 0], known
    sums = graph.product(block)
    is_linked = _is_linked(data, graph, sums[:, 1])
    if not is_linked.any():
        return {}
    own, around = block[is_linked, 0], sums[is_linked, 0] / sums[is_linked, 1]
    across, up = (np.clip((each / REACH + 1) * _CELLS / 2, 0, _CELLS - 1).astype(np.int32) for each in (own, around))
    density = np.bincount(across * _CELLS + up, minlength=_CELLS**2).reshape(_CELLS, _CELLS)
    means = _binned(own, np.ones(len(own)), {"own": own, "around": around})
    return {"scatter": {"density": density.tolist(), "slope": float(own @ around / len(own)), "bins": means}}


@_likeness.register
def _class_mixing(task: Classification, data: Dataset, graph: Relation) -> Aggregate:
    """The mean, over the rows of each class, of the share of their labelled neighbours in each class."""
    codes, names = task.groups(data.target[data.labelled]), _class_names(task)
    counts, column = np.bincount(codes, minlength=len(names)), np.arange(len(names))
    if len(names) > _MAX_CLASSES:
        shown = np.argsort(-counts, kind="stable")[: _MAX_CLASSES - 1]
        column[:], column[shown] = len(shown), np.arange(len(shown))
        names = [*(names[code] for code in shown), f"{len(names) - len(shown)} others"]
    block = np.zeros((len(data), len(names)), np.float32)
    block[data.labelled, column[codes]] = 1
    return {"mixing": found} if (found := _mixing(block, names, data, graph)) else {}


@_likeness.register
def _label_mixing(task: MultiLabel, data: Dataset, graph: Relation) -> Aggregate:
    """The same for the labels that vary most, of which a row may have several or none."""
    columns, names = task.named_columns(data.target[data.labelled], _MAX_CLASSES)
    block = np.zeros((len(data), len(names)), np.float32)
    block[data.labelled] = columns
    return {"label_mixing": found} if (found := _mixing(block, names, data, graph)) else {}


def _mixing(block: np.ndarray, names: Sequence[str | None], data: Dataset, graph: Relation) -> Aggregate:
    sums = graph.product(np.column_stack([block, data.labelled]))
    sums, totals = sums[:, :-1], sums[:, -1]
    is_linked = _is_linked(data, graph, totals)
    sizes = np.count_nonzero(block[is_linked], axis=0)
    if not sizes.any():
        return {}
    sums *= np.divide(1, totals, out=np.zeros_like(totals), where=is_linked)[:, None]
    shares = np.maximum(block.T @ sums, 0).astype(float)
    means, overall = shares / np.maximum(sizes, 1)[:, None], np.maximum(sums[is_linked].mean(axis=0, dtype=float), 0)
    found = {"classes": names, "rows": sizes.tolist(), "shares": means.tolist()}
    return found | {"all": overall.tolist(), "all_rows": int(is_linked.sum())}


def _class_names(task: Classification) -> list[str]:
    if isinstance(task, PositiveOnly):
        return ["not confirmed", "confirmed"]
    return [str(each) for each in task.classes.to_pylist()]


def _is_linked(data: Dataset, graph: Relation, labelled_weight: np.ndarray) -> np.ndarray:
    """Mark the labelled rows with a labelled neighbour. Shared entities subtract a row's own part, leaving rounding."""
    return data.labelled & (labelled_weight > 1e-6 * graph.degrees) & (graph.degrees > 0)


@singledispatch
def _calibration(task: Task, held_out: HeldOut, halves: Sequence[np.ndarray], interval: float) -> Aggregate:
    return {}


@_calibration.register
def _of_numbers(task: Regression, held_out: HeldOut, halves: Sequence[np.ndarray], interval: float) -> Aggregate:
    """Each half's intervals are learnt on the other, as they would cover their own errors by construction."""
    truth, predictions, evidence, weight = held_out
    columns = {"predicted": predictions, "observed": truth}
    if all(half.any() for half in halves):
        columns["covered"] = np.zeros(len(truth))
        for half in halves:
            profile = fit_profile(truth[~half], predictions[~half], evidence[~half])
            lower, upper = profile.bounds(predictions[half], evidence[half], interval)
            columns["covered"][half] = (lower <= truth[half]) & (truth[half] <= upper)
    return {"numbers": {"bins": _binned(predictions, weight, columns), "transform": task.transform, "level": interval}}


@_calibration.register
def _of_classes(task: Classification, held_out: HeldOut, halves: Sequence[np.ndarray], interval: float) -> Aggregate:
    """Of the positive class's probability or, with more than two classes, of the likeliest one's."""
    chosen = np.ones(len(held_out.truth), int) if task.is_binary else held_out.predictions.argmax(axis=1)
    chance = held_out.predictions[np.arange(len(chosen)), chosen]
    bins = _binned(chance, held_out.weight, {"predicted": chance, "observed": held_out.truth == chosen})
    return {"probabilities": {"bins": bins, "is_binary": task.is_binary}}


@_calibration.register
def _of_labels(task: MultiLabel, held_out: HeldOut, halves: Sequence[np.ndarray], interval: float) -> Aggregate:
    """Of every pair of a row and a label, by tenths, as bins of equal size would nearly all lie at zero."""
    chance, truth = held_out.predictions.ravel(), task.as_columns(held_out.truth).ravel()
    tenths, weight = np.minimum(chance * _MAX_BINS, _MAX_BINS - 1).astype(int), held_out.weight.repeat(len(task.labels))
    return {"labels": {"bins": _means(tenths, weight, {"predicted": chance, "observed": truth})}}


@_calibration.register
def _of_ranks(task: PositiveOnly, held_out: HeldOut, halves: Sequence[np.ndarray], interval: float) -> Aggregate:
    """The share of the hidden cases that rank within each top share of the unlabelled rows."""
    above = held_out.predictions[:, 1]
    return {"gains": {"cases": len(above), "points": [[top, float(np.mean(above <= top))] for top in _TOP_SHARES]}}


def _binned(key: np.ndarray, weight: np.ndarray, columns: dict[str, np.ndarray]) -> list[Aggregate]:
    """Return the ``rows`` and the columns' means in bins of about equal size. Equal keys share a bin."""
    count = int(np.clip(len(key) // _ROWS_PER_BIN, 1, _MAX_BINS))
    edges = np.quantile(key[:: -(-len(key) // 50_000)], np.arange(1, count) / count)
    return _means(np.searchsorted(edges, key), weight, columns)


def _means(bins: np.ndarray, weight: np.ndarray, columns: dict[str, np.ndarray]) -> list[Aggregate]:
    sizes, totals = np.bincount(bins), np.bincount(bins, weight)
    sums = {name: np.bincount(bins, weight * values) for name, values in columns.items()}
    return [
        {"rows": int(sizes[at])} | {name: float(each[at] / totals[at]) for name, each in sums.items()}
        for at in np.flatnonzero(totals)
    ]
