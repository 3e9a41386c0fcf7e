"""The published scores of a sample's rows, sifted from those of a graph that is too large to hold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from kinscore.monitoring.live import plain


@dataclass(eq=False)
class Sieve:
    """:param keys: the sample's.
    :param seen: how many lines it has been given.
    """

    keys: pa.Table
    seen: int = 0

    def __call__(self, parts: Iterable[pa.Table]) -> pa.Table | None:
        name, ids, kept = self.keys.column_names[0], plain(self.keys.column(0)), []
        # Each look-up hashes all the ids, so it must serve at least as many lines.
        for part in _regrouped(parts, len(ids)):
            self.seen += len(part)
            kept.append(part.filter(pc.is_in(plain(part[name]).cast(ids.type, safe=False), ids)))
        return pa.concat_tables(kept) if kept else None


def _regrouped(parts: Iterable[pa.Table], least: int) -> Iterator[pa.Table]:
    waiting, rows = [], 0
    for part in parts:
        waiting.append(part)
        if (rows := rows + len(part)) >= least:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pa.concat_tables(waiting)
