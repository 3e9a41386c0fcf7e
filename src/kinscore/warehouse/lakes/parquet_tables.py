"""Tables as folders of plain Parquet files, one for each unit, which any reader may glob.

    <table>/<job>-<key>.parquet                        all of a job's rows
    <table>/<job>-<key>.202501.parquet                 a month's
    <table>/<job>-<key>.20250131T000000.000000.parquet those of one as_of

A file under any other name may hold any rows.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial, reduce
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kinscore.batched import BATCH_ROWS, Batched
from kinscore.errors import JobError
from kinscore.warehouse.lakes.root import Entry, Root
from kinscore.warehouse.lakes.rows import columns_of, meets, removed
from kinscore.warehouse.lakes.store import FolderTables
from kinscore.warehouse.lakes.tables import Unit, is_record, month_of
from kinscore.warehouse.listing import is_hidden
from kinscore.warehouse.store import Change, Condition, Removal, Where

_MOMENT, _MONTH = "%Y%m%dT%H%M%S.%f", "%Y%m"
_OURS = re.compile(r"[^/]+/(?P<job>[\w-]*-[0-9a-f]{12})(?:\.(?P<time>\d{6}|\d{8}T\d{6}\.\d{6}))?\.parquet")
# Holds the schema of a table that has no rows.
_EMPTY = "empty.parquet"


class ParquetTables(FolderTables):
    form = "Parquet"
    # Every file would have to change in one step.
    can_add_columns = False

    def __init__(self, root: Root, name: str, history: bool) -> None:
        super().__init__(root, name, history)
        self._listed: dict[str, dict[str, Entry]] = {}
        self._schemas: dict[str, pa.Schema] = {}

    def schema(self, table: str) -> pa.Schema | None:
        if table not in self._schemas and (files := self._files(table)):
            name = min(files, key=lambda each: files[each].size)
            with self.root.open(name, files[name]) as stream:
                self._schemas[table] = self._parsed(name, stream).schema_arrow.remove_metadata()
        return self._schemas.get(table)

    def scan(self, table: str, columns: Sequence[str], scopes: Sequence[Where]) -> Iterator[pa.Table]:
        needed = list(dict.fromkeys([*columns, *columns_of([Removal(where) for where in scopes])]))
        for name in self._candidates(table, scopes):
            # Retention may have taken it since it was listed.
            with suppress(FileNotFoundError):
                for rows in self._batches(table, name, needed):
                    yield rows.select(columns).filter(reduce(np.logical_or, (meets(rows, where) for where in scopes)))

    def unit(self, change: Change) -> Unit | None:
        if unit := super().unit(change):
            self.check_mode(change.table, unit.job)
        return unit

    def check_mode(self, table: str, job: str) -> None:
        """Going from one file to many, or back, cannot be done in one step."""
        own = [found for found in map(_OURS.fullmatch, self._files(table)) if found and found["job"] == _job_key(job)]
        if not is_record(table) and any(bool(found["time"]) != self.history for found in own):
            raise JobError(
                f"output.mode: {self.label(table)} holds this job's scores from mode "
                f"{'merge or replace' if self.history else 'run'}, and plain files cannot change over in one step. "
                f"Name another output.table, or move away its files {_job_key(job)}*.parquet."
            )

    def commit(self, change: Change, unit: Unit | None) -> int:
        table, gone = change.table, 0
        files, target = self._files(table), unit and f"{self.folder(table)}/{_file_name(unit)}"
        empty = f"{self.folder(table)}/{_EMPTY}"
        if target:
            gone += self._rewrite(change, target, change.rows)
            if empty in files:
                self.root.delete(empty, files.pop(empty))
        elif not files and change.rows is not None:
            self._put(table, empty, change.rows)
        for name in self._candidates(table, [each.where for each in change.removals]):
            gone += self._rewrite(change, name, None) if name != target else 0
        return gone

    def _rewrite(self, change: Change, name: str, added: Batched | None) -> int:
        table, files = change.table, self._files(change.table)
        parts, gone = [] if added is None else [added], 0
        if name in files:
            marks = removed(self._read(table, name, columns_of(change.removals) or None), change.removals)
            gone = int(marks.sum())
            if not gone and added is None:
                return 0
            parts[:0] = [] if marks.all() else [self._marked(table, name, ~marks)]
        if parts:
            self._put(table, name, Batched.chain(parts))
            return gone
        if len(files) == 1:
            self._put(table, f"{self.folder(table)}/{_EMPTY}", Batched(self.existing(table), 0, list))
        self.root.delete(name, files.pop(name))
        return gone

    def _put(self, table: str, name: str, rows: Batched) -> None:
        files = self._files(table)
        files[name] = self.root.put(name, partial(_write, rows), files.get(name))

    def _read(self, table: str, name: str, columns: Sequence[str] | None) -> pa.Table:
        schema = self.existing(table)
        names = schema.names if columns is None else columns
        with self._opened(table, name) as file:
            return file.read(names).select(names).cast(pa.schema([schema.field(each) for each in names]))

    def _batches(self, table: str, name: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        schema = pa.schema(map(self.existing(table).field, columns))
        with self._opened(table, name) as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=columns):
                yield pa.table(batch).select(columns).cast(schema)

    def _marked(self, table: str, name: str, marks: np.ndarray) -> Batched:
        schema = self.existing(table)

        def parts() -> Iterator[pa.Table]:
            start = 0
            for batch in self._batches(table, name, schema.names):
                yield batch.filter(marks[start : start + len(batch)])
                start += len(batch)

        return Batched(schema, int(marks.sum()), parts)

    @contextmanager
    def _opened(self, table: str, name: str) -> Iterator[pq.ParquetFile]:
        schema = self.existing(table)
        with self.root.open(name, self._files(table)[name]) as stream:
            file = self._parsed(name, stream)
            if set(file.schema_arrow.names) != set(schema.names):
                odd = sorted(set(file.schema_arrow.names) ^ set(schema.names))
                raise JobError(
                    f"output: {self.root.location}/{name} differs from other files of its table in the columns "
                    f"{', '.join(odd)}. Give them all the same columns, or name another output.table."
                )
            yield file

    def _parsed(self, name: str, stream: object) -> pq.ParquetFile:
        try:
            return pq.ParquetFile(stream)
        except pa.ArrowInvalid:
            raise JobError(
                f"output: {self.root.location}/{name} is not a whole Parquet file. Move it away, or name another table."
            ) from None

    def _files(self, table: str) -> dict[str, Entry]:
        if table not in self._listed:
            found = self.root.files(self.folder(table)) if self.has_folder(table) else {}
            if any("/_delta_log/" in name or name.endswith(".metadata.json") for name in found):
                raise JobError(
                    f"output: {self.label(table)} is a Delta or an Iceberg table, which plain files would spoil. "
                    "Set output.format to delta, or choose another output.path."
                )
            self._listed[table] = {name: each for name, each in found.items() if not is_hidden(name.partition("/")[2])}
        return self._listed[table]

    def _candidates(self, table: str, scopes: Sequence[Where]) -> list[str]:
        """Return the files whose names do not rule out every scope."""
        names = sorted(self._files(table))
        return [name for name in names if any(all(_may_hold(name, each) for each in where) for where in scopes)]


def _write(rows: Batched, stream: IO[bytes]) -> None:
    with pq.ParquetWriter(stream, rows.schema) as writer:
        for batch in rows:
            writer.write_table(batch)


def _job_key(job: str) -> str:
    """Readers pass over a name that starts with an underscore."""
    slug = re.sub(r"[^A-Za-z0-9_-]+", "_", job)[:60].lstrip("_-") or "job"
    return f"{slug}-{hashlib.sha256(job.encode()).hexdigest()[:12]}"


def _file_name(unit: Unit) -> str:
    time = "" if unit.first is None else f".{unit.first:{_MOMENT if unit.first == unit.last else _MONTH}}"
    return f"{_job_key(unit.job)}{time}.parquet"


def _may_hold(name: str, condition: Condition) -> bool:
    column, sign, value = condition.column.lower(), condition.operator, condition.value
    if (found := _OURS.fullmatch(name)) is None or sign == "not in":
        return True
    if sign == "in":
        return any(_may_hold(name, Condition(column, "=", each)) for each in value)
    if column == "job" and sign == "=":
        return found["job"] == _job_key(value)
    if column != "as_of" or not found["time"]:
        return True
    if "T" in found["time"]:
        first = last = datetime.fromisoformat(found["time"]).replace(tzinfo=UTC)
    else:
        first, last = month_of(datetime.strptime(found["time"], _MONTH))
    overlaps = {"=": first <= value <= last, "<": first < value, "<=": first <= value, ">": last > value}
    return bool(overlaps.get(sign, last >= value))
