"""A target that is a list of labels, and the hierarchy that it is closed under."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data import MultiLabel, Task
from kinscore.data.hierarchy import Hierarchy, marks_at
from kinscore.errors import DataError, JobError
from kinscore.job import DataSpec, HierarchySpec
from kinscore.loading.ids import Ids
from kinscore.loading.objections import Objections
from kinscore.loading.places import Opener
from kinscore.loading.reads import note_read
from kinscore.loading.uses import hierarchy_uses
from kinscore.loading.values import select_value
from kinscore.loading.wording import count, shown
from kinscore.warehouse.column_types import element_of, kind_of
from kinscore.warehouse.source import Column

MAX_LABELS = 100_000
MAX_CELLS = 500_000_000
_MAX_SHOWN = 8


def is_multilabel(column: Column, spec: DataSpec) -> bool:
    return spec.settled_task == "multilabel" or column.kind == "list"


def select_labels(column: Column, spec: DataSpec, job: DataSpec) -> str:
    """Return SQL for lists of text or of integers. ``spec`` is the ``job`` as it would be for this target alone."""
    if spec.settled_task not in (None, "multilabel"):
        raise JobError(
            f"{column} holds lists of labels, but {next(iter(spec.task_claims()))} is for {spec.settled_task}. "
            "Change that key, or pick one value in the source query."
        )
    if reason := job.why_not_multilabel():
        raise JobError(f"{reason}.")
    element = kind_of(element_of(column.type))
    if column.kind == "text":
        # Text that is no array gets a NULL label, which is refused with the row's id.
        text = f"{column.sql}::VARCHAR"
        lists = f"CASE WHEN prefix(ltrim({text}), '[') AND json_valid({text}) THEN {text}::JSON::VARCHAR[] END"
        return f"CASE WHEN {text} IS NOT NULL THEN coalesce({lists}, [NULL]) END"
    if column.kind == "null" or (column.kind == "list" and element in ("text", "uuid", "null", "integer")):
        return f"{column.sql}::{'BIGINT' if element == 'integer' else 'VARCHAR'}[]"
    raise DataError(
        f"{column} is {column.type}, but labels are a list of text or of integers. Convert it in the source query."
    )


def read_hierarchy(spec: HierarchySpec | None, open_: Opener) -> pa.Table | None:
    """Return ``label`` and ``parent`` as text. A root's parent is NULL."""
    if spec is None:
        return None
    with open_("hierarchy", spec, hierarchy_uses(spec)) as reader:
        columns = {role: reader.column(f"hierarchy.{role}", getattr(spec, role)) for role in ("label", "parent")}
        texts = (f"nullif({select_value(reader, each)}::VARCHAR, '') AS {role}" for role, each in columns.items())
        rows = reader.fetch("nodes", columns=", ".join(texts), order="label, parent")
        note_read(reader, len(rows))
    if not len(rows):
        raise DataError("hierarchy: the source has no rows. Check its query, or the task that fills it.")
    if missing := rows["label"].null_count:
        raise DataError(f"{columns['label']} is NULL or empty in {count(missing, 'row')}. Filter them in the source.")
    # Without any row for a root, the table is a list of links, in which a root appears only as a parent.
    if rows["parent"].null_count and len(unlisted := _outside(rows["parent"], rows["label"])):
        raise DataError(
            f"{columns['parent']} has {count(len(unlisted), 'value')} without a row of their own: {_listed(unlisted)}. "
            "Correct them or, if they are roots like those that have no parent, give each such a row."
        )
    return rows.cast(pa.schema(dict.fromkeys(columns, pa.string())))


def encode_labels(
    column: Column, lists: pa.Array, links: pa.Table | None, ids: Ids, objections: Objections
) -> tuple[MultiLabel, np.ndarray]:
    """Return the task and the target. ``links`` is what ``read_hierarchy`` returned."""
    named, rows = pc.list_flatten(lists).cast(pa.string()), pc.list_parent_indices(lists).to_numpy()
    is_blank = np.asarray(pc.equal(named, "").fill_null(True))
    what = "that are not arrays, or " if column.kind == "text" else ""
    remedy = 'Give labels as in ["a", "b"], an empty list for a row with none, and NULL where they are unknown.'
    ids.refuse(column, np.bincount(rows, is_blank, len(ids)) > 0, f"{what}with a NULL or empty label", remedy)
    listed = [] if links is None else [*links["label"].chunks, *links["parent"].chunks]
    labels = _in_own_type(pc.unique(pa.chunked_array([named, *listed])).drop_null(), lists.type.value_type).sort()
    if len(labels) > MAX_LABELS:
        subject = column if links is None else f"{column} with its hierarchy"
        raise DataError(f"{subject} has {len(labels):,} labels, over the limit of {MAX_LABELS:,}. Drop the rare ones.")
    with objections.noted():
        if listed and len(strays := _outside(named, pa.chunked_array(listed))):
            raise DataError(
                f"{column} has {count(len(strays), 'label')} that the hierarchy lacks: {_listed(strays)}. "
                "Correct them, or add each to the hierarchy, with a NULL parent if it has none."
            )
    marks = marks_at(rows, _places(named, labels), (len(lists), len(labels)))
    return MultiLabel.of(column.name, labels, _hierarchy(labels, links), marks, np.asarray(lists.is_valid()))


def label_counts(column: Column, task: Task, rows: int) -> dict[str, int]:
    """Count the labels of a target that has them. ``rows`` get a prediction for each, which must fit in memory."""
    if not isinstance(task, MultiLabel):
        return {}
    if rows * len(task.labels) > MAX_CELLS:
        raise DataError(
            f"{column} has {len(task.labels):,} labels for {rows:,} rows that are labelled or to be scored, over the "
            f"limit of {MAX_CELLS:,} pairs. Drop the rare labels, also from any hierarchy, or score fewer rows."
        )
    return {"distinct_labels": len(task.labels)}


def _hierarchy(labels: pa.Array, links: pa.Table | None) -> Hierarchy:
    ends = [np.zeros(0, int)] * 2 if links is None else [_places(each, labels) for each in links.drop_null().columns]
    hierarchy = Hierarchy.of(len(labels), *ends)
    if cycle := hierarchy.cycle():
        raise DataError(
            f"hierarchy: {shown(labels[cycle[0]].as_py())} is its own ancestor: {_listed(labels.take(cycle), ' → ')}. "
            "Remove one of these links. A root's parent is NULL."
        )
    return hierarchy


def _in_own_type(labels: pa.Array, kind: pa.DataType) -> pa.Array:
    """Integers stay text if the hierarchy has other labels above them."""
    is_plain = pc.match_substring_regex(labels, r"^(0|-?[1-9][0-9]{0,17})$")
    return labels.cast(kind) if pa.types.is_integer(kind) and not is_plain.false_count else labels


def _places(texts: pa.Array, labels: pa.Array) -> np.ndarray:
    return np.asarray(pc.index_in(texts, labels.cast(pa.string())))


def _outside(values: pa.Array, known: pa.ChunkedArray) -> pa.Array:
    distinct = pc.unique(values).drop_null()
    return distinct.filter(pc.invert(pc.is_in(distinct, pc.unique(known)))).sort()


def _listed(labels: pa.Array, between: str = ", ") -> str:
    return between.join([*map(shown, labels[:_MAX_SHOWN].to_pylist()), *["…"] * (len(labels) > _MAX_SHOWN)])
