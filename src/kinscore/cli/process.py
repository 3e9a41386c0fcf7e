"""Savings that are safe only in a process of the command's own. They are half of a small job's time."""

import atexit
import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_is_own = False


class _Absent:
    """An import finder that makes a package look as if it were not installed."""

    def __init__(self, package: str) -> None:
        self._package = package

    def find_spec(self, name: str, *_: object) -> None:
        if name == self._package:
            raise ModuleNotFoundError(f"The kinscore command does not load {name}.", name=name)


def take_over() -> None:
    """Declare that this process runs one command and then ends."""
    global _is_own
    _is_own = True
    # Nothing here uses pandas, but Arrow, DuckDB and LightGBM all load it if they find it.
    sys.meta_path.insert(0, _Absent("pandas"))
    # Python would otherwise collect every loaded module's objects on its way out.
    atexit.register(gc.freeze)


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and no garbage, so keep the collector from walking through them, now or later."""
    if not _is_own:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def prepare_to_fit() -> None:
    """Let small folds run in forks, and import LightGBM without its optional estimators for scikit-learn.

    Those take longer to load than a small fit. A missing system library is left to the model that needs it to report.
    """
    if not _is_own:
        return
    from kinscore.linalg.forks import allow_forks

    allow_forks()
    sys.meta_path.insert(0, absent := _Absent("sklearn"))
    try:
        with importing(), suppress(OSError):
            importlib.import_module("lightgbm")
    finally:
        sys.meta_path.remove(absent)
