"""Reading the nodes of a sharded job: the narrow columns into memory, and the wide ones onto the disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from kinscore.errors import JobError
from kinscore.job import Job
from kinscore.job.shards import NOT_FOR_LABEL_SETS
from kinscore.loading.features import clean_feature
from kinscore.loading.ids import Ids
from kinscore.loading.labels import is_multilabel
from kinscore.loading.nodes import NodeRows, checked_nodes, select_nodes
from kinscore.sharding.spool import Spool
from kinscore.warehouse.source import Column, Reader

_WIDE = ("feature", "keep", "reserved")


@dataclass(frozen=True, eq=False)
class WideColumns:
    """The ids, features, kept and reserved columns of the source's rows, in the order of the ids.

    :param columns: by role, as in ``NodeRows``.
    :param vectors: the types of the features that ``deal`` has found to be vectors.
    """

    spool: Spool
    columns: dict[str, Column]
    vectors: dict[str, pa.DataType] = field(default_factory=dict)

    def named(self, kind: str, rows: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        return {column.name: rows[role] for role, column in self.columns.items() if role.startswith(kind)}

    def features(self, rows: Mapping[str, pa.Array]) -> dict[str, tuple[pa.Array, int]]:
        """Return each feature by role, as ``clean_feature`` does."""
        ids, roles = Ids(self.columns["id"], rows["id"]), [role for role in self.columns if role.startswith("feature")]
        found = {role: clean_feature(self.columns[role], rows[role], ids) for role in roles}
        # Rows that all lack a vector cannot tell its length.
        lacking = (role for role in self.vectors if not pa.types.is_fixed_size_list(found[role][0].type))
        return found | {role: (pa.nulls(len(ids), self.vectors[role]), 0) for role in lacking}

    def deal(self, folder: Path, pieces: Sequence[np.ndarray], listed: np.ndarray) -> tuple[list[Spool], int]:
        """Gather the columns of each set of ascending rows, check all the features, and count their NaNs.

        :param listed: the rows that the source has.
        """
        spools, start, nans, examples = [Spool(folder) for _ in pieces], 0, 0, dict[str, pa.Table]()
        for table in self.spool.drain():
            here, start = listed[start : start + len(table)], start + len(table)
            for role, (values, found) in self.features(arrays_of(table)).items():
                nans += found
                if pa.types.is_fixed_size_list(values.type) and values.null_count < len(values):
                    self.vectors[role] = values.type
                    # The lists of two batches must be of one length too.
                    example = table.filter(values.is_valid()).take([0])
                    self.features(arrays_of(pa.concat_tables([examples.setdefault(role, example), example])))
            for rows, spool in zip(pieces, spools, strict=True):
                own = rows[slice(*np.searchsorted(rows, np.array([here[0], here[-1] + 1], rows.dtype)))]
                places = np.searchsorted(here, own)
                spool.add(table.take(places[here[places] == own]))
        return spools, nans


def arrays_of(table: pa.Table) -> dict[str, pa.Array]:
    return {role: table[role].combine_chunks() for role in table.column_names}


def spill_nodes(
    folder: Path, reader: Reader, job: Job, reserved: Mapping[str, str], as_of: int
) -> tuple[NodeRows, WideColumns]:
    reader, columns, selection = select_nodes(reader, job, job.output.keep, reserved, as_of)
    if is_multilabel(columns["target"], job.by_target()[0]):
        raise JobError(f"shards: does not go with {NOT_FOR_LABEL_SETS}. Make a target of each label, or remove shards.")
    wide = WideColumns(Spool(folder), {role: each for role, each in columns.items() if role.startswith(("id", *_WIDE))})
    narrow = []
    for table in reader.stream("nodes", columns=selection, order="id"):
        wide.spool.add(table.select(list(wide.columns)))
        # A copy, as a column that DuckDB has made keeps all the others of its batch in memory.
        narrow.append(table.select([role for role in table.column_names if not role.startswith(_WIDE)]))
        narrow[-1] = narrow[-1].take(np.arange(len(table)))
    nodes = checked_nodes(reader, job, columns, narrow, as_of)
    held = {role: each for role, each in columns.items() if not role.startswith(("keep", "reserved"))}
    return replace(nodes, columns=held), wide
