"""Keeping a job's positions and blocks in the same terms from one run to the next."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.models.links.positions import aligned, has
from kinscore.warehouse.sink import Sink
from kinscore.warehouse.store import Condition, Where


@dataclass(eq=False)
class Alignment:
    """Aligns a run's positions to the last positions and the last blocks that its job wrote.

    It is called while the output is held, so runs that overlap still agree. ``numbers`` then has the blocks' new ones.
    """

    job: str
    as_of: datetime
    table: pa.Table
    is_by_distance: bool = False
    numbers: list[int] = field(default_factory=list)

    def __call__(self, output: Sink) -> dict[str, pa.Table]:
        table, key = self.table, self.table.select([0]).schema
        for column in ("position", "block"):
            if has(table, column) and (earlier := _nearest(output, self.job, self.as_of, key, column)):
                taken = _highest_block(output, self.job, earlier) if column == "block" else -1
                table = aligned(table, earlier, self.is_by_distance, taken)
        if has(table, "block"):
            firsts = np.unique(self.table["block"].to_numpy(), return_index=True)[1]
            self.numbers = table["block"].take(firsts).to_pylist()
        return {"positions": table}


def _nearest(output: Sink, job: str, as_of: datetime, key: pa.Schema, column: str) -> pa.Table | None:
    """Runs that wrote none, or whose model had none, are passed over."""
    wanted = pa.schema([*key, *[pa.field(column, pa.list_(pa.float64()))] * (column == "position")])
    for where in _times(output.published_times(job), as_of):
        if (rows := output.read("positions", job, [*key.names, column, "as_of"], where, wanted)) is None:
            break
        if rows := rows.filter(rows[column].is_valid()):
            return rows.filter(pc.equal(rows["as_of"], pc.max(rows["as_of"])))
    return None


def _times(published: list[datetime], as_of: datetime) -> Iterator[Where]:
    """Yield the latest first, with whatever an unfinished write has left since. A first backfill follows later runs."""
    before = [each for each in published if each <= as_of]
    yield [Condition("as_of", "<=", as_of), *(Condition("as_of", ">=", each) for each in before[-1:])]
    yield from ([Condition("as_of", "=", each)] for each in (*before[-2::-1], *published[len(before) :]))


def _highest_block(output: Sink, job: str, earlier: pa.Table) -> int:
    """A number that has fallen out of use may still mean something to a model."""
    higher = output.read("positions", job, ["block"], [Condition("block", ">", pc.max(earlier["block"]).as_py())])
    return int(pc.max(higher["block"]).as_py()) if higher else -1
