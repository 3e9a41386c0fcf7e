"""A file where a folder should be stops even root from writing, as a read-only disk would."""

import os
import runpy
import tempfile
from pathlib import Path

import numba
import pytest

SOURCE = """
from kinscore.linalg.kernels import kernel

@kernel
def double(value):
    return 2 * value
"""


@pytest.fixture
def double(tmp_path, monkeypatch):
    """Import a kernel afresh from a read-only install, with no home, and call it."""
    (tmp_path / "install").mkdir()
    (tmp_path / "install" / "__pycache__").touch()
    (tmp_path / "install" / "doubling.py").write_text(SOURCE)
    monkeypatch.setenv("HOME", os.devnull)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def double():
        found = runpy.run_path(str(tmp_path / "install" / "doubling.py"), run_name=__name__)["double"]
        assert (found(21), numba.config.CACHE_DIR) == (42, "")
        return found.stats

    return double


@pytest.fixture
def private(tmp_path, monkeypatch):
    shared = tmp_path / "tmp"
    shared.mkdir()
    shared.chmod(0o1777)
    monkeypatch.setattr(tempfile, "tempdir", str(shared))
    return shared / f"kinscore-kernels-{os.geteuid()}"


def test_a_read_only_install_compiles_once_into_a_private_folder(double, private):
    first, second = double(), double()
    assert (len(first.cache_hits), len(second.cache_hits)) == (0, 1)
    assert Path(second.cache_path).parent == private
    assert private.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("fault", ["open to others", "a link", "another owner", "open to renaming", "no folder"])
def test_a_folder_that_another_user_could_fill_is_left_alone(double, private, fault, tmp_path, monkeypatch):
    if fault == "open to others":
        private.mkdir()
        private.chmod(0o777)
    elif fault == "a link":
        (tmp_path / "elsewhere").mkdir(0o700)
        private.symlink_to(tmp_path / "elsewhere")
    elif fault == "another owner":
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    elif fault == "open to renaming":
        private.parent.chmod(0o777)
    else:
        private.parent.rmdir()
    assert double().cache_path is None
    assert not list(tmp_path.rglob("*.nb[ic]"))
