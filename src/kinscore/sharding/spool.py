"""Tables that wait on the local disk."""

import uuid
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa


class Spool:
    """A file that takes one table after another. It is closed between them, so any number may be filled at once."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / uuid.uuid4().hex
        self._path.touch()

    def add(self, table: pa.Table) -> None:
        with pa.OSFile(str(self._path), "ab") as file, pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)

    def drain(self) -> Iterator[pa.Table]:
        """Yield the tables in order, and then remove the file."""
        with pa.OSFile(str(self._path)) as file:
            while file.tell() < file.size():
                yield pa.ipc.open_stream(file).read_all()
        self._path.unlink()

    def whole(self) -> pa.Table:
        return pa.concat_tables(self.drain())
