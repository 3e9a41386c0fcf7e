"""Between an object and a strict-JSON tree whose arrays are held apart."""

import dataclasses
import importlib
import math
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kinscore.stored import STORED_TYPES

Part: TypeAlias = np.ndarray | pa.Table


def encode(obj: object, refer: Callable[[Part], str] | None = None) -> tuple[Any, list[Part]]:
    """Return the tree and the arrays that it refers to by number. An array met twice is held once.

    :param refer: gives what stands for an array in the tree, in place of its number.
    """
    names = {cls: name for name, cls in STORED_TYPES.items()}
    parts: list[Part] = []
    seen: dict[int, tuple[int | str, object]] = {}

    def number(original: object, part: Part) -> int | str:
        if id(original) not in seen:
            # Holding the original keeps its id from being reused.
            seen[id(original)] = refer(part) if refer else len(parts), original
            parts.append(part)
        return seen[id(original)][0]

    return _walk(obj, number, names), parts


def _walk(value: Any, number: Callable[[object, Part], int | str], names: Mapping[type, str]) -> Any:
    """A closure that called itself would keep every array alive until the next collection of garbage."""
    walk = partial(_walk, number=number, names=names)
    match value:
        case np.bool_() | np.number():
            return walk(value.item())
        case float() if not math.isfinite(value):
            return {"float": repr(value)}
        case None | bool() | int() | float() | str():
            return value
        case tuple() | list():
            return {"tuple" if isinstance(value, tuple) else "list": [walk(item) for item in value]}
        case dict() if all(isinstance(key, str) for key in value):
            return {"dict": {key: walk(item) for key, item in value.items()}}
        case np.ndarray() if not value.dtype.hasobject:
            return {"part": number(value, value)}
        case csr_array():
            return {"matrix": [walk(item) for item in ((value.data, value.indices, value.indptr), value.shape)]}
        case pa.Table():
            return {"part": number(value, value)}
        case pa.Array():
            return {"column": number(value, pa.table({"values": value}))}
        case _ if type(value) in names:
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
            return {names[type(value)] + "()": {name: walk(item) for name, item in fields.items()}}
    raise TypeError(f"cannot store a {type(value).__qualname__}: it is not plain data, an array or a @stored class")


def decode(tree: Any, parts: Sequence[Part]) -> Any:
    """Rebuild an object. Only registered dataclasses can be made, so a file cannot run code."""
    if not isinstance(tree, dict):
        return tree
    ((kind, content),) = tree.items()
    match kind:
        case "float":
            return float(content)
        case "tuple":
            return tuple(decode(item, parts) for item in content)
        case "list":
            return [decode(item, parts) for item in content]
        case "matrix":
            return csr_array(*(decode(item, parts) for item in content))
        case "part":
            return parts[content]
        case "column":
            column: pa.ChunkedArray = parts[content]["values"]
            return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    fields = {name: decode(item, parts) for name, item in content.items()}
    return fields if kind == "dict" else _stored_type(kind.removesuffix("()"))(**fields)


def _stored_type(name: str) -> type:
    # Classes register when they are imported, and a new process may not have imported them yet.
    modules = _modules_with_types()
    while name not in STORED_TYPES:
        if (module := next(modules, None)) is None:
            raise ValueError(f'unknown type "{name}"')
        importlib.import_module(module)
    return STORED_TYPES[name]


def _modules_with_types() -> Iterator[str]:
    yield from (f"kinscore.{name}" for name in ("data", "validation", "validation.links", "model_store", "loading"))
    for module in pkgutil.walk_packages(importlib.import_module("kinscore.models").__path__, "kinscore.models."):
        yield module.name
