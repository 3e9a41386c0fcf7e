"""The folder in which a store's tables lie, on a disk or in S3."""

import fcntl
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from kinscore.warehouse.connection import Connection
from kinscore.warehouse.database import check_writable
from kinscore.warehouse.lakes.s3 import Access, fsspec_options
from kinscore.warehouse.locations import is_s3
from kinscore.warehouse.locks import wait_for
from kinscore.warehouse.store import ConflictError

# A larger file goes to S3 in parts of this size, of which it takes 10,000.
_PART_BYTES = 64 << 20


class Entry(NamedTuple):
    """A file. Its ``version`` changes with its content, where writers do not take turns."""

    size: int
    version: str | None = None


class Root(ABC):
    """Files and folders are named by their paths below the root."""

    location: str

    @abstractmethod
    def folders(self) -> list[str]: ...

    @abstractmethod
    def files(self, folder: str) -> dict[str, Entry]:
        """Return the files in a folder and below it."""

    @abstractmethod
    def open(self, name: str, entry: Entry) -> IO[bytes]: ...

    @abstractmethod
    def put(self, name: str, write: Callable[[IO[bytes]], None], old: Entry | None) -> Entry:
        """Show at once all that ``write`` puts in a stream, in place of the ``old`` one."""

    @abstractmethod
    def delete(self, name: str, old: Entry) -> None: ...

    @abstractmethod
    def check(self) -> None:
        """Raise if it is known that nothing can be written here."""

    def writing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def delta_options(self) -> dict[str, str]:
        return {}


def root_at(location: str, connection: Connection | None) -> Root:
    return _Bucket(location, connection) if is_s3(location) else _Disk(location)


class _Disk(Root):
    """Writers take turns, by a lock that ends with its process. The draft lies outside every table's folder."""

    def __init__(self, location: str) -> None:
        self.location = os.path.realpath(location)
        self._path = Path(self.location)
        self._draft = self._path / ".kinscore-draft"

    def folders(self) -> list[str]:
        return [child.name for child in self._path.iterdir()] if self._path.is_dir() else []

    def files(self, folder: str) -> dict[str, Entry]:
        found = {}
        for path in (self._path / folder).rglob("*"):
            with suppress(FileNotFoundError):
                if not path.is_dir():
                    found[str(path.relative_to(self._path))] = Entry(path.stat().st_size)
        return found

    def open(self, name: str, entry: Entry) -> IO[bytes]:
        stream: IO[bytes] = pa.OSFile(str(self._path / name))
        return stream

    def put(self, name: str, write: Callable[[IO[bytes]], None], old: Entry | None) -> Entry:
        path = self._path / name
        try:
            with self._draft.open("wb") as stream:
                write(stream)
                stream.flush()
                os.fsync(stream.fileno())
            path.parent.mkdir(exist_ok=True)
            self._draft.replace(path)
        finally:
            self._draft.unlink(missing_ok=True)
        # After a power cut too, the run's row must not be there without its scores.
        for folder in path.parent, self._path:
            _sync(folder)
        return Entry(path.stat().st_size)

    def delete(self, name: str, old: Entry) -> None:
        (self._path / name).unlink()

    def check(self) -> None:
        check_writable("output.path", self._path / ".kinscore-lock")

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._path.mkdir(parents=True, exist_ok=True)
        with (self._path / ".kinscore-lock").open("ab") as lock:
            wait_for("output", self.location, lambda: _try_to_lock(lock))
            self._draft.unlink(missing_ok=True)
            yield


def _try_to_lock(lock: IO[bytes]) -> bool | None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return None
    return True


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class _Bucket(Root):
    """There is no lock for a kill to leave behind. S3 refuses a write unless the file is still the one listed."""

    def __init__(self, location: str, connection: Connection | None) -> None:
        import fsspec

        self.location = f"s3://{location.partition('://')[2].rstrip('/')}"
        self._access = Access.of(connection)
        self._store, path = fsspec.url_to_fs(self.location, **fsspec_options(self.location, connection))
        self._bucket, _, prefix = path.partition("/")
        self._prefix = prefix and f"{prefix}/"

    def folders(self) -> list[str]:
        found = self._list("CommonPrefixes", Prefix=self._prefix, Delimiter="/")
        return [each["Prefix"].removeprefix(self._prefix).rstrip("/") for each in found]

    def files(self, folder: str) -> dict[str, Entry]:
        found = (each for each in self._list("Contents", Prefix=f"{self._prefix}{folder}/") if each["Key"][-1] != "/")
        return {each["Key"].removeprefix(self._prefix): Entry(each["Size"], each["ETag"]) for each in found}

    def open(self, name: str, entry: Entry) -> IO[bytes]:
        """A small file comes in one request, and of a large one only the parts that are read."""
        path, store = f"{self._bucket}/{self._prefix}{name}", self._store
        is_small = entry.size < 2**20
        stream: IO[bytes] = pa.BufferReader(store.cat_file(path)) if is_small else store.open(path, cache_type="none")
        return stream

    def put(self, name: str, write: Callable[[IO[bytes]], None], old: Entry | None) -> Entry:
        with tempfile.SpooledTemporaryFile(_PART_BYTES) as draft:
            write(draft)
            size = draft.tell()
            draft.seek(0)
            if size > _PART_BYTES:
                return Entry(size, self._put_in_parts(name, draft, old)["ETag"])
            return Entry(size, self._change("put_object", name, old, Body=draft.read())["ETag"])

    def _put_in_parts(self, name: str, draft: IO[bytes], old: Entry | None) -> Any:
        call = partial(self._store.call_s3, Bucket=self._bucket, Key=self._prefix + name)
        upload = call("create_multipart_upload")["UploadId"]
        try:
            parts = [
                {"PartNumber": at, "ETag": call("upload_part", UploadId=upload, PartNumber=at, Body=part)["ETag"]}
                for at, part in enumerate(iter(partial(draft.read, _PART_BYTES), b""), 1)
            ]
            return self._change(
                "complete_multipart_upload", name, old, UploadId=upload, MultipartUpload={"Parts": parts}
            )
        except BaseException:
            # The fault that broke the upload is the one to report.
            with suppress(OSError):
                call("abort_multipart_upload", UploadId=upload)
            raise

    def delete(self, name: str, old: Entry) -> None:
        self._change("delete_object", name, old)

    def check(self) -> None:
        self.folders()

    def delta_options(self) -> dict[str, str]:
        return self._access.for_delta()

    def _change(self, action: str, name: str, old: Entry | None, **more: Any) -> Any:
        condition = {"IfMatch": old.version} if old else {"IfNoneMatch": "*"}
        try:
            return self._store.call_s3(action, Bucket=self._bucket, Key=self._prefix + name, **condition, **more)
        except OSError as error:
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code in ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"):
                raise ConflictError(f"{self.location}/{name}") from None
            raise

    def _list(self, part: str, **query: str) -> Iterator[dict[str, Any]]:
        """The client's own listing takes a missing bucket for an empty folder."""
        while True:
            page = self._store.call_s3("list_objects_v2", Bucket=self._bucket, **query)
            yield from page.get(part, [])
            if not page["IsTruncated"]:
                return
            query["ContinuationToken"] = page["NextContinuationToken"]
