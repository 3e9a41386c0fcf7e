"""Many arrays in one file. A file each would take a request each to an object store, and a descriptor each to map."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib.format import descr_to_dtype, header_data_from_array_1_0

from kinscore.artifacts.encoding import Part

_ALIGNMENT = 64


def write_pack(
    parts: Iterable[Part], write_part: Callable[[Part], None], write: Callable[[bytes], int], tell: Callable[[], int]
) -> list[dict[str, Any]]:
    """Write the parts one after another, and return where each lies."""
    places = []
    for part in parts:
        write(bytes(-tell() % _ALIGNMENT))
        start = tell()
        write_part(part)
        if isinstance(part, np.ndarray):
            places.append({"span": [tell() - part.nbytes, tell()], **header_data_from_array_1_0(part)})
        else:
            places.append({"span": [start, tell()]})
    return places


def read_pack(content: np.ndarray, places: Sequence[dict[str, Any]]) -> list[Part]:
    """Return views of a pack's bytes."""
    parts: list[Part] = []
    for place in places:
        own = content[slice(*place["span"])]
        if "descr" in place:
            order: Any = "F" if place["fortran_order"] else "C"
            parts.append(own.view(descr_to_dtype(place["descr"])).reshape(place["shape"], order=order))
        else:
            parts.append(pa.ipc.open_stream(pa.py_buffer(own)).read_all())
    return parts
