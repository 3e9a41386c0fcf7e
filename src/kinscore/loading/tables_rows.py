"""Reading a related table: whose each row is, and in which periods it counts."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.errors import DataError
from kinscore.job.tables import Table
from kinscore.loading.features import FLOAT32, select_feature
from kinscore.loading.ids import Ids, select_end, select_id, show_to, with_row_numbers
from kinscore.loading.places import open_source
from kinscore.loading.reads import note_read
from kinscore.loading.times import FAR, select_moment, shift
from kinscore.loading.uses import hop_uses, table_uses
from kinscore.loading.wording import count
from kinscore.warehouse import Connections
from kinscore.warehouse.session import Session, statement
from kinscore.warehouse.source import Column, Reader

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Related:
    """The rows that count in some period, under the names ``owner``, ``opens``, ``closes``, ``v0``, ``v1``, ….

    A row counts in the periods numbered from ``opens`` up to but not including ``closes``.
    """

    rows: pa.Table
    columns: list[Column]
    counts: dict[str, int]


@dataclass(frozen=True)
class RelatedReader:
    """Reads one source at a time, so a table and the one in between may be in different stores, or the same file."""

    periods: np.ndarray
    as_of: datetime
    connections: Connections | None

    def read(self, key: str, table: Table, ids: Ids, session: Session) -> Related:
        """Read a table. With ``through`` its owners are keys, which the session's table ``ties`` links to nodes."""
        counts: dict[str, int] = {}
        if table.through:
            ids, counts = self._tie(f"{key}.through", table, ids, session)
        with open_source(key, table, table_uses(table, ids), self.as_of, self.connections) as reader:
            columns = [reader.column(f"{key}.features", feature.name) for feature in table.features]
            values = {}
            for index, (column, feature) in enumerate(zip(columns, table.features, strict=True)):
                if column.kind == "list":
                    raise DataError(f"{column} is a list, which cannot be aggregated. Unnest it in the source query.")
                values[f"v{index}"] = select_feature(column, feature)
            owner = reader.column(f"{key}.{'key' if table.through else 'node'}", table.owner)
            rows = self._fetch(reader, owner, ids, table.time, values)
        rows, own_counts = self._place(key, rows, table.window if table.time else None)
        for index, column in enumerate(columns):
            if pa.types.is_floating(rows[f"v{index}"].type):
                rows = rows.set_column(
                    rows.column_names.index(f"v{index}"), f"v{index}", _finite(column, rows[f"v{index}"])
                )
        return Related(rows, columns, counts | own_counts)

    def _tie(self, key: str, table: Table, ids: Ids, session: Session) -> tuple[Ids, dict[str, int]]:
        assert table.through
        with open_source(key, table.through, hop_uses(table.through, ids), self.as_of, self.connections) as reader:
            node, via = reader.column(f"{key}.node", table.through.node), reader.column(f"{key}.via", table.through.via)
            key_column = replace(via, type="BIGINT") if via.kind == "float" else via
            selected = select_end(via, key_column) if via.kind == "float" else select_id(via)
            rows = self._fetch(reader, node, ids, table.through.time, {"via": selected})
        rows, counts = self._place(key, rows, None if table.time else table.window)
        session.register("bridge", rows)
        keys = Ids(key_column, session.arrow(statement("tables/keys"))["id"].combine_chunks())
        session.register("keys", with_row_numbers(keys.values))
        session.run(statement("tables/ties"))
        return keys, counts

    def _fetch(self, reader: Reader, owner: Column, ids: Ids, time: str | None, values: dict[str, str]) -> pa.Table:
        show_to(reader, ids.values)
        sql = statement(
            "tables/read",
            source=reader.clause,
            id=select_end(owner, ids.column),
            moment=select_moment(reader.column(f"{reader.key}.time", time)) if time else str(-FAR),
            columns=", ".join(f"{value} AS {name}" for name, value in values.items()),
            end=str(self.periods[-1]),
        )
        rows = reader.session.arrow(sql, reader.values)
        note_read(reader, len(rows))
        return rows

    def _place(self, key: str, rows: pa.Table, window: str | None) -> tuple[pa.Table, dict[str, int]]:
        """Replace each row's moment with its periods, and drop those that count in none."""
        counts = {
            f"{key}.rows": len(rows) - rows["moment"].null_count,
            f"{key}.null_times": rows["moment"].null_count,
        }
        if rows["moment"].null_count:
            log.warning("%s: the time is NULL in %s, which never count.", key, count(rows["moment"].null_count, "row"))
            rows = rows.filter(rows["moment"].is_valid())
        counts[f"{key}.unmatched"] = unmatched = rows["owner"].null_count
        if unmatched:
            report = log.warning if unmatched == len(rows) else log.info
            report("%s: %s of %s match no id, and are left out.", key, f"{unmatched:,}", count(len(rows), "row"))
            rows = rows.filter(rows["owner"].is_valid())
        moments = rows["moment"].to_numpy()
        opens = np.searchsorted(self.periods, moments, "right").astype(np.int32)
        closes = np.full(len(rows), len(self.periods), np.int32)
        if window:
            # A month back from late on 30 March is later than from early on the 31st. No window starts before the last.
            starts = np.maximum.accumulate(shift(self.periods, window, -1))
            closes[:] = np.searchsorted(starts, moments, "right")
        rows = rows.drop_columns("moment").append_column("opens", [opens]).append_column("closes", [closes])
        return (rows.filter(opens < closes) if window else rows), counts


def _finite(column: Column, numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    """Read NaN as NULL, and refuse what single precision cannot hold."""
    if bad := pc.sum(pc.greater(pc.abs(numbers), float(FLOAT32.max))).as_py():
        raise DataError(
            f"{column} has {count(bad, 'value')} infinite or beyond ±3.4e38. Rescale them, or make them NULL, in "
            "the source query."
        )
    is_nan = pc.is_nan(numbers)
    return pc.if_else(is_nan, None, numbers) if pc.any(is_nan).as_py() else numbers
