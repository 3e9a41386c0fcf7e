"""Published scores, measured against the labels that have arrived since."""

import json
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data import Dataset, MultiLabel
from kinscore.data.metrics import Metric, mean_of
from kinscore.data.top_k import Pool
from kinscore.errors import DataError
from kinscore.extension_types import bare
from kinscore.monitoring.live_labels import label_lines
from kinscore.records import to_table
from kinscore.resampling import Bootstrap
from kinscore.validation import Settings
from kinscore.validation.assessment import METRICS
from kinscore.validation.bounds import metric_bounds
from kinscore.validation.current import as_current

LIVE = "live"
LIVE_METRICS = METRICS.append(pa.field("scored_as_of", pa.timestamp("us", "UTC")))
_LEAST_LABELS = 10
# A label can take a day or months to arrive. Doubling covers both, and reads the scores of eight runs at most.
_RUNS_BACK = (1, 2, 4, 8, 16, 32, 64, 128)
# With another value for any of these, earlier scores answer another question than today's labels.
_QUESTION = ("target", "positive", "labels", "horizon", "partition_by")
# A merge leaves only the rows that were not scored again, which are no fair sample. Erasing ids takes a few.
_LEAST_SHARE_LEFT = 0.9


def runs_to_judge(runs: pa.Table, job: Mapping[str, Any], as_of: datetime) -> dict[datetime, float]:
    """Choose among the runs that published before ``as_of``. Return how many of each one's scores must be left.

    :param runs: the job's records, oldest first.
    :param job: today's, as it is recorded.
    """
    published = {row["as_of"]: row for row in runs.to_pylist() if row["status"] == "published" and row["as_of"] < as_of}
    latest_first = list(published.values())[::-1]
    return {
        row["as_of"]: _LEAST_SHARE_LEFT * _rows_published(json.loads(row["counts"]))
        for row in (latest_first[back - 1] for back in _RUNS_BACK if back <= len(latest_first))
        if all(json.loads(row["resolved_job"]).get(key) == job.get(key) for key in _QUESTION)
    }


def _rows_published(counts: Mapping[str, int]) -> int:
    return counts["rows_to_score"] - counts.get("withheld_rows", 0)


def published_columns(data: Dataset) -> list[str]:
    """Return the columns of the scores that ``live_metrics`` reads."""
    wanted = [field.name for field in (*data.task.line_keys, *data.task.fields) if field.name != "confidence"]
    return [*data.keys.column_names, "is_labelled", *wanted]


def rows_scored(data: Dataset, scores: pa.Table) -> int:
    """Count the rows that some published scores are for, each of which may have several lines."""
    return len(pc.unique(plain(scores[data.keys.column_names[0]]))) if data.task.line_keys else len(scores)


def live_metrics(
    data: Dataset,
    scores: pa.Table,
    as_of: datetime,
    bootstrap: Callable[[], Bootstrap],
    settings: Settings,
    share: float = 1.0,
) -> pa.Table:
    """Measure one run's scores on the rows that had no label then and have one now.

    :param share: how much of that run's scores these are. The top k are taken from all.
    """
    scores = scores.select(published_columns(data)).filter(pc.invert(scores["is_labelled"]))
    positions, rows_by_line = _now_labelled(data, scores)
    rows, places = np.unique(rows_by_line, return_inverse=True)
    if len(rows) < _LEAST_LABELS:
        return LIVE_METRICS.empty_table()
    shared = {"model": LIVE, "scored_as_of": as_of}
    try:
        # Targets of different types share a column of text.
        prediction = scores["prediction"].cast(data.task.fields[0].type)
        scores = scores.drop_columns("prediction").append_column("prediction", prediction)
        if isinstance(data.task, MultiLabel):
            found = label_lines(data.task, data.target[rows], scores.take(positions), places)
        else:
            found = _measured(data, scores, positions, rows, settings.k, share)
    except (DataError, pa.ArrowInvalid) as error:
        return to_table([shared | {"note": f"These scores do not fit today's target. {error}"}], LIVE_METRICS)
    bounds = metric_bounds(list(found.values()), bootstrap().on(rows), settings.level)
    among = f"On the {len(rows):,} of {rows_scored(data, scores):,} rows whose labels have arrived."
    measured = [
        shared
        | interval
        | {"metric": name, "value": each.value, "note": f"{among} {interval.get('note') or ''}".strip()}
        for (name, each), interval in zip(found.items(), bounds, strict=True)
    ]
    return to_table(measured, LIVE_METRICS)


def _measured(
    data: Dataset, scores: pa.Table, positions: np.ndarray, rows: np.ndarray, k: int, share: float
) -> dict[str, Metric]:
    task, truth = data.task, data.target[rows]
    column, holds = _telling_column(scores)
    current = as_current(task, "a published score", column, holds)
    others = np.setdiff1d(np.arange(len(scores)), positions, assume_unique=True)
    predictions = task.hold_out(current.predictions.__getitem__, positions, others)
    pool = Pool(round(len(scores) / share), data.labelled.mean(), round(len(others) / share))
    found = task.metrics(truth, predictions, np.zeros(len(rows)), k, pool)
    found = {name: each for name, each in found.items() if name not in current.lacks and not np.isnan(each.value)}
    if "accuracy" in found:
        # The job's threshold decided what was published.
        chosen = as_current(task, "a published class", scores["prediction"].combine_chunks(), "class").predictions[
            positions
        ]
        found["accuracy"] = task.metrics(truth, chosen, np.zeros(len(rows)), k)["accuracy"]
    if "lower" in scores.column_names:
        actual = task.restore(truth)
        lower, upper = (scores[name].take(positions).to_numpy() for name in ("lower", "upper"))
        found["coverage"] = mean_of(((lower <= actual) & (actual <= upper)).astype(float), 1, (0, 1))
    return found


def _telling_column(scores: pa.Table) -> tuple[pa.Array, str | None]:
    """Return the column that says most of each row, and what it holds."""
    if "probability" in scores.column_names and not scores["probability"].null_count:
        return scores["probability"].combine_chunks(), "probability"
    if "rank" in scores.column_names:
        return pc.negate(scores["rank"].combine_chunks()), "score"
    return scores["prediction"].combine_chunks(), None


def _now_labelled(data: Dataset, scores: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions among the scores of the rows that have a label, and those rows of the dataset, in order."""
    labelled = np.flatnonzero(data.labelled)
    ours = [plain(column) for column in data.keys.take(labelled).columns]
    theirs = [
        plain(scores[name]).cast(own.type, safe=False) for name, own in zip(data.keys.column_names, ours, strict=True)
    ]
    keys = [str(number) for number in range(len(ours))]
    pairs = pa.table([*theirs, np.arange(len(scores))], [*keys, "position"]).join(
        pa.table([*ours, labelled], [*keys, "row"]), keys, join_type="inner"
    )
    pairs = pairs.sort_by("row")
    return pairs["position"].to_numpy(), pairs["row"].to_numpy()


def plain(column: pa.ChunkedArray) -> pa.Array:
    """Return keys in a type that Arrow can match."""
    return bare(column.combine_chunks())
