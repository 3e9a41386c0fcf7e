"""A cached property for objects that several threads work on."""

import functools
import threading
from typing import TYPE_CHECKING, Any, ClassVar

__all__ = ["cached_property"]


class _OncePerObject(functools.cached_property[Any]):
    """Computed once for each object, by the first thread that asks. Only threads that ask the same object wait.

    That of Python 3.11 has one lock for a whole class, so folds and segments take turns, and a map inside a property
    can wait for itself. That of later versions has none, so threads repeat each other's work.
    """

    # These are kept out of the objects, which are pickled and copied.
    _locks: ClassVar[dict[tuple[int, str], Any]] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        key, values = (id(instance), name := str(self.attrname)), vars(instance)
        with self._locks.setdefault(key, threading.RLock()):
            try:
                if name not in values:
                    values[name] = self.func(instance)
                return values[name]
            finally:
                self._locks.pop(key, None)


# Type checkers know the original by its name.
if TYPE_CHECKING:
    from functools import cached_property
else:
    cached_property = _OncePerObject
