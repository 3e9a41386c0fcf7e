"""Delta tables, through delta-rs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote as percent_encoded

import pyarrow as pa
from deltalake import DeltaTable, Field, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.schema import PrimitiveType

from kinscore.batched import Batched
from kinscore.errors import JobError
from kinscore.warehouse.lakes.root import Root
from kinscore.warehouse.lakes.store import FolderTables
from kinscore.warehouse.lakes.tables import LoggedTables, is_record
from kinscore.warehouse.listing import is_hidden
from kinscore.warehouse.locations import is_url
from kinscore.warehouse.names import RUN_COLUMNS, literal, quote
from kinscore.warehouse.store import Condition, ConflictError, Where

_PROPERTIES = {"delta.checkpointInterval": "10"}
# The log then holds no id, as the least or the greatest of a file.
_NO_IDS = {"delta.dataSkippingNumIndexedCols": str(len(RUN_COLUMNS))}


class Delta:
    """One version of a table, however long it is read for."""

    def __init__(self, location: str, options: Mapping[str, str]) -> None:
        self.table = DeltaTable(_url(location), storage_options=dict(options))
        self.schema = pa.schema([field.remove_metadata() for field in pa.schema(self.table.schema().to_arrow())])

    def scan(self, columns: Sequence[str], scopes: Sequence[Where] = ()) -> Iterator[pa.Table]:
        """Unlike the table's Arrow dataset, this applies deletion vectors and column mapping."""
        schema = pa.schema([self.schema.field(name) for name in columns])
        for batch in pa.RecordBatchReader.from_stream(self.table.scan(list(columns), _predicate(scopes))):
            yield pa.Table.from_batches([batch]).select(columns).cast(schema)


class DeltaTables(FolderTables, LoggedTables):
    form = "Delta"

    def __init__(self, root: Root, name: str, history: bool) -> None:
        super().__init__(root, name, history)
        self._opened: dict[str, Delta | None] = {}

    def schema(self, table: str) -> pa.Schema | None:
        if table not in self._opened:
            self._opened[table] = self._open(table) if self.has_folder(table) else None
        found = self._opened[table]
        return found.schema if found else None

    def scan(self, table: str, columns: Sequence[str], scopes: Sequence[Where]) -> Iterator[pa.Table]:
        return self._existing(table).scan(columns, scopes)

    def create(self, table: str, rows: Batched) -> None:
        """The log comes first, so that what a kill leaves is not taken for a folder of plain files."""
        url, options = _url(self.label(table)), self.root.delta_options()
        properties = _PROPERTIES | ({} if is_record(table) else _NO_IDS)
        try:
            DeltaTable.create(url, rows.schema, configuration=properties, storage_options=options)
        except DeltaError:
            if DeltaTable.is_deltatable(url, options):
                raise ConflictError(self.label(table)) from None
            raise
        self._opened[table] = created = Delta(self.label(table), options)
        if created.table.version() > 0:
            raise ConflictError(self.label(table))
        if rows:
            self.overwrite(table, [], rows)

    def add_text_column(self, table: str, name: str) -> None:
        with self._committing(table) as held:
            held.alter.add_columns(Field(name, PrimitiveType("string")))
        del self._opened[table]

    def overwrite(self, table: str, scopes: Sequence[Where], rows: Batched) -> None:
        with self._committing(table) as held:
            write_deltalake(held, rows.reader(), mode="overwrite", predicate=_predicate(scopes))

    @contextmanager
    def _committing(self, table: str) -> Iterator[DeltaTable]:
        try:
            yield self._existing(table).table
        except CommitFailedError as error:
            if "concurrent" in str(error).lower():
                raise ConflictError(self.label(table)) from None
            raise

    def _existing(self, table: str) -> Delta:
        found = self._opened[table]
        assert found is not None
        return found

    def _open(self, table: str) -> Delta | None:
        with suppress(TableNotFoundError):
            return Delta(self.label(table), self.root.delta_options())
        names = [name.partition("/")[2] for name in self.root.files(self.folder(table))]
        if not all(map(is_hidden, names)) and not any(name.startswith("_delta_log/") for name in names):
            raise JobError(
                f"output: {self.label(table)} holds files, and is not a Delta table. "
                "Set output.format to parquet, or choose another output.path."
            )
        return None


def _url(location: str) -> str:
    """The library reads every location as a URL, in which ``%``, ``#`` and ``?`` have meanings."""
    return percent_encoded(location, safe=":/@") if is_url(location) else Path(location).absolute().as_uri()


def _predicate(scopes: Sequence[Where]) -> str | None:
    return " OR ".join(f"({' AND '.join(map(_term, where))})" for where in scopes) if all(scopes) and scopes else None


def _term(condition: Condition) -> str:
    column, operator, value = condition
    operand = f"({', '.join(map(_literal, value))})" if operator in ("in", "not in") else _literal(value)
    return f"{quote(column)} {operator} {operand}"


def _literal(value: Any) -> str:
    """A time goes as text, which the engine casts to the column's type."""
    if isinstance(value, int):
        return str(value)
    return literal(value.isoformat() if isinstance(value, datetime) else str(value))
