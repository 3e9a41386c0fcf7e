"""Listing the files at a path, on a disk or in an object store."""

import glob
import re
from contextlib import suppress
from typing import Any, NamedTuple

import fsspec
from fsspec.implementations.local import LocalFileSystem

from kinscore.errors import JobError
from kinscore.warehouse.connection import Connection
from kinscore.warehouse.lakes.faults import lake_faults
from kinscore.warehouse.lakes.s3 import fsspec_options
from kinscore.warehouse.locations import is_url

_PASSWORD = re.compile(r"[\w+.-]+://[^/@:]*:(?!\d+/).*@")


class Listing(NamedTuple):
    """What a path names in an fsspec ``store``: a ``single`` file, several, or the one folder of a Delta table."""

    store: Any
    files: list[str]
    single: bool = False
    is_delta: bool = False


def list_files(where: str, url: str, connection: Connection | None) -> Listing:
    """List a file, a glob or a folder. ``where`` names it for a message."""
    # A store's client would repeat it in its own errors, in forms that cannot all be masked.
    if _PASSWORD.match(url):
        raise JobError(f"{where} holds a password. Give the store its credentials by conn_id or the environment.")
    with lake_faults(where, connection):
        options = fsspec_options(url, connection)
        store, path = fsspec.url_to_fs(url, **options) if is_url(url) else (LocalFileSystem(), url)
        # A worker may have listed this folder for an earlier run.
        store.invalidate_cache()
        found = _list(store, where, path)
    if not found.files:
        raise JobError(f"{where} matches no file. Check the path; in a job file it starts at that file's folder.")
    is_local = isinstance(store, LocalFileSystem)
    return found._replace(files=sorted(file if is_local else store.unstrip_protocol(file) for file in found.files))


def _list(store: Any, where: str, path: str) -> Listing:
    # Brackets in the name of a folder that exists are not a pattern.
    root = path.rstrip("/")
    while (found := _info(store, root)) is None and glob.has_magic(root):
        root = root.rpartition("/")[0]
    if found is None:
        return Listing(store, [])
    pattern = path.rstrip("/").removeprefix(root)
    if not pattern and found["type"] == "file":
        return Listing(store, [root], single=True)
    if (table := _delta_table(store, root)) == root and not pattern:
        return Listing(store, [root], is_delta=True)
    matches = store.glob(glob.escape(root) + pattern, detail=True) if pattern else {root: found}
    files = [file for match, info in matches.items() for file in _below(store, match, info)]
    if table or any("/_delta_log/" in file for file in files):
        raise JobError(
            f"{where} names files of a Delta table, which include deleted rows. Name the table's own folder."
        )
    if any(file.endswith(".metadata.json") for file in files):
        raise JobError(
            f"{where} is an Iceberg table, whose files include deleted rows. "
            "Name it by table, with the conn_id of its catalog."
        )
    return Listing(store, [file for file in files if not is_hidden(file.removeprefix(root))])


def _delta_table(store: Any, folder: str) -> str | None:
    """Return the Delta table that a folder is, or is a partition of."""
    # A user may be allowed to list a partition alone.
    with suppress(PermissionError):
        if _info(store, f"{folder}/_delta_log"):
            return folder
    parent, _, name = folder.rpartition("/")
    return _delta_table(store, parent) if "=" in name else None


def _info(store: Any, path: str) -> dict[str, Any] | None:
    """The store's own ``exists`` would take a dropped connection for a missing file."""
    try:
        return dict(store.info(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def _below(store: Any, path: str, info: dict[str, Any]) -> list[str]:
    if not (store.isdir(path) if info.get("islink") else info["type"] == "directory"):
        return [path]
    # A link to a folder is listed as if it were a file, and so is an object store's marker of a folder.
    entries = [(name, entry) for name, entry in store.find(path, detail=True).items() if name.rstrip("/") != path]
    return [file for name, entry in entries if not name.endswith("/") for file in _below(store, name, entry)]


def is_hidden(path: str) -> bool:
    """Writers leave markers and unfinished parts, such as _SUCCESS and _temporary/, beside the data."""
    return any(part.startswith(("_", ".")) and "=" not in part for part in path.split("/"))
