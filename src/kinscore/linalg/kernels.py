"""How a loop is compiled, and where the compiled code is kept for the next process."""

import os
import stat
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_CONFIG_LOCK = threading.Lock()


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function with numba when it is first called. It releases the GIL; ``options`` are those of ``njit``.

    Numba keeps the code in ``NUMBA_CACHE_DIR``, beside the source or in the home folder. Where it can write to none of
    them the code goes to a private temporary folder, and failing that each process compiles its own.
    """
    if function is None:
        return partial(kernel, **options)
    compiled = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **options)
    if cache := _cache_of(function):
        compiled._cache = cache
    return compiled


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own method first imports its whole compiler, which takes longer than loading every kernel."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            found = self._load_overload(sig, target_context)
            # Two processes that compile for different types at once may have chosen the same file.
            return found if found and found.signature.args == tuple(sig) else None


def _cache_of(function: Callable[..., Any]) -> _Cache | None:
    with _CONFIG_LOCK:
        try:
            return _Cache(function)
        except RuntimeError:
            folder = _private_folder()
        if folder is None:
            return None
        # The setting is read as a cache is made, so the user's own functions never see this one.
        configured, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            return _Cache(function)
        finally:
            numba.config.CACHE_DIR = configured


def _private_folder() -> Path | None:
    """Return a temporary folder that no other user can fill or swap, since what it holds is run as code."""
    try:
        folder = Path(tempfile.gettempdir(), f"kinscore-kernels-{os.geteuid()}")
        folder.mkdir(mode=stat.S_IRWXU, exist_ok=True)
        own, around = folder.lstat(), folder.parent.stat()
    except OSError:
        return None
    is_private = own.st_uid == os.geteuid() and own.st_mode & ~stat.S_ISGID == stat.S_IFDIR | stat.S_IRWXU
    is_shared = around.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not around.st_mode & stat.S_ISVTX
    return folder if is_private and not is_shared and around.st_uid in (0, os.geteuid()) else None
