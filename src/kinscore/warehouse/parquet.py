"""Listing the Parquet files at a path, on a disk or in an object store."""

import glob
import os
from typing import Any

from kinscore.errors import JobError, TransientError
from kinscore.warehouse.locations import is_url, redact
from kinscore.warehouse.session import Session


def parquet_files(session: Session, key: str, path: str) -> tuple[list[str], bool]:
    """Return the files of a file, glob or folder as DuckDB is to be given them, and whether it was a single file."""
    where = f"{key}.path: {redact(path)}"
    try:
        files, single = _in_store(session, where, path) if is_url(path) else _on_disk(where, path)
    except JobError:
        raise
    except (ImportError, ValueError, PermissionError) as error:
        raise JobError(redact(f"{where} cannot be read: {error}")) from None
    except Exception as error:
        # The clients of object stores share no base class for a dropped connection or a timeout.
        raise TransientError(redact(f"{where} could not be listed: {type(error).__name__}: {error}")) from None
    if not files:
        raise JobError(f"{where} matches no file. Check the path; in a job file it starts at that file's folder.")
    return [glob.escape(file) for file in sorted(files)], single


def _on_disk(where: str, path: str) -> tuple[list[str], bool]:
    from fsspec.implementations.local import LocalFileSystem

    if os.path.isfile(path):  # noqa: PTH113 - Path's raises on a name that is too long
        return [path], True
    return _list(LocalFileSystem(), where, path)


def _in_store(session: Session, where: str, url: str) -> tuple[list[str], bool]:
    import fsspec

    store, path = fsspec.url_to_fs(url)
    # A worker may have listed this folder for an earlier run.
    store.invalidate_cache()
    files, single = _list(store, where, path)
    if isinstance(store, fsspec.implementations.local.LocalFileSystem):
        return files, single
    session.connection.register_filesystem(store)
    return [store.unstrip_protocol(file) for file in files], single


def _list(store: Any, where: str, path: str) -> tuple[list[str], bool]:
    # Brackets in the name of a folder that exists are not a pattern.
    root = path.rstrip("/")
    while glob.has_magic(root) and not store.exists(root):
        root = root.rpartition("/")[0]
    if pattern := path.rstrip("/").removeprefix(root):
        matches = store.glob(glob.escape(root) + pattern, detail=True)
        files = [file for match, info in matches.items() for file in _below(store, match, info)]
    else:
        try:
            info = store.info(root)
        except (FileNotFoundError, NotADirectoryError):
            return [], False
        if info["type"] == "file":
            return [root], True
        files = _below(store, root, info)
    if any("/_delta_log/" in file for file in files):
        raise JobError(f"{where} is a Delta table, whose files include deleted rows. Export it to plain Parquet.")
    return [file for file in files if not _is_hidden(file.removeprefix(root))], False


def _below(store: Any, path: str, info: dict[str, Any]) -> list[str]:
    if info["type"] != "directory":
        return [path]
    # A folder in an object store may be an empty object whose name ends in a slash.
    return [file for file in store.find(path) if not file.endswith("/")]


def _is_hidden(path: str) -> bool:
    """Writers leave markers and unfinished parts, such as _SUCCESS and _temporary/, beside the data."""
    return any(part.startswith(("_", ".")) and "=" not in part for part in path.split("/"))
