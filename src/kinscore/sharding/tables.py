"""The related tables of a sharded job. Each piece gets its own rows of them, and aggregates those."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from kinscore.job.tables import Table
from kinscore.loading.events import cut_off
from kinscore.loading.ids import select_end, show_to
from kinscore.loading.nodes import NodeRows
from kinscore.loading.places import Opener
from kinscore.loading.reads import note_read
from kinscore.loading.uses import table_uses
from kinscore.sharding.halo import as_matrix, as_sets
from kinscore.sharding.spool import Spool


def deal_table(
    folder: Path, key: str, table: Table, nodes: NodeRows, open_: Opener, pieces: Sequence[np.ndarray]
) -> tuple[list[Spool], dict[str, int]]:
    """Return each piece's rows, with the source's own columns, and the counts of ``RelatedReader``."""
    spools, counts = [Spool(folder) for _ in pieces], Counter[str]()
    holders: csr_array = as_matrix(pieces, len(nodes.ids))
    with open_(key, table, table_uses(table, nodes.entities)) as reader:
        owner = reader.column(f"{key}.node", table.owner)
        columns = [owner, *(reader.column(f"{key}.features", feature.name) for feature in table.features)]
        columns += [reader.column(f"{key}.time", table.time)] if table.time else []
        show_to(reader, nodes.ids.values)
        reader, moment = cut_off(reader, key, table.time, None, nodes.periods.starts)
        names = ", ".join(dict.fromkeys(column.sql for column in columns))
        for read in reader.stream("owned", id=select_end(owner, nodes.ids.column), moment=moment, columns=names):
            dated = read.filter(read["kinscore_moment"].is_valid()) if table.time else read
            rows = dated.filter(pc.is_valid(dated["kinscore_row"]))
            counts.update(rows=len(dated), null_times=len(read) - len(dated), unmatched=len(dated) - len(rows))
            owned = as_sets(holders[rows["kinscore_row"].to_numpy()])
            for spool, own in zip(spools, owned, strict=True):
                spool.add(rows.drop_columns(["kinscore_row", "kinscore_moment"]).take(own))
        note_read(reader, counts["rows"] + counts["null_times"])
    return spools, {f"{key}.{what}": number for what, number in counts.items()}
