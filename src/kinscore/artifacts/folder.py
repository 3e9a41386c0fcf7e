"""One object in one folder: ``manifest.json``, and a subfolder of ``.npy`` and ``.arrow`` files.

Each save writes its arrays to a new subfolder and then replaces the manifest in one step. A reader
therefore finds the old object or the new, and no file is ever changed while it may be mapped. The
manifest holds each file's size and CRC-32, and the CRC-32 of its own description of the object.
"""

import hashlib
import io
import json
import os
import re
import tempfile
import uuid
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from kinscore.artifacts.encoding import Part, decode, encode
from kinscore.artifacts.location import Location, locate, remove
from kinscore.artifacts.pack import read_pack, write_pack
from kinscore.errors import KinscoreError

# Format 2 added packs. An artifact without one is still written in format 1.
FORMAT = 2
_MOST_FILES = 200
# Smaller files are read. A map holds a file descriptor, and one task may open thousands of units.
_MAPPED_BYTES = 1 << 20
_PACK = "parts.pack"
_MANIFEST = "manifest.json"
_ARRAYS = re.compile(r"arrays-[0-9a-f]{32}")


class ArtifactError(KinscoreError):
    """An artifact is missing, damaged, or from a newer version."""


def save(obj: object, folder: "str | os.PathLike[str] | Location") -> None:
    """Write an object to a folder or an object-store URL, in place of one saved there before."""
    tree, parts = encode(obj)
    root = locate(folder)
    arrays = root / f"arrays-{uuid.uuid4().hex}"
    # An object store has no folders, and its client would create a misspelt bucket.
    if isinstance(arrays, Path):
        arrays.mkdir(parents=True)
    try:
        if len(parts) > _MOST_FILES:
            file, places = _write_pack(parts, arrays / _PACK)
            content = {"format": FORMAT, "files": [file], "object": {"tree": tree, "places": places}}
        else:
            files = [_write_file(part, arrays, number) for number, part in enumerate(parts)]
            content = {"format": 1, "files": files, "object": tree}
        manifest = content | {"arrays": arrays.name, "crc32": _crc32(content["object"])}
        # An object store shows a file only once it is whole. A local file needs a rename for that.
        draft = (arrays if isinstance(root, Path) else root) / _MANIFEST
        draft.write_text(json.dumps(manifest, allow_nan=False))
    except BaseException:
        remove(arrays)
        raise
    if isinstance(draft, Path):
        draft.replace(Path(str(root), _MANIFEST))
    children: list[Location] = [*root.iterdir()]
    for child in children:
        if _ARRAYS.fullmatch(child.name) and not (parts and child.name == arrays.name):
            remove(child)


def restore(folder: "str | os.PathLike[str] | Location") -> Any:
    """Read what ``save`` wrote. Large arrays are memory-mapped, and changing one does not change its file."""
    root = locate(folder)
    try:
        manifest = json.loads(_content(root / _MANIFEST))
        if manifest["format"] > FORMAT:
            raise ArtifactError(
                f"{root} was written by a newer kinscore (format {manifest['format']}; this one reads up to "
                f"{FORMAT}). Upgrade kinscore here."
            )
        parts = [_read_file(root / manifest["arrays"] / file["name"], file) for file in manifest["files"]]
        tree = manifest["object"]
        if [file["name"] for file in manifest["files"]] == [_PACK]:
            tree, parts = tree["tree"], read_pack(parts[0], tree["places"])
        obj = decode(tree, parts)
        _verify(_MANIFEST, manifest, _crc32(manifest["object"]))
        return obj
    except FileNotFoundError as error:
        raise ArtifactError(f"{root} holds no complete artifact: {error}") from error
    except (ValueError, LookupError, TypeError) as error:
        raise ArtifactError(
            f"{root} is damaged, or from another version of kinscore ({error}). Run the step that wrote it again."
        ) from error


def exists(folder: Location) -> bool:
    return (folder / _MANIFEST).exists()


