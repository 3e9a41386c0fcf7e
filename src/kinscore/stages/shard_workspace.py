"""A private folder on the local disk, which a later run removes if this one is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX, _LOCK = "kinscore-shards-", "in-use"


@contextmanager
def private_folder() -> Iterator[Path]:
    """It takes a copy of all the data, so tries that are killed for their memory would soon fill the disk."""
    _remove_abandoned()
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as name, (draft := Path(name, "draft")).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Others never see the lock before it is held.
        draft.rename(draft.with_name(_LOCK))
        yield Path(name)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        # It may be in use, or have just ended.
        with suppress(OSError):
            if folder.lstat().st_uid == os.getuid():
                with (folder / _LOCK).open("r+") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
