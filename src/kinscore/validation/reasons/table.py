"""The table of reasons: base + from_features + from_links = total, beside each neighbour that is named."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kinscore.batched import gathered, strips
from kinscore.caching import cached_property
from kinscore.data import Dataset, Task
from kinscore.data.task import Calibration
from kinscore.graph.strongest import places
from kinscore.models import Fitted
from kinscore.validation.batches import Batch, in_order, predict_batches
from kinscore.validation.reasons.pushes import Named, Observed, Pushes
from kinscore.validation.reasons.scales import Scale, scale_of

# Where fewer scored rows than this have a labelled neighbour, other rows help to show how the model uses them.
_ROWS_TO_IMITATE = 1000
# Relative to the score, a smaller difference is rounding.
_ROUNDING = 1e-9
_NOBODY = Named(np.empty(0, int), np.empty(0, int), np.empty(0, int), np.empty(0))


def reason_schema(data: Dataset, task: Task | None = None) -> pa.Schema:
    label = (task or data.task).fields[0].type
    parts = [(name, pa.float64()) for name in ("base", "from_features", "from_links", "total")]
    keys = zip(("neighbour_id", "neighbour_time"), data.keys.schema.types, strict=False)
    named = [*keys, ("relation", pa.string()), ("neighbour_label", label), ("share", pa.float64())]
    fields = [("label", label), ("scale", pa.string()), *parts, ("position", pa.int64()), *named]
    return data.side_schema("reasons", [pa.field(*field) for field in fields])


def reason_table(
    fitted: Fitted,
    data: Dataset,
    calibration: Calibration,
    batches: list[Batch],
    count: int,
    average: np.ndarray | None = None,
) -> pa.Table:
    """Give each row of the batches a line for each of up to ``count`` neighbours, or one line that names none.

    :param average: of the predictions from own features, if not over this dataset's rows.
    """
    split = _Split(fitted, data, scale_of(data.task, calibration), average)
    rows = in_order(batches, [batch.rows for batch in batches])
    by_batch = [split.parts(batch) for batch in batches]
    columns, base, own, total = (in_order(batches, list(each)) for each in zip(*by_batch, strict=True))
    named = split.neighbours(batches, by_batch, count)
    lines = np.concatenate([named.row, np.setdiff1d(rows, named.row)])
    order = np.argsort(lines, kind="stable")
    owners, schema = np.searchsorted(rows, lines[order]), reason_schema(data)
    positions = places(owners) + 1

    def table(strip: slice) -> pa.Table:
        at, is_named = owners[strip], order[strip] < len(named.row)
        own_entries, entry = order[strip][is_named], pa.array(np.cumsum(is_named) - 1, mask=~is_named)
        about_neighbour = [
            *data.keys.take(named.neighbour[own_entries]).columns,
            pa.array(list(data.relations), pa.string()).take(named.relation[own_entries]),
            split.scale.labels(data.target[named.neighbour[own_entries]]),
            pa.array(named.share[own_entries]),
        ]
        arrays = [
            *data.keys.take(rows[at]).columns,
            split.scale.column_labels(columns[at]),
            pa.repeat(split.scale.name, len(at)),
            *(base[at], own[at] - base[at], total[at] - own[at], total[at]),
            positions[strip],
            *(each.take(entry) for each in about_neighbour),
        ]
        return pa.Table.from_arrays(arrays, schema=schema)

    return gathered(schema, map(table, strips(len(owners))))


@dataclass(frozen=True, eq=False)
class _Split:
    fitted: Fitted
    data: Dataset
    scale: Scale
    average: np.ndarray | None

    @cached_property
    def _own(self) -> np.ndarray:
        return self.fitted.predict_own(self.data, np.arange(len(self.data)))

    @cached_property
    def _is_alone(self) -> np.ndarray:
        alone = np.ones(len(self.data), bool)
        for relation in self.data.relations.values():
            alone &= relation.degrees == 0
            if self.data.timeline is None:
                alone &= relation.transposed.degrees == 0
        return alone

    def _placed(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores from own features, and in full. Both take the row's own calibration."""
        own = self.scale.place(self._own[batch.rows] if batch.own is None else batch.own, batch.evidence)
        total = self.scale.place(batch.predictions, batch.evidence)
        is_same = self._is_alone[batch.rows, None] | (np.abs(total - own) <= _ROUNDING * np.abs(total))
        return np.where(is_same, total, own), total

    def parts(self, batch: Batch) -> tuple[np.ndarray, ...]:
        """Return the column that is explained, and in it the base, the score from own features, and the score."""
        average = self._own.mean(axis=0) if self.average is None else self.average
        average = np.repeat([average], len(batch.rows), axis=0)
        own, total = self._placed(batch)
        at = np.arange(len(total)), self.scale.explained(total)
        return at[1], self.scale.place(average, batch.evidence)[at], own[at], total[at]

    def neighbours(self, batches: list[Batch], parts: list[tuple[np.ndarray, ...]], count: int) -> Named:
        """Name the labelled neighbours that pushed each score the way that its links took it."""
        signs = [np.sign(total - own) for _, _, own, total in parts]
        if not self.data.labelled.any() or not any(each.any() for each in signs):
            return _NOBODY
        pushes, found = self._pushes(batches), []
        for batch, (columns, *_), sign in zip(batches, parts, signs, strict=True):
            visible = batch.visible(self.data)
            for column, way in np.unique(np.column_stack([columns, sign])[sign != 0], axis=0):
                rows = batch.rows[(columns == column) & (sign == way)]
                found.append(pushes.strongest(rows, visible, int(column), way, count))
        return Named(*map(np.concatenate, zip(*found, strict=True)))

    def _pushes(self, batches: list[Batch]) -> Pushes:
        data, is_informed = self.data, self.data.labelled_neighbours > 0
        lacking, others = _ROWS_TO_IMITATE - is_informed[data.scored].sum(), np.flatnonzero(is_informed & ~data.scored)
        if lacking > 0:
            batches = batches + predict_batches(self.fitted, data, others[:: max(1, len(others) // lacking)])
        observed = []
        for batch in batches:
            own, total = self._placed(batch)
            observed.append(Observed(batch.rows, self.scale.tamed(total - own), batch.visible(data)))
        return Pushes.fit(data, self.scale.signals(np.nan_to_num(data.target), self._own), observed)
