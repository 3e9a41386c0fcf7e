"""A fitted model with all that it needs to turn a dataset into a table of scores."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset, Task
from kinscore.data.task import Calibration
from kinscore.errors import DataError
from kinscore.linalg.threads import own_threads
from kinscore.models import Fitted
from kinscore.stored import stored
from kinscore.validation.cross_fit import CrossFit
from kinscore.validation.folds import FOLDS

# The other schemes hide a row's neighbours on purpose, so their predictions are worse than its score need be.
_KEEP_NEIGHBOURS = ("random", "forward", "column")


def score_schema(data: Dataset, task: Task | None = None) -> pa.Schema:
    prediction, *others = (task or data.task).fields
    evidence = [pa.field("is_labelled", pa.bool_()), pa.field("labelled_neighbours", pa.int64())]
    return pa.schema([*data.keys.schema, prediction, *evidence, *others, *(data.kept.schema if data.kept else [])])


@stored("scorer")
@dataclass(frozen=True, eq=False)
class Scorer:
    name: str
    task: Task
    fitted: Fitted
    calibration: Calibration

    @own_threads()
    def score(
        self, data: Dataset, interval: float = 0.9, threshold: float = 0.5, cross_fit: CrossFit | None = None
    ) -> pa.Table:
        """Score the rows that the dataset marks. A labelled row is scored with its own label hidden.

        :param cross_fit: of this same dataset, to give its held-out rows the predictions of fits that never saw them.
        """
        rows, is_labelled = np.flatnonzero(data.scored), data.labelled[data.scored]
        schema = score_schema(data, self.task)
        if not len(rows):
            return schema.empty_table()
        known = replace(data, task=self.task, target=self.task.translate(data.target, data.task))
        predictions, evidence = self._predict(known, rows, cross_fit)
        with np.errstate(over="ignore"):
            prediction, *others = self.task.columns(predictions, evidence, self.calibration, interval, threshold)
        if not all(
            np.isfinite(each).all() for each in (predictions, prediction, *others) if isinstance(each, np.ndarray)
        ):
            raise DataError("Some scores are not finite. Check the features of the rows to score for extreme values.")
        kept = data.kept.take(rows).columns if data.kept else []
        columns = [
            *data.keys.take(rows).columns,
            prediction,
            is_labelled,
            known.labelled_neighbours[rows],
            *others,
            *kept,
        ]
        return pa.Table.from_arrays(columns, schema=schema)

    def _predict(self, data: Dataset, rows: np.ndarray, cross_fit: CrossFit | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictions, and the evidence that each was made from."""
        parts, waiting = [], np.zeros(len(data), bool)
        waiting[rows] = True
        if cross_fit is not None and self.task.holds_out_predictions and cross_fit.scheme in _KEEP_NEIGHBOURS:
            held_out = cross_fit.take(waiting[cross_fit.rows])
            parts.append((held_out.rows, held_out.predictions[self.name], held_out.evidence))
            waiting[cross_fit.rows] = False
        labelled, unlabelled = (np.flatnonzero(waiting & side) for side in (data.labelled, ~data.labelled))
        # Neighbouring ids are often linked, so they go to different groups.
        for group in [unlabelled, *(labelled[start::FOLDS] for start in range(FOLDS))]:
            if len(group):
                seen = data.hide(group)
                parts.append((group, self.fitted.predict(seen, group), seen.evidence[group]))
        groups, predictions, evidence = (np.concatenate(each) for each in zip(*parts, strict=True))
        order = np.argsort(groups, kind="stable")
        return predictions[order], evidence[order]
