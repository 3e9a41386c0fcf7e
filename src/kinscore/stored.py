"""The dataclasses that may be written to an artifact, each under a name that outlives its module path."""

from collections.abc import Callable
from typing import TypeVar

STORED_TYPES: dict[str, type] = {}

T = TypeVar("T", bound=type)


def stored(name: str) -> Callable[[T], T]:
    """Register a dataclass. Its name and its field names become part of the stored format."""

    def register(cls: T) -> T:
        STORED_TYPES[name] = cls
        return cls

    return register
