"""A fitted model with all that it needs to turn a dataset into a table of scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from kinscore.batched import gathered, strips
from kinscore.caching import cached_property
from kinscore.data import Classification, Dataset, Task
from kinscore.data.targets import one_target
from kinscore.data.task import Calibration, Lines
from kinscore.errors import DataError, JobError
from kinscore.linalg.threads import own_threads
from kinscore.models import Fitted
from kinscore.reason_limits import MAX_NEIGHBOURS, NEIGHBOURS
from kinscore.stored import stored
from kinscore.validation.batches import Batch, in_order, predict_batches
from kinscore.validation.reasons import reason_schema, reason_table


def score_schema(data: Dataset, task: Task | None = None) -> pa.Schema:
    task = task or data.task
    (prediction, *others), kept = task.fields, data.kept.schema if data.kept else []
    own = [each.name for each in task.line_keys]
    if name := next((each.name for each in (*data.keys.schema, *kept) if each.name.lower() in own), None):
        key = "nodes.id" if name in data.keys.column_names else "output.keep"
        raise JobError(f'{key}: the scores have their own column "{name}". Rename it in the source.')
    evidence = [pa.field("is_labelled", pa.bool_()), pa.field("labelled_neighbours", pa.int64())]
    return pa.schema([*data.keys.schema, *task.line_keys, prediction, *evidence, *others, *kept])


def class_schema(data: Dataset, task: Task | None = None) -> pa.Schema:
    task = task or data.task
    task.check_takes("output.classes")
    if not isinstance(task, Classification):
        raise JobError(f'output.classes: "{task.target}" is a number, so it has no classes. Remove the key.')
    return data.side_schema("classes", [pa.field("label", task.classes.type), pa.field("probability", pa.float64())])


@stored("scorer")
@dataclass(frozen=True, eq=False)
class Scorer:
    """Only a tree, for the sake of its rules and its SQL, keeps the last two.

    :param sources: those of the dataset that it was fitted on.
    :param complete: the features that had no NULL there.
    """

    name: str
    task: Task
    fitted: Fitted
    calibration: Calibration
    sources: dict[str, tuple[str, str]] = field(default_factory=dict)
    complete: tuple[str, ...] = ()

    def score(
        self, data: Dataset, interval: float = 0.9, threshold: float = 0.5, min_probability: float = 0
    ) -> pa.Table:
        """Score the rows that the dataset marks. A labelled row is scored with its own label hidden."""
        return self.scoring(data).scores(interval, threshold, min_probability)

    def classes(self, data: Dataset) -> pa.Table:
        """Return every class's probability for the rows that ``score`` scores."""
        return self.scoring(data).classes()

    def reasons(self, data: Dataset, neighbours: int = NEIGHBOURS) -> pa.Table:
        """Split each score into what own features and links add, and name the neighbours that weighed most."""
        return self.scoring(data).reasons(neighbours)

    def scoring(self, data: Dataset, out_of_fold: Sequence[Batch] = ()) -> "Scoring":
        """:param out_of_fold: predictions, made already, of some rows of this same dataset."""
        if one_target(data).scored.any():
            data = self.fitted.view(data.under(self.task))
        return Scoring(self, data, out_of_fold)


@dataclass(frozen=True, eq=False)
class Scoring:
    """The predictions for one dataset, made once for all the tables that describe them."""

    scorer: Scorer
    data: Dataset
    out_of_fold: Sequence[Batch]

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.flatnonzero(self.data.scored)

    @cached_property
    @own_threads()
    def batches(self) -> list[Batch]:
        batches, waiting = list(self.out_of_fold), self.data.scored.copy()
        for batch in batches:
            waiting[batch.rows] = False
        batches += predict_batches(self.scorer.fitted, self.data, np.flatnonzero(waiting))
        _check_finite(*(batch.predictions for batch in batches))
        return batches

    @cached_property
    def _predicted(self) -> tuple[np.ndarray, np.ndarray]:
        """The predictions, and the evidence that each was made from."""
        batches = self.batches
        predictions, evidence = [batch.predictions for batch in batches], [batch.evidence for batch in batches]
        return in_order(batches, predictions), in_order(batches, evidence)

    @property
    def predictions(self) -> np.ndarray:
        """Those of the rows to score, on the task's scale and before calibration."""
        return self._predicted[0] if len(self._rows) else np.zeros(0)

    @property
    def watched(self) -> np.ndarray:
        """The predictions as drift is measured on them."""
        return self.scorer.task.watched(self.predictions) if len(self._rows) else self.predictions

    def scores(self, interval: float, threshold: float, min_probability: float = 0) -> pa.Table:
        task = self.scorer.task
        if min_probability:
            task.check_takes("output.min_probability")
        if not 0 <= min_probability <= 1:
            raise JobError(f"min_probability: expected a number from 0 to 1, not {min_probability!r}.")
        schema = score_schema(self.data, task)
        if not len(self._rows):
            return schema.empty_table()
        parts = task.lines(*self._predicted, self.scorer.calibration, interval, threshold, min_probability)
        with np.errstate(over="ignore"):
            return gathered(schema, (self._table(lines, schema) for lines in parts))

    def _table(self, lines: Lines, schema: pa.Schema) -> pa.Table:
        data, rows, through_prediction = self.data, self._rows[lines.rows], len(self.scorer.task.line_keys) + 1
        _check_finite(*lines.columns)
        first, others = lines.columns[:through_prediction], lines.columns[through_prediction:]
        evidence = data.labelled[rows], data.labelled_neighbours[rows]
        kept = data.kept.take(rows).columns if data.kept else []
        return pa.Table.from_arrays([*data.keys.take(rows).columns, *first, *evidence, *others, *kept], schema=schema)

    def classes(self) -> pa.Table:
        task, rows = self.scorer.task, self._rows
        schema = class_schema(self.data, task)
        assert isinstance(task, Classification)
        if not len(rows):
            return schema.empty_table()
        return gathered(schema, (self._classes(task, strip, schema) for strip in strips(len(rows), len(task.classes))))

    def _classes(self, task: Classification, strip: slice, schema: pa.Schema) -> pa.Table:
        (predictions, evidence), rows, count = self._predicted, self._rows[strip], len(task.classes)
        published = task.probabilities(predictions[strip], evidence[strip], self.scorer.calibration)
        chances = pa.nulls(len(rows) * count, pa.float64()) if published is None else published.ravel()
        keys, labels = self.data.keys.take(np.repeat(rows, count)), task.classes.take(np.tile(range(count), len(rows)))
        return pa.Table.from_arrays([*keys.columns, labels, chances], schema=schema)

    @own_threads()
    def reasons(self, neighbours: int, average: np.ndarray | None = None) -> pa.Table:
        """:param average: as in ``reason_table``."""
        if (
            isinstance(neighbours, bool)
            or not isinstance(neighbours, int | np.integer)
            or not 1 <= neighbours <= MAX_NEIGHBOURS
        ):
            raise JobError(f"neighbours: expected a whole number from 1 to {MAX_NEIGHBOURS}, not {neighbours!r}.")
        schema = reason_schema(self.data, self.scorer.task)
        if not len(self._rows):
            return schema.empty_table()
        return reason_table(self.scorer.fitted, self.data, self.scorer.calibration, self.batches, neighbours, average)


def _check_finite(*columns: np.ndarray | pa.Array) -> None:
    if not all(np.isfinite(each).all() for each in columns if isinstance(each, np.ndarray)):
        raise DataError("Some scores are not finite. Check the features of the rows to score for extreme values.")
