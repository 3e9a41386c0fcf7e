"""The rows of an edge list whose ids are not both among the nodes."""

import logging
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from kinscore.errors import DataError
from kinscore.job import PairSource
from kinscore.loading.ids import Ids
from kinscore.loading.wording import count, shown

log = logging.getLogger(__name__)

MAX_UNKNOWN_SHARE = 0.05
# Once this many have been kept to choose examples from, further batches are only counted.
_ENOUGH = 1_000_000


@dataclass
class Unmatched:
    """Counts them, in one batch or many."""

    total: int = 0
    dropped: int = 0
    nulls: int = 0
    unknown: list[pa.Array] = field(default_factory=list)

    def sift(self, rows: pa.Table) -> pa.Table:
        """Return those rows of sql/loading/edges.sql whose two ids are nodes."""
        is_matched = pc.and_(rows["src"].is_valid(), rows["dst"].is_valid())
        others = rows.filter(pc.invert(is_matched))
        if self.dropped < _ENOUGH:
            self.unknown += others["unknown_src"].chunks + others["unknown_dst"].chunks
        is_null = [pc.and_(others[end].is_null(), others[f"unknown_{end}"].is_null()) for end in ("src", "dst")]
        self.nulls += len(others.filter(pc.or_(*is_null)))
        self.total, self.dropped = self.total + len(rows), self.dropped + len(others)
        rows = rows.drop_columns(["unknown_src", "unknown_dst"])
        return rows.filter(is_matched) if len(others) else rows

    def account(self, key: str, spec: PairSource, ids: Ids) -> dict[str, int]:
        """Refuse too many, or else log them and return their counts."""
        if self.dropped:
            found = (
                f"{key}: {self.dropped:,} of {count(self.total, 'row')} ({self.dropped / self.total:.1%}) have an id "
                f"that is NULL or not among the nodes: {self._examples()}."
            )
            if spec.unknown_ids == "error" and self.dropped > MAX_UNKNOWN_SHARE * self.total:
                raise DataError(
                    f"{found} That is over {MAX_UNKNOWN_SHARE:.0%}. The nodes' ids are {ids.column.type}, such as "
                    f"{ids.show(0)}. Check src and dst, or set {key}.unknown_ids to drop or keep."
                )
            if spec.unknown_ids == "keep" and self.dropped > self.nulls:
                raise DataError(
                    f"{found} They cannot be kept, as the nodes' ids are {ids.column.type}. Cast those to VARCHAR, "
                    f"or set {key}.unknown_ids to drop."
                )
            log.warning("%s They are dropped.", found)
        return {"null_id_edges": self.nulls, "unknown_id_edges": self.dropped - self.nulls}

    def _examples(self) -> str:
        """List the commonest unknown ids, so that a placeholder comes first."""
        tally = pa.Table.from_struct_array(pc.value_counts(pa.chunked_array(self.unknown, pa.string()).drop_null()))
        top = tally.take(pc.select_k_unstable(tally, 5, [("counts", "descending"), ("values", "ascending")]))
        examples = [f"{shown(row['values'])} ({count(row['counts'], 'time')})" for row in top.to_pylist()]
        return ", ".join(examples + [f"NULL ({count(self.nulls, 'row')})"] * bool(self.nulls))