def fingerprint(obj: object) -> str:
    """Return 16 hexadecimal digits that depend on an object's content alone, and survive saving it.

    Pieces that were saved apart no longer share their arrays, so whether equal arrays are one object does not count.
    """
    return hashlib.sha256(json.dumps(encode(obj, _digest)[0]).encode()).hexdigest()[:16]


def _digest(part: Part) -> str:
    digest = hashlib.sha256()
    _write_part(part, _Summed(digest.update))
    return digest.hexdigest()


def _write_part(part: Part, stream: io.RawIOBase) -> None:
    if isinstance(part, np.ndarray):
        np.save(stream, part, allow_pickle=False)
        return
    # The stream format, unlike the file format, lets each chunk have its own dictionary.
    with pa.ipc.new_stream(stream, part.schema) as writer:
        writer.write_table(part)


def _write_file(part: Part, arrays: Location, number: int) -> dict[str, Any]:
    path = arrays / f"{number}.{'npy' if isinstance(part, np.ndarray) else 'arrow'}"
    with path.open("wb") as stream:
        summed = _Summed(stream.write)
        _write_part(part, summed)
        return {"name": path.name, "bytes": stream.tell(), "crc32": summed.crc32}


def _write_pack(parts: list[Part], path: Location) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    with path.open("wb") as stream:
        summed = _Summed(stream.write)
        places = write_pack(parts, partial(_write_part, stream=summed), summed.write, stream.tell)
        return {"name": path.name, "bytes": stream.tell(), "crc32": summed.crc32}, places


class _Summed(io.RawIOBase):
    """Passes bytes on, and keeps their checksum."""

    def __init__(self, take: Callable[[Any], object]) -> None:
        self.take, self.crc32 = take, 0

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.crc32 = zlib.crc32(content, self.crc32)
        self.take(content)
        return memoryview(content).nbytes


def _read_file(path: Location, expected: dict[str, Any]) -> Part:
    if expected["bytes"] < _MAPPED_BYTES:
        return _in_memory(path.name, _content(path), expected)
    if isinstance(path, Path):
        return _mapped(path, expected)
    # The copy's name goes at once, and its space when the last array that maps it does.
    with tempfile.TemporaryDirectory(prefix="kinscore-") as folder:
        path.fs.get_file(path.path, str(copy := Path(folder, path.name)))
        return _mapped(copy, expected)


def _in_memory(name: str, content: bytes, expected: dict[str, Any]) -> Part:
    _verify_file(name, io.BytesIO(content), expected)
    if name.endswith(".arrow"):
        return pa.ipc.open_stream(content).read_all()
    if name == _PACK:
        return np.frombuffer(content, np.uint8).copy()
    return np.asarray(np.load(io.BytesIO(content), allow_pickle=False))


def _mapped(path: Path, expected: dict[str, Any]) -> Part:
    # Read in blocks and not through the map, which would make every page count as this process's memory.
    with path.open("rb") as stream:
        _verify_file(path.name, stream, expected)
    if path.suffix == ".arrow":
        return pa.ipc.open_stream(pa.memory_map(str(path))).read_all()
    if path.name == _PACK:
        return np.asarray(np.memmap(path, mode="c"))
    # Copy-on-write, since SciPy refuses some read-only arrays and numba compiles again for them.
    return np.asarray(np.load(path, mmap_mode="c", allow_pickle=False))


def _verify_file(name: str, stream: IO[bytes], expected: dict[str, Any]) -> None:
    size, crc32 = 0, 0
    for block in iter(partial(stream.read, 2**20), b""):
        size, crc32 = size + len(block), zlib.crc32(block, crc32)
    if size != expected["bytes"]:
        raise ValueError(f"{name} has {size:,} bytes and should have {expected['bytes']:,}")
    _verify(name, expected, crc32)


def _content(path: Location) -> bytes:
    """From an object store this takes one request, where opening the file would take two."""
    return path.read_bytes() if isinstance(path, Path) else bytes(path.fs.cat_file(path.path))


def _crc32(tree: Any) -> int:
    return zlib.crc32(json.dumps(tree).encode())


def _verify(name: str, entry: dict[str, Any], crc32: int) -> None:
    if entry.get("crc32", crc32) != crc32:
        raise ValueError(f"{name} does not match its checksum")
