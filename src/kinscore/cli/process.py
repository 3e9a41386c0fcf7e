"""Savings that are safe only in a process of the command's own."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from types import ModuleType

_is_own = False
_absent: set[str] = set()
# SciPy imports these for features that nothing here uses.
_DEFERRED = ("numpy.f2py", "numpy.testing", "scipy.linalg._decomp_interpolative", "scipy.spatial.transform")
_SETTINGS = {
    # Each new thread of OpenBLAS would spin for a tenth of a second, on a core that a fork could use.
    "OPENBLAS_THREAD_TIMEOUT": "16",
    # To look for plugins, pydantic reads the metadata of every installed package.
    "PYDANTIC_DISABLE_PLUGINS": "__all__",
}


class _Finder(PathFinder):
    """Python's own finder, to which some packages look as if they were not installed, and others load on first use."""

    @classmethod
    def find_spec(
        cls, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = None if fullname in _absent else super().find_spec(fullname, path, target)
        if spec and spec.loader and fullname in _DEFERRED:
            spec.loader = LazyLoader(spec.loader)
        return spec


def take_over() -> None:
    """Declare that this process runs one command and then ends."""
    global _is_own
    _is_own = True
    os.environ.update(_SETTINGS | dict(os.environ))
    sys.meta_path[:] = [_Finder if each is PathFinder else each for each in sys.meta_path]
    # Nothing here uses pandas, but Arrow, DuckDB and LightGBM all load it if they find it.
    _absent.add("pandas")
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
    _absent.add("sklearn")
    try:
        with importing(), suppress(OSError):
            importlib.import_module("lightgbm")
    finally:
        _absent.remove("sklearn")
