"""A table that is held as parts, so that only one of them need be in memory at a time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

import pyarrow as pa

BATCH_ROWS = 1 << 18
_IN_MEMORY = 128 << 20


@dataclass(frozen=True, eq=False)
class Batched:
    """It can be read any number of times, which a retried write needs.

    :param parts: starts a reading. It gives the same rows every time, ``num_rows`` in all, in tables of ``schema``.
    """

    schema: pa.Schema
    num_rows: int
    parts: Callable[[], Iterable[pa.Table]]

    @classmethod
    def of(cls, rows: "Rows") -> "Batched":
        return rows if isinstance(rows, Batched) else cls(rows.schema, rows.num_rows, lambda: [rows])

    @classmethod
    def chain(cls, tables: Sequence["Rows"]) -> "Batched":
        """Put tables of one schema end to end."""
        each = [cls.of(table) for table in tables]
        return cls(each[0].schema, sum(map(len, each)), lambda: (batch for table in each for batch in table))

    def __len__(self) -> int:
        return self.num_rows

    def __iter__(self) -> Iterator[pa.Table]:
        """Yield tables of 1 to ``BATCH_ROWS`` rows. A wrong count raises at the end, and so before a write commits."""
        seen = 0
        for part in self.parts():
            seen += part.num_rows
            for start in range(0, part.num_rows, BATCH_ROWS):
                yield part.slice(start, BATCH_ROWS)
        if seen != self.num_rows:
            raise ValueError(f"the parts of a table hold {seen:,} rows, and should hold {self.num_rows:,}")

    def map(self, change: Callable[[pa.Table], pa.Table]) -> "Batched":
        """Change each batch as it is read. The change must keep the number of rows."""
        return Batched(change(self.empty()).schema, self.num_rows, lambda: map(change, self))

    def keep(self, choose: Callable[[pa.Table], pa.Table]) -> "Batched":
        """Keep the rows that ``choose`` returns of each batch. Counting them takes one reading."""
        return Batched(self.schema, sum(len(choose(batch)) for batch in self), lambda: map(choose, self))

    def empty(self) -> pa.Table:
        return pa.Table.from_batches([], self.schema)

    def reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.schema, (each for batch in self for each in batch.to_batches()))

    def whole(self) -> pa.Table:
        return pa.concat_tables([self.empty(), *self])


Rows: TypeAlias = pa.Table | Batched


def strips(count: int, rows_each: int = 1) -> Iterator[slice]:
    """Split ``count`` items, each of which makes some rows, into spans that make about a batch."""
    step = max(1, BATCH_ROWS // rows_each)
    return (slice(start, start + step) for start in range(0, count, step))


def gathered(schema: pa.Schema, parts: Iterable[pa.Table]) -> pa.Table:
    """Join parts as they are made. A large table goes to a temporary file, which it maps and which ends with it."""
    waiting, held, size = iter(parts), list[pa.Table](), 0
    for part in waiting:
        held.append(part)
        if (size := size + part.nbytes) > _IN_MEMORY:
            with tempfile.NamedTemporaryFile(prefix="kinscore-") as file:
                with pa.ipc.new_stream(file.name, schema) as writer:
                    for each in chain(held, waiting):
                        writer.write_table(each)
                return pa.ipc.open_stream(pa.memory_map(file.name)).read_all()
    return pa.concat_tables(held) if held else schema.empty_table()
