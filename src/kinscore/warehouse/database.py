"""Opening a DuckDB database, which one writer or any reader locks against other processes."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb

from kinscore.errors import JobError, TransientError
from kinscore.warehouse.connection import Connection, refuse_memory
from kinscore.warehouse.faults import translated
from kinscore.warehouse.locations import redact
from kinscore.warehouse.locks import wait_for
from kinscore.warehouse.session import NO_DOWNLOADS, Session, session_on
from kinscore.warehouse.store import MissingStoreError

# DuckDB 1 cannot open a file in DuckDB 2's own format, and the results are there for other tools to read.
_NEW_FILE = NO_DOWNLOADS | {"storage_compatibility_version": "v1.4.0"}
_HOOK_SETTINGS = ("extension_directory", "memory_limit", "threads", "temp_directory")
# One process cannot have a file open for reading and for writing at once, so its threads take turns.
_TURN = threading.RLock()


@dataclass(frozen=True)
class Database:
    """A file or a connection. ``key`` is the part of the job that names it."""

    key: str
    path: str | None = None
    connection: Connection | None = None

    @contextmanager
    def open(self, *, read_only: bool) -> Iterator[Session]:
        extra = self.connection.extra if self.connection else {}
        given = [
            name.lower() for name, value in {**extra, **(extra.get("settings") or {})}.items() if value is not None
        ]
        with _TURN:
            connection = wait_for(self.key, self, partial(self._try_to_open, read_only))
            with session_on(connection, self.key, given) as session:
                yield session

    def __str__(self) -> str:
        return self.path or f"the database of {self.connection}"

    def refuse_memory(self) -> JobError:
        return JobError(
            f"{self.key}: {self} is in memory, and is gone when its task ends. Name a DuckDB file; "
            'a connection takes it as {"conn_type": "duckdb", "host": "/absolute/file.duckdb"}.'
        )

    def _try_to_open(self, read_only: bool) -> duckdb.DuckDBPyConnection | None:
        """Return None where another process holds the lock."""
        with translated(self.key):
            try:
                return self._connect(read_only)
            except JobError:
                raise
            except (duckdb.Error, ValueError) as error:
                if "Could not set lock" in str(error):
                    return None
                if refusal := self._explain(error):
                    raise refusal from None
                raise

    def _explain(self, error: Exception) -> JobError | None:
        if "database does not exist" in str(error):
            return MissingStoreError(f"{self.key}: {self} does not exist. Check the path.")
        if "different configuration" in str(error):
            return JobError(f"{self.key}: this process already has {self} open. Close that connection first.")
        if "in-memory" in str(error):
            return self.refuse_memory()
        return JobError(redact(f"{self.key}: {error}")) if isinstance(error, ValueError) else None

    def _connect(self, read_only: bool) -> duckdb.DuckDBPyConnection:
        if self.path is not None:
            if not read_only and not os.path.lexists(self.path):
                self._create(Path(self.path))
            return duckdb.connect(self.path, read_only=read_only, config=NO_DOWNLOADS)
        assert self.connection is not None
        return (self.connection.open_duckdb or partial(_open_plainly, self.connection))(read_only)

    def _create(self, path: Path) -> None:
        """Make the file aside and link it into place, so that neither a kill nor a rival leaves half a header."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".kinscore-", dir=path.parent) as folder:
                duckdb.connect(Path(folder, "new.duckdb"), config=_NEW_FILE).close()
                # A rival was first, or this disk has no hard links and DuckDB makes the file when it opens it.
                with suppress(OSError):
                    path.hardlink_to(Path(folder, "new.duckdb"))
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise JobError(f"{self.key}: cannot create {path}: {error.strerror}.") from None
        except OSError as error:
            raise TransientError(f"{self.key}: cannot create {path}: {error.strerror}.") from None


def _open_plainly(connection: Connection, read_only: bool) -> duckdb.DuckDBPyConnection:
    """Open a connection's file without Airflow, with the settings that its hook would apply."""
    extra = connection.extra
    file = extra.get("database") or connection.host or ":memory:"
    if extra.get("motherduck_token") or connection.password:
        raise JobError(f"conn_id: {connection} is to MotherDuck, which is opened only in an Airflow task.")
    refuse_memory(connection.conn_id, file)
    settings = {name: extra[name] for name in _HOOK_SETTINGS if extra.get(name) is not None}
    config = NO_DOWNLOADS | settings | dict(extra.get("settings") or {})
    return duckdb.connect(file, read_only=read_only or bool(extra.get("read_only")), config=config)


def check_writable(key: str, path: Path) -> None:
    """Refuse a file unless this user may write to it and to its folder, or create them."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise JobError(f"{key}: {folder} is a file, not a folder. Check the path.")
    for place in folder, path:
        if place.exists() and not os.access(place, os.W_OK):
            raise JobError(f"{key}: this user may not write to {place}. Allow it, or name another place.")
